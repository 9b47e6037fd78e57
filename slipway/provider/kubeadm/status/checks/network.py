"""Checks pod traffic, Services and DNS.

Every host has called the DNS pods by their own addresses, the DNS Service, and the Service `kubernetes`. Which of these
stay silent tells the pod network, the Service proxy and the DNS server apart.
"""

from collections.abc import Iterator, Mapping

from slipway.provider.kubeadm.decide import network_check
from slipway.provider.kubeadm.decide.preflight.problems import is_waived
from slipway.provider.kubeadm.status import api_facts
from slipway.provider.kubeadm.status.checks.finding import REPAIR, Finding, problem, warning
from slipway.provider.kubeadm.status.expected import COREDNS, KUBE_PROXY, Expected
from slipway.provider.kubeadm.status.facts import Observed
from slipway.provider.kubeadm.status.host_facts import Answer, HostHealth
from slipway.provider.words import some

_DNS_LOGS = "See `kubectl --namespace kube-system logs --selector k8s-app=kube-dns`."


def _callers(expected: Expected, observed: Observed) -> dict[str, HostHealth]:
    """Returns the hosts whose calls count. Those of a node that is out of service say nothing new."""
    if not observed.tested_traffic or is_waived(expected.spec.settings, "PodNetwork"):
        return {}
    ready = {name for name, node in (observed.nodes or {}).items() if node.ready} - expected.away
    return {name: host for name, host in observed.hosts.items() if name in ready}


def _likely_cause(expected: Expected, host: HostHealth | None) -> tuple[str, str]:
    clues = {"bird": "active" if not host or "bird" in host.facts.active else ""}
    clues |= {"forwarding": "0"} if host and not host.forwards else {}
    return network_check.likely_cause(expected.spec.settings, clues)


def _pod_traffic(expected: Expected, observed: Observed, callers: Mapping[str, HostHealth]) -> Iterator[Finding]:
    down = {
        *observed.unreachable,
        *expected.away,
        *(name for name, node in observed.api.nodes.items() if not node.ready),
    }
    failed = set()
    for server, node in observed.api.dns_pods.items():
        silent = {name for name, host in callers.items() if server not in host.replies}
        if node in down or not silent:
            continue
        if node in silent and silent == callers.keys() and callers[node].forwards:
            yield problem(
                "dns", node, f"the DNS pod at {server} on {node} answers no node, not even its own", _DNS_LOGS
            )
        else:
            failed |= {(name, node) for name in silent - {node}}
    for name in network_check.at_fault(failed):
        partners = {other for pair in failed if name in pair for other in pair} - {name}
        cause, remedy = _likely_cause(expected, observed.hosts.get(name))
        cause = f"no pod traffic passes between {name} and {some(partners)}; likely cause: {cause}"
        yield problem("pod-network", name, cause, remedy)


def _dns(expected: Expected, observed: Observed, callers: Mapping[str, HostHealth]) -> Iterator[Finding]:
    api, name = observed.api, expected.api_service_name
    replies = (reply for host in callers.values() for server, reply in host.replies.items() if server in api.dns_pods)
    for failure in {network_check.dns_failure(reply, name, expected.api_service) for reply in replies} - {""}:
        yield problem("dns", "cluster", failure, f"Check the ConfigMap kube-system/coredns. {_DNS_LOGS}")
    silent = {
        caller
        for caller, host in callers.items()
        if host.calls_services and api.dns_service not in host.replies and api.dns_pods.keys() <= host.replies.keys()
    }
    if api.dns_service and api.dns_pods and silent:
        cause = f"the DNS Service at {api.dns_service} does not answer on {some(silent)}, although its pods do"
        remedy = (
            "See `kubectl --namespace kube-system describe service kube-dns`, and the Service proxy on those nodes."
        )
        yield problem("dns", "cluster", cause, remedy)


def traffic(expected: Expected, observed: Observed) -> Iterator[Finding]:
    callers = _callers(expected, observed)
    has_policies = any(map(observed.api.items, api_facts.DNS_POLICIES))
    for finding in (*_pod_traffic(expected, observed, callers), *_dns(expected, observed, callers)):
        if has_policies and finding.cause.startswith(("no pod traffic", "the DNS Service", "the DNS pod")):
            cause = f"{finding.cause}; or a network policy keeps hosts from calling the DNS pods"
            yield warning(finding.check, finding.subject, cause, finding.remedy)
        else:
            yield finding
    if observed.nodes is not None and COREDNS in expected.workloads and not observed.api.dns_service:
        yield problem("dns", "cluster", "the Service kube-dns is missing", REPAIR)
    if observed.nodes is not None and not observed.tested_traffic:
        cause = "pod traffic and DNS were not tested, because the API was slow"
        yield warning("pod-network", "cluster", cause, "Run this again, or raise SLIPWAY_TIMEOUT_SCALE.")


def service_proxy(expected: Expected, observed: Observed) -> Iterator[Finding]:
    has_kube_proxy = KUBE_PROXY.path in observed.api.objects or expected.spec.settings.network == "routed"
    check, proxy = ("kube-proxy", "kube-proxy") if has_kube_proxy else ("pod-network", "the pod network's agent")
    # The Service leads to an API server that is down for some seconds longer.
    servers = [observed.hosts.get(name) for name in expected.spec.control_planes.keys() - expected.away]
    all_serve = all(host and not host.answers.get("kube-apiserver", Answer()).failure for host in servers)
    for name, host in _callers(expected, observed).items():
        remedy = f"Find {proxy} with `kubectl get pods -A --field-selector spec.nodeName={name}`, and read its logs."
        answer = host.answers.get("kube-proxy", Answer())
        if has_kube_proxy and answer.failure and not answer.is_refused:  # it may listen elsewhere
            yield problem(check, name, f"kube-proxy on {name} {answer.failure}", remedy)
        if all_serve and host.calls_services and host.forwards and f"{expected.api_service}:443" not in host.replies:
            cause = f"Services do not work on {name}: the Service kubernetes at {expected.api_service} does not answer"
            yield problem(check, name, cause, remedy)
