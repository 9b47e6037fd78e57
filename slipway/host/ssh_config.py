"""What OpenSSH's configuration says about a host. `ssh -G` reads the files, so every rule of OpenSSH holds."""

import functools
import getpass
import hashlib
import os
import pathlib
import re
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from slipway.errors import LocalError
from slipway.text import read_bytes, user_path

_SYSTEM_FILE = "/etc/ssh/ssh_config"
_UNSET = "slipway-no-user-is-set"
_KRL = b"SSHKRL\n"
_SECONDS = 60  # `Match exec` may run a program that asks for a login
_WITHOUT_OPENSSH = {
    "identityfile": [f"~/.ssh/id_{kind}" for kind in ("rsa", "ecdsa", "ed25519")],
    "userknownhostsfile": ["~/.ssh/known_hosts"],
    "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts"],
}


@dataclass(frozen=True, eq=False)
class HostConfig:
    """The options for one host, by their names in lower case."""

    alias: str
    """The name that was asked for."""
    options: Mapping[str, Sequence[str]]
    more_known_hosts: bytes = b""
    """What `KnownHostsCommand` and `RevokedHostKeys` say, as lines of known_hosts."""

    def get(self, name: str) -> str | None:
        return next((value for value in self.options.get(name, ()) if value != "none"), None)

    def is_on(self, name: str) -> bool:
        return self.get(name) in ("yes", "true")

    @property
    def hostname(self) -> str:
        return self.options["hostname"][0]

    @property
    def port(self) -> int:
        return int(self.options["port"][0])

    @property
    def user(self) -> str:
        return self.options["user"][0]

    @property
    def uses_keys(self) -> bool:
        methods = (self.get("preferredauthentications") or "publickey").split(",")
        return "publickey" in methods and self.get("pubkeyauthentication") not in ("no", "false")

    @property
    def known_as(self) -> str:
        """The host's name in known_hosts."""
        return self.get("hostkeyalias") or (self.hostname if self.port == 22 else f"[{self.hostname}]:{self.port}")

    def expanded(self, text: str, **more: str) -> str:
        """Fills in the tokens of ssh_config(5), which `ssh -G` leaves in some options."""
        local, jump = socket.gethostname(), self.get("proxyjump") or ""
        connection = f"{local}{self.hostname}{self.port}{self.user}"
        tokens = {
            "%": "%",
            "C": hashlib.sha1(connection.encode(), usedforsecurity=False).hexdigest(),
            "d": user_path("~"),
            "h": self.hostname,
            "i": os.getuid(),
            "j": jump,
            "k": self.get("hostkeyalias") or self.alias,
            "L": local.partition(".")[0],
            "l": local,
            "n": self.alias,
            "p": self.port,
            "r": self.user,
            "u": local_user(),
            **more,
        }
        return re.sub("%(.)", lambda token: str(tokens.get(token[1], token[0])), text)

    def key_files(self, name: str) -> list[pathlib.Path]:
        """The paths of an option such as `identityfile`."""
        names = (re.sub(r"\$\{\w+}", lambda it: os.path.expandvars(it[0]), each) for each in self.options.get(name, ()))
        return [user_path(self.expanded(each)) for each in names if each != "none"]

    @property
    def known_hosts_files(self) -> list[pathlib.Path]:
        """`ssh -G` joins the paths with spaces, and a path may hold some too. So this has both readings."""
        lists = [*self.options.get("userknownhostsfile", ()), *self.options.get("globalknownhostsfile", ())]
        names = (name for each in lists for name in (*each.split(" "), *re.split(" (?=[/~])", each)))
        return [_in_home(name) for name in dict.fromkeys(names)]

    @property
    def agent(self) -> str | None:
        """The path of the agent's socket."""
        (name,) = self.options.get("identityagent", ["SSH_AUTH_SOCK"])
        if name == "SSH_AUTH_SOCK" or name.startswith("$"):
            return os.environ.get(name.removeprefix("$")) or None
        return None if name == "none" else str(_in_home(name))


def local_user() -> str:
    return getpass.getuser()


def _account_folder() -> pathlib.Path:
    """OpenSSH takes the home folder from the account. Slipway takes it from `HOME`, as Pulumi does."""
    return user_path(f"~{local_user()}/.ssh")


def _in_home(name: str) -> pathlib.Path:
    path, account = user_path(name), _account_folder()
    return user_path("~/.ssh") / path.relative_to(account) if path.is_relative_to(account) else path


def own_file() -> pathlib.Path | str | None:
    """What `ssh -F` must name, if OpenSSH would not find the file by itself."""
    own = user_path("~/.ssh/config")
    return None if own.parent == _account_folder() else own if own.exists() else os.devnull


def read(address: str, user: str | None, port: int | None, jumps: str | None = None) -> HostConfig:
    """The options that `ssh -l USER -p PORT -J JUMPS ADDRESS` would use. Blocks."""
    if not (shutil.which("ssh") or user_path("~/.ssh/config").exists()):
        given = {"hostname": [address], "user": [user or local_user()], "port": [str(port or 22)]}
        return HostConfig(address, _WITHOUT_OPENSSH | given)
    config = HostConfig(address, _ask(address, {"-F": own_file(), "-l": user, "-p": port, "-J": jumps}))
    try:
        return replace(config, more_known_hosts=_more_known_hosts(config))
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise LocalError(
            f"cannot use `KnownHostsCommand` or `RevokedHostKeys` of ~/.ssh/config: {error}",
            f"Fix that, so that `ssh {address}` works.",
        ) from None


def _more_known_hosts(config: HostConfig) -> bytes:
    lines = []
    if command := config.get("knownhostscommand"):
        # OpenSSH asks in this way before the host has shown a key.
        tokens = {"H": config.known_as, "I": "ORDER", "f": "NONE", "K": "NONE", "t": "NONE"}
        words = [config.expanded(word, **tokens) for word in shlex.split(command)]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=_SECONDS)
        lines.append(done.stdout)
    for content in map(read_bytes, config.key_files("revokedhostkeys")):
        lines += [] if content.startswith(_KRL) else [b"@revoked * " + line for line in content.splitlines()]
    return b"\n".join(lines)


def is_revoked(config: HostConfig, key: str) -> bool:
    """Whether `RevokedHostKeys` is a binary key revocation list that has this public key. Blocks."""
    return any(
        subprocess.run(["ssh-keygen", "-Qf", file, "/dev/stdin"], input=key.encode(), capture_output=True).returncode
        for file in config.key_files("revokedhostkeys")
        if read_bytes(file).startswith(_KRL)
    )


def names_a_user(config: HostConfig) -> bool:
    """Whether the user is from a `User` line, and not OpenSSH's default, which is the local user. Blocks."""
    if config.user != local_user():
        return True
    if not shutil.which("ssh"):
        return False
    lines = [f'Include "{user_path("~/.ssh/config")}"', f"Include {_SYSTEM_FILE}", f"User {_UNSET}"]
    options = _ask(config.alias, {"-F": "/dev/stdin", "-p": config.port}, "\nMatch all\n".join(lines) + "\n")
    return options["user"] != (_UNSET,)


def _ask(address: str, flags: Mapping[str, object], text: str = "") -> dict[str, tuple[str, ...]]:
    command = ["ssh", "-G", "-T", *(f"{flag}{value}" for flag, value in flags.items() if value), "--", address]
    try:
        done = subprocess.run(
            command, input=text, capture_output=True, text=True, errors="surrogateescape", timeout=_SECONDS
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise LocalError(
            f"cannot read ~/.ssh/config with `ssh -G`: {error}",
            f"Install OpenSSH's client, and check that `ssh -G {address}` works.",
        ) from None
    if done.returncode:
        raise LocalError(
            f"OpenSSH refuses its configuration: {done.stderr.strip().encode(errors='replace').decode()[-500:]}",
            f"Fix that, so that `ssh -G {address}` works.",
        )
    options: dict[str, list[str]] = {}
    for line in done.stdout.splitlines():
        name, _, value = line.partition(" ")
        options.setdefault(name, []).append(value)
    return {sys.intern(name): _shared(*values) for name, values in options.items()}


@functools.cache
def _shared(*values: str) -> tuple[str, ...]:
    """Hundreds of hosts have the same values for nearly all options, and need only one copy of them."""
    return values
