"""Creating three control planes and three workers on blank hosts, and adding a worker."""

import pathlib
from collections.abc import Iterator

from bench.figures import Figure, Samples, side_by_side
from bench.machines import NAMES, site
from slipway.settings.versions import LAB_VERSION

_GROWN = (*NAMES, "worker-4")


def measure(runs: int, folder: pathlib.Path) -> Iterator[Figure]:
    samples = Samples()

    def slipway() -> None:
        with site(folder, [LAB_VERSION], _GROWN) as here:
            stack = here.stack(LAB_VERSION)
            stack.pulumi("stack", "select", stack.stack)
            with samples.timing("create", here.cpu):
                stack.up()
            with samples.timing("no change", here.cpu):
                stack.up("--refresh", "--expect-no-changes")
            stack.config["nodes"]["worker-4"] = here.node("worker-4")
            with samples.timing("add", here.cpu):
                stack.up()
            stack.slipway("status", "--wait")

    def scripts() -> None:
        with site(folder, [LAB_VERSION], _GROWN) as here:
            with samples.timing("create by script", here.cpu):
                here.by_hand("parallel", LAB_VERSION)
            with samples.timing("add by script", here.cpu):
                here.by_hand("add", LAB_VERSION, _GROWN)

    side_by_side(runs, slipway, scripts)
    work = "Create 3 control planes and 3 workers"
    yield Figure(work, samples["create"], "A parallel script", samples["create by script"], times=1.15)
    yield from samples.profile("create", "That script", "create by script")
    yield Figure("Run `pulumi up --refresh` on them with no change", samples["no change"])
    yield Figure("Add a worker", samples["add"], "`kubeadm join` by script", samples["add by script"], more=5)
    yield from samples.profile("add", "That script", "add by script")
