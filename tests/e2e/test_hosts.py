"""Host settings, a rollback, key rotation and patching on one cluster. Each test needs only the cluster itself."""

import base64
import contextlib
import hashlib
import itertools
import json
import subprocess
import threading
import time

import pytest

from slipway.errors import SlipwayError
from slipway.lab.core import debian
from slipway.settings.versions import LAB_VERSION, Version
from tests.support.kube import Kube
from tests.support.project import Project, eventually
from tests.support.servers import etcdctl, own_servers

pytestmark = pytest.mark.slow
CONTROL_PLANES = ["cp-1", "cp-2"]
NAMES = [*CONTROL_PLANES, "worker-1"]
MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"
TOKEN = "planted-file-secret"
LOG = 'echo "{} $SLIPWAY_NODE $(ls /etc/kubernetes/kubelet.conf 2>/dev/null)" >>/root/hooks'


class Repository:
    """A second apt repository on the lab's mirror."""

    SOURCE = "deb [trusted=yes] http://mirror.lab/extra ./\n"

    def __init__(self, folder):
        self.folder, self.served = folder, folder / "extra"
        self.served.mkdir()

    def _publish(self, tree):
        deb = self.served / f"{tree.name}.deb"
        subprocess.run(["dpkg-deb", "-Znone", "--build", tree, deb], check=True, capture_output=True)
        digest = hashlib.sha256(deb.read_bytes()).hexdigest()
        with (self.served / "Packages").open("a") as index:
            control = (tree / "DEBIAN/control").read_text()
            index.write(f"{control}Filename: {deb.name}\nSize: {deb.stat().st_size}\nSHA256: {digest}\n\n")

    def add_greeter(self, version):
        """A package that creates a user."""
        meta = self.folder / f"greeter-{version}/DEBIAN"
        meta.mkdir(parents=True)
        fields = {"Package": "greeter", "Version": version, "Architecture": "all", "Description": "A test's package"}
        (meta / "control").write_text("".join(f"{name}: {value}\n" for name, value in fields.items()))
        (meta / "postinst").write_text("#!/bin/sh\nid greeter || useradd --system greeter\n")
        for path in (meta, meta / "postinst"):
            path.chmod(0o755)
        self._publish(meta.parent)

    def add_next_containerd(self):
        """A fake for a newer release: Debian's own, with the next number in its program and its package."""
        (deb,) = (debian.artifacts(print) / "repository").glob("containerd_*.deb")
        old = Version.parse(deb.name)
        new, tree = old._replace(patch=old.patch + 1), self.folder / "containerd"
        subprocess.run(["dpkg-deb", "--raw-extract", deb, tree], check=True)
        for path in (tree / "DEBIAN/control", tree / "usr/bin/containerd"):
            path.write_bytes(path.read_bytes().replace(str(old).encode(), str(new).encode()))
        self._publish(tree)
        return str(old), str(new)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    made = Repository(tmp_path_factory.mktemp("repository"))
    made.add_greeter("1")
    made.pinned, made.newer = made.add_next_containerd()
    return made


@pytest.fixture(scope="module")
def servers(repository):
    with own_servers(LAB_VERSION) as made:
        made.lab.start_mirror(repository.folder)
        made.add(*NAMES, containerd="1.7")
        yield made


@pytest.fixture(scope="module")
def built(tmp_path_factory, servers, repository):
    project = Project(tmp_path_factory.mktemp("stack"))
    project.config = servers.stack(project, LAB_VERSION, NAMES)
    project.config["cluster"] |= {
        "containerd": {"version": repository.pinned},
        "files": {
            "/etc/apt/sources.list.d/extra.list": Repository.SOURCE,
            "/etc/issue": "it's $(the) cluster\r\n",
            "/etc/greeter/token": {"content": project.secret(TOKEN), "owner": "greeter"},
        },
        "packages": ["greeter"],
        "sysctls": {"net.ipv4.tcp_keepalive_time": 600},
        "preJoinScript": LOG.format("before"),
        "postJoinScript": LOG.format("after"),
    }
    nodes = project.config["nodes"]
    nodes["cp-1"] |= {"schedulable": True, "kubelet": {"config": {"maxPods": 41}}}
    nodes["worker-1"] |= {
        "files": {"/etc/issue": {"content": "a worker\n", "mode": "0640", "owner": "ops:guest"}},
        "packages": ["age"],
        "sysctls": {"net.ipv4.tcp_keepalive_time": 300, "net.ipv4.ip_local_port_range": "33000 60000"},
        "kubelet": {"config": {"maxPods": 42}},
    }
    project.up()
    return project


@pytest.fixture
def cluster(built, servers, request):
    """Whatever a test leaves in the settings is taken back, so that the next can run."""
    config = json.loads(json.dumps(built.config))
    failures = request.session.testsfailed
    yield built
    if request.session.testsfailed > failures:
        built.config = config
        print((built.folder / "commands.log").read_text()[-3000:])
        for name in NAMES:
            with contextlib.suppress(SlipwayError):
                print(f"== {name}", servers[name].run("tail", "-n", "25", "/var/log/slipway.log"))


def most_pods(project):
    return {name: int(node["status"]["capacity"]["pods"]) for name, node in Kube(project).nodes().items()}


def test_host_settings_are_applied_seen_by_refresh_and_undone(cluster, servers):
    def shown(name, script):
        return servers[name].run("bash", "-c", script).strip()

    assert (servers["cp-2"].folder / "disk/etc/issue").read_bytes() == b"it's $(the) cluster\n"
    assert shown("worker-1", "stat -c %a:%U:%G /etc/issue; cat /etc/issue") == "640:ops:guest\na worker"
    for name, keepalive in zip(NAMES, ["600", "600", "300"], strict=True):
        assert shown(name, "stat -c %a:%U /etc/greeter/token; cat /etc/greeter/token") == f"600:greeter\n{TOKEN}"
        assert shown(name, "sysctl -n net.ipv4.tcp_keepalive_time") == keepalive
        assert shown(name, "cat /root/hooks") == f"before {name} \nafter {name} /etc/kubernetes/kubelet.conf"
    assert most_pods(cluster) == {"cp-1": 41, "cp-2": 110, "worker-1": 42}

    shown(
        "worker-1", "echo >>/etc/issue; chmod 644 /etc/greeter/token; sysctl net.ipv4.tcp_keepalive_time=9; dpkg -r age"
    )
    found = cluster.refresh()
    assert (
        "worker-1 has drifted: /etc/greeter/token has the mode 0644 and the owner greeter:greeter; "
        "/etc/issue was edited; the package age is missing; net.ipv4.tcp_keepalive_time was changed."
    ) in found
    assert found.text.count("has drifted") == found.text.count("worker-1 has drifted")
    assert cluster.up().changes == {"~ Host cluster-worker-1"}
    repaired = "cat /etc/issue; stat -c %a /etc/greeter/token; sysctl -n net.ipv4.tcp_keepalive_time; which age"
    assert shown("worker-1", repaired) == "a worker\n600\n300\n/usr/bin/age"

    off = {"files": {"/etc/issue": False, "/etc/greeter/token": False}, "postJoinScript": "echo again >/root/hooks"}
    cluster.config["nodes"]["worker-1"] = servers.node("worker-1", **off)
    assert cluster.up().changes == {"~ Host cluster-worker-1", "~ Node cluster-worker-1"}
    assert shown("worker-1", "cat /etc/issue").startswith("Debian")
    assert shown("worker-1", "ls /etc/greeter /usr/bin/age 2>/dev/null; cat /root/hooks") == "/etc/greeter:\nagain"
    sysctls = "sysctl -n net.ipv4.tcp_keepalive_time net.ipv4.ip_local_port_range"
    assert shown("worker-1", sysctls).split() == ["600", "32768", "60999"]
    assert most_pods(cluster)["worker-1"] == 110
    assert TOKEN not in cluster.stored_text() + (cluster.folder / "commands.log").read_text()


def test_a_bad_flag_is_rolled_back_on_the_first_control_plane_and_reaches_no_other(cluster, servers, record_figure):
    kube = Kube(cluster)
    manifests = [servers[name].run("cat", MANIFEST) for name in CONTROL_PLANES]
    second = servers["cp-2"].run("pidof", "kube-apiserver")
    cluster.config["cluster"]["uncheckedKeys"] = ["no-such-flag"]
    cluster.config["cluster"]["apiServer"] = {"extraArgs": {"no-such-flag": "true"}}
    with kube.writing("flag") as writer:
        began = time.monotonic()
        failed = cluster.up(ok=False)
    record_figure("a bad flag: duration", time.monotonic() - began)
    record_figure("a bad flag: longest gap in writes", writer.longest_gap)
    assert "unknown flag: --no-such-flag" in failed
    assert "it was rolled back, and serves again" in failed
    assert [servers[name].run("cat", MANIFEST) for name in CONTROL_PLANES] == manifests
    assert servers["cp-2"].run("pidof", "kube-apiserver") == second
    assert "no-such-flag" not in kube("get", "configmap", "kubeadm-config", "--namespace=kube-system", "--output=json")
    assert writer.longest_gap < 30
    del cluster.config["cluster"]["apiServer"]
    assert cluster.up().changes == {"~ Cluster cluster"}


@contextlib.contextmanager
def calling(servers, port):
    """From outside, through whichever node answers, as a load balancer would. Yields the times of the answers."""
    script = " || ".join(f"curl -sf -m 1 http://{servers[name].address}:{port}" for name in NAMES)
    times, stopping = [time.monotonic()], threading.Event()

    def call():
        while not stopping.wait(0.3):
            with contextlib.suppress(SlipwayError):
                if "hello" in servers["bastion"].run("sh", "-c", script):
                    times.append(time.monotonic())

    (caller := threading.Thread(target=call, daemon=True)).start()
    try:
        yield times
    finally:
        stopping.set()
        caller.join()
        times.append(time.monotonic())


def test_maintenance_patches_and_reboots_every_node_while_a_service_answers(
    cluster, servers, repository, record_figure
):
    def boots():
        return {servers[name].run("cat", "/proc/sys/kernel/random/boot_id") for name in NAMES}

    kube, earlier = Kube(cluster), boots()
    kube.serve("web")
    kube("patch", "service", "web", "--patch", '{"spec": {"type": "NodePort"}}')
    port = kube.get("service", "web")["spec"]["ports"][0]["nodePort"]
    repository.add_greeter("2")
    # The pin alone keeps the newer one out.
    assert f"Candidate: {repository.pinned}" in servers["cp-1"].run("apt-cache", "policy", "containerd")
    cluster.config["maintenance"] = {"revision": 1}
    cluster.config["cluster"]["containerd"] = {"version": repository.newer}
    with calling(servers, port) as times:
        cluster.up()
    gap = max(after - before for before, after in itertools.pairwise(times))
    record_figure("maintenance: duration", times[-1] - times[0])
    record_figure(f"maintenance: longest gap in {len(times) - 2} calls to the Service", gap)
    assert len(boots() - earlier) == len(NAMES)
    for name, node in kube.nodes().items():
        assert repository.newer in node["status"]["nodeInfo"]["containerRuntimeVersion"]
        assert not node["spec"].get("unschedulable")
        assert servers[name].run("dpkg-query", "--show", "greeter").split() == ["greeter", "2"]
    assert gap < 10
    cluster.assert_no_drift()


def test_a_rotation_that_is_interrupted_resumes_and_earlier_secrets_still_read(cluster, servers, record_figure):
    def keys(name):
        config = json.loads((servers[name].folder / "disk/etc/kubernetes/encryption/config.json").read_text())
        return {key["name"]: key["secret"] for key in config["resources"][0]["providers"][0]["secretbox"]["keys"]}

    kube = Kube(cluster)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "early"}, "immutable": True}
    kube.apply({**secret, "stringData": {"word": "kept"}})
    before = kube.get("secret", "early")
    cluster.config["cluster"]["encryption"] = {"keyRevision": 2}
    with kube.writing("rotation") as writer:
        began = time.monotonic()
        cluster.interrupt_up(lambda: "key-2" in keys("cp-1"))
        assert cluster.up().changes == {"~ Cluster cluster"}
    record_figure("rotation: duration", time.monotonic() - began)
    record_figure("rotation: longest gap in writes", writer.longest_gap)

    assert writer.longest_gap < 30
    assert list(keys("cp-1")) == ["key-2"]
    assert keys("cp-1") == keys("cp-2")
    stored = json.loads(etcdctl(servers["cp-1"], "get", "/registry/secrets/default/early", "-w", "json"))
    assert base64.b64decode(stored["kvs"][0]["value"]).startswith(b"k8s:enc:secretbox:v1:key-2:")
    after = eventually(lambda: kube.get("secret", "early"))
    assert after["data"] == {"word": base64.b64encode(b"kept").decode()}
    assert after["metadata"]["annotations"] == before["metadata"]["annotations"]
    assert keys("cp-1")["key-2"] not in cluster.stored_text() + (cluster.folder / "commands.log").read_text()
