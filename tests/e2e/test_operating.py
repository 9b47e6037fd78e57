"""A canary upgrade with hooks, a node's maintenance, and the commands that work over SSH, on own servers."""

import tarfile

import pytest

from tests.support.kube import Kube
from tests.support.project import eventually
from tests.support.servers import own_servers

pytestmark = pytest.mark.slow
NAMES = ["cp-1", "worker-1", "worker-2"]
SECRET = "planted-hook-secret"
RECORD = """\
echo "$SLIPWAY_REASON $SLIPWAY_NODE $(basename "$0") cordoned=$(kubectl get node "$SLIPWAY_NODE" \\
  --output 'jsonpath={.spec.unschedulable}')" >>/root/hooks
"""


@pytest.fixture(scope="module")
def servers():
    with own_servers("1.33.4", "1.34.3") as made:
        made.add(*NAMES)
        yield made


def versions(stack):
    return {name: node["status"]["nodeInfo"]["kubeletVersion"] for name, node in Kube(stack).nodes().items()}


def cordoned(stack):
    return [name for name, node in Kube(stack).nodes().items() if node["spec"].get("unschedulable")]


def test_servers_of_a_pool_get_its_settings_and_the_run_says_how_to_use_kubectl(stack, servers):
    stack.config = servers.stack(stack, "1.33.4", NAMES)
    record = {"script": RECORD, "runOn": "control-plane"}
    hooks = {"beforeDrain": record, "afterDrain": record, "afterUncordon": record}
    hooks["beforeUncordon"] = stack.secret(f"echo {SECRET}; test -e /root/healthy")
    stack.config["pools"] = {"web": {"annotations": {"example.net/team": "it's $(web)"}, "hooks": hooks}}
    for name in NAMES[1:]:
        stack.config["nodes"][name]["pool"] = "web"
    assert "To use kubectl, run `slipway kubeconfig --merge`" in stack.up()
    assert Kube(stack).nodes()["worker-2"]["metadata"]["annotations"]["example.net/team"] == "it's $(web)"


def test_a_canary_is_upgraded_alone_and_resumes_after_a_failed_hook(stack, servers):
    stack.config["cluster"] |= {"version": "1.34.3", "upgrade": {"canaries": ["control-plane", "worker-1"]}}
    failure = stack.up(ok=False)
    assert "hooks.beforeUncordon of worker-1 ended with status 1" in failure
    assert "See `slipway logs worker-1`" in failure
    assert cordoned(stack) == ["worker-1"]

    stack.slipway("exec", "--pool", "web", "--", "touch", "/root/healthy")
    stack.up()
    assert versions(stack) == {"cp-1": "v1.34.3", "worker-1": "v1.34.3", "worker-2": "v1.33.4"}
    assert stack.slipway("ssh", "cp-1", "cat /root/hooks; rm /root/hooks").stdout.splitlines() == [
        "upgrade worker-1 beforeDrain cordoned=",
        "upgrade worker-1 afterDrain cordoned=true",
        "upgrade worker-1 afterUncordon cordoned=",
    ]
    stack.preview("--refresh", "--expect-no-changes")


def test_a_node_is_off_for_maintenance_while_the_stack_changes(stack, servers):
    stack.config["nodes"]["worker-2"]["inMaintenance"] = True
    stack.up()
    servers["worker-2"].power_off()
    del stack.config["cluster"]["upgrade"]
    stack.config["cluster"]["files"] = {"/etc/motd": "changed meanwhile\n"}
    assert "unreachable" not in stack.refresh()
    assert stack.up().changes == {"~ Host cluster-cp-1", "~ Host cluster-worker-1"}


def test_logs_and_the_support_archive_have_no_secret(stack, servers):
    assert "beforeUncordon of worker-1: exit 1" in stack.slipway("logs", "worker-1")
    assert "kubelet[" in stack.slipway("logs", "worker-1", "kubelet")
    assert '"level"' in stack.slipway("logs", "cp-1", "etcd")
    assert "no log of kublet" in stack.slipway("logs", "cp-1", "kublet", ok=False)
    assert "node/worker-1" in stack.slipway("ssh", "cp-1", "--", "kubectl", "get", "nodes", "--output=name")
    assert stack.slipway("ssh", "--no-sudo", "cp-1", "whoami").stdout == "ops\n"

    assert "could not collect hosts/worker-2" in stack.slipway("support", "support.tar.gz")
    with tarfile.open(stack.folder / "support.tar.gz") as tar:
        files = {each.name.partition("/")[2]: tar.extractfile(each).read().decode() for each in tar}
    assert {"status.json", "cluster/pods.txt", "hosts/cp-1/etcd.log", "hosts/worker-1/kubelet.log"} <= files.keys()
    keys = servers["cp-1"].run("sh", "-c", "cat /etc/kubernetes/pki/*.key /etc/kubernetes/encryption/*")
    keys += servers.lab.key_file.read_text()
    secrets = [SECRET, *(word.strip('",') for word in keys.split() if len(word) > 40)]
    assert [name for name, text in files.items() if any(secret in text for secret in secrets)] == []


def test_the_node_comes_back_with_all_that_it_missed(stack, servers):
    servers["worker-2"].boot()
    eventually(lambda: not stack.slipway("ssh", "worker-2", "true", ok=None).code, seconds=60)
    del stack.config["nodes"]["worker-2"]["inMaintenance"]
    stack.up()
    assert (set(versions(stack).values()), cordoned(stack)) == ({"v1.34.3"}, [])
    assert servers["worker-2"].run("cat", "/etc/motd").strip() == "changed meanwhile"
    assert [line.split()[::2] for line in servers["cp-1"].run("cat", "/root/hooks").splitlines()] == [
        ["maintenance", "beforeDrain"],
        ["maintenance", "afterDrain"],
        ["upgrade", "afterDrain"],
        ["upgrade", "afterUncordon"],
    ]
