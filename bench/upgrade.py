"""Upgrading three control planes and three workers by one minor version."""

import pathlib
from collections.abc import Iterator

from bench.figures import Figure, Samples, side_by_side
from bench.machines import site

_OLD, _NEW = "1.33.4", "1.34.3"


def measure(runs: int, folder: pathlib.Path) -> Iterator[Figure]:
    samples = Samples()

    def slipway() -> None:
        with site(folder, [_OLD, _NEW]) as here:
            stack = here.stack(_OLD)
            stack.up()
            stack.config["cluster"]["version"] = _NEW
            with samples.timing("upgrade", here.cpu):
                stack.up()
            stack.slipway("status", "--wait")

    def documented() -> None:
        with site(folder, [_OLD, _NEW]) as here:
            here.by_hand("parallel", _OLD)
            with samples.timing("upgrade by the documentation", here.cpu):
                here.by_hand("upgrade", _NEW)

    side_by_side(runs, slipway, documented)
    theirs = samples["upgrade by the documentation"]
    yield Figure(
        "Upgrade that cluster by one minor", samples["upgrade"], "The documentation's steps", theirs, times=0.55
    )
    yield from samples.profile("upgrade", "Those steps", "upgrade by the documentation")
