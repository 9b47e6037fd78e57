"""The keys and certificates that a login offers, in OpenSSH's order. A server hangs up after about six."""

import contextlib
import functools
import pathlib
from collections.abc import AsyncIterator, Sequence

import asyncssh
from asyncssh import SSHCertificate, SSHKey, SSHKeyPair

from slipway.errors import LocalError
from slipway.host.ssh_config import HostConfig
from slipway.settings.ssh import Credentials
from slipway.text import read_bytes, user_path

_UNUSABLE = (OSError, ValueError)


@functools.lru_cache(maxsize=64)
def _private_key(content: bytes, passphrase: str | None) -> SSHKey | str:
    """The key, or why it cannot be used. Cached, because a passphrase is slow by design."""
    try:
        return asyncssh.import_private_key(content.strip() + b"\n", passphrase)
    except ValueError as error:
        return str(error)


def _from_file(path: pathlib.Path, passphrase: str | None) -> SSHKey | str:
    try:
        return _private_key(read_bytes(path), passphrase)
    except OSError as error:
        return str(error.strerror)


def _public_data(path: pathlib.Path) -> bytes | None:
    """Finds a file's key in an agent, also if the file is encrypted or is only the public half."""
    for name in (f"{path}.pub", path):
        with contextlib.suppress(*_UNUSABLE):
            return asyncssh.read_public_key(name).public_data
    return None


def _certificates(paths: Sequence[pathlib.Path]) -> list[SSHCertificate]:
    found = []
    for path in paths:
        with contextlib.suppress(*_UNUSABLE):
            found.append(asyncssh.read_certificate(path))
    return found


def _pair(key: SSHKey, certificate: SSHCertificate | None = None) -> SSHKeyPair:
    return asyncssh.load_keypairs([(key, certificate)] if certificate else [key])[0]


class LoginKeys:
    """If the stack gives a key, that is the only one. Otherwise they are the agent's, and those of ~/.ssh/config."""

    def __init__(self, login: Credentials, config: HostConfig) -> None:
        self._config = config
        self._passphrase = login.passphrase.get_secret_value() if login.passphrase else None
        self._given: SSHKey | None = None
        self.skipped: list[str] = []
        """The key files that exist but could not be used, each with the reason."""
        self._files = config.key_files("identityfile")
        if login.private_key:
            self._files = []
            self._give("`privateKey`", _private_key(login.private_key.get_secret_value().encode(), self._passphrase))
        elif login.private_key_file:
            self._files = [user_path(login.private_key_file)]
            self._give(login.private_key_file, _from_file(self._files[0], self._passphrase))

    def _give(self, name: str, key: SSHKey | str) -> None:
        if isinstance(key, str):
            raise LocalError(
                f"cannot use the SSH key {name}: {key}",
                "Give a private key, with `passphrase` if it has one, or leave it out to use your agent.",
            )
        self._given = key

    async def offers(self, stack: contextlib.AsyncExitStack) -> AsyncIterator[SSHKeyPair]:
        """Files are opened only when their turn comes. `stack` closes the connection to the agent."""
        named = _certificates(self._config.key_files("certificatefile"))
        beside = [] if named else _certificates([pathlib.Path(f"{path}-cert.pub") for path in self._files])
        if given := self._given:
            for certificate in (each for each in (*named, *beside) if each.key.public_data == given.public_data):
                yield _pair(given, certificate)
            yield _pair(given)
            return
        if not self._config.uses_keys:
            return
        agent = await self._agent(stack)
        held = await self._keys_of(agent)
        files = {path: _public_data(path) for path in self._files if path.exists()}
        for certificate in named:
            if pair := await self._signer(certificate, agent, files):
                yield pair
        listed = {*files.values(), *(each.public_data for each in (*named, *beside))}
        for pair in sorted(held, key=lambda pair: pair.public_data not in listed):
            if pair.public_data in listed or not self._config.is_on("identitiesonly"):
                yield pair
        for path, public in files.items():
            if all(pair.public_data != public for pair in held) and (key := self._opened(path)):
                yield _pair(key)
                public = files[path] = key.public_data
            for certificate in (each for each in beside if each.key.public_data == public):
                if pair := await self._signer(certificate, agent, files):
                    yield pair

    async def _agent(self, stack: contextlib.AsyncExitStack) -> asyncssh.SSHAgentClient | None:
        path = self._config.agent
        return await stack.enter_async_context(asyncssh.SSHAgentClient(path)) if path else None

    async def _keys_of(self, agent: asyncssh.SSHAgentClient | None) -> Sequence[SSHKeyPair]:
        with contextlib.suppress(*_UNUSABLE):  # the agent has ended
            return await agent.get_keys() if agent else []
        return []

    def _opened(self, path: pathlib.Path) -> SSHKey | None:
        if isinstance(key := _from_file(path, self._passphrase), str):
            self.skipped.append(f"{path} ({key})")
            return None
        return key

    async def _signer(
        self,
        certificate: SSHCertificate,
        agent: asyncssh.SSHAgentClient | None,
        files: dict[pathlib.Path, bytes | None],
    ) -> SSHKeyPair | None:
        """The certificate with its private key, from the agent or from a file."""
        public = certificate.key.public_data
        for pair in await self._keys_of(agent):
            if pair.public_data == public:
                pair.set_certificate(certificate)
                return pair
        keys = (self._opened(path) for path, data in files.items() if data in (public, None))
        return next((_pair(key, certificate) for key in keys if key and key.public_data == public), None)
