"""The resources that ICP needs beside pulumi-command: host keys, tolerance of dead hosts, and the uninstaller."""

import asyncio
import contextlib
import os
import re
import secrets
import string

import asyncssh
from pydantic import SecretStr

from slipway.contract import properties
from slipway.contract.base import PropertyModel
from slipway.contract.icp import (
    Hop,
    HostSpec,
    HostState,
    IdentityState,
    InstallationSpec,
    UninstallerSpec,
    UninstallerState,
)
from slipway.contract.kubeadm import Access
from slipway.contract.properties import UNKNOWN, Change, Properties, is_known
from slipway.errors import SlipwayError, UnreachableError
from slipway.host.ssh import SshConnection
from slipway.provider.guards.immutable import ImmutableGuard
from slipway.provider.runtime.handler import Handler, Operation

_SUPPORTED = re.compile(r"ubuntu 1[68]\.04|rhel 7(\..*)?")
_ROUTE = [
    f"{login}.{bastion}{key}"
    for login in ("login", "ssh")
    for bastion in ("", "bastion.")
    for key in ("address", "port", "user", "hostKey")
]


class Identity(Handler[PropertyModel, IdentityState]):
    """The cluster id in the host markers, and the admin password that applies if none is given."""

    spec, state = PropertyModel, IdentityState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return []

    async def create(self, op: Operation, spec: PropertyModel) -> IdentityState:
        password = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(32))
        return IdentityState(cluster_id=secrets.token_hex(12), password=SecretStr(password), has_triggers=True)


class Host(Handler[HostSpec, HostState]):
    """A machine that is ready, and that this cluster has claimed."""

    spec, state = HostSpec, HostState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        changes = properties.changes(olds, news, ["machineId"], replaces=True)
        if is_known(address := news.get("privateAddress")) and address != state["privateAddress"]:
            changes.append(Change(("privateAddress",), replaces=True, of_input=False))
        return changes + properties.changes(olds, news, _ROUTE)

    async def create(self, op: Operation, spec: HostSpec) -> HostState:
        return await self._claim(op, spec, None)

    async def update(self, op: Operation, spec: HostSpec, state: HostState, old: HostSpec) -> HostState:
        return await self._claim(op, spec, state)

    async def _claim(self, op: Operation, spec: HostSpec, earlier: HostState | None) -> HostState:
        await op.step("connecting")
        booting = spec.machine_id is not None and earlier is None
        remote = op.remote(spec.name, Access(login=spec.login, host_keys=earlier.host_keys if earlier else {}))
        link = await remote.connect(wait=300 if booting else 20, booting=booting)
        route = [await _hop(each) for each in _links(link)]
        await op.step("waiting until the host is ready")
        claim = earlier.claim if earlier else secrets.token_hex(8)
        output = await op.remote(spec.name, Access(login=spec.login, host_keys=link.host_keys)).run(
            "icp/claim",
            cluster_id=spec.cluster_id,
            claim=claim,
            earlier=earlier.machine if earlier else "",
            private_address=spec.private_address or (earlier.private_address if earlier else ""),
        )
        facts = dict(line.partition("=")[::2] for line in output.splitlines())
        if not (earlier or _SUPPORTED.fullmatch(facts["system"])):
            await op.warn(f"{spec.name} runs {facts['system']}. ICP supported Ubuntu 16.04 and 18.04, and RHEL 7.")
        if facts["cloud_init"] == "error":
            await op.warn(f"cloud-init failed on {spec.name}, which may lack a disk. See its cloud-init-output.log.")
        return HostState(
            claim=claim,
            machine=facts["machine"],
            private_address=facts["address"],
            hostname=facts["hostname"],
            sshd_port=int(facts["port"]),
            host_keys=link.host_keys,
            route=route,
        )

    async def delete(self, op: Operation, spec: HostSpec, state: HostState) -> None:
        if not spec.cleans_up:
            return
        await op.step("giving up the host")
        try:
            remote = op.remote(spec.name, Access(login=spec.login, host_keys=state.host_keys))
            verdict = await remote.run("icp/release", claim=state.claim)
        except UnreachableError:
            await op.warn(f"{spec.name} does not answer, so it keeps the installer's user and key.")
            return
        if verdict.strip() == "installed":
            await op.warn(f"ICP was not uninstalled, so {spec.name} keeps /opt/ibm/cluster and the installer's user.")


def _links(link: SshConnection) -> list[SshConnection]:
    links = [link, *([link.through] if link.through else [])]
    if links[-1].through:
        raise SlipwayError("pulumi-command goes through one jump host at most", "Name one in `ssh.bastion`.")
    if any(each.is_relayed for each in links):
        raise SlipwayError("pulumi-command logs in only with a key", "Put a key that the hosts accept in your agent.")
    for login in (each.login for each in links):
        if not (login.private_key or login.private_key_file or os.environ.get("SSH_AUTH_SOCK")):
            raise SlipwayError(
                f"pulumi-command has no key for {login.address}, since it does not look in ~/.ssh",
                "Put your key in an agent with `ssh-add`, or set `ssh.privateKeyFile`.",
            )
    return links


async def _hop(link: SshConnection) -> Hop:
    key, connection = link.key, link.connection
    # Given an RSA key, pulumi-command asks for SHA-1 signatures, which OpenSSH has refused since 8.8.
    if key.startswith("ssh-rsa "):
        with contextlib.suppress(asyncssh.Error, TimeoutError):
            async with link.sessions, asyncio.timeout(15):
                command = "cat /etc/ssh/ssh_host_ed25519_key.pub /etc/ssh/ssh_host_ecdsa_key.pub"
                listed = await connection.run(command, stdin=asyncssh.DEVNULL, errors="replace")
            other = re.search(r"^(ssh-ed25519|ecdsa-\S+) AAAA\S+", str(listed.stdout), re.MULTILINE)
            key = other[0] if other else key
    host, port, user = (connection.get_extra_info(name) for name in ("host", "port", "username"))
    return Hop(host=host, port=port, user=user, host_key=key)


class Uninstaller(Handler[UninstallerSpec, UninstallerState]):
    """Deleting it uninstalls ICP. It is made before the installer runs, and so covers a failed installation too."""

    spec, state = UninstallerSpec, UninstallerState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return []

    async def create(self, op: Operation, spec: UninstallerSpec) -> UninstallerState:
        return UninstallerState(claim=secrets.token_hex(8))

    async def delete(self, op: Operation, spec: UninstallerSpec, state: UninstallerState) -> None:
        if not spec.cleans_up:
            return
        await op.step("uninstalling")
        try:
            output = await op.remote(spec.name, spec).run(
                "icp/uninstall", limit=3 * 3600, uninstaller=state.claim, image=spec.image, masks=spec.masks
            )
        except UnreachableError as error:
            remedy = "Try again. If the boot node is gone for good, drop this resource with `pulumi state delete`."
            raise SlipwayError(error.cause, remedy, host=error.host) from None
        if "unclean" in output.splitlines():
            await op.warn(
                f"Both `install` and `uninstall` have failed, so the nodes may keep parts of ICP. "
                f"See /var/log/slipway-icp.log on {spec.name}."
            )


class Installation(ImmutableGuard):
    """The record of a finished installation."""

    spec = InstallationSpec

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        before, now, lines = olds.get("hosts", {}), news["hosts"], []
        for name in sorted(before.keys() | now.keys()) if olds else ():
            old, new = (each[name]["groups"] if name in each else "" for each in (before, now))
            if not (old and new):
                lines.append(f"{name} cannot {'join' if new else 'leave'} the cluster as {new or old}.")
            elif old != new:
                lines.append(f"The host groups of {name} cannot change (from {old} to {new}).")
            elif before[name] != now[name] or UNKNOWN in now[name].values():
                lines.append(f"The machine of {name} ({old}) cannot be replaced.")
        shapes = news.get("workers", {})
        replaced = sorted(name for name, shape in olds.get("workers", {}).items() if shapes.get(name, shape) != shape)
        if len(replaced) > 1:
            lines.append(
                f"{', '.join(replaced)} would be deleted at once. "
                "Add a pool of the new kind and remove the old one, which drains each."
            )
        try:
            super().check(op, olds, news)
        except SlipwayError as refusal:
            lines.append(refusal.cause)
        if lines:
            raise SlipwayError("\n".join(lines), news["reason"])
