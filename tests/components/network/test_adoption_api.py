"""Taking over from Terraform on a real API server. Helm and kubectl, which its modules run, stand for Terraform.

The chart is a fake, and kwok simulates the pods.
"""

import functools
import http.server
import json
import subprocess
import threading

import pytest

from slipway.lab.core import conda
from tests.support import addressing, mocks
from tests.support.apiserver import POD_CIDR, ApiServer, eventually

CHART = addressing.NETWORK / "cilium" / "chart"
KEY = "3+ rfc4106(gcm(aes)) " + "5e" * 20 + " 128"
PEERS = "bgppeers.crd.projectcalico.org"


@pytest.fixture
def api(tmp_path, project):
    with ApiServer(tmp_path / "api", kwok=True) as server:
        server.attach(project)
        for name in ("worker-1", "worker-2"):
            server.add_node(name)
        yield server


def helm(api, *arguments):
    command = [conda.programs("3.19.0", "kubernetes-helm") / "helm", "--namespace=kube-system", *arguments]
    env = {"HOME": str(api.folder.parent / "project/home"), "KUBECONFIG": str(api.kubeconfig)}
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def repository(api, tmp_path):
    """The chart in a repository that Helm on this computer knows."""
    helm(api, "package", CHART, f"--destination={tmp_path}/charts")
    helm(api, "repo", "index", tmp_path / "charts")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "charts")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        helm(api, "repo", "add", "cilium", url := f"http://127.0.0.1:{server.server_port}")
        yield {"repository": url, "version": json.loads(helm(api, "search", "repo", "--output=json"))[0]["version"]}
        server.shutdown()


def revisions(api):
    return [each["description"] for each in json.loads(helm(api, "history", "cilium", "--output=json"))]


def metadata(api, kinds, field):
    found = api.get(kinds, namespace="kube-system")
    ours = (each for each in found if each["metadata"]["name"].startswith(("cilium", "worker")))
    return {f"{each['kind']} {each['metadata']['name']}": each["metadata"][field] for each in ours}


def review(project):
    (stack,) = json.loads(project.slipway("review", "--format=json", "--fail-on=destructive").stdout)["stacks"]
    return stack


def install_cilium(api):
    helm(api, "install", "cilium", CHART, "--set=mtu=1400,debug.enabled=true")
    eventually(lambda: api.get("daemonset", "cilium", "kube-system")["status"].get("numberReady") == 2)
    return metadata(api, "daemonsets,pods,configmaps,secrets", "uid")


@pytest.mark.slow
def test_a_cilium_release_is_adopted_untouched_and_then_upgraded(api, project, repository):
    api.kubectl("create", "secret", "generic", "cilium-ipsec-keys", "-n", "kube-system", f"--from-literal=keys={KEY}")
    before = install_cilium(api)
    versions = metadata(api, "daemonsets,configmaps,secrets", "resourceVersion")
    cilium = project.config["cilium"] = {
        **repository,
        "values": {"mtu": 1400, "rollOutCiliumPods": False},
        "encryption": {"key": project.secret(KEY)},
        "adopt": True,
    }
    assert any(line.startswith("Adopts the Helm release cilium") for line in review(project)["verdict"])
    assert "Remove it after one `pulumi up`" in project.up()
    assert metadata(api, "daemonsets,configmaps,secrets", "resourceVersion") == versions
    assert revisions(api) == ["Install complete"]

    del cilium["adopt"]
    (release,) = (change for change in review(project)["changes"] if change["type"].endswith(":Release"))
    differences = {each["path"]: (each["old"], each["new"]) for each in release["differences"]}
    assert release["action"] == "update"
    assert differences["values.debug.enabled"] == ("true", None)
    assert differences["values.ipam.operator.clusterPoolIPv4PodCIDRList"] == (None, f'["{POD_CIDR}"]')
    assert "values.mtu" not in differences
    project.up()
    project.assert_settled()
    assert (len(revisions(api)), revisions(api)[0]) == (2, "Install complete")
    assert metadata(api, "daemonsets,pods,configmaps,secrets", "uid") == before

    cilium["encryption"]["key"] = project.secret(KEY.replace("3+", "4+").replace("5e", "6f"))
    project.up()
    assert api.get("secret", "cilium-ipsec-keys", "kube-system")["data"]["keys"].startswith("NCsg")  # `4+ `
    seen = project.stored_text() + (project.folder / "commands.log").read_text()
    assert [form for form in ("5e5e5e5e", "NWU1ZTVl", "ZTVlNWU1") if form in seen] == []


@pytest.mark.slow
def test_a_release_with_secret_values_is_taken_over_without_its_history(api, project):
    before = install_cilium(api)
    values = {"token": project.secret("planted-token"), "rollOutCiliumPods": False}
    project.config["cilium"] = {"chart": str(CHART), "values": values, "adopt": True}
    assert "would store the running release's values unencrypted" in project.preview(ok=False)
    del project.config["cilium"]["adopt"]
    assert "cannot re-use a name that is still in use" in project.up(ok=False)
    api.kubectl("--namespace=kube-system", "delete", "secret", "--selector=owner=helm,name=cilium")
    project.up()
    assert metadata(api, "daemonsets,pods,configmaps,secrets", "uid") == before
    assert "planted-token" not in project.stored_text()


def test_calico_peers_are_adopted_under_their_names_and_then_managed(api, project, data):
    api.add_crds(*(data / "calico").glob("crd.projectcalico.org_bgp*"))
    api.apply(mocks.calico_node("kube-system"))
    gateways = {"worker-1": "10.0.0.0", "worker-2": "10.0.0.2"}

    def create(kind, name, **spec):
        own = {"name": name, "annotations": {"projectcalico.org/metadata": '{"uid":"1"}'}}  # as calicoctl adds
        body = {"apiVersion": "crd.projectcalico.org/v1", "kind": kind, "metadata": own, "spec": spec}
        api.kubectl("create", "--field-manager=calicoctl", "--filename=-", stdin=json.dumps(body))

    def specs():
        return {each["metadata"]["name"]: each["spec"] for each in api.get(PEERS)}

    create("BGPConfiguration", "default", asNumber=65000, nodeToNodeMeshEnabled=True, logSeverityScreen="Info")
    for node, gateway in gateways.items():
        create("BGPPeer", node, peerIP=gateway, node=node, asNumber=65530)
    before, uids, versions = specs(), metadata(api, PEERS, "uid"), metadata(api, PEERS, "resourceVersion")

    peers = {
        f"gateway-{node[-1]}": {"address": gateway, "asn": 65530, "nodeSelector": {"kubernetes.io/hostname": node}}
        for node, gateway in gateways.items()
    }
    names = {f"gateway-{node[-1]}.{node}": node for node in gateways}
    bgp = {"perNode": True, "announcePods": True, "peerNames": names, "adopt": True}
    project.config |= {
        "calico": {"attach": "manifest", "bgp": bgp},
        "nodes": {node: {} for node in gateways},
        "bgp": {"asn": 65000, "peers": peers},
    }
    project.up()
    assert metadata(api, PEERS, "resourceVersion") == versions

    del bgp["adopt"]
    project.up()
    project.assert_settled()
    added = {"sourceAddress": "UseNodeIP", "filters": ["slipway-with-pod-routes"]}
    assert {name: spec | added for name, spec in before.items()} == specs()
    assert metadata(api, PEERS, "uid") == uids

    peers["gateway-1"]["asn"] = 65531
    del project.config["nodes"]["worker-2"], peers["gateway-2"]
    assert "calico.bgp.peerNames has gateway-2.worker-2" in project.up()
    assert {name: spec["asNumber"] for name, spec in specs().items()} == {"worker-1": 65531}
    assert metadata(api, PEERS, "uid").items() < uids.items()
