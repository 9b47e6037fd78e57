"""Validation of which sections may be combined, and which need another."""

from collections.abc import Iterator

from slipway import features
from slipway.settings.bootkube import validation as bootkube_validation
from slipway.settings.cluster import Cluster
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.kubeconfig import Kubeconfig
from slipway.settings.stack import Settings

_NETWORK: Path = ("cluster", "network")
POD_NETWORKS: tuple[Path, ...] = (_NETWORK, ("calico", "attach"), ("cilium", "chart"))
"""For `ValidationIssue.depends_on`, so that an issue is withheld if either section is unreadable."""
MACHINE_SOURCES: tuple[Path, ...] = tuple((row.section,) for row in features.MACHINE_SOURCES)
_DESCRIBE_A_NODE = {"role", "privateAddress", "labels", "asn"}


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    yield from bootkube_validation.validate(settings)
    yield from rival_machine_sources(settings)
    if settings.calico and settings.cilium:
        yield ValidationIssue(
            ("cilium",), "a cluster has one pod network, and `calico` is set too; remove one of the two"
        )
    if settings.cluster and settings.kubeconfig:
        message = "names a cluster that exists, while `cluster` builds one; remove one of the two"
        yield ValidationIssue(("kubeconfig",), message)
    elif settings.kubeconfig:
        yield from _existing(settings, settings.kubeconfig)
    elif settings.cluster:
        yield from _network(settings, settings.cluster)
        yield from _kube_proxy(settings, settings.cluster)
    elif not (settings.bootkube or settings.icp):
        message = 'is missing; add it, as in `cluster: {"version": "1.36.4"}`, or name one that exists in `kubeconfig`'
        yield ValidationIssue(("cluster",), message, (("kubeconfig",), ("bootkube",), ("icp",)))


def rival_machine_sources(settings: Settings) -> list[ValidationIssue]:
    present = [row for row in features.MACHINE_SOURCES if row.of(settings)]
    issues = []
    for row in present[1:]:
        is_lab = row is features.LAB
        remedy = "remove this, and use `slipway rehearse` to try the file" if is_lab else "remove one of the two"
        issues.append(ValidationIssue((row.section,), f"and `{present[0].section}` both make machines; {remedy}"))
    return issues


def _existing(settings: Settings, section: Kubeconfig) -> Iterator[ValidationIssue]:
    if section.file and section.content:
        yield ValidationIssue(("kubeconfig", "file"), "`content` is set too; keep one of them")
    if section.file and section.file.startswith(("apiVersion", "{")):
        yield ValidationIssue(
            ("kubeconfig", "file"), "must be a path; the kubeconfig itself goes in `content`, as a secret"
        )
    if settings.lab:
        yield ValidationIssue(
            ("lab",), "makes machines for a new cluster; remove it, and try this file with `slipway rehearse`"
        )
    if settings.backup:
        yield ValidationIssue(("backup",), "Slipway backs up only clusters that it built; remove this")
    if settings.ssh.model_dump(exclude_defaults=True):
        yield ValidationIssue(("ssh",), "Slipway logs in to no node of an existing cluster; remove this")
    for name, node in settings.nodes.items():
        for key in sorted(node.model_dump(exclude_defaults=True).keys() - _DESCRIBE_A_NODE):
            message = "a node of an existing cluster is only described; keep to asn, labels, privateAddress and role"
            yield ValidationIssue(("nodes", name, key), message)
    applied = settings.bootkube or settings.charts or settings.manifests
    if not (settings.calico or settings.cilium or settings.load_balancer or applied):
        message = "nothing is added to this cluster; add `calico`, `cilium`, `loadBalancer`, `charts` or `manifests`"
        depends_on = (("calico",), ("cilium",), ("loadBalancer",), ("charts", "*"), ("manifests", "*"))
        yield ValidationIssue(("kubeconfig",), message, depends_on, warning=True)


def _network(settings: Settings, cluster: Cluster) -> Iterator[ValidationIssue]:
    if cluster.network is None:
        return
    if settings.calico or settings.cilium:
        if cluster.network != settings.installed_network:
            message = f"is `{cluster.network}`, but the `{settings.network}` section decides it; remove one of the two"
            yield ValidationIssue(_NETWORK, message, POD_NETWORKS)
    elif cluster.network in ("calico", "cilium"):
        yield ValidationIssue(_NETWORK, f"needs its section; add `slipway:{cluster.network}: {{}}`", POD_NETWORKS)


def _kube_proxy(settings: Settings, cluster: Cluster) -> Iterator[ValidationIssue]:
    path: Path = ("cluster", "kubeProxy")
    if cluster.kube_proxy is not None and settings.cilium:
        yield ValidationIssue(path, "with Cilium, `cilium.kubeProxy.replace` decides this; remove it")
    elif cluster.kube_proxy is False and settings.installed_network != "none":
        message = f"the {settings.network} network needs kube-proxy for Services; remove this"
        yield ValidationIssue(path, message, POD_NETWORKS)
