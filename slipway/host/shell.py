"""Composes a script from `scripts/` with its values, for bash's standard input or for a file."""

import functools
import pathlib
import re
import shlex
from collections.abc import Mapping, Sequence

Value = str | int | bool | Sequence[str]


SCRIPTS = pathlib.Path(__file__).with_name("scripts")
_IS_ROOT = '[ "$(id -u)" = 0 ]'


def path_of(name: str) -> pathlib.Path:
    """Returns the path of a script.

    Scripts lie in folders by topic. A name without a folder is that of a script for kubeadm clusters.
    """
    if "/" in name:
        return SCRIPTS / name
    (path,) = (each for each in SCRIPTS.glob(f"*/{name}") if each.parent.name not in ("icp", "lib"))
    return path


@functools.cache
def _source(name: str) -> str:
    text = path_of(name).read_text()
    return re.sub(r"^\. (\S+\.sh)$", lambda line: _source(line[1]), text, flags=re.MULTILINE)


def _without_comments(code: str) -> str:
    """Strips comment lines, also from here-documents, because user data must be small.

    The first line stays, since it marks the end of the values.
    """
    return re.sub(r"\n *#.*", "", code)


def changes_host(script: str) -> bool:
    return "\nexclusive\n" in _source(f"{script}.sh")


def _assignment(name: str, value: Value) -> str:
    if isinstance(value, bool):
        return f"{name}={str(value).lower()}"
    if isinstance(value, str | int):
        return f"{name}={shlex.quote(str(value))}"
    return f"{name}=( {shlex.join(value)} )"


def as_root(command: str, *, with_password: bool = False, on_cue: bool = False) -> str:
    """Wraps a command so that it runs as root, whatever the user's login shell is.

    `with_password` expects `password_lines` at the start of standard input, so that no command line has the password.
    With `on_cue`, nothing runs, not even sudo, until an empty line has come before all that.
    """
    inner = f'{_IS_ROOT} || set -- sudo -n; exec "$@" {command}'
    if with_password:
        # sudo gets the password and nothing else: it would take more lines for more attempts, and sudo-rs reads ahead.
        # The command gets the rest from this shell's own standard input.
        with_input = shlex.quote('exec "$@" <"/proc/$0/fd/0"')
        sudo = f"printf '%s\\n' \"$word\" | sudo -k -S -p '' sh -c {with_input} $$"
        inner = f'IFS= read -r word; set -- {command}; {_IS_ROOT} && exec "$@"; {sudo} "$@"'
    if on_cue:
        inner = f"read -r cue || exit 0; {inner}"
    return f"sh -c {shlex.quote(inner)}"


def password_lines(password: str) -> str:
    return f"{password}\n"


def compose(script: str, values: Mapping[str, Value]) -> str:
    """Returns a script's whole text, with its includes inlined and its values assigned at the top."""
    # bash reads the braces whole before it runs them, so a script cut off in transit does nothing.
    assignments = [_assignment(name, value) for name, value in {"script": script, **values}.items()]
    code = _without_comments(_source(f"{script}.sh"))
    return "\n".join(["#!/bin/bash", "{", *assignments, code, "} </dev/null", ""])
