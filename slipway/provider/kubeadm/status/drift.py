"""Reports what `pulumi refresh` would find, from the facts that the other checks use."""

from collections.abc import Iterator

from slipway.provider.kubeadm.decide import object_drift, plan
from slipway.provider.kubeadm.decide.drift import Fix
from slipway.provider.kubeadm.inventory import refresh
from slipway.provider.kubeadm.status.checks.finding import REPAIR, Finding, because, problem
from slipway.provider.kubeadm.status.expected import Expected
from slipway.provider.kubeadm.status.facts import Observed

OBJECT_PATHS = [entry.path for entry in object_drift.OBJECTS.values()]
_REPORTED_ELSEWHERE = ("its Node was deleted", "it is no longer a member of etcd")


def of_hosts(expected: Expected, observed: Observed) -> Iterator[Finding]:
    for name, host in observed.hosts.items():
        for each in refresh.host_differences(*expected.hosts[name], host.facts) if name in expected.hosts else ():
            last_error = host.crashes.get(each.subject, "") if each.fix == Fix.START_UNIT else ""
            yield problem("drift", name, because(f"{name}: {each.text}", last_error), each.remedy or REPAIR)
        spec = expected.nodes.get(name)
        if not spec or observed.nodes is None or not (observed.members or spec.role == "worker"):
            continue
        node = observed.nodes.get(name)
        for text in plan.drift(spec, plan.ObservedState(host.facts, node, observed.members)):
            if text not in (*_REPORTED_ELSEWHERE, f"it runs {node and node.version}"):
                yield problem("drift", name, f"{name}: {text}", REPAIR)


def of_objects(expected: Expected, observed: Observed) -> Iterator[Finding]:
    api = observed.api
    if observed.nodes is not None and api.refusals.keys().isdisjoint(OBJECT_PATHS):
        live = [dict(api.objects[path]) for path in OBJECT_PATHS if path in api.objects]
        for each in object_drift.find(expected.spec.settings, expected.state.inventory, live):
            yield problem("drift", "cluster", each.text, each.remedy or REPAIR)
