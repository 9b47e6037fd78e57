"""Reads and writes plain YAML, files that are edited, and Ansible's variables, and writes stack files.

The parsers take bytes, and read UTF-8 and UTF-16 themselves. No error quotes the source, which may hold a secret.
Stack files are read in `settings/core/stackfile.py`, and values files and manifests in `settings/helm/files.py`.
"""

import contextlib
import io
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import yaml
from ruamel.yaml import YAML, nodes
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from slipway import yaml_nodes, yaml_scalars
from slipway.text import normalize, read_named_file
from slipway.yaml_nodes import Node
from slipway.yaml_nodes import YamlSyntaxError as YamlSyntaxError

_UNLIMITED_WIDTH = 1 << 30
# Pulumi's YAML reads more words as numbers and booleans than ours does.
_PULUMI_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off)$)[A-Za-z/~][ -~]*|\d+(\.\d+){3}(/\d+)?")


@contextlib.contextmanager
def _loading(source: str | bytes) -> Iterator[None]:
    """Checks the limits first. Drops the library's cause, because that of a repeated key or a date quotes the value."""
    yaml_nodes.compose(source)
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote the source too
            yield
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        cause = "look for a repeated key, a wrong date or a wrong tag"
        raise YamlSyntaxError(cause, getattr(error, "problem_mark", None)) from None


def _dumped(writer: YAML, value: Any) -> str:
    writer.default_flow_style, writer.width = False, _UNLIMITED_WIDTH
    writer.dump(value, stream := io.StringIO())
    return stream.getvalue()


def read_source(name: str) -> str:
    """The text of a YAML file that a setting names, as the parser decodes it. Raises ValueError."""
    return decoded(read_named_file(name), name)


def decoded(content: bytes, name: str) -> str:
    try:
        return normalize(yaml.reader.Reader(content).prefix(len(content)).removesuffix("\0"))
    except yaml.reader.ReaderError as error:
        raise ValueError(f"{name} is not text: {error.reason}; save it as UTF-8") from None


# Plain YAML 1.2.


def load(source: str | bytes) -> Any:
    first, *more = load_all(source) or [None]
    if more:
        raise YamlSyntaxError("found another document")
    return first


def load_all(source: str | bytes) -> list[Any]:
    """The documents that are not empty. Dates stay text."""
    return [each for each in map(value_of, yaml_nodes.compose(source)) if each is not None]


def value_of(node: Node) -> Any:
    if node.kind == "seq":
        return [value_of(item) for item in node.items]
    if node.kind != "map":
        return yaml_scalars.value_of(node, yaml_scalars.YAML_1_2)
    inherited: dict[Any, Any] = {}
    own: dict[Any, Any] = {}
    for key, item in node.pairs:
        if key.is_merge_key:
            for source in item.merge_sources:
                inherited = value_of(source) | inherited
        elif key.kind in ("map", "seq"):
            raise YamlSyntaxError("found a key that is not text; quote any `{{ }}`", line=key.line)
        elif (name := value_of(key)) in own:
            raise YamlSyntaxError("found a repeated key; keep one", line=key.line)
        else:
            own[name] = value_of(item)
    return inherited | own


def load_untyped(source: str) -> Any:
    """Reads every scalar as a string, and a repeated key as its last value. For what Helm has rendered."""
    try:
        return yaml.load(source, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        raise YamlSyntaxError(error.problem or "", error.problem_mark) from None


def dump(value: Any) -> str:
    """Block style, with sorted keys."""
    return _dumped(YAML(typ="safe", pure=True), value)


def load_round_trip(source: str | bytes) -> Any:
    """For a file that is edited: the value keeps comments, order, quotes and the spelling of numbers."""
    reader = YAML(pure=True)
    reader.preserve_quotes = True
    with _loading(source):
        return reader.load(source)


def dump_round_trip(value: Any) -> str:
    return _dumped(YAML(pure=True), value)


# Pulumi's project and stack files.


def dump_pulumi(value: Any) -> str:
    """Keeps the order of keys, and quotes every string that Pulumi could read as something else."""
    writer = YAML(pure=True)
    writer.indent(mapping=2, sequence=4, offset=2)
    return _dumped(writer, _styled(value))


def _styled(value: Any) -> Any:
    if isinstance(value, dict):
        return {_styled(key): _styled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_styled(item) for item in value]
    if not isinstance(value, str) or _PULUMI_PLAIN.fullmatch(value):
        return value
    is_script = "\n" in value and re.fullmatch(r"[!-~][ -~\n]*", value)
    return LiteralScalarString(value) if is_script else DoubleQuotedScalarString(value)


# Ansible's variables, which are YAML 1.1.


class Verbatim(str):
    """A credential. It never becomes a boolean, and Ansible must not read it as a template."""


def load_ansible(source: str | bytes) -> Any:
    reader = YAML(typ="safe", pure=True)
    reader.version = (1, 1)
    with _loading(source):
        return reader.load(source)


class _AnsibleRepresenter(SafeRepresenter):
    """Every text is quoted, since Ansible's YAML 1.1 takes `no` and `1:30` for other things."""

    def text(self, value: str) -> nodes.ScalarNode:
        is_template = isinstance(value, Verbatim) and re.search(r"\{[{%#]", value)
        return self.represent_scalar("!unsafe" if is_template else "tag:yaml.org,2002:str", str(value), style='"')

    def number(self, value: float) -> nodes.ScalarNode:
        """YAML 1.1 needs the dot in 1.0e-06."""
        node = self.represent_float(value)
        node.value = re.sub(r"^(-?\d+)e", r"\1.0e", node.value)
        return node

    def ignore_aliases(self, data: Any) -> bool:
        return True


_AnsibleRepresenter.add_representer(str, _AnsibleRepresenter.text)
_AnsibleRepresenter.add_representer(Verbatim, _AnsibleRepresenter.text)
_AnsibleRepresenter.add_representer(float, _AnsibleRepresenter.number)


def dump_ansible(value: Mapping[str, Any]) -> str:
    """In ASCII, for Python 2, with every string quoted."""
    writer = YAML(typ="safe", pure=True)
    writer.Representer, writer.allow_unicode, writer.explicit_start = _AnsibleRepresenter, False, True
    return _dumped(writer, dict(value))
