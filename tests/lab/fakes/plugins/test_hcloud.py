"""The fake hcloud plugin does the harm that the real one does, so that tests can show Slipway avoiding it."""

import json

import pytest

from tests.support.fakes import hetzner_spec
from tests.support.fakes.hetzner import without_hosts

PROGRAM = """
import json, pulumi, pulumi_hcloud as h
given = json.load(open("given.json"))
number = lambda resource: resource.id.apply(int)
network = h.Network("net", name="net", ip_range="10.0.0.0/16")
place = {"type": "cloud", "network_zone": "eu-central", "ip_range": "10.0.0.0/24"}
subnet = h.NetworkSubnet("net", network_id=number(network), **place)
rule = {"direction": "in", "protocol": "tcp", "port": str(given["port"]), "source_ips": ["192.0.2.0/24"]}
walls = [h.Firewall(name, name=name, rules=[rule]) for name in "ab"]
address = h.PrimaryIp("ip", name="ip", type="ipv4", location="fsn1", auto_delete=False, labels=given["labels"])
server = h.Server(
    "one", name="one", server_type=given["type"], image="debian-13", user_data=given["data"], labels=given["labels"],
    firewall_ids=[number(walls[given["wall"]])], networks=[{"subnet_id": subnet.id}],
    public_nets=[{"ipv4": number(address)}],
)
front = h.LoadBalancer("lb", name="lb", load_balancer_type=given["balancer"], location="fsn1")
check = {"protocol": "tcp", "port": 80, "interval": 3, "timeout": 1, "retries": 1}
h.LoadBalancerService(
    "lb", load_balancer_id=front.id, protocol="tcp", listen_port=80, destination_port=given["port"], health_check=check
)
h.LoadBalancerTarget("lb", load_balancer_id=number(front), type="server", server_id=number(server))
"""


@pytest.mark.slow
def test_updates_replacements_and_refreshes(project, data):
    given = {"type": "cx23", "data": "a", "labels": {"a": "1"}, "wall": 0, "port": 80, "balancer": "lb11"}

    def up(*options, **changes):
        given.update(changes)
        (project.folder / "given.json").write_text(json.dumps(given))
        return project.up(*options).changes

    (project.folder / "__main__.py").write_text(PROGRAM)
    with without_hosts(project) as api:
        project.env["HCLOUD_TOKEN"] = api.token
        up()
        changes = up(type="cx33", labels={"a": "2"}, wall=1, port=81, balancer="lb21")
        assert ({change[0] for change in changes}, api.project.power_cuts) == ({"~"}, ["one"])
        (server,), (front,), walls = (api.project[kind] for kind in ("servers", "load_balancers", "firewalls"))
        assert (server["server_type"]["name"], server["labels"], server["status"]) == ("cx33", {"a": "2"}, "running")
        assert (front["load_balancer_type"]["name"], front["services"][0]["destination_port"]) == ("lb21", 81)
        assert {it["name"]: (it["rules"][0]["port"], len(it["applied_to"])) for it in walls} == {
            "a": ("81", 0),
            "b": ("81", 1),
        }

        walls[0]["rules"] = []
        changes = up("--refresh", data="b")
        assert ("+- Server one" in changes, len(walls[0]["rules"])) == (True, 1)
        assert api.project["servers"][0]["public_net"]["ipv4"] == server["public_net"]["ipv4"]

        held = {"name": "held", "load_balancer_type": "lb11", "location": "fsn1"}
        api.call("POST", "/load_balancers", held | {"network": api.project["networks"][0]["id"]})
        assert "has attached resources" in project.destroy(ok=False)
        api.call("DELETE", f"/load_balancers/{api.project.find('load_balancers', 'held')['id']}")
        project.destroy()
        assert (api.project.contents(), hetzner_spec.faults(data, api.calls)) == ({}, [])

        project.env["HCLOUD_ENDPOINT"] = ""
        assert "needs HCLOUD_ENDPOINT to be on this computer" in project.up(ok=False)
