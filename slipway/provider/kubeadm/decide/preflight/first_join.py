"""The checks of a host before it first becomes a node. A later run never refuses a node for one of them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import ip_network

from slipway.contract.kubeadm import HostSpec
from slipway.host import firewall_rules
from slipway.host.facts import HostFacts
from slipway.provider.kubeadm.decide import pod_routes
from slipway.provider.kubeadm.decide.preflight import reachability
from slipway.provider.kubeadm.decide.preflight.problems import Problem, is_waived
from slipway.provider.kubeadm.decide.preflight.reachability import Peer

_CONTROLLERS = ("cpu", "cpuset", "memory", "pids")
_OLDEST = {"debian": (12,), "ubuntu": (22, 4), **dict.fromkeys(("rhel", "rocky", "almalinux", "centos", "ol"), (9,))}
_POD_NETWORK_LINKS = re.compile(
    r"cni0|cali|cilium_|lxc|tunl0|vxlan(-v6)?\.calico|wireguard\.cali|flannel|kube-|nodelocal"
)


def is_member(spec: HostSpec, facts: HostFacts) -> bool:
    return facts.marker.phase in ("found", "founded", "joined") or bool(spec.settings.adopt and facts.remnants)


def of_host(spec: HostSpec, peer: Peer, others: Sequence[str] = ()) -> list[Problem]:
    """Returns the problems of one host.

    `others` are the private addresses of the other nodes, as far as they are known.
    """
    problems = [*_system(spec, peer.facts), *_cgroups(spec, peer.facts)]
    return [*problems, *_addresses(spec, peer), *_firewall(spec, peer, others)]


def cloned(machine_ids: Mapping[str, str]) -> Iterator[Problem]:
    """Yields a problem for each host that shares its machine id with another.

    systemd derives the MAC addresses of bridges and tunnels from this id, and DHCP derives its client id from it.
    """
    holders: defaultdict[str, list[str]] = defaultdict(list)
    for name, machine_id in sorted(machine_ids.items()):
        holders[machine_id].append(name)
    for machine_id, names in holders.items():
        for name in names if machine_id and len(names) > 1 else ():
            yield Problem(
                name,
                "machine id",
                f"{' and '.join(names[:2])} share the machine id {machine_id}: they are clones, or one host",
                "Check their addresses. On a clone, run `rm -f /etc/machine-id /var/lib/dbus/machine-id && "
                "systemd-machine-id-setup`, and reboot it.",
            )


def _system(spec: HostSpec, facts: HostFacts) -> Iterator[Problem]:
    release = tuple(map(int, re.findall(r"\d+", facts.system_version)))
    if release and release < _OLDEST.get(facts.system.partition(" ")[0], ()):
        cause = f"{facts.system_name} is older than the systems that Slipway supports"
        yield Problem(spec.name, "system", cause, "Use Debian 12, Ubuntu 22.04, RHEL 9 or a later one.", warning=True)
    # BIRD is not installed yet, and of the supported systems only this one has so old a version.
    is_jammy = facts.system.startswith("ubuntu") and release[:2] == (22, 4)
    if is_jammy and pod_routes.wanted_for_ipv6(spec.settings) == "babel":
        yield Problem(spec.name, "system", pod_routes.OLD_BIRD, pod_routes.OLD_BIRD_REMEDY)


def _cgroups(spec: HostSpec, facts: HostFacts) -> Iterator[Problem]:
    if facts.controllers is None or is_waived(spec.settings, "SystemVerification"):
        return
    if missing := [name for name in _CONTROLLERS if name not in facts.controllers]:
        yield Problem(
            spec.name,
            "cgroups",
            f"its kernel lacks these cgroup controllers: {', '.join(missing)}",
            f"Turn them on, as with cgroup_enable={missing[0]} on the kernel's command line, and reboot.",
        )


def _addresses(spec: HostSpec, peer: Peer) -> Iterator[Problem]:
    if is_waived(spec.settings, "NetworkOverlap"):
        return
    own = [
        each for name, all_of in peer.facts.networks.items() if not _POD_NETWORK_LINKS.match(name) for each in all_of
    ]
    for setting, field in (("podCidr", "pod_cidr"), ("serviceCidr", "service_cidr")):
        for network in map(ip_network, spec.settings.both(field).split(",")):
            remedy = f"Set cluster.{setting} to a network that no host uses. It cannot change once the cluster exists."
            for each in (each for each in own if each.version == network.version):
                if each.ip in network:
                    cause = f"its address {each.ip} lies in cluster.{setting} ({network})"
                    yield Problem(spec.name, "addresses", cause, remedy)
                elif each.network.overlaps(network):
                    cause = f"its subnet {each.network} overlaps cluster.{setting}, so it loses hosts in {network}"
                    yield Problem(spec.name, "addresses", cause, remedy, warning=True)


def _firewall(spec: HostSpec, peer: Peer, others: Sequence[str]) -> Iterator[Problem]:
    settings, name = spec.settings, peer.facts.firewall
    if not name or is_waived(settings, "Firewall"):
        return
    if settings.firewall.manage:
        if outside := firewall_rules.outside(firewall_rules.node_networks(settings, peer.facts, peer.address), others):
            cause = f"Slipway's rules for {name} would not admit the node at {outside[0]}, which is on another subnet"
            yield Problem(spec.name, "firewall", cause, reachability.opening(settings, peer, others))
    elif not firewall_rules.admits_pods(settings, peer.facts):
        cause = f"{name} is active, and has no rule for the pod network"
        yield Problem(spec.name, "firewall", cause, reachability.opening(settings, peer, others))
