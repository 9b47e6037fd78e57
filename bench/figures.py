"""Measurements, and how they stand against their targets."""

import contextlib
import os
import pathlib
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

HEADER = "| Work | Slipway | Compared with | Its figure | Result | Target | |\n|---|---|---|---|---|---|---|"


def _cpu_seconds() -> float:
    user, nice, system, _idle, _iowait, irq, softirq = map(int, pathlib.Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


class Samples(defaultdict[str, list[float]]):
    """The runs of each thing that is measured. Each is printed as it comes, since a benchmark takes long."""

    def __init__(self) -> None:
        super().__init__(list)

    def add(self, name: str, value: float, unit: str = "s") -> None:
        self[name].append(value)
        print(f"  {name}: {value:.1f} {unit}", file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def timing(self, name: str, parts: Callable[[], Mapping[str, float]] = dict) -> Iterator[None]:
        """Also adds `NAME, CPU of PART` for each part, and for `everything` on this computer."""
        start, before = time.monotonic(), {"everything": _cpu_seconds(), **parts()}
        yield
        self.add(name, time.monotonic() - start)
        for part, seconds in {"everything": _cpu_seconds(), **parts()}.items():
            self.add(f"{name}, CPU of {part}", seconds - before[part])

    def profile(self, ours: str, compared_with: str, theirs: str) -> Iterator["Figure"]:
        """Compares the CPU time of two things that went through `timing`."""
        for name in [name for name in self if name.startswith(f"{ours}, ")]:
            part = name.removeprefix(f"{ours}, ")
            yield Figure(f"Of that, {part}", self[name], compared_with, self[f"{theirs}, {part}"])


def side_by_side(runs: int, *sides: Callable[[], object]) -> None:
    """The sides take turns at going first, so that none always meets the warmer or the busier computer."""
    for run in range(runs):
        for index in range(len(sides)):
            sides[(run + index) % len(sides)]()


def _spread(values: Sequence[float], unit: str) -> str:
    digits = 0 if max(values) >= 100 else 1
    median, low, high = (f"{value:.{digits}f}" for value in (statistics.median(values), min(values), max(values)))
    return f"{median} {unit}" + (f" ({low} to {high})" if low != high else "")


@dataclass(frozen=True)
class Figure:
    """Medians are compared. The target is a ratio (`times`), a difference (`more`), a bound (`under`), or none."""

    work: str
    ours: Sequence[float]
    compared_with: str = ""
    theirs: Sequence[float] = ()
    times: float | None = None
    more: float | None = None
    under: float | None = None
    unit: str = "s"

    def _judged(self) -> tuple[str, str, bool]:
        ours = statistics.median(self.ours)
        if self.under is not None:
            return "", f"under {self.under:g} {self.unit}", ours < self.under
        if not self.theirs:
            return "", "", True
        theirs = statistics.median(self.theirs)
        if self.more is not None:
            return f"{ours - theirs:+.1f} {self.unit}", f"+{self.more:g} {self.unit}", ours - theirs <= self.more
        ratio = f"{ours / theirs:.2f} times"
        return (ratio, "", True) if self.times is None else (ratio, f"{self.times:g}", ours / theirs <= self.times)

    @property
    def met(self) -> bool:
        return self._judged()[2]

    @property
    def row(self) -> str:
        result, target, met = self._judged()
        theirs = _spread(self.theirs, self.unit) if self.theirs else ""
        verdict = "" if not target else "met" if met else "**missed**"
        cells = [self.work, _spread(self.ours, self.unit), self.compared_with, theirs, result, target, verdict]
        return f"| {' | '.join(cells)} |"
