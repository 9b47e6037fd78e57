"""The requirements that a host must meet in every run: system, memory, address and ownership."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from slipway.contract.kubeadm import HostSpec
from slipway.errors import SlipwayError
from slipway.host import software
from slipway.host.facts import HostFacts
from slipway.provider.kubeadm.decide.preflight import clock
from slipway.provider.kubeadm.decide.preflight.problems import Problem, is_waived
from slipway.settings.core.scalars import as_ip
from slipway.settings.versions import Version

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_MEMORY_MIB = {"control-plane": 1700, "worker": 800}  # the first is kubeadm's own floor
_OWN_SERVICES = {"bird": "`cluster.network: none`", "keepalived": "`cluster.endpoint`"}


@dataclass(frozen=True)
class Platform:
    family: Literal["debian", "rhel"]
    architecture: str

    @property
    def bird_config(self) -> str:
        return "/etc/bird/bird.conf" if self.family == "debian" else "/etc/bird.conf"


def _family(facts: HostFacts) -> Literal["debian", "rhel"] | None:
    names = set(facts.system.split())
    return "debian" if names & {"debian", "ubuntu"} else "rhel" if names & {"rhel", "centos", "ol"} else None


def platform(facts: HostFacts) -> Platform:
    family = _family(facts)
    if family is None:
        raise SlipwayError(f"{facts.system_name} is not supported", "Use Debian, Ubuntu or the RHEL family.")
    if facts.machine not in _ARCHITECTURES:
        raise SlipwayError(f"its processor is {facts.machine}", "Use an amd64 or arm64 machine.")
    return Platform(family, _ARCHITECTURES[facts.machine])


def private_address(spec: HostSpec, facts: HostFacts, earlier: str | None = None) -> str:
    return spec.private_address or earlier or facts.ssh_address


def unmet(spec: HostSpec, facts: HostFacts, address: str) -> list[Problem]:
    """Returns the problems that stop Slipway from preparing a host, whether it is new or already a node."""
    by_check = {
        "ownership": _ownership(spec, facts),
        "system": _system(facts),
        "memory": _memory(spec, facts),
        "CPUs": _cpus(spec, facts),
        "cgroups": _cgroups(spec, facts),
        "clock": filter(None, [clock.skew_error(spec.settings, facts)]),
        "containerd": software.errors(spec, facts),
        "addresses": _address(spec, facts, address),
    }
    return [Problem(spec.name, check, each.cause, each.remedy) for check, errors in by_check.items() for each in errors]


def _system(facts: HostFacts) -> Iterator[SlipwayError]:
    try:
        platform(facts)
    except SlipwayError as error:
        yield error
    if not facts.systemd:
        yield SlipwayError("it does not run systemd", "Use a system that boots with systemd.")


def _address(spec: HostSpec, facts: HostFacts, address: str) -> Iterator[SlipwayError]:
    ip = as_ip(address)
    if ip is None or ip.is_loopback or address not in facts.interfaces:
        own = ", ".join(sorted(facts.interfaces)) or "none"
        yield SlipwayError(
            f"other nodes cannot reach it at {address}; its own IPv4 addresses are {own}",
            f"Set nodes.{spec.name}.privateAddress to one of them.",
        )


def _ownership(spec: HostSpec, facts: HostFacts) -> Iterator[SlipwayError]:
    marker = facts.marker
    if marker.cluster and marker.cluster != spec.cluster_id:
        yield SlipwayError(
            f"another cluster lives there: it is the node {marker.node} of Slipway's cluster {marker.cluster}",
            "Remove it from that stack first. If its state is lost, set cluster.adopt to take the cluster over, "
            "or erase the host with `/opt/slipway/bin/forget-host --yes`.",
        )
    elif marker.cluster and marker.node != spec.name:
        yield SlipwayError(
            f"it is already this cluster's node {marker.node}",
            f"Check the address. To rename a node, remove {marker.node} in one run and add it in the next.",
        )
    elif marker.phase == "found" and not spec.settings.adopt:
        yield SlipwayError("its adoption did not finish", "Set cluster.adopt again, or give up with `pulumi destroy`.")
    elif not marker.cluster:
        if facts.remnants and not spec.settings.adopt:
            yield SlipwayError(
                f"another cluster lives there: {facts.remnants[0]} exists",
                "Check the address. To take that cluster over, see `slipway import --from-cluster` and cluster.adopt. "
                "If it is no longer wanted, reset the host with its own tool.",
            )
        for service in sorted(_OWN_SERVICES.keys() & facts.active & set(spec.needs)):
            yield SlipwayError(
                f"it already runs {service}, whose configuration Slipway would replace",
                f"Stop and disable it, or do without Slipway's by using {_OWN_SERVICES[service]}.",
            )


def _memory(spec: HostSpec, facts: HostFacts) -> Iterator[SlipwayError]:
    if facts.memory_mib < _MEMORY_MIB[spec.role] and not is_waived(spec.settings, "Mem"):
        yield SlipwayError(
            f"too little memory: {facts.memory_mib} MiB, and a {spec.role} node needs {_MEMORY_MIB[spec.role]}",
            "Add memory, or put `Mem` in cluster.ignorePreflightErrors.",
        )


def _cpus(spec: HostSpec, facts: HostFacts) -> Iterator[SlipwayError]:
    if spec.role == "control-plane" and facts.cpus < 2 and not is_waived(spec.settings, "NumCPU"):
        yield SlipwayError(
            "it has one CPU, and a control plane needs two",
            "Add one, or put `NumCPU` in cluster.ignorePreflightErrors.",
        )


def _cgroups(spec: HostSpec, facts: HostFacts) -> Iterator[SlipwayError]:
    refuses_v1 = spec.settings.kubelet.config.get("failCgroupV1", Version.parse(spec.version).minor >= 35)
    if refuses_v1 and not facts.cgroup2:
        yield SlipwayError(
            f"it uses cgroup v1, which the kubelet of {spec.version} refuses",
            "Boot it with systemd.unified_cgroup_hierarchy=1.",
        )
