"""Checks that kube-proxy, CoreDNS and the add-ons exist and have their pods."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta

from slipway.maps import lookup
from slipway.provider.kubeadm.decide.network_check import Pod
from slipway.provider.kubeadm.status.api_facts import NODES, Object, pod_counts, pods_path
from slipway.provider.kubeadm.status.checks.finding import REPAIR, Finding, because, problem, warning
from slipway.provider.kubeadm.status.checks.nodes import is_in_transit
from slipway.provider.kubeadm.status.expected import COREDNS, KUBE_PROXY, Expected, Workload
from slipway.provider.kubeadm.status.facts import Observed

_STARTING = timedelta(minutes=2)
_FAILURES = ("Err", "BackOff", "Invalid")


def _node_of(pod: Object) -> str:
    """A DaemonSet's pod names its node in its affinity until it is scheduled."""
    terms = lookup(pod, "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms")
    pinned = (field["values"][0] for term in terms or () for field in term.get("matchFields", ()))
    return str(pod["spec"].get("nodeName") or next(pinned, ""))


def _is_starting(pod: Object, now: datetime) -> bool:
    ready: Object = next((each for each in pod["status"].get("conditions", ()) if each["type"] == "Ready"), {})
    since = ready.get("lastTransitionTime") or pod["metadata"]["creationTimestamp"]
    statuses = [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]
    reasons = str([lookup(each, f"state.{state}.reason") for each in statuses for state in ("waiting", "terminated")])
    return now - datetime.fromisoformat(since) < _STARTING and not any(word in reasons for word in _FAILURES)


def _shortage(workload: Workload, live: Object, observed: Observed, excused: Collection[str]) -> Iterator[Finding]:
    available, wanted = pod_counts(live)
    pods = [pod for pod in observed.api.pods_of(live) if pod["status"].get("phase") not in ("Failed", "Succeeded")]
    unready = [pod for pod in pods if Pod.parse(pod).not_ready_reason]
    stuck = [pod for pod in unready if _node_of(pod) not in excused and not _is_starting(pod, observed.now)]
    is_daemon = workload.kind == "DaemonSet"
    has_none = not available and len(pods) == len(unready)
    if is_daemon and pods and all(_node_of(pod) in excused for pod in unready):
        return
    if not (stuck or has_none or pods_path(live) not in observed.api.objects or len(pods) < wanted):
        return
    example = next(iter(stuck or unready), None)
    where = f" on {_node_of(example)}" if example and _node_of(example) else ""
    reason = f"{example['metadata']['name']}{where}: {Pod.parse(example).not_ready_reason}" if example else ""
    target = f"pod {example['metadata']['name']}" if example else f"{workload.kind.lower()} {workload.name}"
    # A spare replica that has no node to go to, as on a cluster of one, takes nothing away.
    is_broken = has_none or any(is_daemon or _node_of(pod) for pod in stuck)
    yield (problem if is_broken else warning)(
        _check(workload),
        f"{workload.namespace}/{workload.name}",
        because(f"{workload} has {available} of {wanted} pods available", reason),
        f"See `kubectl --namespace {workload.namespace} describe {target}`.",
    )


def _check(workload: Workload) -> str:
    return {KUBE_PROXY: "kube-proxy", COREDNS: "dns"}.get(workload, "add-ons")


def running(
    workloads: Sequence[Workload], observed: Observed, fixed: Collection[str], away: Collection[str]
) -> Iterator[Finding]:
    """The pods of a node that is down, `away` or in transit are left to that node's own finding."""
    excused = {*away, *observed.unreachable}
    for name, node in observed.api.nodes.items():
        if not node.alive or (name not in fixed and is_in_transit(node, observed.now)):
            excused.add(name)
    for workload in workloads:
        subject, live = f"{workload.namespace}/{workload.name}", observed.api.objects.get(workload.path)
        if refusal := observed.api.refusals.get(workload.path):
            remedy = "Let the kubeconfig's user get it."
            yield warning(_check(workload), subject, f"{workload} was not checked: {refusal}", remedy)
        elif live is None:
            yield problem(_check(workload), subject, f"{workload} is missing", REPAIR)
        elif workload == COREDNS and not pod_counts(live)[1]:
            yield problem(_check(workload), subject, f"{workload} is scaled to zero", REPAIR)
        elif observed.api.lacking_pods([workload]):
            yield from _shortage(workload, live, observed, excused)


def workloads(expected: Expected, observed: Observed) -> Iterator[Finding]:
    if NODES in observed.api.objects:
        # A pod network that the user brings may have taken kube-proxy's place. Then Services still have to work.
        settings, wanted = expected.spec.settings, expected.workloads
        if settings.network == "none" and not settings.kube_proxy and KUBE_PROXY.path not in observed.api.objects:
            wanted = [each for each in wanted if each != KUBE_PROXY]
        yield from running(wanted, observed, expected.spec.roster, expected.away)
