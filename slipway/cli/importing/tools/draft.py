"""A stack file in the making, which accounts for every setting of its source.

A setting counts as carried over only while a value that names it as its source is in the file. Whatever else the source
holds is listed as not carried, so a converter cannot lose a setting by overlooking it.
"""

import copy
import os
import pathlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from slipway.cli.importing.result import Imported
from slipway.cli.importing.tools import adoption, credentials
from slipway.cli.importing.tools.setting import Setting
from slipway.settings.core.base import Path
from slipway.settings.hosts import HostSettings
from slipway.settings.stack import Settings

NO_SUCH_SETTING = "the import knows no setting of Slipway's for this"
_SWITCH = re.compile(r"enable|deploy$", re.IGNORECASE)
_SHARED = {"ssh": (), **{str(field.alias): ("cluster",) for field in HostSettings.model_fields.values()}}
"""Where a node's setting goes if all nodes have the same value."""


@dataclass
class _Written:
    value: Any
    sources: list[Setting]


class Draft:
    def __init__(self, tool: str, folder: pathlib.Path, project: pathlib.Path, reasons: Mapping[str, str]) -> None:
        """`reasons` says why settings are not carried, by a pattern that is searched in their names."""
        self.tool, self.folder, self._project, self._reasons = tool, folder, project, reasons
        self.nodes: list[Path] = []
        self.notes: list[str] = []
        self.secret_texts: set[str] = set()
        self.environment_texts: set[str] = set()
        """What the source takes from the environment, where people keep secrets under any name."""
        self.obstacles = adoption.Obstacles()
        self._roots: dict[Path, Setting] = {}
        self._parsed: dict[Path, Setting] = {}
        self._written: dict[Path, _Written] = {}
        self._skipped: dict[Path, str] = {}

    def track(self, root: Setting) -> Setting:
        """Adds a part of the source to what must be accounted for."""
        self._roots.setdefault(root.place, root)
        return root

    def parsed(self, setting: Setting, value: Any) -> Setting:
        """A setting, such as a text of flags, as the map that it stands for. Each entry is then accounted for."""
        if not value:
            return setting
        self._parsed[setting.place] = Setting(setting.origin, setting.path, value)
        return self._parsed[setting.place]

    def put(self, where: str | Path, value: Any, *sources: Setting) -> None:
        """Writes a value that follows from the sources. Without any that is given, it is the tool's default."""
        path = tuple(where.split(".")) if isinstance(where, str) else where
        given = [each for each in sources if each.value is not None]
        if (earlier := self._written.get(path)) and earlier.value == value:
            given = earlier.sources + given
        elif earlier:
            for each in earlier.sources:
                self.skip(each, "another setting overrides it")
        self._written[path] = _Written(value, given)

    def extend(self, path: Path, more: list[Any] | dict[str, Any], *sources: Setting) -> None:
        """Adds to a list or a map that several settings make together."""
        earlier = self.get(*path)
        if isinstance(earlier, dict) and isinstance(more, dict):
            self.put(path, earlier | more, *self.sources(*path), *sources)
        elif isinstance(earlier, list):
            self.put(path, earlier + [each for each in more if each not in earlier], *self.sources(*path), *sources)
        else:
            self.put(path, more, *sources)

    def withdraw(self, *path: str | int) -> list[Setting]:
        """Takes a value out again, and returns its sources."""
        return self._written.pop(path).sources

    def copy(self, where: str | Path, setting: Setting, default: Any = None) -> None:
        """Writes a setting as it is, or else the tool's default."""
        if setting or default is not None:
            self.put(where, setting.value if setting else default, setting)

    def convert(self, where: str | Path, setting: Setting, form: Callable[[str], Any] = str) -> None:
        """Writes what `form` makes of a single value."""
        if setting.text:
            self.put(where, form(setting.text), setting)

    def copy_entries(self, where: Path, setting: Setting, *, as_text: bool = False) -> None:
        for each in setting.entries:
            if not as_text or not isinstance(each.value, dict | list):
                self.put((*where, each.key), each.text if as_text else each.value, each)

    def skip(self, setting: Setting, reason: str) -> None:
        self._skipped[setting.place] = reason

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def get(self, *path: str | int) -> Any:
        return self._written[path].value if path in self._written else None

    def sources(self, *path: str | int) -> list[Setting]:
        return self._written[path].sources if path in self._written else []

    def paths(self, section: str) -> list[Path]:
        """Those of a section's entries."""
        return list(dict.fromkeys(path[:2] for path in self._written if path[0] == section))

    def add_node(self, name: str, named_by: Setting, role: str, *sources: Setting) -> Path:
        """Returns the node's path. A name that is taken gets a number."""
        names = (f"{name}-{number}" if number > 1 else name for number in range(1, len(self.nodes) + 2))
        node = ("nodes", next(each.lower() for each in names if self.get("nodes", each.lower(), "role") is None))
        self.nodes.append(node)
        self.put(node, {}, named_by)
        self.put((*node, "role"), role, *sources)
        return node

    def local_path(self, name: str) -> str:
        """A path that starts at the source's folder, as one that starts at the project's."""
        return name if name.startswith(("/", "~")) else os.path.relpath(self.folder / name, self._project)

    def left_out(self) -> list[tuple[Setting, str]]:
        """The largest parts of the source of which nothing is in the file, each with the reason."""
        carried = {source.place for each in self._written.values() for source in each.sources}
        opened = {place[:length] for place in (*carried, *self._skipped) for length in range(1, len(place))}

        def walk(setting: Setting, inherited: str | None) -> Iterator[tuple[Setting, str]]:
            setting = self._parsed.get(setting.place, setting)
            parts, reason = setting.entries or setting.items, self._skipped.get(setting.place, inherited)
            if setting.place in carried:
                return
            whole = bool(setting.path) and setting.place not in opened
            reason = reason or (self._reason(setting) if whole else None)
            inner = [] if whole and reason else [each for part in parts for each in walk(part, reason)]
            reasons = {why for _, why in inner}
            if not parts or (whole and len(reasons) < 2):
                yield setting, reason or next(iter(reasons), NO_SUCH_SETTING)
            else:
                yield from inner

        return [each for root in self._roots.values() for each in walk(root, None)]

    def _reason(self, setting: Setting) -> str | None:
        switches = (each for each in (setting, *setting.entries) if each.path and _SWITCH.search(each.key))
        if any(each.off for each in switches if each is setting or each.key in ("enable", "enabled", "deploy")):
            return "switched off"
        known = next((why for pattern, why in self._reasons.items() if re.search(pattern, setting.name)), None)
        return known or (None if setting else "empty")

    def _shared(self) -> dict[Path, _Written]:
        """What is written, with the values that all nodes have in common moved to the cluster."""
        written = dict(self._written)
        for path, first in self._written.items():
            if path[:2] in self.nodes[:1] and path[2:] and path[2] in _SHARED:
                paths = [(*node, *path[2:]) for node in self.nodes]
                shared = (*_SHARED[str(path[2])], *path[2:])
                if shared not in written and all(self.get(*each) == first.value for each in paths):
                    written[shared] = first
                    for each in paths:
                        del written[each]
        return written

    def result(self, files: str) -> Imported:
        sections: dict[str, Any] = {"cluster": {}}
        comments: dict[Path, str] = {}
        for path, written in self._shared().items():
            holder: Any = sections
            for key in path[:-1]:
                holder = holder.setdefault(key, {})
            holder[path[-1]] = copy.deepcopy(written.value) if written.value != {} else holder.get(path[-1], {})
            if names := dict.fromkeys(each.name for each in written.sources):
                comments[path] = ", ".join(names)
            elif path[0] != "nodes" and written.value != {}:
                comments[path] = f"by default with {self.tool}"
        left_out = self.left_out()
        origins: dict[str, set[str]] = defaultdict(set)
        for each in (*self._roots.values(), *(setting for setting, _ in left_out)):
            origins[each.name].add(each.origin)
        by_reason: dict[str, list[str]] = {}
        for setting, reason in left_out:
            name = setting.name or setting.origin
            name += f" of {setting.origin}" if setting.path and len(origins[setting.name]) > 1 else ""
            by_reason.setdefault(reason, []).append(name)
        order = [field.alias for field in Settings.model_fields.values()]
        sections = {key: sections[key] for key in order if key in sections}
        sections = credentials.marked(sections, self.secret_texts, self.environment_texts)
        return Imported(
            origin=f"{files}, for {self.tool}",
            sections=sections,
            left_out={", ".join(names): reason for reason, names in by_reason.items()},
            notes=self.notes,
            comments=comments,
            verdict=adoption.verdict(self.tool, self.obstacles, sections),
        )
