"""Previews with no change, against Pulumi programs that do nothing."""

import contextlib
import pathlib
from collections.abc import Iterator

from bench import stacks
from bench.figures import Figure, Samples, side_by_side
from bench.fleet import CONTROL_PLANES, Fleet
from bench.stacks import Stack
from slipway.settings.core.stackfile import StackFile
from tests.support.project import ROOT


def _compare(runs: int, work: str, ours: Stack, baseline: str, idle: Stack, times: float) -> Figure:
    samples = Samples()
    idle.create(checkpoints=False)
    # The first run of each writes Python's caches.
    ours.unchanged(), idle.unchanged()
    side_by_side(
        runs,
        lambda: samples.add(work, ours.unchanged().seconds),
        lambda: samples.add(baseline, idle.unchanged().seconds),
    )
    return Figure(work, samples[work], baseline, samples[baseline], times=times)


def dev(runs: int, folder: pathlib.Path) -> Figure:
    ours = Stack(folder / "dev", "dev")
    ours.config = StackFile.load(ROOT / "Pulumi.dev.yaml").sections
    state = folder / "dev.json"
    try:
        ours.create()
        ours.pulumi("stack", "export", "--file", state)
    finally:
        ours.destroy()
    # A preview reaches no machine, and a running cluster would take the processors from both sides.
    ours.pulumi("stack", "import", "--file", state)
    empty = stacks.idle(folder / "empty", 0)
    return _compare(runs, "Preview of `dev` with no change", ours, "An empty Pulumi program", empty, 1.6)


def nodes(runs: int, folder: pathlib.Path, count: int) -> Figure:
    with contextlib.closing(Fleet(timed=False)) as fleet:
        ours = fleet.stack(folder / f"nodes-{count}")
        fleet.add_workers(ours, count - len(CONTROL_PLANES))
        ours.create(checkpoints=False)
    resources = len(ours.resources()) - 2  # both sides also have a Stack and a provider
    idle = stacks.idle(folder / f"idle-{count}", resources)
    work, baseline = f"Preview of {count} nodes with no change", f"{resources} resources that do nothing"
    return _compare(runs, work, ours, baseline, idle, 1.3)


def measure(runs: int, folder: pathlib.Path) -> Iterator[Figure]:
    yield dev(runs, folder)
    yield nodes(runs, folder, 50)
    yield nodes(runs, folder, 500)
