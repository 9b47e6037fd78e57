"""The most nodes that a stack may have, each with a pinned host key, on fake hosts."""

import contextlib
import json
import pathlib
from collections.abc import Iterator

from bench.figures import Figure
from bench.fleet import CONTROL_PLANES, Fleet
from slipway.host.host_keys import public_text
from slipway.settings.core import limits


def measure(runs: int, folder: pathlib.Path) -> Iterator[Figure]:
    """It shows that this works at all, so it runs once."""
    with contextlib.closing(Fleet(timed=False)) as fleet:
        stack = fleet.stack(folder / "project")
        fleet.add_workers(stack, limits.NODES - len(CONTROL_PLANES))
        for name, node in stack.config["nodes"].items():
            node["ssh"]["hostKey"] = public_text(fleet[name].key)
        (stack.folder / "nodes.json").write_text(json.dumps(stack.config["nodes"]))
        stack.config["nodes"] = "nodes.json"
        stack.slipway("validate", stack.file)
        created = stack.create(checkpoints=False)
        assert len(fleet.nodes) == limits.NODES
    yield Figure(f"Create {limits.NODES} nodes with pinned host keys, with no checkpoints", [created.seconds])
    yield Figure("Peak memory of program and provider in that run", [created.megabytes], unit="MB")
    yield Figure("Their preview with no change", [stack.unchanged().seconds])
