"""Checks each host's services, disks and clock."""

from collections.abc import Iterator

from slipway.errors import UnreachableError
from slipway.provider.kubeadm.decide.etcd import amount
from slipway.provider.kubeadm.decide.preflight import clock
from slipway.provider.kubeadm.status.checks.finding import Finding, because, logs, problem, warning
from slipway.provider.kubeadm.status.expected import Expected
from slipway.provider.kubeadm.status.facts import Observed
from slipway.provider.kubeadm.status.host_facts import Answer, Disk

_GIB = 2**30


def reachable(expected: Expected, observed: Observed) -> Iterator[Finding]:
    for name, error in observed.unreachable.items():
        remedy = error.remedy
        if type(error) is UnreachableError:
            remedy += " If it is lost, remove it from the stack file and run `pulumi up`."
        elif "pulumi up" in remedy or "slipway.log" in remedy:
            remedy = f"Look at it with `slipway ssh {name}`. For a slow host, raise SLIPWAY_TIMEOUT_SCALE."
        yield problem("host", name, f"{name}: {error.cause}", remedy)


def services(expected: Expected, observed: Observed) -> Iterator[Finding]:
    for name, host in observed.hosts.items():
        for unit, words in host.failed_jobs.items():
            yield warning("services", name, because(f"{name}: the last run of {unit} failed", words), logs(name, unit))
        kubelet = expected.spec.settings.kubelet.under(expected.spec.roster[name].kubelet)
        has_usual_port = not any(key.startswith("healthz") for key in (*kubelet.config, *kubelet.extra_args))
        silent = {
            "containerd": host.runtime_is_silent,
            "kubelet": has_usual_port and host.answers.get("kubelet", Answer()).failure,
        }
        for unit in (unit for unit, is_silent in silent.items() if is_silent and unit in host.facts.active):
            remedy = f"{logs(name, unit)} Then run `slipway ssh {name} -- systemctl restart {unit}`."
            yield problem("services", name, f"{name}: {unit} runs, but fails its health check", remedy)


def _shortage(disk: Disk, share: float, most: int) -> str:
    """On a large disk, a small share is still plenty. A file system may have no fixed number of inodes."""
    if disk.free < min(disk.size * share, most):
        return f"{amount(disk.free)} of {amount(disk.size)} free"
    return f"{disk.free_inodes} of {disk.inodes} inodes free" if disk.free_inodes < disk.inodes * share else ""


def disks(expected: Expected, observed: Observed) -> Iterator[Finding]:
    for name, host in observed.hosts.items():
        for disk in host.disks:
            remedy = f"Free space there. `slipway ssh {name} -- du -xh -d2 {disk.mount_point}` shows what takes it."
            if left := _shortage(disk, 0.05, 5 * _GIB):
                yield problem("disk", name, f"{name}: the disk at {disk.mount_point} is full, with {left}", remedy)
            elif left := _shortage(disk, 0.15, 15 * _GIB):
                yield warning("disk", name, f"{name}: the disk at {disk.mount_point} has only {left}", remedy)
        if host.read_only:
            remedy = f"See `slipway ssh {name} -- dmesg` for errors of the disk, then repair or replace it."
            yield problem("disk", name, f"{name}: the disk of {', '.join(host.read_only)} is read-only", remedy)


def clocks(expected: Expected, observed: Observed) -> Iterator[Finding]:
    for name, host in observed.hosts.items():
        if skew := clock.skew_error(expected.spec.settings, host.facts):
            yield problem("clock", name, f"{name}: {skew.cause}", skew.remedy)
