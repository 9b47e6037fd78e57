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
            with samples.timing("create"):
                here.up(stack)

            stack.assert_settled()
            stack.config["nodes"]["worker-4"] = here.node("worker-4")
            with samples.timing("add"):
                here.up(stack)
            stack.slipway("status", "--wait")

    def documented() -> None:
        with site(folder, [LAB_VERSION], _GROWN) as here:
            with samples.timing("create by the documentation"):
                here.by_hand("documented", LAB_VERSION)
            with samples.timing("add by script"):
                here.by_hand("add", LAB_VERSION, _GROWN)

    def parallel() -> None:
        with site(folder, [LAB_VERSION], _GROWN) as here, samples.timing("create by the parallel script"):
            here.by_hand("parallel", LAB_VERSION)

    side_by_side(runs, slipway, documented, parallel)
    work = "Create 3 control planes and 3 workers"
    yield Figure(work, samples["create"], "The documentation's steps", samples["create by the documentation"])
    yield Figure(work, samples["create"], "A parallel script", samples["create by the parallel script"], times=1.15)
    cpu = samples["CPU of create"], "The parallel script", samples["CPU of create by the parallel script"]
    yield Figure("Of that, CPU time on all hosts and here", *cpu)
    yield Figure("Add a worker", samples["add"], "`kubeadm join` by script", samples["add by script"], more=5)
