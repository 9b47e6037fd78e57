"""Waits as a log without a terminal shows them: the real engine and provider, on fake hosts."""

import re


def test_a_run_that_repairs_a_node_does_not_end_on_a_warning_alone(simulated, world):
    project = simulated("cp-1", "w-1", up=False)
    project.config["nodes"]["w-1"]["labels"] = {"rack": "a"}
    assert "To use kubectl, run `slipway kubeconfig --merge`" in project.up()
    del world.nodes["w-1"]["metadata"]["labels"]["rack"]
    assert "repairs it. Repaired: the label rack is missing." in project.up("--refresh")

    host, observe = world["w-1"], world["w-1"].do_observe
    host.do_observe = lambda **values: observe(**values).replace("active=containerd", "")
    world.nodes["w-1"]["status"]["conditions"][0] |= {"status": "False", "message": "container runtime is down"}
    run = project.refresh()
    assert "containerd is not running" in run
    assert "is not Ready" not in run


def test_the_log_says_what_a_host_waits_for_and_a_bad_scale_is_refused_at_preview(simulated, world):
    project = simulated("cp-1", up=False)
    assert "SLIPWAY_TIMEOUT_SCALE is '3x'" in project.preview(ok=False, env={"SLIPWAY_TIMEOUT_SCALE": "3x"})
    world.faults["packages cp-1"] = lambda _: "slipway-waiting:for the package lock\nerror: it is still held"
    run = project.up(ok=False)
    assert "installing packages: cp-1 is waiting for the package lock" in run
    assert "cause: it is still held" in run
    assert "slipway-waiting" not in run
    assert "Identity cluster creating (0s) checking the hosts" in re.sub(
        r"\(\d+s\)", "(0s)", " ".join(run.text.split())
    )
    assert re.search(r"Identity cluster created \(\S+\) *$", run.text, re.MULTILINE), run
