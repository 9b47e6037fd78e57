"""Reads a static Ansible inventory with its `group_vars` and `host_vars`, by Ansible's rules of precedence.

Ansible itself would run scripts and plugins that it finds beside the files. Nothing runs here, and ansible.cfg is not
read. tests/differential/test_inventories.py compares the results with those of `ansible-inventory`.
"""

import ast
import contextlib
import graphlib
import pathlib
import re
import shlex
import string
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from slipway import yaml_nodes
from slipway.cli.importing.tools.setting import Setting, read_text
from slipway.errors import SlipwayError

VAULT = "$ANSIBLE_VAULT;"
_MOST_HOSTS = 10_000
_YAML_SUFFIXES = ("", ".yml", ".yaml", ".json")
_SECTION = re.compile(r"\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?")
_WITH_PORT = re.compile(r"\[([^\[\]]*:[^\[\]]*:[^\[\]]*)\]:([0-9]{1,5})|((?:[^:\[\]]|\[[^\]]*\])+):([0-9]{1,5})")
_RANGE = re.compile(r"([^\[]*)\[(?:([0-9]{0,9}):([0-9]{1,9})|([A-Za-z]):([A-Za-z]))(?::([1-9][0-9]{0,8}))?\](.*)")

Variables = dict[str, Setting]


class Unsafe(str):
    """A text that is tagged `!unsafe`, and so is no template."""


class _Loader(yaml.CSafeLoader):
    """PyYAML, as in Ansible: YAML 1.1, in which a repeated key has its last value. Dates stay text."""


def _text(loader: _Loader, node: Any) -> str:
    text = str(loader.construct_scalar(node))
    return Unsafe(text) if node.tag == "!unsafe" else text


for _tag in ("!unsafe", "!vault", *(f"tag:yaml.org,2002:{name}" for name in ("timestamp", "binary", "value"))):
    _Loader.add_constructor(_tag, _text)


def load_yaml(name: str, text: str) -> Any:
    try:
        yaml_nodes.compose(text)
        return _plain(yaml.load(text, _Loader))
    except yaml_nodes.YamlSyntaxError as error:
        raise SlipwayError(f"{error.describe(name)}.") from None
    except (yaml.YAMLError, ValueError, LookupError) as error:  # their own words may quote a secret
        cause = "look for an unquoted `{{`, a wrong tag or a second document"
        described = yaml_nodes.YamlSyntaxError(cause, getattr(error, "problem_mark", None)).describe(name)
        raise SlipwayError(f"{described}.") from None


def _plain(value: Any) -> Any:
    """With texts as keys, and only the types of JSON."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def _literal(text: str) -> Any:
    """A value of an INI file, which is a Python literal if it can be one."""
    failures = ValueError, SyntaxError, TypeError, MemoryError, RecursionError
    with contextlib.suppress(*failures), warnings.catch_warnings(action="ignore"):
        return _plain(ast.literal_eval(text))
    return text


def _expanded(pattern: str) -> list[str]:
    """The names that `node[01:03]`, `[a:f]` or `[0:10:2]` stand for."""
    names = [""]
    while "[" in pattern:
        if not (match := _RANGE.fullmatch(pattern)):
            raise ValueError("has a wrong range of hosts; write one as in node[01:12]")
        head, first, last, first_letter, last_letter, step, pattern = match.groups()
        width = len(first) if first and first.startswith("0") else 1
        if first_letter:
            start, end = map(string.ascii_letters.index, (first_letter, last_letter))
        else:
            start, end = int(first or 0), int(last)
        numbers = range(start, end + 1, int(step or 1))
        if (width > 1 and width != len(last)) or (first_letter and not numbers):
            raise ValueError("has a range of hosts whose ends do not match; write one as in node[01:12]")
        if len(names) * len(numbers) > _MOST_HOSTS:
            raise ValueError(f"has a range of more than {_MOST_HOSTS} hosts; narrow it")
        parts = [string.ascii_letters[each] if first_letter else str(each).zfill(width) for each in numbers]
        names = [name + head + part for name in names for part in parts]
    return [name + pattern for name in names]


def _files_in(folder: pathlib.Path) -> Iterator[pathlib.Path]:
    for each in sorted(folder.glob("[!.]*")):
        if each.is_dir() and not each.suffix and not each.name.endswith("~"):
            yield from _files_in(each)
        elif each.is_file() and each.suffix in _YAML_SUFFIXES and not each.name.endswith("~"):
            yield each


class Inventory:
    def __init__(self, files: Sequence[pathlib.Path]) -> None:
        self.hosts: dict[str, Variables] = {}
        self.groups: dict[str, Variables] = {"all": {}, "ungrouped": {}}
        self.definitions: list[Setting] = []
        """Every variable that was read, also one that another overrides."""
        self.encrypted: list[str] = []
        """The files that Ansible Vault has encrypted."""
        self._folders = [file.parent for file in files]
        self._memberships: dict[str, set[str]] = defaultdict(set)
        self._parents: dict[str, set[str]] = defaultdict(set)
        self._priorities: dict[str, int] = {}
        self._loaded: dict[pathlib.Path, Variables] = {}
        for file in files:
            self._read(file)
        try:
            order = list(graphlib.TopologicalSorter(self._parents).static_order())
        except graphlib.CycleError as error:
            circle = ", ".join(error.args[1][1:])
            raise SlipwayError(f"These groups are children of each other: {circle}.", "Remove one link.") from None
        self._depths = {"all": 0}
        self._ancestors: dict[str, set[str]] = defaultdict(set)
        for group in order:
            parents = self._parents[group] if group != "all" else set()
            self._depths.setdefault(group, 1 + max((self._depths[each] for each in parents), default=0))
            self._ancestors[group] = parents.union(*(self._ancestors[each] for each in parents))

    def join(self, host: str, group: str) -> None:
        self.groups.setdefault(group, {})
        self._memberships[host].add(group)

    def groups_of(self, host: str) -> list[str]:
        """Without `all`, and in the order in which their variables apply."""
        direct = self._memberships[host]
        groups = direct.union(*(self._ancestors[each] for each in direct)) - {"all", "ungrouped"} or {"ungrouped"}
        return sorted(groups, key=lambda name: (self._depths.get(name, 1), self._priorities.get(name, 1), name))

    def variables_of(self, host: str) -> Variables:
        groups = self.groups_of(host)
        layers = [self.groups[group] for group in ("all", *groups)]
        for names in (["all"], groups):
            layers += [self._beside(folder, "group_vars", name) for folder in self._folders for name in names]
        layers += [self.hosts[host], *(self._beside(folder, "host_vars", host) for folder in self._folders)]
        return {name: setting for layer in layers for name, setting in layer.items()}

    def unread_files(self) -> list[str]:
        """The files of variables that no call of `variables_of` has needed."""
        folders = [(each, each / kind) for each in self._folders for kind in ("group_vars", "host_vars")]
        found = {file: str(file.relative_to(base)) for base, folder in folders for file in _files_in(folder)}
        return [name for file, name in found.items() if file not in self._loaded]

    def _beside(self, folder: pathlib.Path, kind: str, name: str) -> Variables:
        """Of `NAME`, `NAME.yml`, `NAME.yaml` and `NAME.json`, only the first that exists counts."""
        candidates = (
            folder / kind / (name + suffix) for suffix in _YAML_SUFFIXES if "/" not in name and len(name) < 250
        )
        found = next((each for each in candidates if each.exists()), None)
        files = _files_in(found) if found and found.is_dir() else [found] if found else []
        return {key: value for file in files for key, value in self._load(file, folder).items()}

    def _load(self, file: pathlib.Path, folder: pathlib.Path) -> Variables:
        if file not in self._loaded:
            origin, text = str(file.relative_to(folder)), read_text(file)
            self._loaded[file] = {}
            if text.startswith(VAULT):
                self.encrypted.append(origin)
            elif not isinstance(values := load_yaml(str(file), text) or {}, dict):
                raise SlipwayError(f"{file} is not a map of variables.", "Write each as `name: value`.")
            else:
                self._define(self._loaded[file], origin, values)
        return self._loaded[file]

    def _define(self, variables: Variables, origin: str, values: dict[str, Any]) -> None:
        for name, value in values.items():
            variables[name] = Setting(origin, (name,), value)
            self.definitions.append(variables[name])

    def _set_group(self, group: str, values: dict[str, Any]) -> None:
        values = dict(values)
        if "ansible_group_priority" in values:
            if not re.fullmatch(r"-?[0-9]{1,9}", priority := str(values.pop("ansible_group_priority"))):
                raise ValueError("has an ansible_group_priority that is not a whole number")
            self._priorities[group] = int(priority)
        self._define(self.groups[group], f"the group {group}", values)

    def _add_hosts(self, pattern: str, group: str, values: dict[str, Any]) -> None:
        port = None
        if match := _WITH_PORT.fullmatch(pattern):
            pattern, port = match[1] or match[3], int(match[2] or match[4])
        for host in _expanded(pattern):
            if host not in self.hosts:
                self._define(self.hosts.setdefault(host, {}), host, {"ansible_port": port} if port else {})
            self.join(host, group)
            if host in self.groups:  # as `bastion` often is; Ansible then gives the variables to the group
                self._set_group(host, values)
            else:
                self._define(self.hosts[host], host, values)
        if len(self.hosts) > _MOST_HOSTS:
            raise ValueError(f"brings the hosts to more than {_MOST_HOSTS}; import one cluster at a time")

    def _read(self, file: pathlib.Path) -> None:
        text = read_text(file)
        lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
        lines = [(number, line) for number, line in lines if line and line[0] not in "#;"]
        considered = lines[:1] if file.suffix in _YAML_SUFFIXES[1:] else lines
        if file.suffix == ".ini" or any(_SECTION.fullmatch(line) for _, line in considered):
            self._read_ini(file, lines)
            return
        if not isinstance(groups := load_yaml(str(file), text), dict):
            raise SlipwayError(f"{file} is not an inventory.", "It must be a map of groups, or have INI's [sections].")
        for name, group in groups.items():
            self._read_group(file, name, group)

    def _read_group(self, file: pathlib.Path, name: str, group: Any) -> None:
        self.groups.setdefault(name, {})
        try:
            if not isinstance(group, dict | None):
                raise ValueError("must be a map with `hosts`, `vars` or `children`")
            for key, given in (group or {}).items():
                entries = {given: None} if isinstance(given, str) else given or {}
                if key not in ("hosts", "vars", "children"):
                    self.definitions.append(Setting(f"the group {name}", (name, key), given))
                elif not isinstance(entries, dict):
                    raise ValueError(f"must have a map in `{key}`; write `name:` without a dash")
                elif key == "vars":
                    self._set_group(name, entries)
                elif key == "children":
                    for child, inner in entries.items():
                        self._read_group(file, child, inner)
                        self._parents[child].add(name)
                else:
                    for pattern, values in entries.items():
                        if not isinstance(values or {}, dict):
                            raise ValueError(f"must have a map of variables for the host {pattern}")
                        self._add_hosts(pattern, name, values or {})
        except ValueError as error:
            raise SlipwayError(f"The group {name} in {file} {error}.") from None

    def _read_ini(self, file: pathlib.Path, lines: list[tuple[int, str]]) -> None:
        sections = [match for _, line in lines if (match := _SECTION.fullmatch(line))]
        declared = {*self.groups, *(match[1] for match in sections if match[2] != "vars")}
        group, kind = "ungrouped", "hosts"
        for number, line in lines:
            try:
                if match := _SECTION.fullmatch(line):
                    group, kind = match[1], match[2] or "hosts"
                    if kind not in ("hosts", "vars", "children") or group not in declared:
                        raise ValueError("must be [GROUP], [GROUP:children], or [GROUP:vars] of a group that exists")
                    self.groups.setdefault(group, {})
                elif line.startswith("[") and line.endswith("]"):
                    raise ValueError("is not a section's name; remove any spaces from it")
                elif kind == "children":
                    if (child := line.partition("#")[0].strip()) not in declared:
                        raise ValueError("names a group that has no section; add one, or remove the line")
                    self._parents[child].add(group)
                elif kind == "vars":
                    self._set_group(group, _assignments([line]))
                else:
                    pattern, *words = _words(line)
                    self._add_hosts(pattern, group, _assignments(words))
            except ValueError as error:
                raise SlipwayError(f"Line {number} of {file} {error}.") from None


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        raise ValueError("has an open quote, or ends in a backslash") from None


def _assignments(words: list[str]) -> dict[str, Any]:
    if not all("=" in word for word in words):
        raise ValueError("must give each variable as name=value; quote a value that has spaces")
    return {name.strip(): _literal(value.strip()) for name, _, value in (word.partition("=") for word in words)}
