"""`slipway status` and `pulumi refresh` on 50 and on 500 fake hosts, behind one bastion."""

import contextlib
import functools
import pathlib
import time
from collections.abc import Iterator

from bench.figures import Figure, Samples, side_by_side
from bench.fleet import CONTROL_PLANES, Fleet
from bench.stacks import Stack

FEW, MANY = 50, 500
COMMANDS = {
    "`slipway status`": lambda stack: stack.slipway("status"),
    "`pulumi refresh`": lambda stack: stack.cost("refresh", "--yes", "--skip-preview", "--expect-no-changes"),
}


def measure(runs: int, folder: pathlib.Path) -> Iterator[Figure]:
    samples = Samples()

    def run(command: str, count: int, fleet: Fleet, stack: Stack) -> None:
        fleet.scripts.clear()
        start = time.monotonic()
        COMMANDS[command](stack)
        samples.add(f"{command} of {count}", time.monotonic() - start)
        on_workers = sum(times for (role, _), times in fleet.scripts.items() if role == "worker")
        samples.add(f"{command} of {count}, each worker", on_workers / (count - len(CONTROL_PLANES)), "scripts")
        samples.add(f"{command} of {count}, control planes", fleet.scripts.total() - on_workers, "scripts")

    with contextlib.ExitStack() as fleets:
        sizes = []
        for count in (FEW, MANY):
            fleet = fleets.enter_context(contextlib.closing(Fleet(timed=False)))
            stack = fleet.stack(folder / str(count))
            fleet.add_workers(stack, count - len(CONTROL_PLANES))
            stack.create(checkpoints=False)
            sizes.append((count, fleet, stack))
        for command in COMMANDS:
            side_by_side(runs, *(functools.partial(run, command, *size) for size in sizes))
            many, few = f"{command} of {MANY}", f"{command} of {FEW}"
            yield Figure(f"{many} nodes", samples[many], f"{FEW} nodes", samples[few], times=12)
            each = samples[f"{many}, each worker"]
            yield Figure("Scripts on each worker in that run", each, "One", [1], times=1, unit="scripts")
            yield Figure(
                "Scripts on all control planes in that run", samples[f"{many}, control planes"], unit="scripts"
            )
