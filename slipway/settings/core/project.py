"""Reads `Pulumi.yaml`, and finds the file of a stack as Pulumi does."""

import pathlib
from dataclasses import dataclass

from slipway import yaml_nodes, yaml_scalars
from slipway.settings.core import limits
from slipway.settings.core.base import InvalidSettingsError, ValidationIssue
from slipway.text import decode, read_bytes
from slipway.yaml_nodes import Node, YamlSyntaxError

PROJECT_FILES = ("Pulumi.json", "Pulumi.yaml", "Pulumi.yml")


def document(path: pathlib.Path) -> Node | None:
    """Parses a project file or a stack file, in YAML or JSON. Its merge keys are resolved."""
    try:
        content = read_bytes(path, limits.STACK_FILE)
        as_json = yaml_nodes.compose_json(decode(content, "replace")) if path.suffix == ".json" else None
        first, *more = as_json or yaml_nodes.compose(content, limits.STACK_FILE_ALIASES) or [Node("plain", 0, "")]
        if ignored := next((each for each in more if not _is_null(each)), None):
            raise YamlSyntaxError("found another document, which Pulumi would ignore", line=ignored.line)
        return None if _is_null(first) else _merged(first)
    except OSError as error:
        raise InvalidSettingsError([ValidationIssue((), f"cannot read {path}: {error.strerror}")]) from None
    except YamlSyntaxError as error:
        raise InvalidSettingsError([ValidationIssue((), error.describe(str(path)))]) from None


def _is_null(node: Node) -> bool:
    return node.kind in ("plain", "null") and yaml_scalars.value_of(node, yaml_scalars.YAML_1_2) is None


def _merged(node: Node) -> Node:
    """A copy in which the entries that a `<<` names stand before the map's own, unless it has their keys itself."""
    if node.kind != "map":
        yaml_scalars.value_of(node, yaml_scalars.YAML_1_2)  # Pulumi fails on a wrong tag in any namespace
        return Node("seq", node.line, "", [_merged(item) for item in node.items]) if node.items else node
    own = [(_merged(key), _merged(value)) for key, value in node.pairs if not key.is_merge_key]
    merges = [(key, value) for key, value in node.pairs if key.is_merge_key]
    if len(merges) > 1:
        raise YamlSyntaxError("found a second `<<`; list the maps after one, as in [*a, *b]", line=merges[1][0].line)
    inherited: list[tuple[Node, Node]] = []
    taken = {key.text for key, _ in own}
    for source in merges[0][1].merge_sources if merges else ():
        added = [pair for pair in _merged(source).pairs if pair[0].text not in taken]
        inherited[:0] = added
        taken.update(key.text for key, _ in added)
    return Node("map", node.line, "", [item for pair in (*inherited, *own) for item in pair])


def _entries(node: Node | None) -> dict[str, Node]:
    return {key.text: value for key, value in node.pairs} if node and node.kind == "map" else {}


@dataclass(frozen=True)
class Project:
    file: pathlib.Path
    keys: dict[str, Node]

    @classmethod
    def around(cls, folder: pathlib.Path) -> "Project | None":
        """The nearest project, in this folder or above it."""
        files = (each / name for each in (folder, *folder.absolute().parents) for name in PROJECT_FILES)
        return next((cls(file, _entries(document(file))) for file in files if file.is_file()), None)

    def _text(self, key: str) -> str:
        return self.keys[key].text if key in self.keys and not _is_null(self.keys[key]) else ""

    @property
    def name(self) -> str:
        return self._text("name")

    def stack_file(self, stack: str) -> pathlib.Path:
        """The path of a stack's file. `config` is the older name of `stackConfigDir`."""
        folder = self._text("stackConfigDir") or self._text("config")
        return self.file.parent / folder.lstrip("/") / f"Pulumi.{stack.rpartition('/')[2]}{self.file.suffix}"

    @classmethod
    def of_stack_file(cls, path: pathlib.Path) -> "Project | None":
        """The project that has a stack's file at this path, if there is one."""
        project, stack = cls.around(path.parent), path.stem.removeprefix("Pulumi.")
        return project if project and project.stack_file(stack).resolve() == path.resolve() else None

    @property
    def config(self) -> dict[str, Node]:
        """The project's configuration for all its stacks, by namespaced key. A map holds its value under `value`."""
        return {
            key if ":" in key else f"{self.name}:{key}": node for key, node in _entries(self.keys.get("config")).items()
        }
