"""Says how a host differs from its inventory, and chooses the smallest repair for each difference."""

import tomllib
from collections.abc import Iterator

from slipway.errors import SlipwayError
from slipway.host import inventory
from slipway.host.facts import HostFacts
from slipway.host.files import containerd as containerd_files
from slipway.host.files import containerd_config
from slipway.host.inventory import COMPONENTS, MANIFESTS, Entry, Watch, Writer
from slipway.host.inventory_facts import Unit
from slipway.provider.kubeadm.decide import plan
from slipway.provider.kubeadm.decide.drift import Drift, Fix
from slipway.settings.cluster import Cluster

_WORDS = {
    "missing": "is missing",
    "edited": "was edited",
    "image": "was edited",
    "damaged": "is damaged",
    "rotated": "is missing or damaged",
    "mode": "has another owner or mode",
}
_REJOIN = (
    "If another control plane works, run `/opt/slipway/bin/forget-host --yes` on this one and `pulumi up --refresh`, "
    "so that it joins again. Otherwise run `slipway restore`."
)


def find(facts: HostFacts, settings: Cluster) -> list[Drift]:
    """Returns the drift of one host. `settings` has that host's own `containerd` section."""
    found, seen = [], facts.inventory
    is_member = facts.marker.phase in ("founded", "joined") and facts.has_credentials
    # With its files back, etcd would start on an empty folder, and so begin an empty cluster.
    if is_member and seen.lacks_etcd_data:
        found.append(Drift("etcd's data in /var/lib/etcd is missing", remedy=f"Mount its disk. {_REJOIN}"))
        is_member = False
    found += _files(facts, is_member=is_member)
    if is_member:
        found += _without_copy(facts)
        found += _containerd(facts, settings)
    found += _units(facts, is_member=is_member)
    found += [Drift(f"the package {name} is missing", Fix.PREPARE_HOST) for name in seen.packages]
    found += [Drift(f"the module {name} is not loaded", Fix.LOAD_KERNEL_SETTINGS) for name in seen.modules]
    found += [
        Drift(f"{name} is {value}, not {wanted}", Fix.LOAD_KERNEL_SETTINGS)
        for name, (value, wanted) in seen.sysctls.items()
    ]
    return found + [Drift(text, Fix.APPLY_HOST_SETTINGS) for text in seen.host_settings]


def _if_running(facts: HostFacts, reader: str) -> str:
    """Returns `reader` if it runs, and so would be interrupted by a restart. A timer runs nothing."""
    if reader in COMPONENTS:
        return reader if f"{MANIFESTS}/{reader}.yaml" in facts.remnants else ""
    return reader if facts.inventory.units.get(reader, Unit(running=False)).running and "." not in reader else ""


def _was_upgraded_by_hand(facts: HostFacts) -> bool:
    """Whether the copies of kubeadm's files are those of an earlier version, to which a node must not go back."""
    seen = facts.inventory
    changes = {seen.files.get(f"{MANIFESTS}/{name}.yaml") for name in COMPONENTS[1:]}
    has_other_kubelet = bool(facts.kubelet and seen.kubelet and facts.kubelet > seen.kubelet)
    return has_other_kubelet or ("image" in changes and changes <= {"image", "missing"})


def _files(facts: HostFacts, *, is_member: bool) -> Iterator[Drift]:
    is_outdated = _was_upgraded_by_hand(facts)
    for path, change in facts.inventory.files.items():
        entry = inventory.entry_of(path)
        if entry is None or (entry.scope == "node" and not is_member):
            continue
        if not (is_outdated and entry.writer == Writer.KUBEADM and entry.watch == Watch.CONTENT):
            yield _file(facts, entry, path, change)
        elif change == "missing":
            remedy = "Its copy is from before an upgrade by hand. Write it again with `kubeadm init phase`."
            yield Drift(f"{path} is missing", remedy=remedy)


def _file(facts: HostFacts, entry: Entry, path: str, change: str) -> Drift:
    text = f"{path} {_WORDS[change]}"
    if change == "mode":
        return Drift(text, Fix.RESTORE_MODE, path)
    if change == "rotated":
        return Drift(
            text,
            remedy="The host's copy is from before a rotation by hand, and would undo it. "
            "Copy the file from another control plane, or from a backup.",
        )
    if change == "image" and entry.reader == "etcd":
        return Drift(
            f"{path} names another image",
            remedy="An older etcd may not read what a newer one wrote. Put the earlier image back by hand, "
            "or name this one in cluster.kubeadmPatches.clusterConfiguration.etcd.local.",
        )
    running, earlier = facts.control_plane, facts.inventory.kubelet
    if change == "image" and entry.reader == "kube-apiserver" and running and earlier and running.minor > earlier.minor:
        return Drift(
            f"{path} names version {running}",
            remedy="An API server cannot go back a minor version. Finish that upgrade with `kubeadm upgrade`, "
            "and set cluster.version. If it never ran, put the earlier image back by hand.",
        )
    fix = Fix.FETCH_PROGRAM if entry.watch in (Watch.PROGRAM, Watch.PLUGIN) else Fix.RESTORE_FILE
    return Drift(text, fix, path, _if_running(facts, entry.reader))


def _without_copy(facts: HostFacts) -> Iterator[Drift]:
    """Yields the manifests that went before the host had an inventory."""
    if not facts.marker.place.startswith("control-plane") or facts.marker.foreign:
        return
    for path in (f"{MANIFESTS}/{name}.yaml" for name in COMPONENTS):
        if path not in facts.remnants and path not in facts.inventory.copied:
            yield Drift(f"{path} is missing", remedy=f"The host has no copy of it, so put it back by hand. {_REJOIN}")


def _containerd(facts: HostFacts, settings: Cluster) -> Iterator[Drift]:
    path, adopted = containerd_config.PATH, containerd_files.is_adopted(facts.marker)
    # The Node applies new settings, and the copy comes before any merge.
    is_restored = facts.inventory.files.get(path) in ("missing", "damaged")
    if facts.runtime.configured != plan.configured(settings) or is_restored or not facts.containerd:
        return
    restarts = _if_running(facts, "containerd")
    if path in facts.inventory.copied:
        try:
            tomllib.loads(facts.runtime.files.get(path, ""))
        except tomllib.TOMLDecodeError:
            yield Drift(f"{path} is damaged", Fix.RESTORE_FILE, path, restarts)
            return
    try:
        changed = containerd_config.changed_keys(facts.runtime, adopted=adopted)
        moves = changed and containerd_config.merge(settings, "", facts.runtime, adopted=adopted).loses_containers
    except SlipwayError as error:
        yield Drift(error.cause, remedy=error.remedy)
        return
    for file, names in changed.items():
        text = f"{file} no longer has Slipway's {', '.join(dict.fromkeys(names))}"
        if moves:
            yield Drift(text, remedy="Its containers would be lost. Drain the node, and take the edit back by hand.")
        else:
            yield Drift(text, Fix.CONFIGURE_CONTAINERD, restarts=restarts)


def _units(facts: HostFacts, *, is_member: bool) -> Iterator[Drift]:
    for name, unit in facts.inventory.units.items():
        own_file = inventory.entry_of(f"/etc/systemd/system/{name}{'' if '.' in name else '.service'}")
        if not (is_member or name == "containerd" or (own_file and own_file.scope == "host")):
            continue
        if not unit.installed and not own_file:
            yield Drift(f"{name} is not installed", Fix.PREPARE_HOST)
        elif name == "kubelet" and facts.inventory.lacks_kubelet_certificate:
            continue  # the Node's update gets it one, and starts it
        elif not unit.running:
            yield Drift(f"{name} is not running", Fix.START_UNIT, name)
        elif not unit.enabled and not (name == "containerd" and facts.marker.foreign):
            yield Drift(f"{name} would not start at boot", Fix.START_UNIT, name)
    for name in facts.inventory.owed if is_member else ():
        yield Drift(f"{name} has not restarted since a repair", Fix.RESTART, name, _if_running(facts, name))
