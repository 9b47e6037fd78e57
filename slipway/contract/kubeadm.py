"""The inputs and outputs of a kubeadm cluster's resources. They are stored in state, so none is ever removed."""

import functools
import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from slipway.contract.base import PropertyModel
from slipway.settings.backup import Backup
from slipway.settings.bgp import Peer
from slipway.settings.cluster import Cluster
from slipway.settings.hosts import Kubelet
from slipway.settings.hosts.containerd import Containerd
from slipway.settings.hosts.hooks import Hooks
from slipway.settings.maintenance import Maintenance
from slipway.settings.nodes import NodeOptions, Role
from slipway.settings.ssh import NodeSsh

RESTORE_VARIABLE = "SLIPWAY_RESTORE"
"""`slipway restore` sets it to the path of the opened archive, for the run that it drives."""


class Login(NodeSsh):
    """The SSH login to a machine. Unset fields come from the provider's `ssh` configuration."""

    address: str
    bastion_id: str | None = None
    """The id of the bastion's machine. Another machine has another host key."""


class Access(PropertyModel):
    login: Login
    host_keys: dict[str, str] = {}
    """Keys seen earlier: the machine's under `host`, and each jump host's under `address:port`."""

    @model_validator(mode="before")
    @classmethod
    def _read_line(cls, data: Any) -> Any:
        """Where state repeats one for every node, it is a line of JSON, which takes half the room of a map."""
        return json.loads(data) if isinstance(data, str) else data


@functools.cache
def _from_line(line: str) -> Access:
    return Access.model_validate(line)


_SharedAccess = Annotated[Access, BeforeValidator(lambda data: _from_line(data) if isinstance(data, str) else data)]
"""Hundreds of Nodes have the same line, and need only one copy of what it says."""


class Uplink(PropertyModel):
    """A machine's BGP routers, as its cloud reports them."""

    asn: int
    router_asn: int
    routers: list[str]
    password: SecretStr | None = None


class Member(Access):
    """One node, as the roster holds it."""

    role: Role
    private_address: str
    private_address_ipv6: str | None = None
    machine_id: str | None = None
    provider_id: str | None = None
    uplink: Uplink | None = None
    """For a control plane that announces the endpoint's address."""
    holds_endpoint: bool = False
    """For a control plane behind a balancer that cannot lead it back to itself."""
    kubelet: Kubelet = Field(default_factory=Kubelet)
    """What this node lays over `settings.kubelet`."""
    containerd: Containerd | None = None
    """In a Cluster's roster: what a control plane has in place of `settings.containerd`."""
    pre_join_script: str = Field("", repr=False)
    has_routers: bool = False
    """It gets the routed network's routes by BGP."""
    in_maintenance: bool = False
    """It is drained, and its host may be off."""
    held_back: bool = False
    """It is not among `upgrade.canaries`, so its Host and its Node keep their earlier inputs."""


class AdoptedNode(Access):
    """What a stack says of one node that it adopts."""

    role: Role
    private_address: str | None = None
    kubelet: Kubelet = Field(default_factory=Kubelet)
    containerd: Containerd | None = None
    post_join_script: str = Field("", repr=False)
    has: list[str] = []
    """Those of `backup`, `bgp` and `files` that the stack gives this node."""


class Adoption(PropertyModel):
    """What a stack says of the cluster that it takes over. It is an input only while `cluster.adopt` is set."""

    settings: Cluster
    endpoint: str | None = None
    external_endpoint: str | None = None
    maintenance_revision: int = 0
    nodes: dict[str, AdoptedNode]


class HostBasics(PropertyModel):
    """The inputs of one host that both the preflight checks and its Host resource get."""

    name: str
    role: Role
    login: Login
    machine_id: str | None = None
    private_address: str | None = None
    private_address_ipv6: str | None = None
    needs: list[str] = []
    """Programs beyond those of every node: `bird`, `haproxy`, `keepalived`, `age`."""


class PreflightHost(HostBasics):
    """What the preflight checks need of one host, beyond what all hosts share."""

    settings: Cluster | None = None
    """None where they are the cluster's."""
    peers: list[str] = []
    """The addresses of the routers that give it the routed network's routes."""
    is_customised: bool = False


class Preflight(PropertyModel):
    """The hosts of a new cluster, to be checked together before any is changed."""

    version: str
    settings: Cluster
    images: dict[str, Any] = {}
    hosts: list[PreflightHost]


class IdentitySpec(PropertyModel):
    adoption: Adoption | None = None
    preflight: dict[str, Any] | None = None
    """A `Preflight`, from which a `HostSpec` is parsed for each host. It is not stored."""


class IdentityState(PropertyModel):
    cluster_id: str
    restored: bool | None = None
    """The id comes from an archive."""


class PlacedFile(PropertyModel):
    content: str = Field(repr=False)
    owner: str = "root"
    mode: str = "0644"


class UserHostSettings(PropertyModel):
    """The user's own settings for one host."""

    files: dict[str, PlacedFile] = {}
    packages: list[str] = []
    sysctls: dict[str, str] = {}
    kernel_modules: list[str] = []


class HostSpec(HostBasics, UserHostSettings):
    cluster_id: str
    version: str
    settings: Cluster
    images: dict[str, Any] = {}
    """The part of the ClusterConfiguration that names images."""
    routers: list[str] = []
    """BGP routers that it reaches through `gateway`."""
    gateway: str = ""
    metadata_service: list[str] = []
    """Each `host:port` that pods must not reach."""
    in_maintenance: bool = False
    batch: int = 1
    """How many running nodes may get new files, packages, sysctls or modules together. It is not stored."""


class HostState(PropertyModel):
    private_address: str
    private_address_ipv6: str | None = None
    host_keys: dict[str, str]
    claim: str
    """Written on the host too. It ties this resource to one installation of one machine."""
    drift: str | None = None
    restarts: list[str] | None = None
    """The services that the repair of `drift` restarts."""
    damage: list[str] | None = None
    """The problems that new host settings caused, and that a rollback did not cure."""


class ClusterSpec(PropertyModel):
    cluster_id: str
    name: str
    version: str
    settings: Cluster
    endpoint: str | None = None
    external_endpoint: str | None = None
    roster: dict[str, Member]
    adoption: Adoption | None = None
    restored: bool | None = None
    recipients: list[str] = []
    """Those of `backup`, who can open snapshots too."""
    asks_for_hardening: bool = False
    """`hardened` is written as true, and is not only the default."""

    @property
    def control_planes(self) -> dict[str, Member]:
        return {name: member for name, member in sorted(self.roster.items()) if member.role == "control-plane"}


class ClusterState(PropertyModel):
    endpoint: str
    url: str
    kubeconfig: SecretStr
    kubeconfig_expires: str
    kubeconfig_revision: int | None = None
    """The `cluster.kubeconfigRevision` at which the kubeconfig was issued, unless that is 1."""
    admin_group: str | None = None
    """The group in the kubeconfig's certificate, unless that is kubeadm's."""
    authority_expires: str
    authority_hash: str
    version: str
    ca_revision: int | None = None
    """The `ca.revision` of the CAs that sign, and so of the kubeconfig. None stands for 1."""
    ca_begun: int | None = None
    """A later revision, whose rotation has begun and then failed."""
    snapshot_key: SecretStr | None = None
    """Read it with `snapshot_key.of`."""
    inventory: list[str] | None = None
    """The keys of the objects that are watched. Release 0.1.0 took no inventory."""
    drift: str | None = None
    restarts: list[str] | None = None
    """The add-ons whose pods the repair of `drift` restarts."""


class CaRotationSpec(ClusterSpec):
    roster: dict[str, Member] = {}
    """It is not stored."""
    issued: int = 1
    """The Cluster's `ca_revision`."""
    removals: list[str] = []
    """As in `RevocationSpec`."""


class CaRotationState(PropertyModel):
    drift: str | None = None


class Routing(PropertyModel):
    asn: int
    peers: dict[str, Peer] = {}


class ClusterOfNode(PropertyModel):
    """The inputs that come from other resources, and are the same for all Nodes."""

    cluster_id: str
    endpoint: str
    authority_hash: str
    control_planes: dict[str, _SharedAccess]
    api_servers: list[str] = []
    """With `localProxy`, the `address:port` of each. The LocalProxy resource applies a change."""


class NodeSpec(NodeOptions, Member, ClusterOfNode):
    name: str
    claim: str
    version: str
    settings: Cluster
    external_endpoint: str | None = None
    joins_early: bool = False
    """This worker does not depend on the control planes' Nodes, but only on the Cluster. It is not stored."""
    schedulable: bool = False
    labels: dict[str, str] = {}
    taints: list[str] = []
    bgp: Routing | None = None
    backup: Backup | None = None
    maintenance: Maintenance = Field(default_factory=Maintenance)
    pool: str | None = None
    hooks: Hooks = Field(default_factory=Hooks)
    post_join_script: str = Field("", repr=False)


Ipv6Protocol = Literal["babel", "ripng"]


class NodeState(PropertyModel):
    version: str = ""
    """Empty until the node has joined."""
    pod_cidr: str = ""
    certificates_expire: str = ""
    join_id: str | None = None
    """A random id of the last join. A node that was adopted, or joined by release 0.1.0, has none."""
    ipv6_protocol: Ipv6Protocol | None = None
    """On a dual-stack routed network, the weakest protocol from which it takes routes. Release 0.1.0 stored none."""
    needs_reset: bool | None = None
    """Repairing `drift` resets the host. An update resets one only if this is set, which a preview shows."""
    drift: str | None = None


class NetworkCheckSpec(PropertyModel):
    cluster_id: str
    version: str = ""
    joins: dict[str, str]
    """Each node's `join_id`, or an empty text."""
    settings: Cluster
    roster: dict[str, Member] = {}
    """It is not stored."""


class KubeletVerificationSpec(ClusterSpec):
    roster: dict[str, Member] = {}
    """It is not stored."""
    servers: dict[str, Access]
    """The control planes, for a refresh and a deletion."""


class KubeletVerificationState(PropertyModel):
    waits_for: str | None = None
    """The nodes because of which the API servers do not verify kubelets yet."""
    drift: str | None = None


class DestroyCheckSpec(PropertyModel):
    cluster_id: str
    roster: dict[str, Member]


class Grant(PropertyModel):
    group: str
    role: str
    namespace: str = ""


class GroupBindingsSpec(PropertyModel):
    cluster_id: str
    control_planes: dict[str, Access]
    grants: list[Grant]


class GroupBindingsState(PropertyModel):
    drift: str | None = None


class RevocationSpec(PropertyModel):
    cluster_id: str
    control_planes: dict[str, Access]
    revision: int
    group: str | None = None
    """The Cluster's `admin_group`, which keeps its rights."""
    removals: list[str] = []
    """What Pulumi deletes at the end of this run, perhaps with an earlier kubeconfig."""


class RevocationState(PropertyModel):
    drift: str | None = None


class RuntimeClass(PropertyModel):
    overhead: dict[str, str] = {}


class RuntimeClassesSpec(PropertyModel):
    cluster_id: str
    control_planes: dict[str, Access]
    classes: dict[str, RuntimeClass]


class RuntimeClassesState(PropertyModel):
    drift: str | None = None
