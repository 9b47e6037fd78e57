"""Validation of an update against the running cluster, before anything is touched."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from slipway.contract import effects
from slipway.contract.properties import UNKNOWN, Properties, is_known
from slipway.errors import SlipwayError
from slipway.host.files.kubeadm_config import with_port
from slipway.maps import lookup
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.settings.cluster import Cluster, local_proxy
from slipway.settings.core.effects import Effect
from slipway.settings.passthrough import control_plane
from slipway.settings.versions import Version

RESTORE = "`slipway restore` rebuilds the cluster from a backup"
_KUBELET_SKEW = 3


def check_version(running: str, wanted: str, what: str = "the cluster") -> None:
    old, new = Version.parse(running), Version.parse(wanted)
    if new < old:
        raise SlipwayError(
            f"Cannot downgrade {what} from {old} to {new}.",
            f"Set cluster.version to {old} or newer. To go back, {RESTORE} made before the upgrade.",
        )
    if new.minor > old.minor + 1:
        raise SlipwayError(
            f"Cannot upgrade {what} from {old} to {new}, which skips a minor version.",
            f"Upgrade to 1.{old.minor + 1} first, and let that run finish.",
        )


def check_skew(nodes: Iterable[NodeFacts], wanted: str) -> None:
    """Refuses an upgrade that would leave unmanaged nodes, such as autoscaled ones, too many versions behind."""
    oldest = Version.parse(wanted).minor - _KUBELET_SKEW
    if behind := sorted(
        f"{node.name} ({node.version})" for node in nodes if node.version and node.version.minor < oldest
    ):
        raise SlipwayError(
            f"Kubernetes {wanted} needs kubelets of 1.{oldest} or newer, and would leave behind {', '.join(behind)}.",
            "Drain and remove them first. Nodes that the autoscaler makes in their place run the current version.",
        )


def check_data_stays(old: Cluster, new: Cluster, *, restoring: bool) -> None:
    """A control plane that looks for its data in another place starts as an empty cluster."""
    before, after = map(control_plane.data_locations, (old, new))
    for flag in before:
        # An archive's keys have the prefix too, so a restore moves only etcd's folders.
        if before[flag] != after[flag] and (flag == "etcd-prefix" or not restoring):
            way = "move your workloads to a new stack" if flag == "etcd-prefix" else f"take a backup: {RESTORE}"
            raise SlipwayError(
                f"The flag {flag} cannot change on a running cluster (from {before[flag]} to {after[flag]}), "
                "which would come back empty.",
                f"Put it back, and list it in cluster.uncheckedKeys if that is asked for. To change it, {way}.",
            )


def check_kubelet_folder(olds: Properties, news: Properties) -> None:
    """Pods' volumes are mounted below the kubelet's folder. `olds` and `news` are the inputs of a Node."""

    def folder(inputs: Properties) -> object:
        flags = {**(lookup(inputs, "settings.kubelet.extraArgs") or {}), **(lookup(inputs, "kubelet.extraArgs") or {})}
        return flags.get("root-dir", flags.get("root_dir", "/var/lib/kubelet"))

    if olds and folder(olds) != folder(news):
        raise SlipwayError(
            f"The kubelet's root-dir cannot change on {news['name']}, whose pods would lose their volumes.",
            "Put it back. Mount a disk at /var/lib/kubelet instead, or add a new node with the flag.",
        )


def check_immutable(old: Cluster, new: Cluster, *, restoring: bool) -> None:
    immutable = effects.SETTINGS.paths(Effect.IMMUTABLE)
    checked = immutable if restoring else immutable + effects.SETTINGS.paths(Effect.NEEDS_RESTORE)
    before, after = old.model_dump(), new.model_dump()
    refused = [path for path in checked if lookup(before, path) != lookup(after, path)]
    # A cluster without a pod network may be given one. Its PodNetwork resource sees to it that no other runs.
    if old.network == "none" and new.network in ("calico", "cilium"):
        refused.remove("network")
    if refused:
        lines = [
            f"cluster.{path} cannot change on a running cluster "
            f"(from {lookup(before, path) or 'unset'} to {lookup(after, path) or 'unset'})."
            for path in refused
        ]
        move = "move your workloads to a new stack" if set(refused) & set(immutable) else f"take a backup: {RESTORE}"
        raise SlipwayError("\n".join(lines), f"Put it back. To change it, {move}.")


def endpoint(settings: Cluster, given: str | None, control_planes: list[str]) -> str:
    """Where nodes reach the API, as `host:port`."""
    host = local_proxy.ENDPOINT if settings.local_proxy else given or settings.virtual_ip
    return with_port(host or control_planes[0], settings)


def check_endpoint(running: str, wanted: str) -> None:
    if running != wanted:
        raise SlipwayError(
            f"The API's endpoint cannot change on a running cluster (from {running} to {wanted}).",
            f"Put it back; cluster.externalEndpoint changes what people use. To move it, take a backup: {RESTORE}.",
        )


@dataclass(frozen=True)
class NodeIdentity:
    """What makes a roster entry the same node from one run to the next."""

    control_plane: bool
    private_address: str
    machine_id: str | None = None
    login: str = ""
    in_maintenance: bool = False
    held_back: bool = False

    @classmethod
    def parse_all(cls, roster: Properties) -> dict[str, "NodeIdentity"]:
        return {
            name: cls(
                entry["role"] == "control-plane",
                entry.get("privateAddress", UNKNOWN),  # absent if its Host has failed, or is not a target
                entry.get("machineId"),
                str([lookup(entry, f"login.{key}") for key in ("address", "port", "bastion.address")]),
                entry.get("inMaintenance", False),
                entry.get("heldBack", False),
            )
            for name, entry in roster.items()
        }

    def is_same_node(self, other: "NodeIdentity") -> bool:
        mine = (self.control_plane, self.private_address, self.machine_id)
        return mine == (other.control_plane, other.private_address, other.machine_id)

    def is_same_place(self, other: "NodeIdentity") -> bool:
        if is_known(self.private_address) and self.private_address == other.private_address:
            return True
        return self.machine_id is None and other.machine_id is None and bool(self.login) and self.login == other.login


def check_renames(old: Mapping[str, NodeIdentity], new: Mapping[str, NodeIdentity]) -> None:
    """Refuses to rename a node. The engine would create the new one first, and the old one's removal would wipe it."""
    arriving = {
        name: identity for name, identity in new.items() if name not in old or not old[name].is_same_node(identity)
    }
    for name, identity in arriving.items():
        for former, held in old.items():
            if former != name and held.is_same_place(identity):
                raise SlipwayError(
                    f"{name} would take the machine at {held.private_address}, which is the node {former}.",
                    f"A node cannot be renamed in place. Remove {former} in one run, and add {name} in the next.",
                )


def check_workers(old: Mapping[str, NodeIdentity], new: Mapping[str, NodeIdentity], at_once: int) -> None:
    """Refuses to replace more than `at_once` workers' machines in one run.

    A worker gives up its slot when it has left, so the next would be drained before its successor takes pods.
    """
    workers = (name for name, identity in old.items() if not identity.control_plane and name in new)
    replaced = sorted(name for name in workers if not old[name].is_same_node(new[name]))
    if len(replaced) > at_once:
        raise SlipwayError(
            f"This would replace the machines of {', '.join(replaced)} together, and at most {at_once} may be away.",
            "Add a pool of the new kind and remove the old one, which joins first and drains afterwards. "
            "Or raise cluster.upgrade.maxUnavailable.",
        )


def check_rotation(old: Mapping[str, NodeIdentity], new: Mapping[str, NodeIdentity]) -> None:
    """Refuses to rotate the key while a control plane leaves.

    Pulumi deletes last, so that one would lack the new key.
    """
    if going := control_planes_going(old, new):
        raise SlipwayError(
            f"This would rotate the key for Secrets while {' and '.join(going)} leaves the control plane.",
            "Change the control planes in one run, and cluster.encryption.keyRevision in the next.",
        )


def control_planes_going(old: Mapping[str, NodeIdentity], new: Mapping[str, NodeIdentity]) -> list[str]:
    identities = {name: identity for name, identity in sorted(old.items()) if identity.control_plane}
    return [name for name, identity in identities.items() if name not in new or not identity.is_same_node(new[name])]


def check_control_planes(old: Mapping[str, NodeIdentity], new: Mapping[str, NodeIdentity]) -> None:
    """Refuses an edit after which the remaining control planes have no quorum. Those that go may already be dead."""
    before = sorted(name for name, identity in old.items() if identity.control_plane)
    going = control_planes_going(old, new)
    replaced = [name for name in going if name in new]
    staying = len(before) - len(going)
    if going and not staying:
        raise SlipwayError(
            f"This would remove or replace {'the only' if len(going) == 1 else 'every'} control plane "
            f"({', '.join(going)}), and the cluster's data with it.",
            f"Add the new control plane in one run and remove an old one in the next. If it is lost, {RESTORE}.",
        )
    if len(replaced) > 1:
        raise SlipwayError(
            f"This would replace {' and '.join(replaced)} together, and each leaves etcd before it returns.",
            "Replace one control plane in each run.",
        )
    if len(going) > 1 and staying <= len(before) // 2:
        raise SlipwayError(
            f"Without {' and '.join(going)}, {staying} of {len(before)} control planes remain: etcd could lose quorum.",
            "Remove one control plane in each run.",
        )
