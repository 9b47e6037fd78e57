"""A cluster whose control planes have no shared address: it grows from one, loses one, and is restored onto another."""

import itertools
import json
import time

import pyrage
import pytest

from slipway.host.files.local_proxy import CONFIG, UNIT
from slipway.lab.core import conda, system
from slipway.settings.versions import LAB_VERSION
from tests.support.project import eventually
from tests.support.servers import leftovers, own_servers, started

pytestmark = pytest.mark.slow
AS_KUBELET = ("kubectl", "--kubeconfig=/etc/kubernetes/kubelet.conf", "--request-timeout=10s")
# Each call has a connection of its own, so some meet the lost control plane.
CALLER = """
until [ -e /run/enough ]; do
  curl -sf -m 10 -o /dev/null --cacert /etc/kubernetes/pki/ca.crt \
    --cert /var/lib/kubelet/pki/kubelet-client-current.pem \
    https://127.0.0.1:7445/api/v1/nodes/worker-1 && cut -d' ' -f1 /proc/uptime
  sleep 0.2
done >/run/answers
"""


@pytest.fixture(scope="module")
def servers():
    with own_servers(LAB_VERSION) as made:
        made.add("cp-1", "cp-2", "cp-3", "worker-1")
        yield made


def kubectl(stack, servers, *arguments):
    """With the exported kubeconfig, from the nodes' network."""
    (file := stack.folder / "exported").write_text(stack.outputs()["kubeconfig"])
    flags = "--kubeconfig", file, "--cache-dir", stack.folder / "kubectl", "--request-timeout=20s"
    return system.run(*servers.lab.enter(), conda.kubectl(LAB_VERSION), *flags, *arguments)


def leads_to(machine, *control_planes):
    listed = machine.run("awk", '$1 == "server" { print $3 }', CONFIG).split()
    return listed == sorted(f"{each.address}:6443" for each in control_planes)


def peers_of_proxy(machine):
    return {line.split()[3] for line in machine.run("ss", "-Htn", "state", "established", "dport = 6443").splitlines()}


def test_one_control_plane_becomes_three_and_no_node_joins_again(stack, servers):
    stack.config = servers.stack(stack, LAB_VERSION, ["cp-1", "worker-1"], virtualIp=None, externalEndpoint=None)
    stack.up()
    identity = "get", "node", "worker-1", "--output=jsonpath={.metadata.uid}"
    before = kubectl(stack, servers, *identity)
    stack.config["nodes"] |= {name: servers.node(name) for name in ("cp-2", "cp-3")}
    stack.up()
    assert kubectl(stack, servers, *identity) == before
    for name in ("cp-1", "cp-2", "worker-1"):
        assert leads_to(servers[name], servers["cp-1"], servers["cp-2"], servers["cp-3"])
    callers = servers["worker-1"].run("ss", "-Htnp", "state", "established", "dst", "127.0.0.1:7445")
    assert '"kubelet"' in callers
    assert '"kube-proxy"' in callers
    stack.assert_no_drift()


def test_a_new_worker_touches_no_other_node(stack, servers):
    def traces():
        runs = "grep '^== ' /var/log/slipway.log | grep -v renew-certificates"
        return [(started(each), started(each, UNIT), each.run("sh", "-c", runs)) for each in others]

    others = [servers[name] for name in stack.config["nodes"]]
    servers.add("worker-2")
    before = traces()
    stack.config["nodes"]["worker-2"] = servers.node("worker-2")
    assert {each for each in stack.up().changes if "Check" not in each} == {
        "+ Host cluster-worker-2",
        "+ Node cluster-worker-2",
    }
    assert traces() == before


def test_the_proxy_survives_the_loss_of_a_control_plane(stack, servers, record_figure):
    worker, lost = servers["worker-1"], f"{servers['cp-1'].address}:6443"
    assert stack.outputs()["endpoint"] == f"https://{lost}"

    def holds_every_connection():
        """The proxy chooses at random, and the kubelet must be among the clients of the one that is lost."""
        if peers_of_proxy(worker) != {lost}:
            worker.run("systemctl", "restart", UNIT)
            time.sleep(3)
        return peers_of_proxy(worker) == {lost}

    def renewed():
        path = "--namespace=kube-node-lease", "--output=jsonpath={.spec.renewTime}"
        return worker.run("sh", "-c", '"$@" || true', "-", *AS_KUBELET, "get", "lease", "worker-1", *path)

    eventually(holds_every_connection, 180, pause=0)
    worker.run("systemd-run", "--unit=caller", "sh", "-c", CALLER)
    earlier = renewed()
    earlier = eventually(lambda: (now := renewed()) != earlier and now, pause=0.5)
    since = time.monotonic()
    # As in a power cut, no connection is closed.
    servers.lab.ip("net.cp-1", "link set eth0 down")
    servers["cp-1"].power_off()
    eventually(lambda: renewed() not in ("", earlier), 60, pause=0.5)
    renewal = time.monotonic() - since
    time.sleep(max(0, 20 - renewal))
    worker.run("touch", "/run/enough")
    answers = [*map(float, worker.run("cat", "/run/answers").split()), time.clock_gettime(time.CLOCK_BOOTTIME)]
    pause = max(after - before for before, after in itertools.pairwise(answers))
    record_figure("longest pause of a client on a worker", pause)
    record_figure("between two renewals of the kubelet's Lease, usually 10 s", renewal)
    assert pause < 15
    assert renewal < 30
    assert lost not in peers_of_proxy(worker)

    report = json.loads(stack.slipway("status", "--json", ok=False).stdout)
    assert "the kubeconfig names cp-1, which does not serve" in report["problems"]


def test_the_proxies_follow_a_replaced_control_plane_also_on_a_worker_that_was_off(stack, servers):
    servers["worker-2"].power_off()
    servers.add("cp-4")
    del stack.config["nodes"]["cp-1"]
    stack.config["nodes"] |= {"cp-4": servers.node("cp-4"), "worker-2": servers.node("worker-2", inMaintenance=True)}
    stack.up()
    now = servers["cp-2"], servers["cp-3"], servers["cp-4"]
    assert all(leads_to(each, *now) for each in (*now, servers["worker-1"]))
    assert "cp-4" in kubectl(stack, servers, "get", "nodes")

    (worker := servers["worker-2"]).boot()
    assert not leads_to(worker, *now)
    eventually(lambda: leads_to(worker, *now))  # by its timer, as on an autoscaled node
    boot = worker.run("journalctl", "--boot", "--identifier=systemd", "--output=cat")
    assert boot.index(f"Started {UNIT}") < boot.index("Started kubelet")
    del stack.config["nodes"]["worker-2"]
    stack.up()
    assert leftovers(worker) == []
    assert not worker.run("find", "/etc", "-name", "*local-proxy*", "-o", "-name", "*follow-control-planes*")
    stack.assert_no_drift()


def test_a_restore_onto_another_machine_takes_the_worker_along(stack, servers):
    key = pyrage.x25519.Identity.generate()
    (stack.folder / "key.txt").write_text(f"{key}\n")
    stack.config["backup"] = {"recipients": str(key.to_public())}
    stack.slipway("backup", "saved.age")
    for name in ("cp-2", "cp-3", "cp-4"):
        servers[name].power_off()
        del stack.config["nodes"][name]
    servers.add("cp-5")
    stack.config["nodes"]["cp-5"] = servers.node("cp-5")
    stack.config["cluster"]["localProxy"] = True
    stack.slipway("restore", "saved.age", "--identity", "key.txt", "--yes")
    assert leads_to(servers["worker-1"], servers["cp-5"])
    assert "worker-1" in kubectl(stack, servers, "get", "nodes")
    stack.slipway("status", "--wait")
