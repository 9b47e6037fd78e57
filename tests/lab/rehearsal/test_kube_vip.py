"""The real kube-vip and its cloud provider in a lab cluster. No package registry has them, so you bring the images."""

import json
import os
import secrets
import sys

import pytest

from slipway.errors import SlipwayError
from slipway.lab.core import system, units
from slipway.lab.core.router import Router
from slipway.lab.vm.machine import load
from slipway.settings.lab import image_archives
from slipway.settings.load_balancer import KubeVip
from tests.lab.rehearsal.test_traffic import (
    FOREIGN,
    ROUTER_A,
    ROUTER_B,
    WORKER_A1,
    WORKER_A2,
    WORKER_B1,
    announce_foreign_routes,
    assert_routed,
)
from tests.support.rehearsal import Rehearsal

FOLDER, IMAGES = os.environ.get("SLIPWAY_TEST_IMAGES"), {KubeVip().image, KubeVip().cloud_provider_image}
pytestmark = [
    pytest.mark.lab,
    pytest.mark.slow,
    pytest.mark.skipif(
        not (FOLDER and image_archives.find([FOLDER]).keys() >= IMAGES),
        reason=f"set SLIPWAY_TEST_IMAGES to a folder with archives of {' and '.join(sorted(IMAGES))}",
    ),
]
WORKERS = {"a1": (WORKER_A1, "a"), "a2": (WORKER_A2, "a"), "b1": (WORKER_B1, "b")}
_REQUESTS = """
import sys, urllib.request
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for _ in range(int(sys.argv[2])):
    print(direct.open(sys.argv[1], timeout=3).read().decode())
"""


class Cluster:
    def __init__(self, rehearsal):
        self.rehearsal, self.word = rehearsal, secrets.token_hex(8)

    def sh(self, node, script):
        return load(self.rehearsal.lab, node).run("sh", "-ec", script)

    def answered(self, client, address, count=100):
        """Raises at the first connection that fails."""
        printed = system.run(*client, sys.executable, "-I", "-c", _REQUESTS, f"http://{address}", count)
        return printed.split().count(self.word)

    def assert_carries(self, clients, address):
        def settled(client):
            try:
                return self.answered(client, address, 10) == 10
            except SlipwayError:
                return False

        for client in clients:
            assert units.wait_until(lambda client=client: settled(client), 120, 0.5)
            assert self.answered(client, address) == 100

    def policy(self, name):
        patch = {"spec": {"externalTrafficPolicy": name}}
        self.rehearsal.kubectl("patch", "service", "web", "--patch", json.dumps(patch))

    def pods_on(self, *nodes):
        term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": nodes}]}
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
        patch = {
            "spec": {
                "template": {"spec": {"affinity": affinity}},
                "updateStrategy": {"type": "OnDelete", "rollingUpdate": None},
            }
        }
        self.rehearsal.kubectl("patch", "daemonset", "web", "--type=merge", "--patch", json.dumps(patch))

    def holders(self, address):
        """The interface that has the address, on each running node that has it."""
        running = [node for node in ["cp-1", *WORKERS] if load(self.rehearsal.lab, node).running]
        lines = {node: self.sh(node, f"ip -o address show to {address}/32").split() for node in running}
        return {node: words[1] for node, words in lines.items() if words}

    def wait_for_one_holder(self, address, among):
        def found():
            holders = self.holders(address)
            return holders if len(holders) == 1 and holders.keys() <= set(among) else None

        assert units.wait_until(found, 120, 0.5), self.holders(address)
        [(node, interface)] = found().items()
        assert interface == "eth0"
        return node

    def change_default_routes(self):
        """a1 gets its default route on another interface, and a2 has none. Both still reach the clients."""
        gateway = self.rehearsal.lab.gateway
        for node in ("a1", "a2"):
            self.sh(node, f"ip route add 198.18.0.0/16 via {gateway}; ip route delete default")
        other = "ip link add public up type veth peer name void; ip link set void up"
        self.sh("a1", f"{other}; ip address add 100.64.0.2/24 dev public; ip route add default via 100.64.0.1")
        self.restart_kube_vip()

    def restart_kube_vip(self):
        self.rehearsal.kubectl("delete", "pods", "-n", "kube-system", "-l", "app.kubernetes.io/name=kube-vip")


def by_bgp(cluster):
    rehearsal = cluster.rehearsal
    routers = [Router(rehearsal.lab, address) for address in (ROUTER_A, ROUTER_B)]
    for router in routers:
        system.run(*router.enter(), "tee", "/proc/sys/net/ipv4/fib_multipath_hash_policy", stdin="1")
    announce_foreign_routes(routers[0])
    cluster.change_default_routes()
    address = rehearsal.serve(cluster.word)
    clients = [rehearsal.client_behind(router.address, number) for number, router in enumerate(routers)]
    assert_routed(rehearsal, address, {ROUTER_A: {WORKER_A1, WORKER_A2}, ROUTER_B: {WORKER_B1}})
    cluster.assert_carries(clients, address)
    assert FOREIGN in routers[0].ask("show route")
    assert FOREIGN not in routers[1].ask("show route") + "".join(cluster.sh(node, "ip route") for node in WORKERS)
    assert cluster.sh("a2", "ip route show default") == ""

    cluster.policy("Local")
    for nodes, hop in ((("a1", "b1"), WORKER_A1), (("a2", "b1"), WORKER_A2)):
        cluster.pods_on(*nodes)
        assert_routed(rehearsal, address, {ROUTER_A: {hop}, ROUTER_B: {WORKER_B1}})
        cluster.assert_carries(clients, address)

    cluster.pods_on(*WORKERS)
    assert_routed(rehearsal, address, {ROUTER_A: {WORKER_A1, WORKER_A2}})
    rehearsal.lab.ip(f"net.{ROUTER_A}", f"route add blackhole {WORKER_A1}/32")
    assert_routed(rehearsal, address, {ROUTER_A: {WORKER_A2}})
    cluster.assert_carries(clients, address)
    rehearsal.lab.ip(f"net.{ROUTER_A}", f"route delete blackhole {WORKER_A1}/32")
    rehearsal.kubectl("delete", "service/web", "daemonset/web")


def by_layer_2(cluster):
    rehearsal, clients = cluster.rehearsal, [cluster.rehearsal.lab.enter()]
    address = rehearsal.serve(cluster.word)
    cluster.wait_for_one_holder(address, ["cp-1", *WORKERS])
    cluster.assert_carries(clients, address)

    cluster.policy("Local")
    # In 1.2.3, nodes can drop out of a Service's election when its policy changes.
    cluster.restart_kube_vip()
    for node in ("a1", "a2"):
        cluster.pods_on(node)
        cluster.wait_for_one_holder(address, [node])
        cluster.assert_carries(clients, address)

    cluster.pods_on("a1", "a2")
    rehearsal.kubectl("wait", "daemonset/web", "--for=jsonpath={.status.numberReady}=2", "--timeout=120s")
    load(rehearsal.lab, cluster.wait_for_one_holder(address, ["a1", "a2"])).power_off()
    cluster.wait_for_one_holder(address, ["a1", "a2"])
    # Only the new holder's gratuitous ARP can correct the client's cache this soon.
    assert cluster.answered(clients[0], address) == 100


def test_kube_vip_carries_traffic_by_bgp_and_by_layer_2_whatever_the_default_route(project):
    with Rehearsal(project) as rehearsal:
        rehearsal.load("load-balancer-kube-vip.yaml")
        rehearsal.config["nodes"] = {
            name: {"privateAddress": address, "labels": {"rack": rack}} for name, (address, rack) in WORKERS.items()
        }
        assert "MetalLB" not in rehearsal.run("--images", FOLDER)
        by_bgp(cluster := Cluster(rehearsal))

        # This is why validation refuses two routers with different AS numbers.
        rehearsal.config["bgp"]["peers"]["tor-b"]["nodeSelector"] = {}
        rehearsal.config["loadBalancer"]["kubeVip"] = {"allowTransit": True}
        rehearsal.run("--images", FOLDER)
        assert units.wait_until(lambda: FOREIGN in Router(rehearsal.lab, ROUTER_B).ask("show route"), 60, 1)

        del rehearsal.config["bgp"]
        rehearsal.config["loadBalancer"] |= {"mode": "layer2", "addresses": ["192.0.2.200-192.0.2.220"]}
        rehearsal.run("--images", FOLDER)
        assert rehearsal.run("--images", FOLDER, "--preview").changes == set()
        assert "forbidden" not in rehearsal.kubectl("logs", "-n", "kube-system", "deploy/kube-vip-cloud-provider")
        by_layer_2(cluster)
