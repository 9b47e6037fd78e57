"""Projects as users have them, and what one Pulumi command costs in them."""

import contextlib
import json
import os
import pathlib
import select
import shutil
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from slipway.settings.core import limits
from tests.support.project import Project

_PARTS = {b"pulumi-language-python-exec": "program", b"slipway.plugin": "provider", b"provider.py": "provider"}


@dataclass
class Cost:
    seconds: float = 0
    peaks: dict[int, float] = field(default_factory=dict)
    """The most memory that each process of the program and of the providers has held, in MB."""
    processors: dict[int, tuple[str, float]] = field(default_factory=dict)
    """What each process is, and the seconds of CPU that it had used when it was last seen."""

    @property
    def megabytes(self) -> float:
        return sum(self.peaks.values())

    def cpu(self, part: str) -> float:
        """Of the `engine`, the `program` or the `provider`."""
        return sum(seconds for name, seconds in self.processors.values() if name == part)

    def look(self, engine: int) -> None:
        for folder in pathlib.Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError, IndexError):  # it has just ended
                if os.getsid(pid := int(folder.name)) != engine:
                    continue
                command = (folder / "cmdline").read_bytes()
                part = next((part for mark, part in _PARTS.items() if mark in command), "")
                stat = (folder / "stat").read_text().rpartition(")")[2].split()
                if int(stat[1]) in self.peaks:  # a fork, on its way to another program
                    continue
                if part or pid == engine:
                    self.processors[pid] = part or "engine", (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
                if part:
                    self.peaks[pid] = int((folder / "status").read_text().split("VmHWM:")[1].split()[0]) * 1.024e-3


class Stack(Project):
    """Unlike in the tests, Pulumi runs the real `pip list` before each command."""

    def __init__(self, folder: pathlib.Path, stack: str = "test") -> None:
        super().__init__(folder, stack)
        (self.folder / "pip.py").unlink()

    def cost(self, *arguments: str, **variables: str) -> Cost:
        self._save()
        cost, log = Cost(), self.folder / "measured.log"
        command = ["pulumi", *arguments, "--parallel", str(limits.NODES), "--suppress-outputs"]
        with log.open("w") as output:
            start = time.monotonic()
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            run = subprocess.Popen(
                command, cwd=self.folder, env=self.env | variables, start_new_session=True, **streams
            )
        watcher = os.pidfd_open(run.pid)
        try:
            while not select.select([watcher], [], [], 0.2)[0]:
                cost.look(run.pid)
            cost.seconds = time.monotonic() - start
        finally:
            os.close(watcher)
            run.kill()
        assert run.wait() == 0, log.read_text()[-4000:]
        return cost

    def create(self, *, checkpoints: bool = True) -> Cost:
        """Without `checkpoints`, Pulumi writes the state once, at the end."""
        return self.cost("up", "--yes", "--skip-preview", PULUMI_SKIP_CHECKPOINTS=str(not checkpoints).lower())

    def unchanged(self) -> Cost:
        return self.cost("preview", "--expect-no-changes")


def idle(folder: pathlib.Path, count: int) -> Stack:
    """Resources that do nothing. With none, it is an empty program, which starts no provider."""
    stack = Stack(folder)
    shutil.copytree(pathlib.Path(__file__).with_name("idle"), folder, dirs_exist_ok=True)
    stack.config = {"count": count}
    return stack


def _key(urn: str) -> str:
    """The last part of the type, and the name. A provider's reference also has an id."""
    kind, name = urn.split("::")[2:4] if urn else ("", "")
    return f"{kind.rpartition(':')[2]}::{name}"


def _tightest(inputs: dict) -> dict:
    """Previews show edits of these two by their paths. Of the rest, a refresh and a deletion need only the values."""
    shown = {name: inputs.pop(name) for name in ("settings", "version") if name in inputs}
    for name in inputs.keys() & {"controlPlanes", "roster"}:
        inputs[name] = {key: json.loads(it) if isinstance(it, str) else it for key, it in inputs[name].items()}
    return shown | {"rest": json.dumps(inputs, separators=(",", ":"))}


def _plain(properties: Mapping[str, object]) -> dict:
    return {name: value for name, value in properties.items() if "ciphertext" not in str(value)}


def mimic(stack: Stack, resources: list[dict], seconds: Mapping[str, float] | None = None) -> None:
    """Gives an `idle` stack the resources of a state, with their dependencies, outputs and the `_tightest` inputs.

    Whatever Slipway's program and provider do, Pulumi has at least this much to write. `seconds` is what creating a
    resource takes, by the last part of its type.
    """
    graph = {
        _key(each["urn"]): {
            "custom": each.get("custom", False),
            "parent": _key(each.get("parent", "")),
            "provider": _key(each.get("provider", "")),
            "deleted_with": _key(each.get("deletedWith", "")),
            "dependencies": list(map(_key, each.get("dependencies", ()))),
            "inputs": _tightest(_plain(each.get("inputs", {}))),
            "outputs": _plain(each.get("outputs", {})),
            "seconds": (seconds or {}).get(each["type"].rpartition(":")[2], 0),
        }
        for each in resources
        if each["type"] != "pulumi:providers:pulumi"
    }
    (stack.folder / "graph.json").write_text(json.dumps(graph))
