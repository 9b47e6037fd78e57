"""A dual-stack cluster of two nodes, with a chart and a manifest that come up in its first run."""

import os
import pathlib
import subprocess

import pytest

from slipway.lab.core import plugins, smoke_test
from slipway.lab.core.machine import Machine
from slipway.lab.core.network import Lab
from slipway.lab.core.router import Router
from slipway.lab.fakes import metallb
from slipway.settings.lab.facts import TOOLS_IMAGE
from tests.e2e import hardened
from tests.support.kube import Kube
from tests.support.project import Project, eventually

pytestmark = pytest.mark.slow

ROUTERS = {"tor": "10.250.0.1", "tor-ipv6": "fd00:250::1"}
WORD = "ahoy-there"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Not called `stack`: these tests stand on the first run alone, so one failure skips no other."""
    project = Project(tmp_path_factory.mktemp("stack"))
    project.env["PATH"] = os.pathsep.join([str(plugins.kubernetes_plugin()), project.env["PATH"]])
    pod = smoke_test.pod_spec("exec sleep 3600") | {"nodeSelector": {"kubernetes.io/hostname": "cp-1"}}
    objects = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "caller"}, "spec": pod},
        {"apiVersion": "example.net/v1", "kind": "Buoy", "metadata": {"name": "red"}},
    ]
    chart = str(pathlib.Path(__file__).parent / "charts/web")
    values = {"image": TOOLS_IMAGE, "word": project.secret(WORD)}
    project.config = {
        "lab": {},
        "cluster": {"podCidr": ["10.244.0.0/16", "fd00:10:244::/56"], "serviceCidr": "10.96.0.0/16,fd00:10:96::/112"},
        "nodes": {
            "cp-1": {"role": "control-plane", "schedulable": True},
            "w-1": {"privateAddress": ["10.250.0.21", "fd00:250::21"]},
        },
        "bgp": {"peers": {name: {"address": address, "asn": 65530} for name, address in ROUTERS.items()}},
        "charts": {"web": {"chart": chart, "values": values, "timeout": "3m"}},
        "manifests": {"callers": {"dependsOn": "web", "inline": objects, "timeout": "3m"}},
    }
    try:
        assert {"+ Cluster cluster", "+ Release web", "+ Buoy default/red"} <= project.preview().changes
        project.up()
        yield project
    finally:
        for network in project.resources("lab:Network"):
            print(diagnosis(Lab(network["outputs"]["lab"])))
            Lab(network["outputs"]["lab"]).destroy()


def diagnosis(lab):
    commands = ["ip -6 address", "ip -6 route", "birdc show protocols", "birdc show route", "journalctl -n 20 -u bird"]
    machines = [machine for name in ("cp-1", "w-1") if (machine := Machine(lab, name)).running]
    runs = ([*machine.enter(), *command.split()] for machine in machines for command in commands)
    return "\n".join(subprocess.run(run, text=True, capture_output=True).stdout for run in runs)


@pytest.fixture
def lab(cluster):
    return Lab(cluster.resources("lab:Network")[0]["outputs"]["lab"])


def url(address):
    return f"http://[{address}]" if ":" in address else f"http://{address}"


def test_the_chart_and_its_manifest_are_there_and_a_second_preview_is_empty(cluster):
    assert Kube(cluster).get("buoy", "red")
    assert WORD not in cluster.stored_text()
    cluster.assert_settled()


def test_nodes_and_their_kubelets_certificates_have_both_addresses(cluster, lab):
    nodes = Kube(cluster).nodes()
    for name, node in cluster.outputs()["nodes"].items():
        internal = [each["address"] for each in nodes[name]["status"]["addresses"] if each["type"] == "InternalIP"]
        assert internal == [node["privateAddress"], node["privateAddressIpv6"]]
    assert cluster.outputs()["nodes"]["w-1"]["privateAddressIpv6"] == "fd00:250::21"
    assert "FD00:250:0:0:0:0:0:21" in Machine(lab, "w-1").run(
        "openssl", "x509", "-noout", "-text", "-in", hardened.SERVING
    )


def test_pods_reach_each_other_and_a_service_over_both_families(cluster):
    kube = Kube(cluster)
    (web,) = kube.pods("web")
    addresses = [each["ip"] for each in web["status"]["podIPs"]] + kube.get("service", "web")["spec"]["clusterIPs"]
    assert [":" in address for address in addresses] == [False, True, False, True]
    for address in addresses:
        call = ("exec", "caller", "--", "timeout", "3", "wget", "-qO-", url(address))
        eventually(lambda call=call: WORD in kube(*call, check=False), 40)


def test_the_routers_learn_both_families(cluster, lab):
    for node in Kube(cluster).nodes().values():
        for network, router in zip(node["spec"]["podCIDRs"], ROUTERS.values(), strict=True):
            eventually(lambda network=network, router=router: network in Router(lab, router).ask("show route"), 40)


def test_nodes_learn_ipv6_routes_without_a_router(cluster, lab):
    network = Kube(cluster).nodes()["w-1"]["spec"]["podCIDRs"][1]
    eventually(lambda: network in Machine(lab, "cp-1").run("birdc", "show route protocol babel_ipv6"), 30)
    assert "neighbours_ipv6" not in Machine(lab, "cp-1").run("birdc", "show protocols")


def test_two_runs_take_ripng_away_again(cluster, lab):
    """The nodes are left with RIPng alone, as release 0.1.0 set them up."""
    machines = [Machine(lab, name) for name in ("cp-1", "w-1")]
    cluster.config["cluster"]["ignorePreflightErrors"] = ["RouteAuthentication"]
    cluster.up()
    for machine in machines:
        machine.run("sh", "-c", "sed -i '/^protocol babel/,/^}/d' /etc/bird/bird.conf && birdc configure")

    def all_use(protocol):
        return all("fd00:10:244" in each.run("birdc", f"show route primary protocol {protocol}") for each in machines)

    eventually(lambda: all_use("neighbours_ipv6"), 30)
    del cluster.config["cluster"]["ignorePreflightErrors"]
    assert "still accepts IPv6 routes by RIPng" in cluster.up()
    eventually(lambda: all_use("babel_ipv6"), 30)
    cluster.up()
    assert not any("neighbours_ipv6" in machine.run("birdc", "show protocols") for machine in machines)


def test_the_families_are_permanent(cluster):
    both = cluster.config["cluster"]
    single = {"cluster": {}, "bgp": {}, "nodes": {**cluster.config["nodes"], "w-1": {"privateAddress": "10.250.0.21"}}}
    kept, cluster.config = cluster.config, cluster.config | single
    try:
        assert f"cannot change on a running cluster (from {both['serviceCidr']} to" in cluster.preview(ok=False)
    finally:
        cluster.config = kept


def test_metallb_answers_for_an_address_of_each_family(cluster, lab):
    metallb.publish_images(print)
    chart = {"chart": str(metallb.CHART), "values": {"labImages": metallb.image_names()}, "timeout": "2m"}
    addresses = ["10.250.0.200", "fd00:250::200"]
    cluster.config["loadBalancer"] = {"mode": "layer2", "addresses": addresses, "metallb": chart}
    cluster.config["charts"]["web"]["values"]["type"] = "LoadBalancer"
    cluster.up()
    for address in addresses:
        command = [*lab.enter(), "curl", "--silent", "--noproxy", "*", "--max-time", "3", url(address)]
        eventually(lambda command=command: WORD in subprocess.run(command, text=True, capture_output=True).stdout, 40)


def test_a_host_that_leaves_keeps_no_ipv6_route_or_rule(lab):
    worker = Machine(lab, "w-1")
    assert "slipway-routed" in worker.run("ip6tables-save")
    worker.run("/opt/slipway/bin/forget-host", "--yes")
    assert "fd00:10:244" not in worker.run("ip", "-6", "route") + worker.run("ip6tables-save")
