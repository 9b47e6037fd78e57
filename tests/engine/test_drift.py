"""Drift from the refresh to the repair, on fake hosts."""

from slipway.provider.kubeadm.decide.object_drift import KUBE_PROXY

CONFIG = "/var/lib/kubelet/config.yaml"


def test_a_refresh_names_drift_and_up_restarts_one_node_at_a_time(simulated, world):
    project = simulated("cp-1", "w-1", "w-2")
    for name in ("w-1", "w-2"):
        world[name].more_facts = [f"inventory.file=edited {CONFIG}", "inventory.unit=kubelet,loaded,active,,enabled,"]
    world["cp-1"].more_facts = ["inventory.unit=bird,loaded,inactive,dead,enabled,"]
    del world.objects[KUBE_PROXY]
    world.events.clear()
    assert f"w-1 has drifted: {CONFIG} was edited" in project.refresh()
    assert not world.events

    preview = project.preview()
    assert "[diff: ~repair: bird is not running]" in preview
    assert "[diff: ~repair: the DaemonSet kube-proxy is missing]" in preview
    assert f': "{CONFIG} was edited"' in project.preview("--diff")
    review = project.slipway("review", "--fail-on", "disruptive", ok=False)
    assert "Repairs the hosts of w-1 and w-2, one at a time." in review
    assert "The repair restarts kubelet on w-1 and w-2." in review
    assert "In the cluster, the DaemonSet kube-proxy is missing." in review
    assert "drift:" not in review

    world.pauses["repair"] = 0.3
    project.up()
    assert sorted(world.events) == ["init-phase cp-1", "repair cp-1", "repair w-1", "repair w-2"]
    assert not world.overlapped("repair w-1", "repair w-2")
    assert KUBE_PROXY in world.objects
    assert not any({"drift", "restarts"} & each.get("outputs", {}).keys() for each in project.resources())
