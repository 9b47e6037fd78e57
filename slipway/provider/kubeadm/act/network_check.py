"""Testing pod traffic, Services and DNS from pods that run for a moment on every node."""

import asyncio
import base64
import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network

from slipway.contract.kubeadm import NetworkCheckSpec
from slipway.errors import SlipwayError
from slipway.host import firewall_rules, retry
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import check_pods, hosts, preflight
from slipway.provider.kubeadm.decide import labels_taints, network_check
from slipway.provider.kubeadm.decide.network_check import NAME, Pair, Pod
from slipway.provider.kubeadm.decide.preflight import reachability
from slipway.provider.kubeadm.decide.preflight.problems import Problem, is_waived
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.provider.runtime.handler import Operation, gather_all
from slipway.provider.words import some

_SYSTEM = "--namespace=kube-system"
_OURS = f"--selector=app.kubernetes.io/name={NAME}"
_UNINITIALISED = "node.cloudprovider.kubernetes.io/uninitialized"
_START_SECONDS, _OTHERS_START_SECONDS, _TRAFFIC_SECONDS = 300, 45, 90


async def run(op: Operation, spec: NetworkCheckSpec, api: apis.Api, joined: Sequence[str]) -> None:
    """Tests the network from the pods of the nodes that have `joined` since the last test. The caller deletes them."""
    if is_waived(spec.settings, "PodNetwork"):
        return
    await op.step("starting a pod on every node to test the network")
    _, nodes, dns_server = await gather_all(check_pods.start(api, spec.settings), api.nodes(), _dns_server(api))
    problems = await _Test(op, spec, api, sorted(joined)).problems(nodes, dns_server)
    op.current_step = ""  # the problems name their nodes
    await preflight.enforce(op, "The nodes have joined, but the cluster's network does not work.", problems)


async def _dns_server(api: apis.Api) -> str:
    wanted = ["service/kube-dns", _SYSTEM, "--ignore-not-found", "--output=jsonpath={.spec.clusterIP}"]
    return (await api.kubectl("get", *wanted)).strip()


@dataclass
class _Test:
    op: Operation
    spec: NetworkCheckSpec
    api: apis.Api
    joined: Sequence[str]
    pods: dict[str, Pod] = field(default_factory=dict)
    dns_server: str = ""
    replaced: set[str] = field(default_factory=set)
    """The nodes whose pod this test has deleted."""

    async def problems(self, listed: Mapping[str, NodeFacts], dns_server: str) -> list[Problem]:
        # A node that is no longer in the stack's file is about to be removed.
        nodes = {
            name: node
            for name, node in listed.items()
            if name in self.spec.roster or labels_taints.OWNED not in node.annotations
        }
        away = {name for name, node in nodes.items() if labels_taints.is_in_maintenance(node)}
        nodes = {name: node for name, node in nodes.items() if name not in away}
        self.joined = [name for name in self.joined if name not in away]
        problems = await self._start_pods(nodes)
        if not (callers := [name for name in self.joined if name in self.pods]):
            return problems
        problems += self._choose_dns(nodes, dns_server or await _dns_server(self.api))
        await self.op.step("testing pod traffic, Services and DNS")
        leader = self.api.remote.name if self.api.remote.name in self.pods else callers[0]
        pending = network_check.targets(leader, callers, sorted(self.pods))
        results: dict[str, tuple[list[str], list[str]]] = {}
        async for _ in retry.poll(_TRAFFIC_SECONDS):
            if results:
                problems += await self._follow_pods(nodes)
                running = self.pods.keys()
                pending = {name: sorted(running & each) for name, each in pending.items() if name in running}
            results = dict(
                zip(pending, await asyncio.gather(*(self._call(*each) for each in pending.items())), strict=True)
            )
            pending = {name: silent for name, (silent, failures) in results.items() if silent or failures}
            if not pending:
                return problems
        problems += await self._traffic_problems(
            [(name, target) for name, silent in pending.items() for target in silent]
        )
        return problems + await self._service_problems({name: failures for name, (_, failures) in results.items()})

    async def _list(self, selector: str) -> list[Pod]:
        items = json.loads(await self.api.kubectl("get", "pods", _SYSTEM, selector, "--output=json"))["items"]
        return [Pod.parse(item) for item in items if "deletionTimestamp" not in item["metadata"]]

    async def _test_pods(self, nodes: Mapping[str, NodeFacts]) -> dict[str, Pod]:
        """Returns them by node.

        A pod that started before its node had the routed network may be on another network of that host, such as
        podman's. It is replaced once.
        """
        pods = {pod.node: pod for pod in await self._list(_OURS) if pod.node in nodes}
        if self.spec.settings.network == "routed":
            unchecked = {name for name in pods.keys() - self.replaced if nodes[name].pod_cidr}
            if astray := {name for name in unchecked if pods[name].is_outside(nodes[name].pod_cidr)}:
                self.replaced |= astray
                names = sorted(pods.pop(name).name for name in astray)
                await self.api.kubectl("delete", "pod", *names, _SYSTEM, "--ignore-not-found", "--wait=false")
        return pods

    async def _follow_pods(self, nodes: Mapping[str, NodeFacts]) -> list[Problem]:
        """Since the pods started, a node may have been restarted or replaced, and an older one may have gone down."""
        listed = await self._test_pods(nodes)
        ready = {name: pod for name, pod in listed.items() if not pod.not_ready_reason}
        lost = sorted(self.pods.keys() - ready.keys() - set(self.joined))
        self.pods = {name: ready.get(name, pod) for name, pod in self.pods.items() if name not in lost}
        return [self._missing(name, listed, nodes) for name in lost]

    def _missing(self, name: str, listed: Mapping[str, Pod], nodes: Mapping[str, NodeFacts]) -> Problem:
        why = listed[name].not_ready_reason if name in listed else "it was not scheduled"
        why = why if name not in nodes or nodes[name].ready else "the node is not Ready"
        remedy = f"See `kubectl get events {_SYSTEM}`, and `slipway logs {name} kubelet`."
        cause = f"the pod that tests the network does not run there: {why}"
        return Problem(name, "pods", cause, remedy, warning=name not in self.joined)

    async def _start_pods(self, nodes: Mapping[str, NodeFacts]) -> list[Problem]:
        """Waits for the test pods. On an older node, which may be down or full, a missing pod is only a warning."""
        listed: dict[str, Pod] = {}
        for awaited, seconds in (
            (self.joined, _START_SECONDS),
            ([name for name, node in nodes.items() if node.ready and name not in self.joined], _OTHERS_START_SECONDS),
        ):
            if self.pods.keys() >= set(awaited):
                continue
            async for _ in retry.poll(seconds, pause=0.5):
                listed = await self._test_pods(nodes)
                self.pods = {name: pod for name, pod in listed.items() if not pod.not_ready_reason}
                if self.pods.keys() >= set(awaited):
                    break
        return [self._missing(name, listed, nodes) for name in sorted({*self.joined, *nodes} - self.pods.keys())]

    def _choose_dns(self, nodes: Mapping[str, NodeFacts], server: str) -> list[Problem]:
        if not server:
            cause, remedy = "there is no Service kube-dns", "Install a DNS server for the cluster."
        elif all(_UNINITIALISED in str(node.taint_texts) for node in nodes.values()):
            cause, remedy = "its pods wait for a cloud controller", "Install the cloud's controller."
        else:
            self.dns_server = server
            return []
        return [Problem(self.api.remote.name, "DNS", f"DNS was not tested: {cause}", remedy, warning=True)]

    async def _call(self, name: str, targets: Sequence[str]) -> tuple[list[str], list[str]]:
        """Returns the nodes whose pods did not answer this node's pod, and its failures to use Services and DNS."""
        settings = self.spec.settings
        service, domain = str(IPv4Network(settings.service_cidr)[1]), f"kubernetes.default.svc.{settings.dns_domain}"
        try:
            printed = await self.op.remote(name, self.spec.roster[name]).run(
                "pod-probe",
                limit=120 + len(targets),
                pod=self.pods[name].uid,
                pods=[address for target in targets for address in self.pods[target].addresses],
                service=service,
                dns_server=self.dns_server,
                dns_query=base64.b64encode(network_check.dns_query(domain)).decode(),
            )
        except SlipwayError as error:
            return list(targets), [error.cause]
        lines = set(printed.splitlines())
        silent = [each for each in targets if any(f"refused {ip}" not in lines for ip in self.pods[each].addresses)]
        failures = (
            [] if f"open {service}" in lines else [f"the Service kubernetes at {service} does not answer its pods"]
        )
        if self.dns_server:
            reply = next((line.removeprefix("dns ") for line in lines if line.startswith("dns ")), "")
            failures += filter(None, [network_check.dns_failure(base64.b64decode(reply), domain, service)])
        return silent, failures

    async def _traffic_problems(self, failed: Sequence[Pair]) -> list[Problem]:
        async def examine(name: str) -> Problem:
            partners = sorted({other for pair in failed if name in pair for other in pair} - {name})
            cause, remedy = await self._likely_cause(name)
            cause = f"no traffic passes between its pods and those of {some(partners)}; likely cause: {cause}"
            # The autoscaler may be taking one of its own nodes away.
            return Problem(name, "pod traffic", cause, remedy, warning=name not in self.spec.roster)

        return await asyncio.gather(*map(examine, network_check.at_fault(failed)))

    async def _likely_cause(self, name: str) -> tuple[str, str]:
        settings, clues = self.spec.settings, {"bird": "active"}
        if member := self.spec.roster.get(name):
            with contextlib.suppress(SlipwayError):
                remote = self.op.remote(name, member)
                clues = dict(line.split("=", 1) for line in (await remote.run("network-clues", limit=60)).splitlines())
                facts = await hosts.observe(remote)
                if facts.firewall and not (settings.firewall.manage and firewall_rules.admits_pods(settings, facts)):
                    peer = reachability.Peer(name, member.role, member.private_address, facts)
                    others = [other.private_address for other in self.spec.roster.values() if other is not member]
                    return f"{facts.firewall} drops it", reachability.opening(settings, peer, others)
        return network_check.likely_cause(settings, clues)

    async def _service_problems(self, failures: Mapping[str, Sequence[str]]) -> list[Problem]:
        problems = []
        for name, causes in failures.items():
            if causes:
                remedy = (
                    f"If pod traffic passes, look at kube-proxy and CoreDNS with `kubectl get pods {_SYSTEM} -o wide`. "
                    "If a network policy forbids this test, put `PodNetwork` in cluster.ignorePreflightErrors."
                )
                problems.append(Problem(name, "Services", "; ".join(causes), remedy))
        servers = await self._list("--selector=k8s-app=kube-dns") if problems and self.dns_server else []
        if servers and all(pod.not_ready_reason for pod in servers):
            remedy = f"See `kubectl logs {_SYSTEM} --selector=k8s-app=kube-dns`."
            problems.append(
                Problem(servers[0].node or "DNS", "DNS", f"no DNS pod is ready: {servers[0].not_ready_reason}", remedy)
            )
        return problems
