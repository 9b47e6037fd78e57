"""A cluster's life on Hetzner, on the real engine, with fakes for the cloud, its plugin and the hosts."""

import pytest

from tests.support.fakes import hetzner_spec
from tests.support.fakes.hetzner import cluster_on_hetzner


@pytest.fixture
def api(project, world, data):
    with cluster_on_hetzner(project, world) as served:
        yield served
    assert hetzner_spec.faults(data, served.calls) == []


def servers(api):
    return {each["labels"].get("slipway/node"): each for each in api.project["servers"]}


def test_a_cluster_is_built_and_a_destroy_leaves_nothing(project, world, api):
    project.config |= {"pools": {"burst": {"max": 3}}, "autoscaler": {}}
    project.up()
    assert (sorted(world.nodes), sorted(servers(api))) == (["cp-1", "w-1"], ["bastion", "cp-1", "w-1"])
    (balancer,) = api.call("GET", "/load_balancers")["load_balancers"]
    (target,) = balancer["targets"][0]["targets"]
    assert (balancer["public_net"]["enabled"], target["server"]["id"]) == (False, servers(api)["cp-1"]["id"])
    project.preview("--refresh", "--expect-no-changes")
    assert [secret for secret in (api.token, "PRIVATE KEY") if secret in project.stored_text()] == []

    # What the autoscaler and the cloud controller would make holds the subnet, the firewall and a placement group.
    group = next(each for each in api.project["placement_groups"] if "autoscaled" in each["name"])
    network, firewall = api.project["networks"][0], next(it for it in api.project["firewalls"] if not it["rules"])
    scaled = {"name": "scaled", "server_type": "cx23", "image": "debian-13", "placement_group": group["id"]}
    scaled["labels"] = {"hcloud/node-group": f"burst-fsn1-1-{network['name']}"}
    api.call("POST", "/servers", scaled | {"networks": [network["id"]], "firewalls": [{"firewall": firewall["id"]}]})
    service = {"name": "service", "load_balancer_type": "lb11", "location": "fsn1", "network": network["id"]}
    api.call("POST", "/load_balancers", service | {"labels": {"hcloud-ccm/service-uid": "1"}})
    project.destroy()
    assert (api.project.contents(), api.project.power_cuts) == ({}, ["scaled"])


@pytest.mark.slow
def test_a_run_that_a_limit_stops_halfway_is_finished_by_the_next(project, world, api):
    project.config["hetzner"]["publicAddresses"] = False
    api.project.offer.limits["servers"] = 2
    refused = project.up(ok=False)
    assert "resource_limit_exceeded" in refused
    api.project.offer.limits["servers"] = 3
    api.refuse("POST /servers", "rate_limit_exceeded")
    project.up()
    assert sorted(world.nodes) == ["cp-1", "w-1"]
    assert [name for name, each in servers(api).items() if each["public_net"]["ipv4"]] == ["bastion"]
    project.assert_settled()


@pytest.mark.slow
def test_a_new_type_or_image_drains_and_shuts_down_first(project, world, api):
    def steps():
        world.events.clear()
        project.up()
        return world.only("drain", "delete-node", "join", "shutdown", "power-cut", "power-on")

    project.up()
    first = servers(api)["w-1"]["id"]
    project.config["nodes"]["w-1"] = {"size": "cx33"}
    assert steps() == ["drain w-1", "shutdown w-1", "power-on w-1"]
    assert (servers(api)["w-1"]["id"], servers(api)["w-1"]["server_type"]["name"]) == (first, "cx33")
    project.preview("--refresh", "--expect-no-changes")

    project.config["nodes"]["w-1"]["hetzner"] = {"image": "debian-13"}
    api.project.offer.sold_out.add(("cx33", "fsn1"))
    assert "cx33 is sold out in fsn1" in project.up(ok=False)
    assert servers(api)["w-1"]["id"] == first
    api.project.offer.sold_out.clear()
    assert steps() == ["drain w-1", "delete-node w-1", "shutdown w-1", "power-on w-1", "join w-1"]
    assert (servers(api)["w-1"]["image"]["name"], api.project.power_cuts) == ("debian-13", [])
    project.assert_settled()
