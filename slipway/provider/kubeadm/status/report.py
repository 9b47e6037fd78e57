"""Runs every check, and builds the report that `slipway status --json` prints."""

from collections.abc import Callable, Iterable, Sequence

from slipway.contract.base import PropertyModel
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.provider.kubeadm.observe.etcd_facts import EtcdFacts
from slipway.provider.kubeadm.status import api_facts, drift
from slipway.provider.kubeadm.status.checks import (
    authority,
    bgp,
    control_plane,
    etcd,
    expiry,
    hosts,
    kubelets,
    network,
    nodes,
    workloads,
)
from slipway.provider.kubeadm.status.checks.finding import Finding, problem, warning
from slipway.provider.kubeadm.status.expected import Expected, Workload
from slipway.provider.kubeadm.status.facts import Observed
from slipway.provider.words import some
from slipway.settings.pools import POOL_LABEL

CHECKS: Sequence[Callable[[Expected, Observed], Iterable[Finding]]] = (
    control_plane.api,
    hosts.reachable,
    etcd.space,
    hosts.disks,
    hosts.clocks,
    drift.of_hosts,
    hosts.services,
    etcd.members,
    control_plane.components,
    control_plane.leaders,
    control_plane.endpoint,
    control_plane.kubeconfig,
    drift.of_objects,
    nodes.nodes,
    workloads.workloads,
    bgp.sessions,
    network.traffic,
    network.service_proxy,
    kubelets.certificates,
    expiry.certificates,
    authority.rotation,
    expiry.backups,
)
"""Causes come before their effects, so the first problem is the one to start with."""


class NodeReport(PropertyModel):
    name: str
    role: str
    address: str
    version: str | None = None
    status: str
    etcd: str | None = None
    certificates_expire: str | None = None
    pool: str | None = None
    """The pool of a node that the autoscaler created."""


class MemberReport(PropertyModel):
    """An etcd member. Sizes are in bytes."""

    name: str
    id: str
    version: str
    leader: bool
    size: int
    in_use: int
    quota: int
    alarms: list[str]

    @classmethod
    def of(cls, name: str, facts: EtcdFacts) -> "MemberReport":
        shared = {key: getattr(facts, key) for key in ("version", "size", "in_use", "quota")}
        return cls(name=name, id=f"{facts.id:x}", leader=facts.is_leader, alarms=sorted(facts.alarms), **shared)


class Report(PropertyModel):
    healthy: bool
    problems: list[str]
    warnings: list[str]
    findings: list[Finding]
    """The problems and the warnings, each with its remedy."""
    version: str
    outdated: list[str] = []
    """Nodes that Slipway does not upgrade, and that run another version. That alone is not unhealthy."""
    nodes: list[NodeReport]
    etcd: list[MemberReport] = []
    kubeconfig_expires: str | None = None
    newest_backup: str | None = None
    newest_backup_age_seconds: int | None = None

    def redacted(self, redact: Callable[[str], str]) -> "Report":
        """A cause may quote a log."""
        findings = [each.model_copy(update={"cause": redact(each.cause)}) for each in self.findings]
        lines = {key: list(map(redact, getattr(self, key))) for key in ("problems", "warnings")}
        return self.model_copy(update={"findings": findings, **lines})


def _report(findings: Iterable[Finding], version: str, rows: Iterable[NodeReport]) -> Report:
    ordered = sorted({each.cause: each for each in findings}.values(), key=lambda each: each.severity)
    problems = [each.cause for each in ordered if each.severity == "problem"]
    return Report(
        healthy=not problems,
        problems=problems,
        warnings=[each.cause for each in ordered if each.severity == "warning"],
        findings=ordered,
        version=version,
        nodes=sorted(rows, key=lambda row: (row.role, row.name)),
    )


def _row(node: NodeFacts) -> NodeReport:
    return NodeReport(
        name=node.name,
        role="control-plane" if node.is_control_plane else "worker",
        address=node.address,
        version=str(node.version) if node.version else None,
        status=("Ready" if node.ready else "NotReady") + (",Cordoned" if node.cordoned else ""),
        pool=node.labels.get(POOL_LABEL),
    )


def _own_row(name: str, expected: Expected, observed: Observed) -> NodeReport:
    member, node, host = expected.spec.roster[name], observed.api.nodes.get(name), observed.hosts.get(name)
    row = _row(node or NodeFacts(name))
    status = row.status if node else "Unknown" if observed.nodes is None else "Missing"
    known = {
        "role": member.role,
        "address": member.private_address,
        "status": status + (",InMaintenance" if name in expected.away else ",Unreachable" if not host else ""),
        "etcd": etcd.state_of(name, member.private_address, observed) if member.role == "control-plane" else None,
        "certificates_expire": (host and host.facts.certificates_expire) or None,
    }
    return row.model_copy(update=known)


def of_cluster(expected: Expected, observed: Observed) -> Report:
    spec, away = expected.spec, expected.away
    findings = [each for check in CHECKS for each in check(expected, observed) if each.subject not in away]
    findings += [
        warning(
            "node",
            name,
            f"{name} is in maintenance, and was not checked",
            "Remove its `inMaintenance` when the work is done.",
        )
        for name in sorted(away)
    ]
    if held := [name for name, member in spec.roster.items() if member.held_back]:
        cause = f"cluster.upgrade.canaries holds back {some(held)}"
        findings.append(warning("node", "cluster", cause, "To go on, remove that setting and run `pulumi up`."))
    others = [_row(node) for name, node in observed.api.nodes.items() if name not in spec.roster]
    newest, age = expiry.newest_backup(observed)
    details = {
        "outdated": sorted(row.name for row in others if row.version not in (None, spec.version)),
        "etcd": [MemberReport.of(name, host.etcd) for name, host in observed.hosts.items() if host.etcd],
        "kubeconfig_expires": expected.state.kubeconfig_expires,
        "newest_backup": newest,
        "newest_backup_age_seconds": age,
    }
    rows = [*(_own_row(name, expected, observed) for name in spec.roster), *others]
    return _report(findings, spec.version, rows).model_copy(update=details)


def of_add_ons(add_ons: Sequence[Workload], observed: Observed) -> Report:
    """Reports on a cluster that another tool built, as far as its API shows it."""
    api, remedy = observed.api, "Check that `kubectl get nodes` works from this computer with the stack's kubeconfig."
    failures = list(observed.api_failures.values())
    if not failures and not api.objects.keys() - {api_facts.VERSION} and api_facts.NODES in api.refusals:
        failures = [f"the API refuses the kubeconfig: {api.refusals[api_facts.NODES]}"]
    findings = [problem("api", "cluster", failure, remedy) for failure in failures]
    if not failures:
        if refusal := api.refusals.get(api_facts.NODES):
            findings.append(warning("node", "cluster", f"the nodes were not checked: {refusal}", remedy))
        findings += nodes.conditions(api.nodes, {}, observed.now)
        findings += [*workloads.running(add_ons, observed, (), ()), *bgp.of_cilium(observed, ())]
    version = api.objects.get(api_facts.VERSION, {}).get("gitVersion", "").removeprefix("v")
    return _report(findings, version, map(_row, api.nodes.values()))
