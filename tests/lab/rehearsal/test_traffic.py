"""Traffic from behind a rack's router to a LoadBalancer address, in a real cluster."""

import os
import secrets

import pytest

from slipway.lab.core import conda, smoke_test, units
from slipway.lab.core.router import Router
from slipway.lab.vm.machine import load
from slipway.settings.versions import LAB_VERSION
from tests.support.rehearsal import Rehearsal, answers

pytestmark = [pytest.mark.lab, pytest.mark.slow]
ROUTER_A, ROUTER_B = "192.0.2.1", "192.0.2.2"
WORKER_A1, WORKER_A2, WORKER_B1 = "192.0.2.21", "192.0.2.22", "192.0.2.31"
FOREIGN = "198.51.100.0/24"


def announce_foreign_routes(router):
    config = router.lab.folder.joinpath(f"router.{router.address}.conf").read_text()
    config = config.replace("import none; export all;", "import none; export where source = RTS_BGP;")
    routes = f"protocol static {{ ipv4; route 0.0.0.0/0 blackhole; route {FOREIGN} blackhole; }}\n"
    router.run(config + routes, router.enter())


def assert_routed(rehearsal, address, wanted):
    def learnt():
        return {router: rehearsal.next_hops(router, address) for router in wanted}

    assert units.wait_until(lambda: learnt() == wanted, 120, 1), learnt()


def assert_answered(clients, address, word):
    assert units.wait_until(lambda: all(answers(client, address, word) for client in clients), 120, 1)


def test_metallb_announces_to_each_racks_router_and_outlives_a_worker(project, real):
    with Rehearsal(project) as rehearsal:
        rehearsal.load("bgp.yaml")
        rehearsal.config["ssh"]["bastion"] = real.at("bastion")
        rehearsal.config["cluster"]["externalEndpoint"] = real.at("external")
        storage = {"endpoint": f"http://{real.at('storage')}", "bucket": "backups"}
        storage |= {"accessKeyId": "id", "secretAccessKey": "key"}
        rehearsal.config["backup"] = {"recipients": "age1" + "q" * 58, "s3": storage}
        assert "with the real controller and speaker" in rehearsal.run()
        announce_foreign_routes(Router(rehearsal.lab, ROUTER_A))
        address = rehearsal.serve(word := secrets.token_hex(8))
        assert address.startswith("203.0.113.")
        assert_routed(rehearsal, address, {ROUTER_A: {WORKER_A1, WORKER_A2}, ROUTER_B: {WORKER_B1}})
        clients = [rehearsal.client_behind(router, number) for number, router in enumerate([ROUTER_A, ROUTER_B])]
        assert_answered(clients, address, word)
        assert "10.244." not in rehearsal.inside("slipway", "lab", "routes")
        assert FOREIGN in Router(rehearsal.lab, ROUTER_A).ask("show route")
        assert FOREIGN not in load(rehearsal.lab, "worker-a2").run("ip", "route", "show", "table", "all")

        del rehearsal.config["nodes"]["worker-a1"]
        changes = rehearsal.run().changes
        assert {"- Node cluster-worker-a1", "- Machine lab-worker-a1"} <= changes
        assert_routed(rehearsal, address, {ROUTER_A: {WORKER_A2}, ROUTER_B: {WORKER_B1}})
        assert_answered(clients, address, word)
        assert rehearsal.run("--preview").changes == set()


@pytest.mark.skipif(
    not os.environ.get("SLIPWAY_TEST_UPSTREAM"),
    reason="it downloads upstream's charts and images; set SLIPWAY_TEST_UPSTREAM=1 where those can be reached",
)
@pytest.mark.parametrize("network", ["calico", "cilium"])
def test_the_real_pod_network_carries_traffic_and_announces(project, network):
    project.env["SLIPWAY_OFFLINE"] = ""
    with Rehearsal(project) as rehearsal:
        rehearsal.load("bgp.yaml")
        del rehearsal.config["cluster"]["network"]
        rehearsal.config[network] = {}
        assert "the routed network" not in rehearsal.run()
        smoke_test.call_across_nodes(conda.kubectl(LAB_VERSION), rehearsal.workspace.kubeconfig)
        address = rehearsal.serve(word := secrets.token_hex(8))
        assert_routed(rehearsal, address, {ROUTER_A: {WORKER_A1, WORKER_A2}, ROUTER_B: {WORKER_B1}})
        assert_answered([rehearsal.client_behind(ROUTER_A, 0), rehearsal.client_behind(ROUTER_B, 1)], address, word)
