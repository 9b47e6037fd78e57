"""Reports what `pulumi refresh` would find, from the facts that the other checks use."""

from collections.abc import Iterator

from slipway.provider.kubeadm.decide import plan
from slipway.provider.kubeadm.status.checks.finding import REPAIR, Finding, problem
from slipway.provider.kubeadm.status.expected import Expected
from slipway.provider.kubeadm.status.facts import Observed

_REPORTED_ELSEWHERE = ("it runs ", "its kubelet is stopped", "its Node was deleted")


def drift(expected: Expected, observed: Observed) -> Iterator[Finding]:
    for name, host in observed.hosts.items():
        differences: list[str] = []
        spec = expected.nodes.get(name)
        if spec and observed.nodes is not None and (observed.members or spec.role == "worker"):
            differences += plan.drift(spec, plan.ObservedState(host.facts, observed.nodes.get(name), observed.members))
        for difference in differences:
            if not difference.startswith(_REPORTED_ELSEWHERE):
                yield problem("drift", name, f"{name}: {difference}", REPAIR)
