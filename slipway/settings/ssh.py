"""The `ssh` section: how Slipway logs in to machines."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr

from slipway.settings.core.base import Model
from slipway.settings.core.scalars import Port, Secret, SshAddress, Word
from slipway.settings.core.short_forms import ShortForm


def _host_key(value: str) -> str:
    match = re.search(r"(?:^|\s)((?:ssh|ecdsa)-\S+) +(AAAA[\w+/]+=*)(?:\s|$)", value)
    if match is None:
        raise ValueError("must be a public key as `ssh-keyscan` prints it: `ssh-ed25519 AAAA...`")
    return f"{match[1]} {match[2]}"


def _private_key(value: SecretStr) -> SecretStr:
    if "PRIVATE KEY-----" not in value.get_secret_value():
        raise ValueError("must be the text of a private key; for a path, use `privateKeyFile`")
    return value


def _private_key_file(value: str) -> str:
    if value.endswith(".pub"):
        raise ValueError(f"this is the public half; use {value.removesuffix('.pub')}, or leave it out for your agent")
    return value


def _sudo_password(value: SecretStr) -> SecretStr:
    password = value.get_secret_value().rstrip("\r\n")
    if not password or re.search(r"[\0\r\n]", password):
        raise ValueError("must be one line that is not empty; leave it out if sudo asks for no password")
    return SecretStr(password)


def split_destination(value: Any) -> Any:
    """`ops@jump.example.net:2222`, as ssh's ProxyJump writes it."""
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(?:(.+)@)?(?:\[(.+)\]|([^:]+))(?::(\d+))?", value.strip().removeprefix("ssh://"))
    if match is None:
        return {"address": value}
    return {"user": match[1], "address": match[2] or match[3], "port": match[4]}


HostKey = Annotated[Word, AfterValidator(_host_key)]


class Credentials(Model):
    user: Word | None = Field(
        None,
        description="root, or anyone with sudo. By default from `~/.ssh/config`, else your own name, else `root`.",
    )
    port: Port | None = Field(None, description="By default from `~/.ssh/config`, else 22.")
    private_key: Annotated[Secret, AfterValidator(_private_key)] | None = Field(
        None, description="The key itself. By default the agent and `~/.ssh`."
    )
    private_key_file: Annotated[Word, AfterValidator(_private_key_file)] | None = Field(
        None, description="A key file; `~` and project-relative paths work."
    )
    passphrase: Secret | None = Field(None, description="Unlocks the key.")


class Bastion(Credentials):
    """A jump host. Its user and key default to those of the `ssh` section."""

    address: SshAddress = Field(description="Its name or address.", examples=["jump.example.net"])
    user: Word | None = Field(None, description="It needs no sudo. By default that of the `ssh` section.")
    host_key: HostKey | None = Field(None, description="Pins its host key.")


class Ssh(Credentials):
    bastion: Annotated[Bastion, ShortForm(split_destination, "string")] | None = Field(
        None, description="A jump host. `user@host:port` is short for the keys below."
    )
    sudo_password: Annotated[Secret, AfterValidator(_sudo_password)] | None = Field(
        None, description="The user's password, if sudo asks for one."
    )


class NodeSsh(Ssh):
    host_key: HostKey | None = Field(None, description="Pins the node's host key.")
