"""Reading `Pulumi.<stack>.yaml` as Pulumi will, and noticing what YAML would change silently."""

import json
import pathlib
import re
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from slipway.settings import access, base, reading, shape
from slipway.settings.base import Fault, InvalidSettingsError, Path

NAMESPACE = "slipway:"
ENCRYPTED = base.ENCRYPTED
PLACEHOLDER = "replace-me"
_MAX_VALUES = 200_000  # far above 5,000 nodes, and low enough to stop aliases that multiply


@dataclass
class StackFile:
    sections: dict[str, Any] = field(default_factory=dict)
    encrypted: set[Path] = field(default_factory=set)
    faults: list[Fault] = field(default_factory=list)
    unstored: list[Path] = field(default_factory=list)
    """The encrypted values that are only placeholders."""
    _values: int = 0

    @classmethod
    def load(cls, path: pathlib.Path) -> "StackFile":
        try:
            root = YAML(typ="safe", pure=True).compose(content := path.read_bytes())
        except OSError as error:
            raise InvalidSettingsError([Fault((), f"cannot read {path}: {error.strerror}")]) from None
        except YAMLError as error:
            # The library's own text quotes the line, which may hold a secret.
            mark = getattr(error, "problem_mark", None)
            cause = getattr(error, "problem", None) or getattr(error, "reason", "")
            where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
            hint = "; indent with spaces, not tabs" if "'\\t'" in cause else ""
            hint += "; the file has non-breaking spaces, as pasted text may" if b"\xc2\xa0" in content else ""
            raise InvalidSettingsError([Fault((), f"{path} is not valid YAML{where}: {cause}{hint}")]) from None
        stack = cls()
        stack._read_root(root)
        return stack

    def read(self) -> reading.Reading:
        return reading.read(self.sections, found=self.faults, encrypted=self.encrypted)

    def _read_root(self, root: Node | None) -> None:
        top = self._entries(root, ()) if isinstance(root, MappingNode) else {}
        for key in top:
            if key.startswith(NAMESPACE):
                self.faults.append(Fault((key.removeprefix(NAMESPACE),), "is outside `config:`; indent it"))
        config = top.get("config")
        for key, node in (self._entries(config, ()) if isinstance(config, MappingNode) else {}).items():
            # Pulumi puts a key without a namespace into the project's.
            name = key.removeprefix(NAMESPACE)
            if name in self.sections:
                self.faults.append(Fault((name,), "is there twice; keep one"))
            if ":" not in name:
                self.sections[name] = self._value(node, (name,))
            elif name.partition(":")[2] in shape.fields(shape.type_at(())) and name[0].lower() == "s":
                self.faults.append(Fault((name,), f"unknown key; did you mean `{NAMESPACE}{name.partition(':')[2]}`?"))

    def _entries(self, node: MappingNode, path: Path) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, value in node.value:
            name = str(key.value)
            if name == "<<":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    if isinstance(source, MappingNode) and source is not node:
                        merged = self._entries(source, path) | merged
            elif name in own:
                message = f"is there twice, again on line {key.start_mark.line + 1}; keep one"
                self.faults.append(Fault((*path, name.removeprefix(NAMESPACE)), message))
            else:
                own[name] = value
        return merged | own

    def _value(self, node: Node, path: Path) -> Any:
        self._values += 1
        if self._values > _MAX_VALUES or len(path) > 50:
            raise InvalidSettingsError([Fault(path[:3], "the file is too large or too deep; look for a looping alias")])
        if isinstance(node, SequenceNode):
            return [self._value(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            entries = self._entries(node, path)
            if set(entries) == {"secure"}:
                self.encrypted.add(path)
                if entries["secure"].value == PLACEHOLDER:
                    self.unstored.append(path)
                return ENCRYPTED
            return {key: self._value(item, (*path, key)) for key, item in entries.items()}
        assert isinstance(node, ScalarNode)
        return self._scalar(node, path)

    def _scalar(self, node: ScalarNode, path: Path) -> Any:
        text: str = node.value
        kind = str(node.tag).rpartition(":")[2]
        if kind == "null":
            if objection := access.bare_key_fault(path):
                self.faults.append(Fault(path, objection))
            return None
        if shape.is_secret(path) and (path[:2] != ("cluster", "proxy") or "@" in text):
            message = "is a secret in plain text; store it with `pulumi config set --secret --path`"
            self.faults.append(Fault(path, message, warning=True))
        if kind == "bool":
            return text.lower() == "true"
        if kind in ("int", "float"):
            if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?", text):
                return json.loads(text)
            change = "1.30 as 1.3" if kind == "float" else "010 as 8"
            shown = "this" if shape.is_secret(path) else text
            self.faults.append(
                Fault(
                    path,
                    f"YAML reads {shown} as a number and rewrites it ({change}); quote it, or write it plainly",
                )
            )
        return text
