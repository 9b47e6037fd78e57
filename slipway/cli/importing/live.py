"""`slipway import --from-cluster`: a running kubeadm cluster, read over SSH. It changes nothing there."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import ValidationError

from slipway.cli.importing.result import Imported
from slipway.contract.kubeadm import Access, Login
from slipway.errors import SlipwayError
from slipway.host.facts import timestamp
from slipway.maps import lookup
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.adoption import adopt, control_plane, describe, host_features, unsupported
from slipway.provider.kubeadm.adoption.discovery import DiscoveredCluster, DiscoveredHost
from slipway.provider.kubeadm.adoption.documents import compact
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.provider.runtime.handler import Operation, Session
from slipway.settings.pools import POOL_LABEL
from slipway.settings.ssh import Bastion, Ssh, split_destination

_MADE_BY = {POOL_LABEL: "the autoscaler", "machine-controller/owned-by": "KubeOne's machine-controller"}
_LEAD = "Slipway cannot manage this cluster"


def _logins(destinations: Sequence[str], bastion: str | None, key_file: str | None) -> tuple[Ssh, list[Login]]:
    """Parses the `--from-cluster` hosts. The first one's user is the default for all."""
    try:
        places = [Bastion.model_validate(split_destination(each)) for each in destinations]
        first, *others = (Login(**dict(place)) for place in places)
        shared = Ssh.model_validate({"user": first.user, "privateKeyFile": key_file, "bastion": bastion})
    except ValidationError as error:
        raise SlipwayError(
            error.errors()[0]["msg"].removeprefix("Value error, "), "Write a host as in `ops@192.0.2.11:22`."
        ) from None
    return shared, [first.model_copy(update={"user": None}), *others]


class _Reader:
    def __init__(self, op: Operation) -> None:
        self.op = op
        self.logins: dict[str, Login] = {}
        self.hosts: dict[str, DiscoveredHost] = {}
        self.left_out: dict[str, str] = {}

    async def _discover(self, login: Login, name: str = "") -> DiscoveredHost:
        return await adopt.discover_host(self.op.remote(name or "the host", Access(login=login)))

    async def read(self, given: list[Login]) -> DiscoveredCluster:
        named = {login: await self._discover(login) for login in given}
        places = {f"{login.address}:{login.port or 22}".removesuffix(":22"): host for login, host in named.items()}
        unsupported.refuse(unsupported.of_hosts(places), _LEAD)
        leader = next(login for login, host in named.items() if host.is_control_plane)
        discovered = await adopt.discover_cluster(
            Api(self.op.remote("the control plane", Access(login=leader)), ""), {}
        )
        for login, host in named.items():
            name = next(
                (name for name, node in discovered.nodes.items() if node.address in host.facts.interfaces), None
            )
            if name is None:
                raise SlipwayError(
                    f"{login.address} has the address of none of the cluster's nodes.", "Check the address."
                )
            self.logins[name], self.hosts[name] = login, host
        await asyncio.gather(
            *(self._find(node, given[0]) for name, node in discovered.nodes.items() if name not in self.hosts)
        )
        discovered = DiscoveredCluster(self.hosts, discovered.nodes, discovered.objects)
        unread = (
            SlipwayError(f"{name}: {why}", "Every control plane that runs must be read. --bastion names a jump host.")
            for name, why in sorted(self.left_out.items())
            if discovered.nodes[name].is_control_plane and discovered.nodes[name].alive
        )
        unsupported.refuse(unread, _LEAD)
        unsupported.refuse(unsupported.of_hosts(self.hosts), _LEAD)
        unsupported.refuse(unsupported.of_cluster(discovered), _LEAD)
        return discovered

    async def _find(self, node: NodeFacts, like: Login) -> None:
        if maker := next((maker for label, maker in _MADE_BY.items() if label in node.labels), None):
            self.left_out[node.name] = f"{maker} made it, so it stays as it is"
            return
        try:
            login = Login(address=node.address or node.name, port=like.port)
            host = await self._discover(login, node.name)
        except SlipwayError as error:
            self.left_out[node.name] = f"{error.cause}; name it with a --from-cluster of its own"
            return
        if node.address in host.facts.interfaces and not host.is_blank:
            self.logins[node.name], self.hosts[node.name] = login, host
        else:
            self.left_out[node.name] = f"another machine answers at {login.address}"


def _notes(discovered: DiscoveredCluster, cluster: dict[str, Any]) -> list[str]:
    leader, patch = discovered.leader, lookup(cluster, "kubeadmPatches.clusterConfiguration") or {}
    notes = [
        "`cluster.adopt` is set: the next `pulumi up` takes the cluster over. Stop running its present tool first."
    ]
    if cluster["network"] == "none":
        notes.append("The pod network and every other add-on go on as they are, and stay yours to upgrade.")
    if not (cluster.get("endpoint") or cluster.get("virtualIp") or cluster.get("localProxy")):
        notes.append(f"Nodes reach the API at {describe.endpoint(discovered)}. More control planes bring `localProxy`.")
    if not leader.texts.get(f"flag/{unsupported.ENCRYPTION_FLAG}"):
        notes.append(
            "Secrets are not encrypted at rest. After the adoption, raising cluster.encryption.keyRevision does it."
        )
    volumes = (lookup(patch, f"{key}.extraVolumes") or [] for key in control_plane.SECTIONS.values())
    if paths := sorted({volume["hostPath"] for listed in volumes for volume in listed}):
        notes.append(
            f"The control plane mounts {', '.join(paths)}. One that joins later needs their files, from `files`."
        )
    if pinned := [place for place in ("etcd.local", "dns") if lookup(patch, f"{place}.imageTag")]:
        notes.append(f"Upgrades keep the images that kubeadmPatches pins for {' and '.join(pinned)}.")
    if keys := cluster.get("uncheckedKeys"):
        notes.append(
            f"The cluster runs with settings that Slipway would refuse: {', '.join(keys)}. They are in "
            "cluster.uncheckedKeys. After the adoption, take them out of it, and `slipway validate` says what is wrong."
        )
    standard = {f"{component}.yaml" for component in control_plane.SECTIONS}
    if pods := sorted({name for host in discovered.hosts.values() for name in host.lines("static-pods")} - standard):
        notes.append(f"Static pods stay on their hosts, and a new node does not get them: {', '.join(pods)}.")
    if lookup(cluster, "mirrors.registries"):
        notes.append("If the hosts cannot reach dl.k8s.io, set cluster.mirrors.kubernetes.")
    if servers := sorted({name for host in discovered.hosts.values() for name in host_features.registry_access(host)}):
        notes.append(
            f"Hosts have a login or a CA certificate for {', '.join(servers)} from their former stack file. "
            "Copy those to cluster.mirrors.registries or cluster.registries; the adoption asks for them."
        )
    soon = timestamp(datetime.now(UTC) + timedelta(days=90))
    if due := [name for name, host in discovered.control_planes.items() if host.facts.certificates_expire < soon]:
        notes.append(
            f"The certificates of {', '.join(due)} end within 90 days. Renewing them restarts the control plane."
        )
    for what in sorted(
        {what for host in discovered.hosts.values() for what in host_features.beyond_the_cluster(host).values()}
    ):
        notes.append(
            f"Hosts have {what} from their former stack file. Copy those settings; the adoption asks for them."
        )
    return notes


def read(destinations: Sequence[str], *, bastion: str | None = None, key_file: str | None = None) -> Imported:
    ssh, given = _logins(destinations, bastion, key_file)
    session = Session()
    session.connections.defaults = ssh

    async def quiet(level: str, text: str) -> None:
        pass

    async def main() -> DiscoveredCluster:
        try:
            return await reader.read(given)
        finally:
            session.connections.close()

    reader = _Reader(Operation(session, quiet))
    discovered = asyncio.run(main())
    described = describe.describe(discovered)
    nodes = {}
    for name, node in described.nodes.items():
        login, address = reader.logins[name], discovered.nodes[name].address
        second = discovered.nodes[name].address_ipv6 if isinstance(described.cluster["podCidr"], list) else ""
        private = [address, second] if second else None if login.address == address else address
        reach = {"address": login.address, "privateAddress": private}
        nodes[name] = (
            compact({"role": node.get("role"), **reach, "ssh": {"user": login.user, "port": login.port}}) | node
        )
    cluster = {"version": described.cluster["version"], "adopt": True, "protect": True} | described.cluster
    login_section = {"ssh": ssh.model_dump(exclude_defaults=True)} if ssh != Ssh() else {}
    return Imported(
        origin=f"the cluster at {given[0].address}",
        sections={"cluster": cluster, **login_section, "nodes": nodes},
        left_out={f"the node {name}": why for name, why in sorted(reader.left_out.items())},
        notes=_notes(discovered, cluster),
    )
