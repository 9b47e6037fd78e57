"""Replacing servers on the real engine, with fakes for Hetzner, its plugin and the hosts."""

import pytest

from tests.support.fakes.hetzner import cluster_on_hetzner

pytestmark = pytest.mark.slow


def test_a_token_replaces_nothing_an_image_one_node_a_run_and_the_bastion_keeps_its_address(project, world):
    def steps(*options):
        world.events.clear()
        project.up(*options)
        return world.only("drain", "delete-node", "join", "shutdown", "power-cut", "power-on")

    def bastion():
        return next(each for each in api.project["servers"] if each["name"].endswith("-bastion"))

    with cluster_on_hetzner(project, world) as api:
        hetzner = project.config["hetzner"]
        project.config["nodes"] = {f"cp-{number}": {"role": "control-plane"} for number in (1, 2, 3)}
        project.up()

        api.token = "n" * 64
        hetzner["token"] = project.secret(api.token)
        assert steps() == []

        hetzner["image"] = "debian-13"
        for name in ("cp-1", "cp-2"):
            assert steps() == [f"{step} {name}" for step in ("drain", "delete-node", "shutdown", "power-on", "join")]

        # The third control plane waits for the bastion.
        first, address = bastion()["id"], bastion()["public_net"]["ipv4"]["ip"]
        hetzner["bastion"]["size"] = "cx33"
        assert steps() == ["shutdown bastion", "power-on bastion"]
        assert (bastion()["id"] != first, bastion()["public_net"]["ipv4"]["ip"]) == (True, address)
        assert "join cp-3" in steps()
        project.assert_settled()

        api.call("DELETE", f"/servers/{bastion()['id']}")
        assert steps("--refresh") == ["power-on bastion"]
        assert bastion()["public_net"]["ipv4"]["ip"] == address


def test_a_server_that_could_not_be_attached_is_replaced_before_any_other(project, world):
    def fails_to_attach(servers):
        api.refuse(r"POST /servers/\d+/actions/attach_to_network", "ip_not_available", servers)
        assert "ip_not_available" in project.up(ok=False)

    with cluster_on_hetzner(project, world) as api:
        project.config["nodes"] |= {"w-2": {}}
        fails_to_attach(4)
        project.up()
        assert (sorted(world.nodes), len(api.project["servers"])) == (["cp-1", "w-1", "w-2"], 4)

        project.config["nodes"] |= {name: {"hetzner": {"image": "debian-13"}} for name in ("w-1", "w-2")}
        fails_to_attach(1)
        assert [each["outputs"]["version"] for each in project.resources(":Node") if each.get("pendingReplacement")]
        world.events.clear()
        assert "These still wait: w-2" in project.up()
        assert world.only("drain", "join") == ["join w-1"]
