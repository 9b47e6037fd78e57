"""The checks of a host that need the stack's settings there: its disks, free ports, the endpoint and its routers."""

from collections.abc import Iterator, Sequence
from ipaddress import ip_address

from slipway.contract.kubeadm import HostSpec
from slipway.errors import SlipwayError
from slipway.host import shell
from slipway.host.facts import HostFacts
from slipway.host.files import containerd_config
from slipway.provider.kubeadm.decide.preflight.problems import Problem, is_waived
from slipway.settings.cluster import local_proxy
from slipway.settings.core.scalars import as_ip

_FREE_MIB = {"images": 2048, "pods' data": 1024}
_EVICTION_PERCENT = {"images": 15, "pods' data": 10}  # the kubelet's defaults


def values(spec: HostSpec, facts: HostFacts, routers: Sequence[str], *, is_new_cluster: bool) -> dict[str, shell.Value]:
    """Returns the values of inspect.sh."""
    try:
        images = containerd_config.merge(spec.settings, "", facts.runtime).new_root
    except SlipwayError:  # the check of containerd reports that
        images = containerd_config.USUAL_ROOT
    name = (spec.settings.endpoint or "").partition(":")[0]
    claims_address = is_new_cluster and spec.role == "control-plane"
    return {
        "folders": [images, "/var/lib/kubelet"],
        "endpoint_name": "" if as_ip(name) else name,
        "virtual_ip": spec.settings.virtual_ip or "" if claims_address else "",
        "routers": [] if facts.has_credentials else routers,
    }


def problems(spec: HostSpec, facts: HostFacts, printed: str, *, is_customised: bool) -> list[Problem]:
    """Returns the problems in the output of inspect.sh.

    On a host that `is_customised`, the user's files or script may yet make the endpoint's name resolve.
    """
    reported: dict[str, list[str]] = {}
    for key, _, value in (line.partition("=") for line in printed.splitlines()):
        reported.setdefault(key, []).append(value)
    findings = [*_disks(spec, reported.get("disk", [])), *_ports(spec, facts, reported.get("listening", []))]
    for router in sorted(reported.get("silent_router", [])):
        cause = f"the router {router} does not answer on TCP 179, so pods may get no routes to other nodes"
        findings.append(Problem(spec.name, "routers", cause, "Check its entry in bgp.peers.", warning=True))
    if not is_waived(spec.settings, "Endpoint"):
        if "unresolved" in reported:
            cause, remedy = f"it cannot resolve cluster.endpoint ({spec.settings.endpoint})", "Add the name to its DNS."
            findings.append(
                Problem(spec.name, "endpoint", cause, remedy, warning=is_customised or bool(spec.machine_id))
            )
        findings += _virtual_ip(spec, facts, is_taken="virtual_ip_taken" in reported)
    return findings


def _disks(spec: HostSpec, lines: Sequence[str]) -> Iterator[Problem]:
    if is_waived(spec.settings, "Disk"):
        return
    reported = set()
    for use, (size, free, mount_point) in zip(_FREE_MIB, (line.split(maxsplit=2) for line in lines), strict=False):
        if int(free) < _FREE_MIB[use]:
            cause = f"has {free} MiB free, and {use} need {_FREE_MIB[use]}"
        elif "evictionHard" not in spec.settings.kubelet.config and 100 * int(free) < _EVICTION_PERCENT[use] * int(
            size
        ):
            cause = f"has less than {_EVICTION_PERCENT[use]}% free, so pods would be evicted"
        else:
            continue
        if mount_point not in reported:
            reported.add(mount_point)
            remedy = f"Free space on {mount_point}, or put `Disk` in cluster.ignorePreflightErrors."
            yield Problem(spec.name, "disk", f"the disk at {mount_point} {cause}", remedy)


def _ports(spec: HostSpec, facts: HostFacts, listening: Sequence[str]) -> Iterator[Problem]:
    """Yields a problem if a port that kubeadm checks is taken. It is waived under kubeadm's name for the check."""
    if facts.marker.phase or facts.remnants:
        return
    needed = [10250, *([spec.settings.api_port, 2379, 2380, 10257, 10259] if spec.role == "control-plane" else [])]
    needed += [local_proxy.PORT] if spec.settings.local_proxy else []
    if taken := [
        str(port) for port in needed if str(port) in listening and not is_waived(spec.settings, f"Port-{port}")
    ]:
        cause = f"another program listens on TCP {', '.join(taken)}, which Kubernetes needs"
        yield Problem(spec.name, "ports", cause, "Stop it or move it; `ss -ltnp` there names it.")


def _virtual_ip(spec: HostSpec, facts: HostFacts, *, is_taken: bool) -> Iterator[Problem]:
    address, remedy = spec.settings.virtual_ip, "Choose a free address on the control planes' subnet."
    subnets = [each.network for addresses in facts.networks.values() for each in addresses]
    if is_taken:
        yield Problem(spec.name, "endpoint", f"a machine already answers at cluster.virtualIp ({address})", remedy)
    elif address and spec.role == "control-plane" and not any(ip_address(address) in each for each in subnets):
        cause = (
            f"cluster.virtualIp ({address}) is on none of its subnets, so it is reached only if routers lead it there"
        )
        yield Problem(spec.name, "endpoint", cause, remedy, warning=True)
