"""Host key verification: a pinned key, else known_hosts, else the key seen before, else the first one offered."""

import contextlib
import functools
from typing import Any

import asyncssh

from slipway.errors import SlipwayError
from slipway.host.ssh_config import HostConfig, is_revoked
from slipway.text import decode, read_bytes

_NO_CERTIFICATES = "-*-cert-v01@openssh.com"


def public_text(key: asyncssh.SSHKey) -> str:
    return " ".join(key.export_public_key().decode().split()[:2])


class HostKeyVerifier:
    """Decides whether to accept a server's host key, and records why, for error messages."""

    source = ""
    """Where the expected key came from. Empty on first contact."""
    offered = ""

    def __init__(self, pinned: str | None, recorded: str | None, config: HostConfig) -> None:
        # With these values OpenSSH logs in to an unknown host, and with `false` also to one whose key has changed.
        checking = config.get("stricthostkeychecking")
        takes_new = checking in ("accept-new", "false")
        keys, ca_keys, revoked = ([_parse(pinned)], [], []) if pinned else _known(config, takes_new=takes_new)
        if pinned:
            self.source = "the pinned `hostKey`"
        elif keys and checking != "false":
            self.source = "known_hosts"
        elif recorded:
            self.source, keys = "the key recorded at first contact", [*keys, _parse(recorded)]
        elif ca_keys and not takes_new:
            self.source = "known_hosts"
        self._config = config
        revoked += [key for key in ca_keys if is_revoked(config, public_text(key))]
        self.options: dict[str, Any] = {
            "known_hosts": (keys, ca_keys, revoked),
            "host_key_alias": config.get("hostkeyalias"),
            # Without its CA, a host's certificate is of no use, so the host must offer its key alone.
            "server_host_key_algs": _NO_CERTIFICATES if not ca_keys else () if self.source else "default",
        }
        """For `asyncssh.connect`."""

    def accepts_unexpected(self, key: asyncssh.SSHKey) -> bool:
        """Only on first contact."""
        self.offered = public_text(key)
        return not self.source

    def refuse_if_revoked(self, key: str) -> None:
        """A binary revocation list cannot be read beforehand, and a certificate may bring a key that no file names."""
        if is_revoked(self._config, key):
            self.offered = f"{key}, which `RevokedHostKeys` lists"
            raise asyncssh.HostKeyNotVerifiable("Host key is revoked")


def _known(config: HostConfig, *, takes_new: bool) -> tuple[list[asyncssh.SSHKey], ...]:
    """The host's keys, the CAs' keys and the revoked keys. OpenSSH looks a host up by name, and not by address."""
    contents = [config.more_known_hosts]
    for path in config.known_hosts_files:
        with contextlib.suppress(OSError):
            contents.append(read_bytes(path) if path.is_file() else b"")
    known, alias = _known_hosts(b"\n".join(contents)), config.get("hostkeyalias")
    keys, ca_keys, revoked, *_ = known.match(config.known_as, "", None)
    if not (keys or ca_keys or alias or config.port == 22):
        keys, ca_keys, also_revoked, *_ = known.match(config.hostname, "", None)
        keys, revoked = [] if takes_new else keys, [*revoked, *also_revoked]
    return list(keys), list(ca_keys), list(revoked)


@functools.lru_cache(maxsize=4)
def _known_hosts(content: bytes) -> asyncssh.SSHKnownHosts:
    """Skips damaged lines, as OpenSSH does. Cached, because the file is large and every node looks into it."""
    known = asyncssh.import_known_hosts("")
    for line in decode(content, "replace").split("\n"):
        with contextlib.suppress(ValueError):
            # asyncssh takes a key only with an ASCII comment, and OpenSSH ignores the case of names.
            fields = line.split()[: 4 if line.lstrip().startswith("@") else 3]
            known.load(" ".join(each if each.startswith(("|", "AAAA")) else each.lower() for each in fields))
    return known


def _parse(text: str) -> asyncssh.SSHKey:
    try:
        return asyncssh.import_public_key(text)
    except asyncssh.KeyImportError:
        raise SlipwayError("`hostKey` is not a whole public key", "Copy it again from `ssh-keyscan`.") from None
