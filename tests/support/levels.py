"""A pytest plugin that marks every test with exactly one level, so that `-m` can select by it."""

import ast
import functools
import inspect
import pathlib

import pytest

LEVELS = ("unit", "mock", "host", "engine", "api", "lab", "vm")
_TESTS = pathlib.Path(__file__).parents[1]
_BY_FOLDER = {"engine": "engine", "accepted": "api", "e2e": "lab", "faults": "lab", "differential": "engine"}


def level_of(path, fixtures, imports):
    """The level of a test that names none. `path` is that of its file within tests/, which imports these modules."""
    if path.match("test_*_api.py"):
        return "api"
    if path.parts[0] in _BY_FOLDER:
        return _BY_FOLDER[path.parts[0]]
    if "project" in fixtures:
        return "engine"
    if "world" in fixtures or "tests.support.bash_host" in imports or path.match("test_*scripts.py"):
        return "host"
    builds_stacks = any(name.startswith("tests.support.text") for name in imports)
    return "mock" if builds_stacks or path.parts[0] in ("components", "releases") else "unit"


@functools.cache
def _imports(module):
    nodes = ast.walk(ast.parse(inspect.getsource(module)))
    return {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)}


def pytest_itemcollected(item):
    named = {marker.name for marker in item.iter_markers()}.intersection(LEVELS)
    if len(named) > 1:
        raise pytest.UsageError(f"{item.nodeid} has the levels {' and '.join(sorted(named))}. Keep one.")
    if not named:
        item.add_marker(level_of(item.path.relative_to(_TESTS), item.fixturenames, _imports(item.module)))
