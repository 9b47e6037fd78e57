"""A rotation of the CAs under a steady writer, killed in each phase. Then a restore from before it."""

import base64
import http.client
import os
import shutil
import ssl
import time
import types
from concurrent.futures import ThreadPoolExecutor

import pyrage
import pytest
from ruamel.yaml import YAML

from slipway.errors import SlipwayError
from slipway.host import user_data
from slipway.lab.core import plugins, smoke_test
from slipway.provider.kubeadm.authority import keys
from slipway.settings.cluster import Cluster
from tests.support.kube import Kube, Writer, _longest_gap
from tests.support.project import Project, eventually
from tests.support.servers import own_servers

pytestmark = [pytest.mark.lab, pytest.mark.slow]
SERVERS = ["cp-1", "cp-2", "cp-3"]
FIXED = [*SERVERS, "worker-1"]
BUNDLES = ["ca.crt", "front-proxy-ca.crt", "etcd/ca.crt", "sa.pub"]


def pki(machine):
    return machine.folder / "disk/etc/kubernetes/pki"


def cluster_outputs(stack):
    return stack.resources("index:Cluster")[0]["outputs"]


def token_of(kube):
    return base64.b64decode(kube.get("secret", "robot").get("data", {}).get("token", "")).decode()


def status_for(kube, *, token="", identity=(), headers=None):
    """What the API answers to these credentials, over a connection that trusts only the present CA."""
    cluster = YAML().load(kube.file)["clusters"][0]["cluster"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    if identity:
        tls.load_cert_chain(*identity)
    connection = http.client.HTTPSConnection(cluster["server"].removeprefix("https://"), context=tls, timeout=20)
    try:
        connection.request("GET", "/api", headers=headers or ({"Authorization": f"Bearer {token}"} if token else {}))
        return connection.getresponse().status
    finally:
        connection.close()


def build(stack, servers, is_proxied):
    """Also joins `auto-1` as the autoscaler would, by user data. Slipway has no login to it."""
    stack.env["PATH"] = os.pathsep.join([str(plugins.kubernetes_plugin()), stack.env["PATH"]])
    api_servers, cluster = [], {}
    if is_proxied:  # we come in through a balancer, which takes the first that accepts a connection
        api_servers = [f"{servers[name].address}:6443" for name in SERVERS]
        cluster = {"virtualIp": None, "externalEndpoint": f"127.0.0.1:{servers.lab.publish('any', api_servers)}"}
    stack.config = servers.stack(stack, "1.34.3", FIXED, **cluster)
    note = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"}, "data": {"word": "kept"}}
    stack.config["manifests"] = {"note": {"inline": [note]}}
    stack.up()
    bootstrap = user_data.NodeBootstrapConfig(
        settings=Cluster.model_validate(stack.resources("index:Cluster")[0]["inputs"]["settings"]),
        authority_hash=cluster_outputs(stack)["authorityHash"],
        labels={},
        taints=["autoscaled:NoSchedule"],
        private_network="10.250.0.0/24",
        api_servers=api_servers,
    )
    token = servers["cp-1"].run("kubeadm", "token", "create").strip()
    endpoint = cluster_outputs(stack)["endpoint"]
    servers["auto-1"].run("bash", stdin=user_data.plain_script(bootstrap, token=token, endpoint=endpoint))

    kube = Kube(stack)
    kube.serve("web")
    metadata = {"name": "robot", "annotations": {"kubernetes.io/service-account.name": "default"}}
    kube.apply(
        {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "metadata": metadata},
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}, "spec": smoke_test.pod_spec("sleep 9999")},
    )
    old = types.SimpleNamespace(token=eventually(lambda: token_of(kube)), folder=stack.folder / "old")
    shutil.copytree(pki(servers["cp-1"]), old.folder)
    old.files = {str(path.relative_to(old.folder)): path.read_text() for path in old.folder.rglob("*.*")}
    (old.folder / "kubeconfig").write_text(kube.file.read_text())
    old.pods = {pod["metadata"]["uid"] for pod in kube.pods("web")}
    stack.run("sh", "-c", "slipway snapshot-key >key.txt")
    recipient = pyrage.x25519.Identity.from_str((stack.folder / "key.txt").read_text().strip()).to_public()
    stack.slipway("backup", "before.age", "--recipient", str(recipient))
    return old


def rotate(stack, servers, old):
    def has_changed(name, file):
        return (pki(servers[name]) / file).read_text() != old.files[file]

    def follow_the_kubeconfig():
        """A client must get the new kubeconfig before the old CA is dropped."""
        if len(writers) == 1 and cluster_outputs(stack).get("caRevision"):
            stack.run("slipway", "kubeconfig", "--output", "new.kubeconfig")
            writers.append(Writer(stack.folder / "new.kubeconfig", "new"))
            writers[1].start()
        return len(writers) == 2 and (pki(servers["cp-2"]) / "ca.crt").read_text().count("BEGIN") == 1

    stack.config["cluster"]["ca"] = {"revision": 2}
    writers = [Writer(old.folder / "kubeconfig", "old")]
    writers[0].start()
    try:
        stack.interrupt_up(lambda: (pki(servers["cp-2"]) / "next-keys").exists())
        stack.interrupt_up(lambda: has_changed("cp-2", "ca.key"))
        stack.interrupt_up(follow_the_kubeconfig)
        # Half of the API servers refuse the old kubeconfig by now, and a refresh uses the one in state.
        finished = stack.up("--refresh")
        so_far = len(writers[1].acknowledged)
        eventually(lambda: len(writers[1].acknowledged) > so_far)
    finally:
        for writer in writers:
            writer.stopping.set()
            writer.join()
    assert not [change for change in finished.changes if change.startswith(("+-", "-"))]
    acknowledged = {name: at for writer in writers for name, at in writer.acknowledged.items()}
    stored = Kube(stack)("get", "configmaps", "--output=jsonpath={.items[*].metadata.name}").split()
    assert not acknowledged.keys() - set(stored), "acknowledged writes were lost"
    return len(acknowledged), _longest_gap(sorted(acknowledged.values()))


def check_old_credentials_are_refused(stack, servers, old):
    kube, folder = Kube(stack), old.folder
    assert status_for(kube, identity=[folder / "kubeconfig.pem"]) == 401
    assert status_for(kube, token=old.token) == 401
    assert eventually(lambda: token_of(kube) and status_for(kube, token=token_of(kube)) == 200)
    as_proxy = {"X-Remote-User": "someone", "X-Remote-Group": "system:masters"}
    for place, is_accepted in ((folder, False), (pki(servers["cp-1"]), True)):
        identity = [place / "front-proxy-client.crt", place / "front-proxy-client.key"]
        assert (status_for(kube, identity=identity, headers=as_proxy) == 200) == is_accepted

    ask = "curl --silent --show-error --cacert /etc/kubernetes/pki/etcd/ca.crt https://127.0.0.1:2379/health --cert"
    server = servers["cp-1"]
    assert "true" in server.run("sh", "-c", f"cd /etc/kubernetes/pki/etcd; {ask} peer.crt --key peer.key")
    with pytest.raises(SlipwayError, match=r"curl: \((35|55|56)\)"):
        server.run(
            "sh",
            "-c",
            f"cat >/tmp/old.pem; {ask} /tmp/old.pem",
            stdin=old.files["etcd/peer.crt"] + old.files["etcd/peer.key"],
        )
    published = kube("get", "configmaps", "--all-namespaces", "--output=json")
    for name in ("ca.crt", "front-proxy-ca.crt"):
        assert old.files[name].splitlines()[5] not in published


def check_every_node_has_moved(stack, servers, old):
    kube, authority = Kube(stack), (pki(servers["cp-1"]) / "ca.crt").read_text()
    assert keys.newest_revision(authority) == 2
    encoded = base64.b64encode(authority.encode()).decode()
    assert encoded in kube.file.read_text()
    assert encoded in kube.get("configmap", "cluster-info", "--namespace=kube-public")["data"]["kubeconfig"]
    for name in (*FIXED, "auto-1"):
        assert (pki(servers[name]) / "ca.crt").read_text() == authority
        verify = "openssl verify -CAfile /etc/kubernetes/pki/ca.crt /var/lib/kubelet/pki/kubelet-*-current.pem"
        servers[name].run("sh", "-c", verify)
        assert kube("get", f"--raw=/api/v1/nodes/{name}/proxy/healthz") == "ok"
    told = stack.stored_text() + (stack.folder / "commands.log").read_text()
    for name in SERVERS:
        assert all((pki(servers[name]) / file).read_text().count("BEGIN") == 1 for file in BUNDLES)
        assert not (pki(servers[name]) / "next-keys").exists()
        told += (servers[name].folder / "disk/var/log/slipway.log").read_text()
    assert not [key for key in pki(servers["cp-1"]).rglob("*.key") if key.read_text().splitlines()[3] in told]
    assert "they keep running: default/bare." in told
    assert old.pods.isdisjoint(pod["metadata"]["uid"] for pod in kube.pods("web"))

    servers["auto-1"].destroy()
    kube("delete", "node", "auto-1")
    kube.prove()
    stack.assert_no_drift()


def restore(stack, servers, old):
    servers["cp-3"].destroy()
    del stack.config["nodes"]["cp-3"]
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda name: servers[name].run("/opt/slipway/bin/forget-host", "--yes"), SERVERS[:2]))
    assert "CAs that were rotated out" in stack.slipway("restore", "before.age", "--yes")
    kube = Kube(stack)
    kube("delete", "node", "auto-1")
    check_old_credentials_are_refused(stack, servers, old)
    kube.prove()


@pytest.mark.parametrize("is_proxied", [True, False], ids=["local proxy", "virtual IP"])
def test_a_rotation_loses_no_write_and_the_old_keys_never_work_again(tmp_path, capsys, is_proxied):
    stack = Project(tmp_path / "project")
    with own_servers("1.34.3") as servers:
        servers.add(*FIXED, "auto-1")
        old = build(stack, servers, is_proxied)
        began = time.monotonic()
        writes, gap = rotate(stack, servers, old)
        with capsys.disabled():
            print(f"\n  rotation: {time.monotonic() - began:.0f} s, {writes} writes, longest gap {gap:.1f} s")
        assert gap < 30
        check_old_credentials_are_refused(stack, servers, old)
        check_every_node_has_moved(stack, servers, old)
        restore(stack, servers, old)
