"""A cluster without an endpoint, on fake hosts: which resources and hosts each edit touches, and in which order."""

import pytest

from slipway.host.files.local_proxy import SCRIPT

pytestmark = pytest.mark.long


def urls(world, *names):
    return [f"{world[name].address}:6443" for name in names]


def test_the_proxies_and_the_kubeconfig_follow_the_control_planes(simulated, world):
    project = simulated("cp-1", "cp-2", "cp-3", "w-1", endpoint=None)
    nodes = project.config["nodes"]
    assert '"controlPlaneEndpoint": "127.0.0.1:7445"' in world.stored
    assert all(host.api_servers == urls(world, "cp-1", "cp-2", "cp-3") for host in world.hosts.values())
    assert project.outputs()["endpoint"] == f"https://{world['cp-1'].address}:6443"

    nodes["w-2"] = world.node("w-2")
    assert project.up().changes == {"+ Host cluster-w-2", "+ Node cluster-w-2"}
    assert {event.split()[1] for event in world.events} == {"w-2"}

    del nodes["cp-1"]
    nodes["cp-4"] = world.node("cp-4")
    assert not any(change.startswith("+-") for change in project.up().changes)
    assert world.events.index(f"{SCRIPT} w-2") < world.events.index("drain cp-1")
    assert all(world[name].api_servers == urls(world, "cp-2", "cp-3", "cp-4") for name in nodes)
    assert f"server: https://{world['cp-2'].address}:6443\n" in project.outputs()["kubeconfig"]


@pytest.mark.slow
def test_a_change_of_control_planes_is_previewed_and_reaches_workers_that_were_away(simulated, world):
    project = simulated("cp-1", "cp-2", "cp-3", "w-1", "w-2", endpoint=None)
    nodes = project.config["nodes"]
    del nodes["cp-1"]
    nodes |= {"cp-4": world.node("cp-4"), "w-2": world.node("w-2", inMaintenance=True)}
    world.cut_off("w-1")
    review = project.slipway("review", ok=False)
    assert "Points the kubeconfig to another control plane." in review
    assert "Gives the list of control planes to each node's local proxy." in review
    # A preview prints no planned outputs. Add-ons get them, and must not be sent to a control plane that may be lost.
    project.preview(env={"PULUMI_DEBUG_GRPC": str(calls := project.folder / "calls.json")})
    assert f"https://{world['cp-2'].address}:6443" in calls.read_text()
    assert "The local proxy of w-1 keeps its earlier control planes" in project.up()
    assert world["w-1"].api_servers == world["w-2"].api_servers == urls(world, "cp-1", "cp-2", "cp-3")

    world.power_on("w-1")
    nodes["w-2"] = world.node("w-2")
    project.up()
    assert world["w-1"].api_servers == world["w-2"].api_servers == urls(world, "cp-2", "cp-3", "cp-4")

    world.power_off("cp-2")
    world.proxy_objects.pop()
    assert f"so the kubeconfig now names https://{world['cp-3'].address}:6443" in project.refresh()
    assert "repair: the RoleBinding slipway-api-servers is missing" in project.preview()


def test_an_only_control_plane_gets_others_without_a_reset(simulated, world):
    project = simulated("cp-1", "w-1", endpoint=None)
    assert world["w-1"].api_servers == []
    project.config["nodes"] |= {name: world.node(name) for name in ("cp-2", "cp-3")}
    world.nodes["autoscaled"] = world.nodes["w-1"] | {"metadata": {"name": "autoscaled", "resourceVersion": "1"}}
    assert "autoscaled would get no local proxy" in project.up(ok=False)
    del world.nodes["autoscaled"]

    project.up()
    assert world.only("reset", "drain") == []
    assert sorted(world.only("join")) == ["join cp-2", "join cp-3"]
    assert world.events.index("use-local-proxy w-1") < world.events.index("upload-config cp-1")
    assert world.cluster_info == "server: https://127.0.0.1:7445"
    assert world["w-1"].stamp["place"].endswith(" 127.0.0.1:7445")
    assert "kubelet w-1" in world.events
    project.assert_no_drift()
