"""Asks the running `pulumi` for what it does not pass to the program: some of its options, and a stack's state."""

import contextlib
import itertools
import json
import os
import pathlib
import re
import subprocess
from typing import Any

_OPTION = "--config-file"
_DEBUGGING = re.compile(r"--(debug|verbose|event-log)\b|-[a-zA-Z]*[dv]")


def config_file() -> pathlib.Path | None:
    """Returns the option's value, or None if it is not given or `pulumi` is not an ancestor of this process."""
    if not (running := _pulumi()):
        return None
    words, folder = running
    given = [os.environ.get("PULUMI_OPTION_CONFIG_FILE", "")]
    for before, word in itertools.pairwise(words):
        if before == _OPTION or word.startswith(f"{_OPTION}="):
            given.append(word.removeprefix(f"{_OPTION}="))
    return folder / given[-1] if given[-1] else None


def drops_debug_messages() -> bool:
    """Whether `pulumi` runs this program, without an option that shows or stores debug messages."""
    if not (running := _pulumi()):
        return False
    variables = {f"PULUMI_OPTION_{name}" for name in ("DEBUG", "VERBOSE", "EVENT_LOG")} & os.environ.keys()
    return not (variables or any(map(_DEBUGGING.match, running[0])))


def export(stack: str) -> dict[str, Any]:
    """The stack's state, with its secrets encrypted. It is empty under Pulumi's mocks, where no `pulumi` runs."""
    if not (running := _pulumi()):
        return {}
    (program, *_), folder = running
    command = [
        str(folder / program) if "/" in program else program,
        "stack",
        "export",
        "--stack",
        stack,
        "--non-interactive",
    ]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PULUMI_SKIP_UPDATE_CHECK": "true"})
    if done.returncode:
        raise OSError(os.fsdecode(done.stderr).strip())
    return dict(json.loads(done.stdout).get("deployment") or {})


def _pulumi() -> tuple[list[str], pathlib.Path] | None:
    """The arguments and working directory of the nearest ancestor that is `pulumi`."""
    pid = os.getppid()
    with contextlib.suppress(OSError, ValueError):
        while pid > 0:
            pid, words, folder = _process(pid)
            if words and pathlib.Path(words[0]).name == "pulumi":
                return words, folder
    return None


def _process(pid: int) -> tuple[int, list[str], pathlib.Path]:
    """Returns a process's parent, arguments and working directory. On macOS, which has no /proc, it asks ps."""
    if (own := pathlib.Path(f"/proc/{pid}")).exists():
        parent = (own / "stat").read_bytes().rpartition(b") ")[2].split()[1]
        return int(parent), os.fsdecode((own / "cmdline").read_bytes()).split("\0"), own / "cwd"
    listed = subprocess.run(["ps", "-ww", "-o", "ppid=,args=", "-p", str(pid)], capture_output=True).stdout
    parent, *words = listed.split()
    return int(parent), list(map(os.fsdecode, words)), pathlib.Path(os.environ.get("PWD", ""))
