"""Following a marked text through every format that wraps it, each read by its own parser.

systemd's and BIRD's files are read by fakes here. tests/faults/test_text_on_hosts.py has the real programs.
"""

import base64
import binascii
import contextlib
import gzip
import json
import re
import shlex
import subprocess
import tomllib

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor

from slipway.host import shell

MARK = "slipmark"
_COMPOSED = re.compile(r"#!/bin/bash\n\{\nscript=(\S+)\n(.*)", re.DOTALL)
_BASE64 = re.compile(r"[\w+/-]{12,}={0,2}", re.ASCII)


class _Constructor(SafeConstructor):
    pass


_Constructor.add_constructor("!unsafe", _Constructor.construct_scalar)


def _bash(text):
    """The values that bash gives a script of ours. The script itself is not run."""
    name, rest = _COMPOSED.fullmatch(text).groups()
    code = _COMPOSED.fullmatch(shell.compose(name, {}))[2]
    assert rest.endswith(code)
    assignments = rest.removesuffix(code)
    # Masks are pieces of secrets, to be hidden in output.
    names = set(re.findall(r"^(\w+)=", assignments, re.MULTILINE)) - {"masks"}
    shown = " ".join(f'"${{{name}[@]}}"' for name in sorted(names))
    script = f"{assignments}\nprintf '%s\\0' {shown}"
    done = subprocess.run(["bash", "-s"], input=script.encode(), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b""), script
    return done.stdout.decode().split("\0")


def _yaml(text):
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _Constructor
    with contextlib.suppress(YAMLError):
        documents = list(reader.load_all(text))
        if all(isinstance(each, dict | list) for each in documents):
            return documents
    return None


def _unit(text):
    words = shlex.split(text.replace("\\\n", " "), comments=True)
    assert not any("$" in word.replace("$$", "") for word in words if MARK in word)
    return [word.replace("$$", "$").replace("%%", "%") for word in words]


def _opened(text):
    """What the program that gets this text makes of it. None if it has no format that we know."""
    if (start := text.find("#!/bin/bash\n{\nscript=plain-user-data\n")) > 0:
        return [text[:start], text[start:]]  # on Azure, scripts for SSH keys and the join token come first
    if _COMPOSED.fullmatch(text):
        return _bash(text)
    if "\nExecStart=" in text:
        return _unit(text)
    if "\nHTTP_PROXY=" in text or "\nHTTPS_PROXY=" in text:
        return shlex.split(text, comments=True)
    if "\nrouter id " in text:
        return text.split('"')
    if "\n[host." in text or "\n  sandbox_image = " in text:
        return tomllib.loads(text)
    if re.match(r"(url|user) = ", text):  # curl's configuration
        return shlex.split(text)
    if text.startswith('"'):
        return [json.loads(text)]
    return _yaml(text)


def _packed(text):
    """What it holds in base64, compressed or not."""
    for word in _BASE64.findall(text.rpartition("base64,")[2] if text.startswith("data:") else text):
        with contextlib.suppress(binascii.Error, UnicodeDecodeError, OSError):
            content = base64.urlsafe_b64decode(word.replace("+", "-").replace("/", "_"))
            yield (gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content).decode()


def _holds_mark(text):
    return MARK in text or any(map(_holds_mark, _packed(text)))


def _as_the_kubelet_reads(word):
    assert MARK not in word or "$(" not in word.replace("$$", ""), f"the kubelet would expand {word!r}"
    return word.replace("$$", "$")


def arrivals(value, text):
    """Each innermost string that has the mark. `text` is not opened further, whatever it looks like."""
    if isinstance(value, dict):
        if "image" in value and isinstance(value.get("command", value.get("args")), list):
            words = [*value.get("command", []), *value.get("args", [])]
            words += [variable.get("value", "") for variable in value.get("env", [])]
            rest = {key: item for key, item in value.items() if key not in ("command", "args", "env")}
            value = {**rest, "words": list(map(_as_the_kubelet_reads, words))}
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from arrivals(item, text)
    elif isinstance(value, str) and _holds_mark(value):
        if is_whole(value, text):
            yield value
        elif (parts := _opened(value)) is not None:
            yield from arrivals(parts, text)
        elif MARK in value:
            yield value
        else:
            yield from arrivals(list(_packed(value)), text)


def is_whole(arrived, text):
    """It may be one part of a flag, a variable, a URL or a list: beside it there is nothing that could quote it."""
    beside = arrived.replace(text, "")
    return text in arrived and re.fullmatch(r"(set -e\n)?[\w.,:/=@-]*(\n| in config.yaml)?", beside) is not None
