"""Waits as a log without a terminal shows them: the real engine and provider, on fake hosts."""

import re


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
