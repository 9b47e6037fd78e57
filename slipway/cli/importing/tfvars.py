"""Reading a .tfvars or .tfvars.json file. Numbers stay text, as they were written: 1.30 is not 1.3."""

import json
import pathlib
import re
import textwrap
from collections.abc import Iterable
from typing import Any

import hcl2
from lark import Token, Tree
from lark.exceptions import UnexpectedInput

from slipway.errors import SlipwayError
from slipway.settings.core import limits
from slipway.text import decode, read_bytes

# Terraform 0.11 lets a map go without `=`. The first three alternatives skip what may only look like one.
_PIECES = re.compile(
    r"""(?:\#|//)[^\n]* | /\*.*?\*/ | <<-?([\w.-]+)[ \t]*\n(?:.*?\n)??[^\S\n]*\1[^\S\n]*\n
    | (?: "(?:[^"\\\n]|\\.)*" | [\w-]+ ) (?P<brace>\s*\{)? | (?P<open>"|/\*|<<) """,
    re.VERBOSE | re.DOTALL,
)
_UNCLOSED = {
    '"': ("a quote", "For several lines, use a heredoc."),
    "/*": ("a comment", "End it with */."),
    "<<": ("a heredoc", "End it with its name, on a line of its own."),
}
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)|\$(\$\{)|%(%\{)")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_REFERENCE = re.compile(r"(?<!\$)\$\{\s*(var|local|module|data|path)\.")
_NO_EXPRESSIONS = "Write the value itself, in double quotes. For a literal `${`, write `$${`."


def read(path: pathlib.Path) -> dict[str, Any]:
    """Returns the variables in a file. No error quotes the file, since any line may hold a secret."""
    try:
        text = decode(read_bytes(path, limits.TFVARS)).replace("\r", "\n")
    except OSError as error:
        raise SlipwayError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SlipwayError(f"{path} is not UTF-8 text.", "Save it as UTF-8, as Terraform needs it too.") from None
    try:
        return _json(text) if path.suffix.lower() == ".json" or text.lstrip().startswith("{") else _hcl(text)
    except SlipwayError as error:
        raise SlipwayError(f"{path}: {error.cause}", error.remedy) from None
    except RecursionError:
        raise SlipwayError(f"{path} is nested too deeply for a variables file.") from None


def _once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in values and name != "//":
            raise SlipwayError(f"{name} is set twice.", "Keep one.")
        values[name] = value
    return values


def _json(text: str) -> dict[str, Any]:
    try:
        values = json.loads(text, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_once)
        json.dumps(values, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise SlipwayError("an escape is only half of a character.", "Write the character itself.") from None
    except json.JSONDecodeError as error:
        raise SlipwayError(f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}.") from None
    if not isinstance(values, dict):
        raise SlipwayError("this is not a JSON object of variables.", 'Write it as in {"metro": "dc"}.')
    values.pop("//", None)  # Terraform's comment
    return values


def _hcl(text: str) -> dict[str, Any]:
    def tidied(piece: re.Match[str]) -> str:
        if piece["open"]:
            line = text.count("\n", 0, piece.start()) + 1
            what, remedy = _UNCLOSED[piece["open"]]
            raise SlipwayError(f"line {line} opens {what} and does not close it.", remedy)
        if piece[1]:  # a heredoc, perhaps with spaces that an editor left after its opening
            return re.sub(r"[ \t]*\n", "\n", piece[0], count=1)
        brace = piece["brace"]
        return piece[0].removesuffix(brace) + " = {" + "\n" * brace.count("\n") if brace else piece[0]

    # As the inside of a map, the file may also have 0.11's quoted names and commas.
    body = _PIECES.sub(tidied, text + "\n")
    try:
        tree = hcl2.parses_to_tree(f"file = {{{body}}}\n")
    except UnexpectedInput as error:
        hint = "Look there, and before it, for an open quote, bracket or heredoc."
        if "\xa0" in text or re.search("[\u201c\u201d]", text):
            hint = "The file has non-breaking spaces or curly quotes, as pasted text may. Replace them."
        elif re.search(r'^[ \t]*(variable|module|resource|provider)\s+"', text, re.MULTILINE):
            hint = "This is a configuration. Put the variables' values into a .tfvars file, as `name = value`."
        line = min(max(error.line, 1), text.count("\n") + 1)
        raise SlipwayError(f"line {line} is not Terraform's `name = value`.", hint) from None
    attribute = _parts(_parts(tree)[0])[0]
    values: dict[str, Any] = _value(_parts(attribute)[-1])
    return values


def _parts(tree: Tree[Token]) -> list[Tree[Token]]:
    return [each for each in tree.children if isinstance(each, Tree) and each.data != "new_line_or_comment"]


def _tokens(tree: Tree[Token]) -> list[Token]:
    return list(tree.scan_values(lambda each: isinstance(each, Token)))


def _value(tree: Tree[Token], *, is_key: bool = False) -> Any:
    parts = _parts(tree)
    if tree.data in ("expr_term", "object_elem_key"):
        return _value(parts[0], is_key=is_key)
    if tree.data == "tuple":
        return [_value(part) for part in parts]
    if tree.data == "object":
        return _once((str(_value(key, is_key=True)), _value(value)) for key, value in map(_parts, parts))
    tokens = _tokens(tree)
    source, line = "".join(tokens), tokens[0].line
    if tree.data == "string" and not any(map(_parts, parts)):
        return _unescaped(source[1:-1], line)
    if tree.data.startswith("heredoc") and not _REFERENCE.search(source):
        body = "".join(f"{each}\n" for each in source.split("\n")[1:-2])
        return re.sub(r"([$%])\1\{", r"\1{", textwrap.dedent(body) if source.startswith("<<-") else body)
    if re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", source) or (is_key and re.fullmatch(r"[\w.-]+", source)):
        return source
    if tree.data == "literal_value":
        return json.loads(source)
    raise SlipwayError(f"line {line} has an expression, which only Terraform can work out.", _NO_EXPRESSIONS)


def _unescaped(text: str, line: int | None) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if code is None:
            return escape[2] or escape[3]
        if len(code) > 1 and not 0xD800 <= int(code[1:], 16) <= 0xDFFF:
            return chr(int(code[1:], 16))
        if code not in _LETTERS:
            raise SlipwayError(f"line {line} has a backslash that starts no escape.", "For a backslash, write two.")
        return _LETTERS[code]

    return _ESCAPE.sub(character, text)
