"""A fake for what cloud-init does with a server's user data: a script, or a few keys of a cloud-config."""

import shlex
from dataclasses import dataclass, field
from typing import Any

from slipway import yamlio
from slipway.errors import SlipwayError

_WITHOUT_EFFECT = {"fqdn", "ssh_pwauth"}
_HOST_KEY = "etc/ssh/ssh_host_ed25519_key"


@dataclass(frozen=True)
class FirstBoot:
    hostname: str
    script: str = ""
    """It runs once, after sshd has started."""
    files: dict[str, str] = field(default_factory=dict)


def _script(commands: list[Any]) -> str:
    return "\n".join(["#!/bin/sh", *(each if isinstance(each, str) else shlex.join(each) for each in commands), ""])


def read(name: str, user_data: str) -> FirstBoot:
    """`name` is the server's, which is its hostname unless the user data has another."""
    if not user_data.startswith("#cloud-config"):
        return FirstBoot(name, user_data if user_data.startswith("#!") else "")
    config = yamlio.load(user_data.encode())
    if unknown := sorted(config.keys() - _WITHOUT_EFFECT - {"hostname", "ssh_keys", "bootcmd", "runcmd"}):
        raise SlipwayError(f"The fake cloud-init has no {', '.join(unknown)}.")
    files = {"var/lib/cloud/bootcmd": _script(config.get("bootcmd", []))}
    if keys := config.get("ssh_keys"):
        files |= {_HOST_KEY: keys["ed25519_private"], f"{_HOST_KEY}.pub": keys["ed25519_public"]}
    return FirstBoot(config.get("hostname", name), _script(config.get("runcmd", [])), files)
