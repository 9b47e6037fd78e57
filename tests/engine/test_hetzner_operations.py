"""Checks, costs and new types on Hetzner, on the real engine, with fakes for the cloud, its plugin and the hosts."""

import json
import re

import pytest

from tests.support.fakes import hetzner_spec
from tests.support.fakes.hetzner import cluster_on_hetzner
from tests.support.project import eventually

POWER = ("drain", "delete-node", "join", "shutdown", "power-cut", "power-on")


@pytest.fixture
def api(project, world, data):
    with cluster_on_hetzner(project, world) as served:
        yield served
    assert (hetzner_spec.faults(data, served.calls), served.project.power_cuts) == ([], [])


def types(api):
    return {each["labels"]["slipway/node"]: each["server_type"]["name"] for each in api.project["servers"]}


def test_a_new_type_is_priced_and_reaches_one_drained_node_at_a_time(project, world, api):
    project.up()
    project.config["hetzner"]["size"] = "cx33"
    reviewed = project.slipway("review", "--format=json", "--fail-on=never")
    (review,) = json.loads(reviewed.stdout)["stacks"]
    assert (review["verdict"], review["destructive"]) == (["Changes the type of cp-1 and w-1 from cx23 to cx33."], [])
    assert review["cost"][:2] == ["Changes by +6.00 EUR.", "Before: 20.50 EUR. After: 26.50 EUR."]
    assert "The disk of w-1 grows to 80 GB" in reviewed

    world.events.clear()
    done = project.up()
    steps = [[f"{step} {name}" for step in ("drain", "shutdown", "power-on")] for name in ("cp-1", "w-1")]
    assert world.only(*POWER) in (steps[0] + steps[1], steps[1] + steps[0])
    assert (types(api), world.most_drained) == ({"bastion": "cx23", "cp-1": "cx33", "w-1": "cx33"}, 1)
    assert not world.cordoned
    assert api.token not in reviewed.text + done.text + project.stored_text()


@pytest.mark.slow
def test_pitfall_4_no_server_is_deleted_for_one_that_is_sold_out(project, world, api):
    api.project.offer.sold_out.add(("cx23", "fsn1"))
    assert "cx23 is sold out in fsn1" in project.slipway("check", ok=False)
    assert ("cx23 is sold out in fsn1" in project.preview(ok=False), api.project.contents()) == (True, {})
    api.project.offer.sold_out.clear()
    project.config["nodes"]["w-1"] = {"size": "cx33"}
    project.up()

    api.project.offer.sold_out.add(("cx33", "fsn1"))
    assert "Errors in what the stack needs of the cloud: 0." in project.slipway("check")
    urn = project.urn("Server", "hetzner-w-1")
    assert "cx33 is sold out in fsn1" in project.preview("--replace", urn, ok=False)

    project.config["nodes"]["w-1"] = {}
    refused = project.preview(ok=False)
    assert "its disk has 80 GB, and that of cx23 only 40" in refused
    assert re.search("--replace '(.*)'", refused.text)[1] == urn
    world.events.clear()
    project.up("--replace", urn)
    assert world.only(*POWER) == ["drain w-1", "delete-node w-1", "shutdown w-1", "power-on w-1", "join w-1"]
    assert types(api)["w-1"] == "cx23"
    project.assert_settled()


@pytest.mark.slow
def test_a_change_that_fails_returns_the_node_to_service_and_starts_no_other(project, world, api):
    project.config["nodes"] |= {f"cp-{number}": {"role": "control-plane"} for number in (2, 3)}
    project.up()
    project.config["hetzner"]["size"] = "cx33"

    def failed(words):
        world.events.clear()
        assert words in project.up(ok=False)
        assert (set(types(api).values()), bool(world.cordoned)) == ({"cx23"}, False)
        return [event.split()[0] for event in world.only(*POWER)]

    api.project.ignores_shutdown |= {each["name"] for each in api.project["servers"]}
    assert failed("Slipway does not cut its power") == ["drain"]
    api.project.ignores_shutdown.clear()
    api.project.failing["change_server_type"] = 1
    assert failed("action change_type on") == ["drain", "shutdown", "power-on"]

    # As after a run that was killed: one server is off, and another has the new type already.
    ids = {each["labels"]["slipway/node"]: each["id"] for each in api.project["servers"]}
    for name in ("w-1", "cp-2"):
        api.call("POST", f"/servers/{ids[name]}/actions/shutdown")
        eventually(lambda name=name: api.project.find("servers", ids[name])["status"] == "off", pause=0.05)
    api.call("POST", f"/servers/{ids['w-1']}/actions/change_type", {"server_type": "cx33", "upgrade_disk": True})
    project.up()
    assert (set(types(api).values()), bool(world.cordoned), world.most_drained) == ({"cx23", "cx33"}, False, 1)
    assert [name for name, size in types(api).items() if size == "cx23"] == ["bastion"]
    project.preview("--refresh", "--expect-no-changes")
