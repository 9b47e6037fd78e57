"""The comments of an imported stack file: where each setting came from, what to fix, and what was left out."""

import textwrap
from collections.abc import Iterator, Sequence

from slipway import yaml_nodes
from slipway.cli.importing.result import Imported
from slipway.settings.core.base import Path
from slipway.settings.core.stackfile import NAMESPACE

_WIDTH = 118


def _printable(text: str) -> str:
    """Names come from the user's files, and a line break in one would end the comment."""
    return "".join(filter(str.isprintable, text))


def _wrapped(text: str, first: str = "# ", further: str = "# ") -> list[str]:
    return textwrap.wrap(
        _printable(text.replace("\n", " ")),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=further,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _key_lines(node: yaml_nodes.Node, path: Path = ()) -> Iterator[tuple[Path, int]]:
    for key, value in node.pairs if node.kind == "map" else ():
        inner = (*path, key.text if path else key.text.removeprefix(NAMESPACE))
        yield inner, key.line - 1
        yield from _key_lines(value, inner)


def added(text: str, imported: Imported, notes: Sequence[str], errors: Sequence[tuple[Path, str]]) -> str:
    """The text of a stack file, with its comments."""
    title = f"# Imported from {_printable(imported.origin)}."
    if not imported.comments:
        return f"{title}\n{text}"
    key, config = next(pair for pair in yaml_nodes.compose(text)[0].pairs if pair[0].text == "config")
    numbers = {(): key.line - 1, **dict(_key_lines(config))}
    lines = text.removesuffix("\n").split("\n")
    for path, comment in imported.comments.items():
        lines[numbers[path]] += f"  # {_printable(comment)}"
    for path, error in reversed(errors):
        number = next(numbers[path[:length]] for length in range(len(path), -1, -1) if path[:length] in numbers)
        indent = " " * (len(lines[number]) - len(lines[number].lstrip()))
        lines[number] = "\n".join([*_wrapped(error, f"{indent}# FIX ", f"{indent}#   "), lines[number]])
    left_out = [f"{name}: {why}" for name, why in imported.left_out.items()]
    for heading, entries in {"Before `pulumi up`:": notes, "Not carried over:": left_out}.items():
        if entries:
            lines += ["#", f"# {heading}", *(line for each in entries for line in _wrapped(each, "# - ", "#   "))]
    verdict = [line for paragraph in imported.verdict.splitlines() for line in _wrapped(paragraph)]
    return "\n".join([title, *verdict, *lines, ""])
