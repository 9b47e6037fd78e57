"""Hundreds of workers on fake hosts, and one worker over a slow link."""

import contextlib
import json
import pathlib
import tempfile
from collections.abc import Iterator

from bench import stacks
from bench.figures import Figure, Samples, side_by_side
from bench.fleet import CONTROL_PLANES, SECONDS, Fleet
from bench.relay import Relay
from bench.round_trips import count as count_round_trips

WORKERS = 500
DELAY = 0.1


def _fresh(folder: pathlib.Path) -> pathlib.Path:
    return pathlib.Path(tempfile.mkdtemp(dir=folder)) / "project"


def _state_sizes(exported: str) -> dict[str, int]:
    def without(*fields: str) -> int:
        state = json.loads(exported)
        for resource in state["deployment"]["resources"]:
            for field in fields:
                resource.pop(field, None)
        return len(json.dumps(state, indent=4))

    own = without("inputs", "outputs")
    return {"state": len(exported), "outputs": without("inputs") - own, "own fields": own}


def many(runs: int, folder: pathlib.Path, workers: int, *, checkpoints: bool) -> Iterator[Figure]:
    samples, states = Samples(), []

    def create(count: int) -> None:
        with contextlib.closing(Fleet()) as fleet:
            stack = fleet.stack(_fresh(folder))
            before = stack.resources()
            fleet.add_workers(stack, count)
            cost = stack.create(checkpoints=checkpoints)
            assert len(fleet.nodes) == count + len(CONTROL_PLANES)
        samples.add(f"workers: {count}", cost.seconds)
        if count == workers:
            states[:] = before, stack.resources()
            for part in ("engine", "program", "provider"):
                samples.add(f"CPU of the {part}", cost.cpu(part))
            samples.add("memory", cost.megabytes, "MB")
            for part, size in _state_sizes(stack.pulumi("stack", "export").stdout).items():
                samples.add(part, size / len(fleet.nodes) / 1000, "kB")

    def least() -> None:
        stack = stacks.idle(_fresh(folder), 0)
        stacks.mimic(stack, states[0])
        stack.create()
        stacks.mimic(stack, states[1], SECONDS)
        samples.add("least", stack.create().seconds)

    def engine() -> None:
        samples.add("engine", stacks.idle(_fresh(folder), 2 * workers).create(checkpoints=checkpoints).seconds)

    side_by_side(runs, lambda: create(workers), lambda: create(1), engine, *[least] * checkpoints)
    floor = list(map(sum, zip(samples["workers: 1"], samples["engine"], strict=True)))
    work = f"Create {workers} workers that take 20 s each" + ("" if checkpoints else ", with no checkpoints")
    baseline = f"One such worker, plus {2 * workers} resources that do nothing"
    yield Figure(work, samples[f"workers: {workers}"], baseline, floor, times=2 if checkpoints else None)
    for part in ("engine", "program", "provider"):
        yield Figure(f"Of that, CPU time in the {part}", samples[f"CPU of the {part}"])
    if checkpoints:
        yield Figure("The same resources with the tightest inputs, and no Slipway", samples["least"], baseline, floor)
        yield Figure("Peak memory of program and provider in that run", samples["memory"], under=300, unit="MB")
        yield Figure("State for each node", samples["state"], under=4, unit="kB")
        yield Figure("Of that, outputs", samples["outputs"], unit="kB")
        yield Figure("Of that, Pulumi's own fields", samples["own fields"], unit="kB")


def round_trips(runs: int, folder: pathlib.Path) -> Iterator[Figure]:
    samples = Samples()

    def join(delay: float) -> None:
        with contextlib.closing(Fleet(timed=False)) as fleet, Relay(fleet["bastion"].port).running() as relay:
            stack = fleet.stack(_fresh(folder), relay.port)
            fleet.add_workers(stack, 1)
            relay.delay = delay
            samples.add(f"delay of {delay} s", stack.create().seconds)

    side_by_side(runs, lambda: join(DELAY), lambda: join(0))
    slow, quick = samples[f"delay of {DELAY} s"], samples["delay of 0 s"]
    yield Figure("Add a fake worker that answers at once, 100 ms away", slow, "With no delay", quick)
    trips, scripts = count_round_trips()
    yield Figure("SSH round trips for such a worker", [trips], under=25, unit="trips")
    yield Figure("Scripts for it, on its host and on a control plane", [scripts], unit="scripts")


def measure(runs: int, folder: pathlib.Path) -> Iterator[Figure]:
    yield from round_trips(runs, folder)
    yield from many(runs, folder, WORKERS, checkpoints=True)
    yield from many(runs, folder, WORKERS, checkpoints=False)
