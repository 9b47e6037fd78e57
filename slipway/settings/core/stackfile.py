"""Reads `Pulumi.<stack>.yaml` as Pulumi will, and reports values that YAML would change silently."""

import contextlib
import decimal
import difflib
import json
import pathlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import SecretStr

from slipway import yaml_nodes, yaml_scalars, yamlio
from slipway.settings.cluster import access
from slipway.settings.core import introspection, limits, loader, project, secret_rules
from slipway.settings.core.base import ENCRYPTED, Path, ValidationIssue
from slipway.settings.core.project import Project
from slipway.settings.core.secret_marks import Marked
from slipway.text import user_path
from slipway.yaml_nodes import Node, YamlSyntaxError

NAMESPACE = "slipway:"
PLACEHOLDER = "replace-me"
_NODES_FILE = re.compile(r"[^\n]+\.(ya?ml|json)")
_CIPHERTEXT = re.compile(r"v\d+:.+|[A-Za-z0-9+/]{24,}=*")
_DAMAGED_START = re.compile(r"\n|[\t\u2028\u2029].*\n")
_DAMAGED = "has several lines, and Pulumi drops an empty first one, and fails on a tab at the start; remove it"
_PLAIN_NUMBER = re.compile(r"(?!-0$)-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?")


def parse_section(handed: Any) -> Any:
    """Pulumi hands a section over as text, which is JSON if the file has a map there, or JSON in quotes."""
    with contextlib.suppress(TypeError, ValueError, RecursionError):
        return json.loads(handed)
    return handed


def stray_key_warning(key: str, project_name: str) -> str | None:
    """Pulumi puts a key without a namespace into the project's, where a section's name is probably a mistake."""
    name = key.removeprefix(f"{project_name}:")
    if name not in introspection.fields(introspection.type_at(())):
        return None
    return f"Slipway does not read `{key}`. If it is meant for Slipway, write `{NAMESPACE}{name}`."


def _rewriting(node: Node, value: Any, *, as_text: bool) -> str | None:
    """What Pulumi would silently make of a single value, if not what is written. `as_text` is for keys and texts."""
    if yaml_scalars.is_timestamp(node):
        return "as a date, and Pulumi rewrites it with a time and a zone; quote it"
    if node.kind == "binary":
        return "as base64, and Pulumi decodes it; drop `!!binary`, and quote it"
    if isinstance(value, bool):
        changes = as_text and not node.text.islower()
        return f"as a boolean, which becomes {str(value).lower()}; quote it, or write that" if changes else None
    if isinstance(value, int | float):
        if _PLAIN_NUMBER.fullmatch(node.text) and decimal.Decimal(repr(value)) == decimal.Decimal(node.text):
            return "as a number and rewrites it; quote it" if as_text and "e" in repr(value) else None
        example = "1.30 as 1.3" if isinstance(value, float) else "010 as 8"
        return f"as a number and rewrites it ({example}); quote it, or write it plainly"
    return None


def _as_go_writes(value: Any) -> str:
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return re.sub("[<>&\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text)


@dataclass
class StackFile:
    sections: dict[str, Any] = field(default_factory=dict)
    encrypted: set[Path] = field(default_factory=set)
    issues: list[ValidationIssue] = field(default_factory=list)
    unstored: list[Path] = field(default_factory=list)
    """The encrypted values that are only placeholders."""
    nodes_file: str | None = None
    """The path that stands in place of the `nodes` section. `sections` has what that file holds."""
    _folder: pathlib.Path = field(default_factory=pathlib.Path)
    """Where that path starts."""
    _strays: list[ValidationIssue] = field(default_factory=list)
    """The program finds these itself, also among the keys of an environment."""

    @classmethod
    def load(cls, path: pathlib.Path) -> "StackFile":
        """Reads a stack file, and adds the sections that its project gives to all stacks."""
        return cls._of(project.document(path), Project.around(path.parent))

    @classmethod
    def find(cls, stack: str, path: pathlib.Path | None = None) -> "StackFile":
        """Reads the file that Pulumi would use in this folder, if any. `path` is Pulumi's `--config-file`."""
        around = Project.around(pathlib.Path())
        path = path or (around.stack_file(stack) if around else None)
        return cls._of(project.document(path) if path and path.is_file() else None, around)

    @classmethod
    def _of(cls, root: Node | None, around: Project | None) -> "StackFile":
        stack = cls(_folder=around.file.parent if around else pathlib.Path())
        # A file outside any project is read as one of the project `slipway`.
        stack._read_root(root, (around and around.name) or NAMESPACE.removesuffix(":"))
        for key, node in around.config.items() if around else ():
            if key.startswith(NAMESPACE) and (name := key.removeprefix(NAMESPACE)) not in stack.sections:
                stack._read_default(name, node, is_projects=bool(around and key.startswith(f"{around.name}:")))
        stack._read_nodes_file(stack.sections.get("nodes"))
        return stack

    def read(self) -> loader.LoadResult:
        return loader.read(self.sections, file_issues=[*self.issues, *self._strays], encrypted=self.encrypted)

    def read_decrypted(
        self, sections: Mapping[str, Any], secret: Collection[str], mark: type[Marked] = Marked
    ) -> loader.LoadResult:
        """Reads what Pulumi has made of this file. Pulumi tells only which sections hold a `secret`.

        In those, a text is plain only if this file has it in plain at the same place. Any other may come from an
        environment, or from another file than this.
        """
        parsed = {name: parse_section(value) for name, value in sections.items()}
        if "nodes" not in secret and self._read_nodes_file(parsed.get("nodes")):
            parsed["nodes"] = self.sections["nodes"]
        issues = list(self.issues)

        def marked(value: Any, written: Any, path: Path) -> Any:
            if isinstance(value, dict | list):
                own = dict(enumerate(written)) if isinstance(written, list) else written
                below = {
                    key: marked(item, own.get(key) if isinstance(own, dict) else None, (*path, key))
                    for key, item in (value.items() if isinstance(value, dict) else enumerate(value))
                }
                return below if isinstance(value, dict) else list(below.values())
            if not (value and isinstance(value, str)):
                return value
            if path not in self.encrypted:
                if value == written or path[0] not in secret or secret_rules.is_choice(path):
                    return value
                if reason := secret_rules.why_plain(path):
                    message = (
                        f"is not in the stack's file, and {NAMESPACE}{path[0]} holds a secret that may be this one. "
                        f"It cannot be a secret, since {reason}; write it in the stack's file, in plain text"
                    )
                    issues.append(ValidationIssue(path, message))
            return mark(value)

        return loader.read(marked(parsed, self.sections, ()), file_issues=issues)

    @property
    def handed_over(self) -> int:
        """The bytes that Pulumi hands to the program, but for secrets' values: each section as JSON, inside JSON."""
        sections = {NAMESPACE + name: _as_go_writes(value) for name, value in self.sections.items()}
        sections |= {f"{NAMESPACE}nodes": self.nodes_file} if self.nodes_file else {}
        return len(f"PULUMI_CONFIG={_as_go_writes(sections)}\0".encode())

    @property
    def size_issues(self) -> list[ValidationIssue]:
        """An error above Pulumi's limit, where the program no longer starts, and so a warning well below it."""
        if (size := self.handed_over) <= limits.CONFIG_WARNING:
            return []
        remedy = "move long texts into files"
        if not self.nodes_file and len(_as_go_writes(self.sections.get("nodes"))) > size / 4:
            remedy = f"move the entries of `{NAMESPACE}nodes` into a file, and write `{NAMESPACE}nodes: nodes.yaml`"
        message = (
            f"the settings come to {size // 1024} KiB, and above {limits.CONFIG // 1024} KiB Pulumi "
            f"fails on Linux with `argument list too long`; {remedy}"
        )
        return [ValidationIssue((), message, warning=size <= limits.CONFIG)]

    def _read_nodes_file(self, section: Any) -> bool:
        """Returns whether the `nodes` section is the path of a file, and if so puts its entries in that place."""
        if not (isinstance(section, str) and _NODES_FILE.fullmatch(section)):
            return False
        if section == self.nodes_file:
            return True
        root = project.document(self._folder / user_path(section))
        # An empty file is more likely damaged than meant to remove every node.
        if not (root and root.kind == "map"):
            self._refuse(("nodes",), f"{section} must hold a map of nodes by their names")
        elif {"config", f"{NAMESPACE}nodes"} & {key.text for key, _ in root.pairs}:
            self._refuse(("nodes",), f"{section} must hold only the entries, so that the names of nodes are its keys")
            root = None
        self.nodes_file = section
        self.sections["nodes"] = self._value(root, ("nodes",)) if root and root.kind == "map" else {}
        for path in sorted((each for each in self.encrypted if each[0] == "nodes"), key=str):
            self._refuse(path, f"is in {section}, where Pulumi decrypts nothing; set it in `ssh`, `cluster` or a pool")
        return True

    def _refuse(self, path: Path, message: str) -> None:
        self.issues.append(ValidationIssue(path, message))

    def _read_root(self, root: Node | None, project_name: str) -> None:
        top = self._entries(root, ()) if root and root.kind == "map" else {}
        for key in top:
            if key.startswith(NAMESPACE):
                self._refuse((key.removeprefix(NAMESPACE),), "is outside `config:`; indent it")
        config = top.get("config")
        for written, node in (self._entries(config, ()) if config and config.kind == "map" else {}).items():
            # `NAMESPACE:config:NAME` is an older form of a key.
            key = written.replace(":config:", ":", 1) if ":" in written else f"{project_name}:{written}"
            namespace, _, name = key.partition(":")
            if ":" in name:
                self._refuse((written,), "is not a key of Pulumi's, which has one colon; nest the rest below it")
            elif key.startswith(NAMESPACE):
                if name in self.sections:
                    self._refuse((name,), "is there twice; keep one")
                self.sections[name] = self._section(node, name)
            else:
                self._check_other(namespace, name, node, project_name)

    def _check_other(self, namespace: str, name: str, node: Node, project_name: str) -> None:
        """A key of the user's program or of a provider."""
        key = f"{namespace}:{name}"
        try:
            yamlio.value_of(node)
        except YamlSyntaxError as error:
            self._refuse((key,), error.describe("its value"))
        if warning := stray_key_warning(key, project_name):
            self._strays.append(ValidationIssue((), warning, warning=True))
        elif name in introspection.fields(introspection.type_at(())) and difflib.get_close_matches(
            namespace.lower().strip(), [NAMESPACE.removesuffix(":")], cutoff=0.7
        ):
            self._refuse((key,), f"unknown key; did you mean `{NAMESPACE}{name}`?")

    def _read_default(self, name: str, node: Node, *, is_projects: bool) -> None:
        """A section in Pulumi.yaml. The project's own namespace may have a `default`, and any other a `value`."""
        declared, word = self._entries(node, (name,)), "default" if is_projects else "value"
        given = declared.get(word) or declared.get("value") if node.kind == "map" else node
        if given is None:
            self._refuse((name,), f"is in the project's file, where Pulumi wants it under `{word}:`")
        else:
            self.sections[name] = self._section(given, name)

    def _section(self, node: Node, name: str) -> Any:
        if node.kind != "str":
            return self._value(node, (name,))
        try:
            as_json = yaml_nodes.compose_json(node.text) or []
        except YamlSyntaxError as error:
            self._refuse((name,), str(error))
            return None
        return self._value(as_json[0], (name,), in_text=True) if len(as_json) == 1 else parse_section(node.text)

    def _entries(self, node: Node, path: Path, *, in_text: bool = False) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for key, value in node.pairs if node.kind == "map" else ():
            at = (*path, key.text if path else key.text.removeprefix(NAMESPACE))
            typed = yaml_scalars.value_of(key, yaml_scalars.YAML_1_2)
            if key.kind in ("map", "seq") or typed is None:
                self._refuse(path, f"has a key on line {key.line} that YAML does not read as text; quote it")
                continue
            if change := _rewriting(key, typed, as_text=True):
                self._refuse(at, f"YAML reads this key {change}")
            elif key.text == "<<" and not in_text:
                self._refuse(at, "is a merge key to Pulumi even in quotes; rename it, or drop the quotes")
            elif _DAMAGED_START.match(key.text) and not in_text:
                self._refuse(at, _DAMAGED)
            elif key.text in entries:
                self._refuse(at, f"is there twice{f', again on line {key.line}' if key.line else ''}; keep one")
            entries.setdefault(key.text, value)
        return entries

    def _value(self, node: Node, path: Path, *, in_text: bool = False) -> Any:
        """`in_text` is for a section that is written as JSON in quotes, which Pulumi does not look into."""
        if node.kind == "seq":
            return [self._value(item, (*path, index), in_text=in_text) for index, item in enumerate(node.items)]
        if node.kind != "map":
            return self._scalar(node, path, in_text=in_text)
        entries = self._entries(node, path, in_text=in_text)
        if set(entries) == {"secure"} and not in_text and isinstance(text := _text_of(entries["secure"]), str):
            return self._ciphertext(text, path)
        return {key: self._value(item, (*path, key), in_text=in_text) for key, item in entries.items()}

    def _ciphertext(self, text: str, path: Path) -> str:
        self.encrypted.add(path)
        if text == PLACEHOLDER:
            self.unstored.append(path)
        elif not _CIPHERTEXT.fullmatch(text):
            self._refuse(
                path,
                "has only the key `secure`, so Pulumi takes its text for ciphertext, and fails; "
                "give the map a second key, or store a secret with `pulumi config set --secret --path`",
            )
            return ENCRYPTED
        if reason := secret_rules.why_plain(path):
            self._refuse(path, f"cannot be a secret, since {reason}; write it in plain text")
        return ENCRYPTED

    def _scalar(self, node: Node, path: Path, *, in_text: bool) -> Any:
        value = yaml_scalars.value_of(node, yaml_scalars.YAML_1_2)
        if value is None:
            if refusal := access.bare_key_error(path):
                self._refuse(path, refusal)
            return None
        kind = introspection.type_at(path)
        if kind is SecretStr and (path[:2] != ("cluster", "proxy") or "@" in node.text):
            message = "is a secret in plain text; store it with `pulumi config set --secret --path`"
            self.issues.append(ValidationIssue(path, message, warning=True))
        if change := _rewriting(node, value, as_text=kind in (str, SecretStr)):
            self._refuse(path, f"YAML reads {'this' if kind is SecretStr else node.text} {change}")
            return node.text
        if _DAMAGED_START.match(node.text) and not in_text:
            self._refuse(path, _DAMAGED)
        return value


def _text_of(node: Node) -> Any:
    return None if node.kind in ("map", "seq") else yaml_scalars.value_of(node, yaml_scalars.YAML_1_2)
