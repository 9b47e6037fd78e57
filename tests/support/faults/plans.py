"""Which fault lands on which step, and when."""

import json
import random
import re
import time
from dataclasses import dataclass

from tests.support.faults.runs import FAULTS

_REFRESHES = 0.25
_FAVOUR = 4
"""How many times as likely a favoured step is to be drawn."""


@dataclass
class Aim:
    fault: str
    delay: float


class Sample:
    """`count` faults, each at a moment within `span` seconds of a run's first step, on whatever step runs then."""

    is_firm = False

    def __init__(self, seed, count, span):
        self.chance, self.refreshes = random.Random(seed), _REFRESHES
        faults = self.chance.sample(sorted(FAULTS), count)
        self._left = [(fault, self.chance.uniform(0, span)) for fault in faults]
        self._began = None

    def aim(self, step):
        if not self._left:
            return None
        self._began = self._began or time.monotonic()
        fault, moment = self._left[0]
        return Aim(fault, max(0.02, self._began + moment - time.monotonic()))

    def landed(self, step, fault):
        self._left, self._began = self._left[1:], None

    def ended(self, step, seconds):
        pass


class Matrix:
    """Every fault at every step that a run is seen to take, those of recoveries too.

    A pass strikes each step once at most. The journal has the steps' durations, and the cells of passes that ended
    well. So the first pass only looks, and a later `make faults` goes on where this one stopped.
    """

    is_firm = True
    """If a step ends before its moment, the fault lands before its answer does, and is not left to a later step."""

    def __init__(self, seed, journal, only="", deadline=float("inf")):
        self.chance, self._journal, self._only, self._deadline = random.Random(seed), journal, only, deadline
        self._seed, self.refreshes = seed, _REFRESHES
        self.steps = json.loads(journal.read_text()) if journal.exists() else {}
        self._timed, self._struck = {}, {}

    def open_cells(self, step):
        faults = [fault for fault in FAULTS if fault not in self.steps[step]["passed"]]
        return [fault for fault in faults if re.search(self._only, f"{step} / {fault}")]

    def draw(self, count, favoured):
        """Narrows the matrix to one open cell in each of `count` steps. `favoured` is a regular expression."""

        passed = sum(len(step["passed"]) for step in self.steps.values())  # so that a later sample has other steps

        def rank(step):
            weight = _FAVOUR if re.search(favoured, step) else 1
            return random.Random(f"{self._seed} {passed} {step}").expovariate(weight)

        steps = sorted(filter(self.open_cells, self.steps), key=rank)[:count]
        cells = [f"{step} / {random.Random(f'{self._seed} {step} /').choice(self.open_cells(step))}" for step in steps]
        self._only = f"^({'|'.join(map(re.escape, cells))})$"

    def aim(self, step):
        if step not in self.steps or step in self._struck or time.monotonic() > self._deadline:
            return None
        if not (faults := self.open_cells(step)):
            return None
        chance = random.Random(f"{self._seed} {step} {faults}")  # whichever step comes first
        return Aim(chance.choice(faults), chance.uniform(0.1, 0.9) * self.steps[step]["seconds"])

    def landed(self, step, fault):
        self._struck[step] = fault

    def ended(self, step, seconds):
        self._timed.setdefault(step, round(seconds, 2))

    def close_pass(self):
        """Whether another is worth its time."""
        for step, seconds in self._timed.items():
            self.steps.setdefault(step, {"passed": []})["seconds"] = seconds
        for step, fault in self._struck.items():
            self.steps[step]["passed"].append(fault)
        self._journal.parent.mkdir(parents=True, exist_ok=True)
        self._journal.write_text(json.dumps(self.steps, indent=1))
        struck, self._struck = self._struck, {}
        if not any(map(self.open_cells, self.steps)) or time.monotonic() > self._deadline:
            return False
        if struck:
            return True
        # Some steps belong to a refresh. What a pass of refreshes does not meet either is out of reach.
        was_refreshing, self.refreshes = self.refreshes == 1, 1
        return not was_refreshing

    def summary(self):
        passed = sum(len(step["passed"]) for step in self.steps.values())
        return f"{len(self.steps)} steps, {passed} of {len(self.steps) * len(FAULTS)} cells passed"
