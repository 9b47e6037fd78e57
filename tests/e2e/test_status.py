"""`slipway status` and `slipway etcd` on three control planes, with the faults that need more than one."""

import contextlib
import json
import time

import pyrage
import pytest

from slipway.host import timeouts
from slipway.lab.core.router import Router
from tests.e2e.test_dev import lab_of, machine
from tests.support.kube import Kube
from tests.support.servers import VIRTUAL_IP, etcdctl

pytestmark = pytest.mark.slow
SERVERS, ROUTER, QUOTA = ("cp-1", "cp-2", "cp-3"), "10.250.0.1", 64 * 2**20
SUPER_ADMIN = "kubectl --kubeconfig /etc/kubernetes/super-admin.conf"
BINDING = "clusterrolebinding kubeadm:cluster-admins"


def signalled(program):
    """The machine has a process namespace of its own."""
    return f"kill -STOP $(pidof {program})", f"kill -CONT $(pidof {program})"


def rule(text):
    return f"iptables -I {text}", f"iptables -D {text}"


FAULTS = {
    "a hung etcd member": (["cp-2"], *signalled("etcd"), "the etcd member of cp-2 is unhealthy: it does not answer"),
    "a hung scheduler": (["cp-3"], *signalled("kube-scheduler"), "kube-scheduler on cp-3 does not answer in time"),
    "a hung containerd": (["worker-1"], *signalled("containerd"), "worker-1: containerd runs, but fails"),
    "a virtual IP on two hosts": (
        ["worker-1"],
        *(f"ip address {verb} {VIRTUAL_IP}/32 dev eth0 noprefixroute" for verb in ("add", "delete")),
        f"the virtual IP {VIRTUAL_IP} is on several hosts",
    ),
    "a full disk": (
        ["worker-1"],
        "mount -t tmpfs -o size=4m full /var/log && fallocate -l 4m /var/log/filler",
        "umount -l /var/log",
        "worker-1: the disk at /var/log is full",
    ),
    "dropped pod traffic": (
        ["worker-1"],
        *rule("PREROUTING -t raw -s 10.244.0.0/16 -i eth0 -j DROP"),
        "no pod traffic passes between",
    ),
    "dropped Service traffic": (
        ["cp-2"],
        *(f"for c in OUTPUT PREROUTING; do iptables -t raw -{verb} $c -d 10.96.0.1 -j DROP; done" for verb in "ID"),
        "Services do not work on cp-2",
    ),
    "a revoked administrator": (
        ["cp-1"],
        f"{SUPER_ADMIN} delete {BINDING}",
        f"{SUPER_ADMIN} create {BINDING} --clusterrole cluster-admin --group kubeadm:cluster-admins",
        "create clusterrolebinding kubeadm:cluster-admins",
    ),
    "no holder of the virtual IP": (
        SERVERS,
        "systemctl stop keepalived",
        "systemctl start keepalived",
        f"no control plane holds the virtual IP {VIRTUAL_IP}",
    ),
    "a host that drops every packet": (
        ["cp-3"],
        *rule("INPUT -i eth0 -j DROP"),
        "cp-3: cannot reach",
    ),
    "a hung API": (SERVERS, *signalled("kube-apiserver"), "no control plane answers"),
}


def unhealthy(stack):
    began = time.monotonic()
    report = stack.slipway("status", ok=False)
    assert time.monotonic() - began < timeouts.stretched(15), report
    return report


def assert_recovers(stack):
    assert stack.slipway("status", "--wait", "--timeout", "4m").stdout.endswith("Healthy.\n")


def fill(stack, key):
    """Writes values of 1 MB to `key`, in which `$n` counts up, until etcd refuses."""
    pki = "/etc/kubernetes/pki/etcd"
    put = f"etcdctl --endpoints https://127.0.0.1:2379 --cacert {pki}/ca.crt --cert {pki}/peer.crt"
    put += f" --key {pki}/peer.key put"
    machine(stack, "cp-1").run("sh", "-c", f"n=0; while yes | head -c 1000000 | {put} {key}; do n=$((n + 1)); done")
    assert "NOSPACE" in etcdctl(machine(stack, "cp-1"), "alarm", "list")


def back_up(stack, file):
    key = stack.slipway("snapshot-key").stdout.strip()
    stack.slipway("backup", file, "--recipient", pyrage.x25519.Identity.from_str(key).to_public())


def test_a_new_cluster_is_healthy(stack):
    stack.config = {
        "lab": {},
        "cluster": {
            "version": "1.34.3",
            "virtualIp": VIRTUAL_IP,
            "etcd": {"extraArgs": {"quota-backend-bytes": QUOTA}},
        },
        "bgp": {"peers": {"tor": {"address": ROUTER, "asn": 65530}}},
        "nodes": {name: {"role": "control-plane"} for name in SERVERS} | {"worker-1": {}},
    }
    stack.up()
    assert_recovers(stack)
    report = json.loads(stack.slipway("status", "--json").stdout)
    assert [member["quota"] for member in report["etcd"]] == [QUOTA] * 3
    assert sum(member["leader"] for member in report["etcd"]) == 1


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_in_time(stack, fault):
    names, cause, undo, named = FAULTS[fault]
    with contextlib.ExitStack() as undoing:
        for name in names:
            machine(stack, name).run("sh", "-c", cause)
            undoing.callback(machine(stack, name).run, "sh", "-c", undo)
        assert named in unhealthy(stack)
    assert_recovers(stack)


def test_a_session_that_the_router_ends_is_named(stack):
    router = Router(lab_of(stack), ROUTER)
    router.ask("disable all")
    try:
        assert f"the BGP session of worker-1 with {ROUTER} is down" in unhealthy(stack)
    finally:
        router.ask("enable all")
    assert_recovers(stack)


def test_a_full_etcd_is_named_at_once_backed_up_and_recovered(stack):
    fill(stack, "/test/history")
    assert "slipway etcd recover" in unhealthy(stack)
    assert "NOSPACE" in stack.slipway("etcd", "status", ok=False)
    assert "etcd is full" in stack.refresh()
    stack.config["nodes"]["worker-1"]["labels"] = {"rack": "a"}
    assert "Run `slipway etcd recover`" in stack.up(ok=False)
    back_up(stack, "full.age")
    assert "etcd accepts writes" in stack.slipway("etcd", "recover")
    stack.up()
    assert Kube(stack).nodes()["worker-1"]["metadata"]["labels"]["rack"] == "a"
    assert_recovers(stack)
