"""Checks the kubelets' serving certificates, on which `kubectl logs` and `kubectl exec` depend."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from slipway.host.files.kubelet_approver import UNIT
from slipway.provider.kubeadm.observe.kubelet_facts import Served
from slipway.provider.kubeadm.status import api_facts
from slipway.provider.kubeadm.status.checks.finding import Finding, problem, warning
from slipway.provider.kubeadm.status.checks.nodes import is_in_transit
from slipway.provider.kubeadm.status.expected import Expected
from slipway.provider.kubeadm.status.facts import Observed
from slipway.settings.cluster import hardening

_GUIDE = "See docs/reference/security.md."


def _waiting(observed: Observed) -> set[str]:
    """The nodes whose newest request has no certificate. A kubelet that still waits asks again after 15 minutes."""
    requests = sorted(
        observed.api.items(api_facts.KUBELET_REQUESTS), key=lambda it: it["metadata"]["creationTimestamp"]
    )
    newest = {each["spec"]["username"].removeprefix("system:node:"): each for each in requests}
    return {
        name
        for name, request in newest.items()
        for age in [observed.now - datetime.fromisoformat(request["metadata"]["creationTimestamp"])]
        if timedelta(minutes=1) < age < timedelta(minutes=20) and not request.get("status", {}).get("certificate")
    }


def certificates(expected: Expected, observed: Observed) -> Iterator[Finding]:
    settings, waiting = expected.spec.settings, _waiting(observed)
    verifies = any(host.facts.verifies_kubelets for host in observed.hosts.values())
    approval = "Approve its request with `kubectl certificate approve`, or set cluster.hardened to true."
    if settings.hardened:
        approval = f"`slipway logs {min(expected.spec.control_planes)} {UNIT}` says why a request is not approved."
    for name, served in sorted(observed.kubelets.items()):
        is_new = name not in expected.spec.roster and is_in_transit(observed.api.nodes[name], observed.now)
        if served == Served.NOTHING:
            cause = f"the kubelet of {name} has no serving certificate, so `kubectl logs` fails there"
            yield (warning if is_new else problem)("certificates", name, cause, approval)
        elif served == Served.UNTRUSTED and verifies:
            cause = f"the API servers refuse the certificate of {name}'s kubelet, so `kubectl logs` fails there"
            yield problem("certificates", name, cause, approval if name in waiting else _GUIDE)
        elif served == Served.UNTRUSTED and hardening.KUBELET_CA in hardening.flags(settings, "apiServer"):
            cause = f"the API servers verify no kubelet yet, because that of {name} has no certificate from the cluster"
            yield warning("certificates", name, cause, _GUIDE)
        elif name in waiting:
            yield warning("certificates", name, f"the kubelet of {name} waits for a new serving certificate", approval)
