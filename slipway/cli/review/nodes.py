"""What a preview means for a kubeadm cluster and its nodes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from slipway.cli.review import authority, containerd, hosts, words
from slipway.cli.review.model import Finding
from slipway.cli.review.properties import SECRET
from slipway.cli.review.steps import Step
from slipway.contract import effects, tokens
from slipway.maps import lookup
from slipway.provider.kubeadm.decide import kubelet
from slipway.provider.kubeadm.decide.drift import UNFINISHED
from slipway.settings.backup import Backup
from slipway.settings.cluster import Upgrade, batch_size
from slipway.settings.core.effects import Effect
from slipway.settings.hosts import Kubelet

_REASONS = {
    "upgrade": effects.NODE.paths(Effect.UPGRADE),
    "maintenance": effects.NODE.paths(Effect.REBOOT_NODE),
    "drain": effects.NODE.paths(Effect.DRAIN_NODE),
    "runtime": effects.NODE.paths(Effect.RECONFIGURE_CONTAINERD, Effect.RELOAD_REGISTRY_LOGINS),
    "repair": [*effects.NODE.paths(Effect.REPAIR_NODE), "drift"],
    "control plane": effects.NODE.paths(Effect.RESTART_CONTROL_PLANE),
    "kubelet": effects.NODE.paths(Effect.RESTART_KUBELET),
    "routing": effects.NODE.paths(Effect.RECONFIGURE_BGP),
    "IPv6 routes": ["ipv6Protocol"],
    "quiet": effects.NODE.paths(Effect.UPDATE_NODE_OBJECT, Effect.UPDATE_SERVICES),
}
"""The paths of a Node by what their change sets off. A path counts for the first reason that has it."""
_KUBE_PROXY = effects.CLUSTER.paths(Effect.RESTART_KUBE_PROXY)
_KUBECONFIG_REVISION = "settings.kubeconfigRevision"
_KEY = effects.CLUSTER.paths(Effect.ROTATE_ENCRYPTION_KEY)


def is_control_plane(node: Step) -> bool:
    return node.input("role") == "control-plane"


def _names(nodes: Sequence[Step]) -> list[str]:
    return [node.input("name") for node in nodes]


def _who(nodes: Sequence[Step]) -> str:
    roles = {"control plane" if is_control_plane(node) else "worker" for node in nodes}
    return words.counted(_names(nodes), roles.pop() if len(roles) == 1 else "node")


def _revision(inputs: Mapping[str, Any]) -> float:
    revision = lookup(inputs, "maintenance.revision")
    return revision if isinstance(revision, int | float) else 0


def direction(node: Step) -> str:
    old, new = (words.natural(str(side.get("version"))) for side in (node.outputs, node.new))
    return "downgrade" if new < old else "upgrade"


def _reset(nodes: Sequence[Step], which: str = "") -> str:
    what = f"{which}{'host' if len(nodes) == 1 else 'hosts'} of {words.listed(_names(nodes), 10)}"
    return f"Resets the {what}, with the data that pods keep there."


def reasons(node: Step) -> dict[str, list[str]]:
    """Why a Node is updated: the paths that differ, by what they set off."""
    roots = _REASONS if is_control_plane(node) else _REASONS | {"control plane": []}
    if node.new.get("inMaintenance"):
        return {"drain": node.paths}
    if node.outputs.get("needsReset"):
        return {"reset": node.paths}
    by_reason = words.grouped(
        node.paths, lambda path: next((why for why in roots if words.is_under(path, *roots[why])), "other")
    )
    if "settings.hardened" in by_reason.get("control plane", ()):  # it restarts both
        by_reason.setdefault("kubelet", []).append("settings.hardened")
    if "maintenance" in by_reason and _revision(node.new) <= _revision(node.old):
        by_reason.setdefault("quiet", []).extend(by_reason.pop("maintenance"))
    # A node whose join failed has no version yet, and one whose update failed is updated without a difference.
    if not by_reason or not node.outputs.get("version"):
        by_reason.pop("upgrade", None)
        by_reason["resume"] = []
    return by_reason


def _pace(rolled: Sequence[Step], steps: Sequence[Step]) -> str:
    workers = [node for node in rolled if not is_control_plane(node)]
    if len([node for node in workers if not node.input("hooks")]) < 2:
        return ", one at a time" if len(rolled) > 1 else ""
    share = workers[0].input("settings.upgrade.maxUnavailable") or Upgrade().max_unavailable
    running = sum(step.type == tokens.NODE and step.action != "create" and not is_control_plane(step) for step in steps)
    # The autoscaler's nodes count towards a share, and a preview does not know how many there are.
    unsized = share.endswith("%") and any(step.type == tokens.NODE_POOL for step in steps)
    batch = share if unsized or not share.rstrip("%").isdigit() else str(batch_size(share, running))
    if batch == "1":
        return ", one at a time"
    if len(workers) == len(rolled):
        return f", up to {batch} at a time"
    return f", control planes one at a time and workers up to {batch} at a time"


def _kubelet_drains(node: Step) -> bool:
    def of(inputs: Mapping[str, Any]) -> Kubelet:
        shared, own = (Kubelet.model_validate(lookup(inputs, path)) for path in ("settings.kubelet", "kubelet"))
        return shared.under(own)

    try:
        return kubelet.needs_drain(of(node.old), of(node.new))
    except (ValueError, AttributeError):  # a preview hides secrets
        return True


def _updates(steps: Sequence[Step], nodes: Sequence[Step]) -> Iterator[Finding]:
    why = {node: reasons(node) for node in nodes if node.action == "update"}

    def having(reason: str) -> list[Step]:
        return [node for node in why if reason in why[node]]

    def settings(reason: str) -> str:
        return words.settings([path for node in having(reason) for path in why[node][reason]])

    for change, hit in words.grouped(having("upgrade"), direction).items():
        old = words.listed(words.line(str(node.outputs["version"])) for node in hit)
        new, who = hit[0].input("version"), _who(hit)
        yield Finding(
            f"{change.title()}s {who} from {old} to {new}{_pace(hit, steps)}.",
            disruptive=f"The {change} drains {who}." if len(nodes) > 1 else f"The {change} restarts {who}'s kubelet.",
        )
    if hit := [node for node in having("drain") if node.new.get("inMaintenance")]:
        yield Finding(f"Drains {_who(hit)} for maintenance.", f"Pods are evicted from {_who(hit)}.")
    if hit := [node for node in having("drain") if not node.new.get("inMaintenance")]:
        yield Finding(f"Brings {_who(hit)} back from maintenance.")
    if hit := having("reset"):
        yield Finding(f"Resets {_who(hit)}, to join again.", f"Pods are evicted from {_who(hit)}.", _reset(hit))
    if hit := having("maintenance"):
        yield Finding(f"Patches and reboots {_who(hit)}{_pace(hit, steps)}.", f"Patching drains {_who(hit)}.")
    for effect, hit in words.grouped(
        having("runtime"), lambda node: containerd.effect(node, why[node]["runtime"])
    ).items():
        yield containerd.finding(effect, _who(hit), _pace(hit, steps))
    if hit := having("control plane"):
        yield Finding(
            f"Restarts the control plane on {_who(hit)} for {settings('control plane')}.",
            f"The control plane restarts on {_who(hit)}, which ends connections to the API there.",
        )
    for drains, hit in words.grouped(having("kubelet"), _kubelet_drains).items():
        pods = "Each is drained first, for the CPU or memory manager." if drains else "Pods keep running."
        yield Finding(
            f"Restarts the kubelet on {_who(hit)} for {settings('kubelet')}.",
            f"The kubelet restarts on {_who(hit)}, one node at a time. {pods}",
        )
    servers = sum(node.action != "create" and is_control_plane(node) for node in nodes)
    if servers <= 2 and any(
        is_control_plane(node)
        and ({"upgrade", "maintenance", "control plane"} & why[node].keys() or containerd.moves_data(node))
        for node in why
    ):
        if servers == 1:
            yield Finding(disruptive="The API is down while the only control plane restarts.")
        else:
            yield Finding(disruptive="The API is down whenever one of the two members of etcd restarts.")
    if hit := having("repair"):
        yield Finding(
            f"Repairs {_who(hit)}.", f"The repair of {_who(hit)} can restart the kubelet or the control plane."
        )
    if hit := having("resume"):
        yield Finding(f"Resumes unfinished work on {_who(hit)}.", f"That work can drain or restart {_who(hit)}.")
    if hit := having("routing"):
        yield Finding(f"Changes the BGP sessions of {_who(hit)}.", f"BGP sessions of {_who(hit)} can restart.")
    if hit := having("IPv6 routes"):
        yield Finding(f"Updates the protocols by which IPv6 routes reach {_who(hit)}.")
    if hit := having("quiet"):
        yield Finding(f"Changes {settings('quiet')} on {_who(hit)}.")
    if hit := [node for node in having("quiet") if _evicting(node.new) - _evicting(node.old)]:
        yield Finding(disruptive=f"A new NoExecute taint evicts pods from {_who(hit)}.")
    if hit := [node for node in having("quiet") if _may_evict(node)]:
        yield Finding(disruptive=f"A secret taint evicts pods from {_who(hit)}, if its effect is NoExecute.")
    yield from _backups(having("quiet"))
    if hit := having("other"):
        which = settings("other")
        yield Finding(f"Changes {which} on {_who(hit)}.", f"The change of {which} can affect pods on {_who(hit)}.")


def _kept(inputs: Mapping[str, Any]) -> int:
    """How many archives the schedule keeps, or 0 if there is none. Inputs leave defaults out."""
    backup = inputs.get("backup")
    keep = backup.get("keep", Backup.model_fields["keep"].default) if isinstance(backup, dict) else 0
    return int(keep) if isinstance(keep, int | float) else 0


def _backups(nodes: Sequence[Step]) -> Iterator[Finding]:
    if fewer := [_kept(node.new) for node in nodes if 0 < _kept(node.new) < _kept(node.old)]:
        yield Finding(destructive=f"The next backup deletes all archives but the newest {fewer[0]}.")
    if any(node.old.get("backup") and not node.new.get("backup") for node in nodes):
        yield Finding("Stops scheduled backups.")


def _evicting(inputs: Mapping[str, Any]) -> set[str]:
    return {taint for taint in map(str, inputs.get("taints") or ()) if taint.endswith(":NoExecute")}


def _may_evict(node: Step) -> bool:
    return any(each.path.startswith("taints") and each.new == SECRET for each in node.differences)


def _membership(nodes: Sequence[Step]) -> Iterator[Finding]:
    by_action = words.grouped(nodes, lambda node: node.action)
    if hit := by_action.get("create"):
        yield Finding(f"Adds {_who(hit)}.")
    if hit := [node for node in by_action.get("delete", ()) if node.input("settings.adopt")]:
        yield Finding(f"Stops managing {_who(hit)}, which cluster.adopt leaves running.")
        nodes = [node for node in nodes if node not in hit]
    for action, verb in (("replace", "replaces"), ("delete", "removes")):
        if hit := [node for node in nodes if node.action == action]:
            moves = any(
                node.old.get(key) != node.new.get(key) for node in hit for key in ("privateAddress", "machineId")
            )
            yield Finding(
                f"Drains and {verb} {_who(hit)}.",
                disruptive=f"Pods are evicted from {_who(hit)}.",
                destructive=_reset(hit, "old " if action == "replace" and moves else ""),
            )
    if hit := [
        node for node in nodes if node.action in ("replace", "delete") and node.old.get("role") == "control-plane"
    ]:
        yield Finding(disruptive=f"etcd loses the {'member' if len(hit) == 1 else 'members'} on {_who(hit)}.")


def _hosts(steps: Sequence[Step], nodes: Sequence[Step]) -> Iterator[Finding]:
    """What its Node's sentence does not cover."""
    told = {node.input("name"): set(node.paths) - {"drift"} for node in nodes}
    untold = {
        host: [path for path in host.paths if path not in told.get(host.input("name"), ())]
        for host in steps
        if host.type == tokens.HOST and host.action == "update"
    }
    yield from hosts.findings(untold, _who, lambda rolled: _pace(rolled, steps))
    gone = (host for host in steps if host.type == tokens.HOST and host.action == "delete")
    if hit := [host for host in gone if host.input("name") not in told]:
        yield Finding(f"Gives up the {'host' if len(hit) == 1 else 'hosts'} of {_who(hit)}.")


def _may_drain(node: Step) -> bool:
    if node.action == "update":
        return bool(
            reasons(node).keys() - {"quiet", "routing", "control plane", "kubelet", "other"}
        ) or _kubelet_drains(node)
    return node.action in ("replace", "delete")


def _left_out(nodes: Sequence[Step]) -> Iterator[Finding]:
    """The nodes that the changes of this run do not reach."""
    staying = [node for node in nodes if node.action in ("same", "update")]
    if hit := [node for node in staying if node.old.get("inMaintenance") and node.new.get("inMaintenance")]:
        yield Finding(f"Leaves {_who(hit)} in maintenance.")
    held = (node for node in staying if node.new.get("heldBack") and not node.new.get("inMaintenance"))
    for version, hit in words.grouped(held, lambda node: node.input("version")).items():
        yield Finding(f"Holds back {_who(hit)}, on {version} and the earlier settings.")


def _upgrades_kube_proxy(cluster: Step, nodes: Sequence[Step]) -> bool:
    """kubeadm upgrades it together with the last control plane."""
    servers = [node for node in nodes if is_control_plane(node) and node.action != "delete"]
    upgrades = any(node.action == "update" and "upgrade" in reasons(node) for node in servers)
    return (
        (upgrades or "version" in cluster.paths)
        and all(node.input("version") == cluster.input("version") for node in servers)
        and lookup(cluster.new, "settings.kubeProxy") is not False
    )


def _revocation(cluster: Step) -> Iterator[Finding]:
    if (lookup(cluster.new, _KUBECONFIG_REVISION) or 1) > (cluster.outputs.get("kubeconfigRevision") or 1):
        yield Finding(
            "Issues a new admin kubeconfig, and revokes all earlier ones at the end of the run.",
            "Whoever uses an earlier admin kubeconfig, or another certificate of the group kubeadm:cluster-admins, is "
            "refused. Slipway and the add-ons keep their access.",
            irreversible="Taking the edit back does not make a revoked kubeconfig valid again.",
        )
    elif _KUBECONFIG_REVISION in cluster.paths:
        yield Finding("Renews the kubeconfig. A lower kubeconfigRevision revokes nothing, and brings nothing back.")


def _cluster(cluster: Step, nodes: Sequence[Step]) -> Iterator[Finding]:
    if _upgrades_kube_proxy(cluster, nodes):
        yield Finding(disruptive="The upgrade restarts the kube-proxy pod of every node.")
    if cluster.action != "update":
        return
    if "version" in cluster.paths:
        old = words.line(str(cluster.outputs.get("version")))
        yield Finding(irreversible=f"Only a restore from a backup takes the cluster back to {old}.")
    if "kubeconfigExpires" in cluster.paths:
        yield Finding("Renews the kubeconfig.")
    yield from _revocation(cluster)
    if "snapshotKey" in cluster.paths:
        yield Finding("Stores a key for snapshots, and encrypts those that the control planes have.")
    if "drift" in cluster.paths:
        is_unfinished = cluster.outputs.get("drift") in UNFINISHED
        sentence = "Stores the cluster's settings again." if is_unfinished else "Restores objects in the cluster."
        pods = hosts.restarted(cluster)
        yield Finding(sentence, pods and f"The repair restarts the pods of {pods}.")
    if "inventory" in cluster.paths:
        yield Finding("Takes the inventory of the hosts and the cluster, with which a refresh compares them.")
    if rotating := [path for path in cluster.paths if words.is_under(path, *_KEY)]:
        yield Finding("Rotates the key that encrypts Secrets.", "Each API server restarts to take the new key.")
    proxies = [[lookup(side, path) for path in _KUBE_PROXY] for side in (cluster.old, cluster.new)]
    if proxies[0] != proxies[1] or any(words.is_under(path, *_KUBE_PROXY) for path in cluster.paths):
        yield Finding(disruptive="The kube-proxy pod of every node restarts, which can interrupt calls to Services.")
    if "url" in cluster.paths:
        yield Finding("Points the kubeconfig to another control plane.")
    if "settings.localProxy" in cluster.paths:
        yield Finding("Moves every node to a local proxy.", irreversible="Only a restore turns the local proxies off.")
    told = {*rotating, _KUBECONFIG_REVISION, "url", "version", "kubeconfigExpires", "snapshotKey", "inventory", "drift"}
    told.update(path for node in nodes if node.action == "update" for path in node.paths)
    told.update(path for path in cluster.paths if words.is_under(path, *authority.PATHS))
    if untold := [path for path in cluster.paths if path not in told]:
        yield Finding(f"Changes the cluster's {words.settings(untold)}.")


def findings(steps: Sequence[Step]) -> Iterator[Finding]:
    """`steps` are those of one KubeadmCluster."""
    nodes = [step for step in steps if step.type == tokens.NODE]
    before, after = (
        sum(inputs.get("role") == "control-plane" for inputs in side)
        for side in ([node.old for node in nodes], [node.new for node in nodes if node.action != "delete"])
    )
    clusters = [step for step in steps if step.type == tokens.CLUSTER]
    for cluster in clusters:
        if cluster.action == "create":
            size = f"{words.count(after, 'control plane')} and {words.count(len(nodes) - after, 'worker')}"
            verb = "Takes over a running" if cluster.input("settings.adopt") else "Creates a"
            yield Finding(f"{verb} cluster of {size}, on Kubernetes {cluster.input('version')}.")
            return
        if cluster.action in ("delete", "replace"):
            size = words.count(len(nodes), "node")
            sentence = "Destroys the cluster." if cluster.action == "delete" else "Creates the cluster again."
            yield Finding(sentence, destructive=f"Resets {size}, and erases etcd with all that the cluster holds.")
            return
    node_findings = [*_updates(steps, nodes), *_membership(nodes), *_hosts(steps, nodes)]
    yield from node_findings
    for cluster in clusters:
        yield from _cluster(cluster, nodes)
    yield from authority.findings(steps, after)
    if any(step.type == tokens.LOCAL_PROXY and step.action == "update" for step in steps):
        yield Finding(
            "Gives the list of control planes to each node's local proxy.",
            "A local proxy that gets a new list restarts, and its clients connect again.",
        )
    if hit := [node for node in nodes if node.input("hooks") and _may_drain(node)]:
        yield Finding(f"Runs the hooks of {_who(hit)} around each drain, and drains such a node alone.")
    if node_findings or any(cluster.action == "update" for cluster in clusters):
        yield from _left_out(nodes)
    if before != after:
        yield Finding(f"Control planes go from {before} to {after}.")
    elif any(node.action not in ("same", "update") or "version" in node.paths for node in nodes):
        yield Finding(f"Control planes stay at {after}.")
