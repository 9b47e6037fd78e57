"""Decides the steps that reconcile one node, among them whether it is drained, reset or restarted."""

import enum
import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import SecretStr

from slipway.contract import effects
from slipway.contract.kubeadm import NodeSpec
from slipway.errors import SlipwayError
from slipway.host import software
from slipway.host.facts import HostFacts
from slipway.host.files import audit_oidc
from slipway.maps import lookup
from slipway.provider.kubeadm.authority import keys
from slipway.provider.kubeadm.decide import labels_taints, quorum, update_validation
from slipway.provider.kubeadm.observe.cluster_facts import EtcdMember, NodeFacts
from slipway.settings.cluster import Cluster, registries
from slipway.settings.hosts import Kubelet
from slipway.settings.versions import Version


class Step(enum.Enum):
    """One action on a node. `steps` returns them in this order."""

    DRAIN = enum.auto()
    LEAVE_ETCD = enum.auto()
    FORGET_NODE = enum.auto()
    RESET = enum.auto()
    JOIN = enum.auto()
    BOOTSTRAP_KUBELET = enum.auto()
    REGISTER = enum.auto()
    UPGRADE = enum.auto()
    RECONFIGURE = enum.auto()
    SWITCH_CONTAINERD = enum.auto()
    CONFIGURE_CONTAINERD = enum.auto()
    PATCH = enum.auto()
    POST_JOIN = enum.auto()


RESTARTS = frozenset({Step.UPGRADE, Step.RECONFIGURE})
DRAINS = frozenset({Step.SWITCH_CONTAINERD, Step.PATCH})
MAINTAINS = DRAINS | {Step.CONFIGURE_CONTAINERD}
IN_BATCHES = MAINTAINS | {Step.UPGRADE}
UNFINISHED = "unfinished"
"""The host marker's `applied` while the node is being updated."""


@dataclass(frozen=True)
class ObservedState:
    """What was observed of one node: its host, its Node object and etcd's members."""

    host: HostFacts
    node: NodeFacts | None
    members: Sequence[EtcdMember] = ()
    """Observed for control planes only."""
    serves_alone: bool = False
    """No other control plane's API server answers."""
    authority: str = ""
    """The cluster's CA certificates."""

    @property
    def has_missed_rotation(self) -> bool:
        """Whether this is a worker that does not know the cluster's CA, as after maintenance or a restore."""
        return not self.host.control_plane and keys.has_missed_rotation(self.host.authority, self.authority)


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=SecretStr.get_secret_value)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def applied(settings: Cluster, role: str, external_endpoint: str | None, own: Kubelet | None = None) -> str:
    """Returns the digest of the settings that a node's kubelet and control plane run with.

    Defaults are left out, so that a release which adds a setting restarts nothing.
    """
    written = settings.model_dump(exclude_defaults=True)
    restarting = effects.SETTINGS.paths(*effects.restarts(role))
    values = {path: value for path in restarting if (value := lookup(written, path))}
    values |= audit_oidc.in_effect(settings) if role == "control-plane" else {}
    if own and (overrides := own.model_dump(exclude_defaults=True)):
        values["own.kubelet"] = overrides
    return digest([values, (external_endpoint or "").partition(":")[0] if role == "control-plane" else ""])


def script_digest(script: str) -> str:
    return digest(script) if script else ""


def has_other_containerd(settings: Cluster, host: HostFacts) -> bool:
    pinned = settings.containerd.version
    return pinned not in (None, str(host.containerd)) or software.is_too_old(settings, host.containerd)


def configured(settings: Cluster) -> str:
    """Returns the digest of one host's containerd settings, to compare with `RuntimeFacts.configured`."""
    values = settings.containerd.on_host | registries.logins(settings)
    has_ca_certs = any(each.ca_cert for each in settings.registries.values())  # an adopted host may not read certs.d
    return digest([values, has_ca_certs]) if values or has_ca_certs else ""


def place(role: str, address: str, endpoint: str) -> str:
    return f"{role} {address} {endpoint}"


def why_not_a_member(spec: NodeSpec, observed: ObservedState) -> str | None:
    marker = observed.host.marker
    if marker.phase == "found":
        return "its adoption did not finish"
    if marker.phase == "joining":
        return "its join was interrupted"
    if marker.phase not in ("founded", "joined") or not observed.host.has_credentials:
        return "the host was wiped"
    # A node moves to its local proxy without a reset.
    endpoint = marker.place.rpartition(" ")[2] if spec.settings.local_proxy else spec.endpoint
    if marker.place != place(spec.role, spec.private_address, endpoint):
        return "it joined with another role, address or endpoint"
    if spec.role == "control-plane":
        member = quorum.member_at(observed.members, spec.private_address)
        return None if member and not member.learner else "it is no longer a member of etcd"
    if observed.host.kubelet and observed.host.kubelet.minor > Version.parse(spec.version).minor:
        return f"its kubelet is {observed.host.kubelet}, too new to step back from"
    return None if observed.node else "its Node was deleted"


def loses_data(spec: NodeSpec, observed: ObservedState) -> bool:
    """Whether the node can be repaired only by a reset of a host on which pods may have kept something."""
    return observed.host.marker.phase in ("founded", "joined") and bool(why_not_a_member(spec, observed))


def steps(spec: NodeSpec, observed: ObservedState) -> list[Step]:
    """Returns the steps that bring a node from its observed state to its settings.

    Labels, taints and the node's own services are applied afterwards in any case, since they disrupt nothing.
    """
    host, version = observed.host, Version.parse(spec.version)
    if (host.marker.cluster, host.marker.node) != (spec.cluster_id, spec.name):
        raise SlipwayError("the host is not prepared for this node", "Run `pulumi up --refresh` to prepare it again.")
    if reason := why_not_a_member(spec, observed):
        if host.marker.phase == "found":
            raise SlipwayError(reason, "Set cluster.adopt, and run `pulumi up` again.")
        if spec.settings.adopt and host.marker.phase in ("founded", "joined"):
            raise SlipwayError(
                f"{reason}, and no node is reset while cluster.adopt is set",
                "Leave it out of the file until the adoption is done, or remove cluster.adopt to have it join again.",
            )
        if observed.serves_alone:
            raise SlipwayError(
                f"{reason}, but it is the only control plane that serves, so it is not reset",
                f"Take a backup with `slipway backup`. Then {update_validation.RESTORE}.",
            )
        if (
            observed.node
            and labels_taints.OWNED not in observed.node.annotations
            and observed.node.address not in ("", spec.private_address)
        ):
            raise SlipwayError(
                f"the cluster has another node of this name, at {observed.node.address}", "Choose another name."
            )
        needed = {
            Step.DRAIN: loses_data(spec, observed)
            and "kubelet" in host.active
            and observed.node
            and observed.node.alive,
            Step.LEAVE_ETCD: quorum.member_at(observed.members, spec.private_address),
            Step.FORGET_NODE: observed.node,
            Step.RESET: host.marker.phase or host.remnants,
            Step.JOIN: True,
        }
        return [step for step, condition in needed.items() if condition]
    if host.control_plane and host.control_plane.minor != version.minor:
        update_validation.check_version(str(host.control_plane), spec.version, spec.name)
    # A healthy etcd member is never reset only because its Node object is missing.
    needs_certificate = host.inventory.lacks_kubelet_certificate or observed.has_missed_rotation
    planned = [Step.BOOTSTRAP_KUBELET] if needs_certificate else []
    planned += [] if observed.node else [Step.REGISTER]
    outdated = _versions(observed) != {version}
    stale = host.marker.applied != applied(spec.settings, spec.role, spec.external_endpoint, spec.kubelet)
    # A node that has only just started the cluster is as new as one that joins.
    patch = host.marker.phase == "joined" and int(host.marker.maintained or 0) < spec.maintenance.revision
    follows_upstream = (patch or outdated) and software.has_earlier_release(spec.settings, host)
    is_stopped = "kubelet" not in host.active and Step.BOOTSTRAP_KUBELET not in planned
    disruptive = {
        Step.UPGRADE: outdated,
        Step.RECONFIGURE: not outdated and (stale or is_stopped),
        Step.SWITCH_CONTAINERD: has_other_containerd(spec.settings, host) or follows_upstream,
        Step.CONFIGURE_CONTAINERD: host.runtime.configured != configured(spec.settings),
        Step.PATCH: patch,
    }
    # An adopted node's kubelet becomes ours, with the cluster's configuration, before its packages change.
    if host.marker.foreign and not outdated and any(disruptive.values()):
        disruptive[Step.RECONFIGURE] = True
    if any(disruptive.values()) and observed.serves_alone and len(observed.members) > 1:
        raise quorum.last_server()
    planned += [step for step, condition in disruptive.items() if condition]
    if host.marker.post_join != script_digest(spec.post_join_script):
        planned.append(Step.POST_JOIN)
    return planned


def needs_drain(
    spec: NodeSpec, steps: Collection[Step], running: Collection[Version | None], *, loses_containers: bool
) -> bool:
    """Whether a rolling update drains the node. Most settings only restart the kubelet, which leaves pods running.

    `running` are its kubelet's versions, on the host and as reported. It `loses_containers` if containerd or the
    kubelet's CPU or memory manager cannot keep them.
    """
    return loses_containers or not DRAINS.isdisjoint(steps) or set(running) != {Version.parse(spec.version)}


def _versions(observed: ObservedState) -> set[Version | None]:
    running = (observed.host.control_plane, observed.node.version if observed.node else None)
    return {observed.host.kubelet, *filter(None, running)}


def drift(spec: NodeSpec, observed: ObservedState) -> list[str]:
    """Describes how a node differs from its settings, for `pulumi refresh`."""
    if reason := why_not_a_member(spec, observed):
        return [reason]
    # The Host brings back a program that has gone.
    expected = {Version.parse(spec.version), *([None] if observed.host.inventory.kubelet else [])}
    differences = [f"it runs {other or 'no kubelet'}" for other in _versions(observed) - expected]
    if observed.has_missed_rotation:
        differences.append("it has missed a rotation of the CAs")
    elif observed.host.inventory.lacks_kubelet_certificate:
        differences.append("its kubelet has no valid client certificate")
    elif "kubelet" not in {*observed.host.active, *observed.host.inventory.units}:  # Slipway's units are the Host's
        differences.append("its kubelet is stopped")
    if observed.host.api_servers and list(observed.host.api_servers) != spec.api_servers:
        differences.append("its local proxy lists other control planes")
    if has_other_containerd(spec.settings, observed.host):
        differences.append(f"it has containerd {observed.host.containerd}")
    if observed.host.runtime.configured != configured(spec.settings):
        differences.append("its containerd has other settings")
    # A refresh makes Pulumi forget that an update failed.
    if observed.host.marker.applied == UNFINISHED or (observed.node and labels_taints.is_drained(observed.node)):
        differences.append("its last update did not finish")
    return differences + (
        labels_taints.differences(observed.node, labels_taints.wanted(spec))
        if observed.node
        else ["its Node was deleted"]
    )
