"""Checks the API, the control plane's components, and the address by which nodes reach the API."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from slipway.host.files import local_proxy
from slipway.maps import lookup
from slipway.provider.kubeadm.decide import admin_access, object_drift
from slipway.provider.kubeadm.local_proxy import decide
from slipway.provider.kubeadm.status import api_facts
from slipway.provider.kubeadm.status.checks.finding import Finding, because, logs, problem
from slipway.provider.kubeadm.status.expected import Expected
from slipway.provider.kubeadm.status.facts import Observed
from slipway.provider.kubeadm.status.host_facts import Answer
from slipway.provider.words import some

COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_ELECTION_SECONDS = 30
_WITHDRAWN = ("metadata", "annotations", object_drift.WITHDRAWN)


def api(expected: Expected, observed: Observed) -> Iterator[Finding]:
    if observed.api_failures:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in observed.api_failures.items())
        remedy = "Fix the control planes, whose problems follow. If they are lost, run `slipway restore`."
        yield problem("api", "cluster", f"no control plane answers ({reasons})", remedy)
    if refusal := observed.api.refusals.get(api_facts.NODES):
        servers = expected.spec.control_planes.keys()
        remedy = admin_access.remedy(min(servers & observed.hosts.keys() or servers), expected.state)
        yield problem("api", "cluster", f"the API refuses Slipway's administrator: {refusal}", remedy)
    if lookup(observed.api.objects.get(api_facts.KUBELET_CONFIG), _WITHDRAWN):
        cause = "cluster.kubelet.config was withdrawn after a node failed with it"
        yield problem("api", "cluster", cause, "Fix it or take it back, and run `pulumi up`.")


def components(expected: Expected, observed: Observed) -> Iterator[Finding]:
    for name in sorted(observed.hosts.keys() & expected.spec.control_planes.keys()):
        host = observed.hosts[name]
        for component in COMPONENTS:
            has_manifest = f"/etc/kubernetes/manifests/{component}.yaml" in host.facts.remnants  # or else it is drift
            if has_manifest and (failure := host.answers.get(component, Answer()).failure):
                cause = because(f"{component} on {name} {failure}", host.crashes.get(component, ""))
                yield problem("control-plane", name, cause, logs(name, component))


def leaders(expected: Expected, observed: Observed) -> Iterator[Finding]:
    """A component that may not renew its Lease passes its own health check, and does no work."""
    settings, servers = expected.spec.settings, observed.hosts.keys() & expected.spec.control_planes.keys()
    # The holder writes the time by its own clock.
    slowest = min((observed.hosts[name].facts.clock_ahead for name in servers), default=0)
    for component, section in (("kube-controller-manager", "controllerManager"), ("kube-scheduler", "scheduler")):
        written = settings.model_dump(exclude_defaults=True)
        flags = str([written.get(section), lookup(settings.kubeadm_patches.cluster_configuration, section)])
        lease = lookup(observed.api.objects.get(api_facts.LEASES[component]), "spec") or {}
        if not (servers and lease.get("renewTime")) or "leader-elect" in flags or "'config'" in flags:
            continue
        age = observed.now + timedelta(seconds=slowest) - datetime.fromisoformat(lease["renewTime"])
        if age.total_seconds() > lease.get("leaseDurationSeconds", 15) + _ELECTION_SECONDS:
            cause = f"{component} has had no leader since {lease['renewTime'][:19]}Z, so it does no work"
            yield problem("control-plane", "cluster", cause, logs(min(servers), component))


def kubeconfig(expected: Expected, observed: Observed) -> Iterator[Finding]:
    """Without an endpoint for people, the kubeconfig names one control plane."""
    for name, url in decide.urls(expected.spec.model_dump()).items():
        host = observed.hosts.get(name)
        is_down = not host or host.answers.get("kube-apiserver", Answer()).failure
        if url == expected.state.url and is_down and not observed.api_failures:
            remedy = f"To move it, give {name} `inMaintenance: true` or delete its line, and run `pulumi up`."
            yield problem("endpoint", "cluster", f"the kubeconfig names {name}, which does not serve", remedy)


def endpoint(expected: Expected, observed: Observed) -> Iterator[Finding]:
    address, servers = expected.spec.settings.virtual_ip, expected.spec.control_planes.keys() - expected.away
    answers = {name: host.answers["endpoint"] for name, host in observed.hosts.items() if "endpoint" in host.answers}
    cut_off = {name for name, answer in answers.items() if not answer.arrived} - expected.away
    holders = [
        name
        for name, host in observed.hosts.items()
        if any(str(each.ip) == address for addresses in host.facts.networks.values() for each in addresses)
    ]
    if address and len(holders) > 1:
        cause = f"the virtual IP {address} is on several hosts: {some(holders)}"
        yield problem("endpoint", "cluster", cause, "Let VRRP (IP protocol 112) to 224.0.0.18 pass between them.")
    elif address and not holders and servers and servers <= observed.hosts.keys():
        remedy = f"{logs(min(servers), 'keepalived')} A control plane takes it only while its API server is ready."
        yield problem("endpoint", "cluster", f"no control plane holds the virtual IP {address}", remedy)
    elif cut_off and not observed.api_failures:
        cause = f"the API at {expected.state.endpoint} cannot be reached from {some(cut_off)}"
        remedy = (
            "Check the load balancer, the name and the firewalls on the way, starting with "
            f"`slipway ssh {min(cut_off)} -- curl -vk https://{expected.state.endpoint}/livez`."
        )
        if expected.spec.settings.local_proxy:
            remedy = f"{logs(min(cut_off), local_proxy.UNIT)} It says why the proxy finds no control plane ready."
        yield problem("endpoint", "cluster" if len(cut_off) > 1 else min(cut_off), cause, remedy)
