"""What became of each conformance test: it passed, it failed, or it was left out for a stated reason."""

import collections
import json
import re
from typing import NamedTuple

PASSED, FAILED, LEFT_OUT = "passed", "failed", "left out"
NO_TIME, UNFOCUSED = "Not run for lack of time", "Not run, since it is outside the focus"
RULES = {
    r"Aggregator .* Sample API Server": "Needs the images sample-apiserver and etcd 3.6, which the lab does not build",
}
"""The tests that are never started, by a pattern of their names."""
_NETWORK = "[sig-network]"


class Result(NamedTuple):
    outcome: str
    reason: str = ""


def specs(report):
    """The conformance tests in one of Ginkgo's JSON reports, by name."""
    return {
        " ".join(filter(None, [*(spec["ContainerHierarchyTexts"] or []), spec["LeafNodeText"]])): spec
        for spec in report[0]["SpecReports"] or []
        if spec["LeafNodeType"] == "It" and "[Conformance]" in spec["LeafNodeText"]
    }


def finished(report):
    """The results in a report. A test that was not started, or that the time limit or Ctrl-C cut short, has none."""
    results = {}
    for name, spec in specs(report).items():
        state, message = spec["State"], spec.get("Failure", {}).get("Message", "")
        if state == "passed":
            results[name] = Result(PASSED)
        elif state == "skipped":
            if message and spec["NumAttempts"]:
                results[name] = Result(LEFT_OUT, f"The suite skipped it: {message}")
        elif state != "interrupted" and not message.startswith("A suite timeout occurred"):
            results[name] = Result(FAILED, " ".join(message.split())[:300])
    return results


class Results:
    """The results of all runs whose reports are in `folder`. Of several for one test, the latest counts."""

    def __init__(self, names, folder, focus=""):
        self._names, self._focus, self._finished = sorted(names), focus, {}
        self.failed_before = set()
        for path in sorted(folder.glob("*.report.json")):
            self.add(path)

    def add(self, path):
        for name, result in finished(json.loads(path.read_text())).items():
            if name in self._finished and self._finished[name].outcome == FAILED:
                self.failed_before.add(name)
            self._finished[name] = result

    def of(self, name):
        ruled_out = (Result(LEFT_OUT, reason) for pattern, reason in RULES.items() if re.search(pattern, name))
        not_run = Result(LEFT_OUT, NO_TIME if re.search(self._focus, name) else UNFOCUSED)
        return next(ruled_out, self._finished.get(name, not_run))

    def batches(self, *, retry=False):
        """The tests to run: those of the network first, since Ginkgo shuffles whatever it is given."""
        due = [
            name
            for name in self._names
            if self.of(name).reason == NO_TIME
            or (retry and self.of(name).outcome == FAILED and re.search(self._focus, name))
        ]
        batches = [name for name in due if _NETWORK in name], [name for name in due if _NETWORK not in name]
        return [batch for batch in batches if batch]

    def named(self, outcome):
        return [name for name in self._names if self.of(name).outcome == outcome]

    def summary(self):
        """Markdown: the counts by group, the reasons for leaving tests out, and each failure."""
        groups = collections.defaultdict(list)
        for name in self._names:
            groups[re.search(r"sig-[a-z-]+", name)[0]].append(self.of(name).outcome)
        groups["All"] = [self.of(name).outcome for name in self._names]
        lines = ["| Group | Passed | Failed | Left out | Total |", "|---|---|---|---|---|"]
        for group, outcomes in groups.items():
            counts = [*map(outcomes.count, (PASSED, FAILED, LEFT_OUT)), len(outcomes)]
            lines.append(f"| {group} | {' | '.join(map(str, counts))} |")
        if reasons := collections.Counter(self.of(name).reason for name in self.named(LEFT_OUT)):
            lines += ["", "| Left out | Reason |", "|---|---|"]
            lines += [f"| {count} | {reason} |" for reason, count in reasons.most_common()]
        notes = [f"- Failed: {name}: {self.of(name).reason}" for name in self.named(FAILED)]
        notes += [f"- Passed after failing: {name}" for name in self.named(PASSED) if name in self.failed_before]
        return "\n".join([*lines, *([""] if notes else []), *notes])

    def listing(self):
        """A line for every test, with tabs between its outcome, its name and the reason."""
        return "".join(f"{self.of(name).outcome}\t{name}\t{self.of(name).reason}\n" for name in self._names)
