"""One operation, interrupted again and again as a plan says, and each time recovered as the manual says."""

import collections
import threading
import time
from concurrent.futures import Future

from tests.support.faults.runs import FAULTS, Run

_HOLD_SECONDS = 30
_ADVICE = {"--skip-preview": "run `pulumi up --skip-preview` to take it back in"}
"""The options that the manual says to add, each with the message that calls for it."""
_BEFORE_3_131 = {"--disable-integrity-checking": "refers to missing resource"}


class FaultInjector:
    def __init__(self, site, plan, say):
        self.site, self.plan, self.say = site, plan, say
        self.cells, self._overlaps, self._held = [], [], []
        self._turns = collections.defaultdict(list)
        self._lock, self._over = threading.Lock(), threading.Event()

    def run(self, command):
        """Only a run that met a fault may fail."""
        self.site.gates.attend = self._attend
        advised = []
        try:
            while True:
                with self._lock:
                    self._seen, self._inject = collections.Counter(), None
                    self._run = Run(self.site.project, self.site.lab, command(self.plan) + advised)
                result = self._run.result()
                if not self._inject:
                    more = [option for option in self._advice(result) if option not in advised]
                    if not (self.cells and more):
                        break
                    advised += more
                    continue
                self._inject.result(300)
                if self._run.was_killed:
                    self.site.project.run("pulumi", "cancel", "--yes")
                self.site.offer_secret()
        finally:
            self.site.gates.attend = None
            self._over.set()
        assert result.code == 0, f"the recovery from {self.cells[-1:]} failed with {result!r}"
        assert not self._overlaps, "these ran again while they still ran"

    def _advice(self, result):
        is_old = int(self.site.project.pulumi("version").stdout.split(".")[1]) < 131
        return [
            option for option, message in (_ADVICE | (_BEFORE_3_131 if is_old else {})).items() if message in result
        ]

    def _attend(self, step):
        with self._lock:
            name = self._name(step)
            run, aim = self._run, self.plan.aim(name) if self.plan.is_firm or self._is_open() else None
            if aim:
                step.enclose()
        inject = self._await_turn(run, step, name) if aim and self.plan.is_firm else None
        began = time.monotonic()
        step.go_on()
        if aim and not step.ends_within(aim.delay) and not self.plan.is_firm:
            with self._lock:
                inject = self._claim(run, step)
        if inject:
            self._land(inject, run, step, name, aim.fault, time.monotonic() - began)
        elif step.ends_within(None) and not self._inject:
            self.plan.ended(name, time.monotonic() - began)
        self._overlaps += [name for held in self._held if (held.machine, held.name) == (step.machine, step.name)]
        step.go_on()

    def _name(self, step):
        """A change that comes again, in the same run or on a like host, has a number. A host keeps its numbers."""
        if not step.changes:
            return step.name
        place, turns = (step.name, step.machine.name), self._turns[step.name]
        self._seen[place] += 1
        if (turn := (place, self._seen[place])) not in turns:
            turns.append(turn)
        number = turns.index(turn) + 1
        return step.name + f" #{number}" * (number > 1)

    def _await_turn(self, run, step, name):
        """Keeps a step at its gate while another is struck. It would otherwise slip by, and not come again."""
        while True:
            with self._lock:
                if run is not self._run or not self._is_landing():
                    return self._claim(run, step) if self.plan.aim(name) else None
            time.sleep(0.05)

    def _is_landing(self):
        """From a fault's claim until the run has had a second to feel it."""
        inject = self._inject
        return inject and not (inject.done() and (inject.exception() or time.monotonic() > inject.result() + 1))

    def _is_open(self):
        """A run that outlives a fault may meet another. It would otherwise end the pass, with later steps unstruck."""
        if not self._inject:
            return True
        return not self._is_landing() and not self._inject.exception() and bool(self._run.providers)

    def _claim(self, run, step):
        if not (self._is_open() and run is self._run and run.process.poll() is None and step.is_connected):
            return None
        self._inject = Future()
        return self._inject

    def _land(self, inject, run, step, name, fault, seconds):
        try:
            # So that the fault finds it where it is now, however short it is.
            step.freeze()
            place = "at its end" if step.ends_within(0) else f"in {', '.join(step.programs) or 'bash'}"
            self.say(f"{name} / {fault}, after {seconds:.1f} s, {place}")
            self.cells.append(f"{name} / {fault}")
            self.plan.landed(name, fault)
            FAULTS[fault](run, step, self.plan.chance)
            inject.set_result(time.monotonic())
        except Exception as error:
            inject.set_exception(error)
        if step.holds_a_lock:
            self._hold(step)
        step.thaw()

    def _hold(self, step):
        """Keeps a command at work, as a slow host would, until the next run has come to wait for it."""
        self._held.append(step)
        deadline, waits = time.monotonic() + _HOLD_SECONDS, 0
        while waits < 3 and step.holds_a_lock and time.monotonic() < deadline and not self._over.wait(0.2):
            waits = waits + 1 if step.is_waited_for else 0
        self._held.remove(step)
