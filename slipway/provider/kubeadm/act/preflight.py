"""Checking hosts without changing them: for `slipway check`, and in `pulumi up` before it touches a new host."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from slipway.contract.kubeadm import Access, ClusterSpec, HostSpec, NodeSpec
from slipway.errors import SlipwayError
from slipway.host.facts import HostFacts
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import hosts, ipv6, mirrors, reachability
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide.preflight import first_join, inspection, problems, requirements
from slipway.provider.kubeadm.decide.preflight import reachability as paths
from slipway.provider.kubeadm.decide.preflight.problems import Problem
from slipway.provider.kubeadm.decide.preflight.reachability import Peer
from slipway.provider.runtime.handler import Operation


@dataclass(frozen=True)
class Subject:
    """A host to check."""

    spec: HostSpec
    host_keys: Mapping[str, str] = dataclasses.field(default_factory=dict)
    routers: Sequence[str] = ()
    """The BGP routers from which it learns the routed network's routes."""
    is_customised: bool = False
    """The user's own files or script may bring what it needs to reach a mirror or the endpoint."""


def subjects_of(inputs: Mapping[str, Any]) -> list[Subject]:
    """Returns the hosts to check, from the `preflight` input of an Identity."""
    return [
        Subject(HostSpec.model_validate({**inputs, **own}), {}, own.get("peers", ()), own.get("isCustomised", False))
        for own in inputs["hosts"]
    ]


async def check_all(op: Operation, subjects: Sequence[Subject], *, patient: bool = False) -> list[Problem]:
    """Every problem of these hosts and of the network between them. A `patient` check waits for hosts that boot."""
    findings: list[Problem] = []
    peers: dict[str, Peer] = {}
    remotes: dict[str, Remote] = {}

    async def look(subject: Subject) -> None:
        spec, booting = subject.spec, patient and subject.spec.machine_id is not None
        remote = op.remote(spec.name, Access(login=spec.login, host_keys=dict(subject.host_keys)))
        try:
            await remote.expect_scripts(wait=300 if booting else 20 if patient else 0, booting=booting)
            facts = await hosts.observe(remote, wait=patient)
        except SlipwayError as error:
            findings.append(Problem(spec.name, "login", error.cause, error.remedy))
            return
        if spec.settings.adopt and not spec.cluster_id:  # an adoption keeps the id that it finds
            spec = spec.model_copy(update={"cluster_id": facts.marker.cluster})
        address = requirements.private_address(spec, facts)
        peers[spec.name], remotes[spec.name] = Peer(spec.name, spec.role, address, facts, bool(subject.routers)), remote
        findings.extend(requirements.unmet(spec, facts, address))

    async def examine(subject: Subject) -> None:
        peer = peers[subject.spec.name]
        others = [other.address for other in usable if other is not peer] if peer.facts.firewall else []
        findings.extend(first_join.of_host(subject.spec, peer, others))
        findings.extend(await _script_checks(remotes[peer.name], subject, peer, is_new_cluster=is_new_cluster))

    async def test_network() -> None:
        unopened = [peer.name for peer in usable if settings.firewall.manage and _is_closed(peer.facts)]
        findings.extend(await reachability.check(settings, paths.pairs(usable), remotes, unopened))
        op.session.connected.update([] if unopened else peers)

    await asyncio.gather(*map(look, subjects))
    settings = subjects[0].spec.settings
    is_new_cluster = len(peers) == len(subjects) and not any(
        p.facts.marker.phase or p.facts.remnants for p in peers.values()
    )
    # A host of another cluster is sent nothing more, and one whose address is wrong is left out of the network's test.
    unusable = {problem.host for problem in findings if problem.check in ("ownership", "addresses")}
    usable = [peer for name, peer in sorted(peers.items()) if name not in unusable]
    foreign = {problem.host for problem in findings if problem.check == "ownership"}
    ours = [subject for subject in subjects if subject.spec.name in peers.keys() - foreign]
    await asyncio.gather(test_network(), *map(examine, ours))
    if not problems.is_waived(settings, "MachineId"):
        findings += first_join.cloned({name: peer.facts.machine_id for name, peer in peers.items()})
    op.session.checked.update(peers)
    return findings


def _is_closed(facts: HostFacts) -> bool:
    return bool(facts.firewall) and facts.marker.firewall in ("", "unfinished")


async def _script_checks(
    remote: Remote, subject: Subject, peer: Peer, *, is_new_cluster: bool = False
) -> list[Problem]:
    """Runs the checks that need further scripts on the host."""
    spec, facts = subject.spec, peer.facts

    async def inspect() -> list[Problem]:
        values = inspection.values(spec, facts, subject.routers, is_new_cluster=is_new_cluster)
        printed = await remote.run("inspect", limit=120, **values)
        return inspection.problems(spec, facts, printed, is_customised=subject.is_customised)

    async def find_ipv6_address() -> list[Problem]:
        if peer.address in facts.interfaces:
            await ipv6.address(remote, spec, facts, peer.address, None)
        return []

    async def reported(check: str, work: Awaitable[list[Problem]]) -> list[Problem]:
        try:
            return await work
        except SlipwayError as error:
            return [Problem(spec.name, check, error.cause, error.remedy)]

    checks = {
        "system": inspect(),
        "addresses": find_ipv6_address(),
        "mirrors": mirrors.check(remote, spec, facts, has_files=subject.is_customised),
    }
    return [problem for result in await asyncio.gather(*map(reported, checks, checks.values())) for problem in result]


async def enforce(op: Operation, headline: str, findings: Sequence[Problem]) -> None:
    """Logs the warnings, and raises if there is any error."""
    for problem in problems.grouped(each for each in findings if each.warning):
        await op.warn(f"{problem.host}: {problem.cause}\n{problem.remedy}")
    if errors := [problem for problem in findings if not problem.warning]:
        raise problems.refusal(headline, errors)


async def before_creation(op: Operation, subjects: Sequence[Subject]) -> None:
    await op.step("checking the hosts")
    findings = await check_all(op, subjects, patient=True)
    op.current_step = ""  # the problems name their hosts
    await enforce(op, "The hosts are not ready for this cluster. Nothing was changed on them.", findings)


async def before_claim(op: Operation, remote: Remote, spec: HostSpec, facts: HostFacts, address: str) -> None:
    """Checks a host that is being added to an existing cluster."""
    if spec.name not in op.session.checked and not first_join.is_member(spec, facts):
        # A Host does not know whether its node has a script.
        peer, subject = Peer(spec.name, spec.role, address, facts), Subject(spec, is_customised=True)
        findings = first_join.of_host(spec, peer) + await _script_checks(remote, subject, peer)
        await enforce(op, "The host is not ready to become a node. Nothing was changed on it.", findings)


async def before_init(op: Operation, spec: ClusterSpec, facts: Mapping[str, HostFacts]) -> None:
    """Tests the network, unless this run has done so with every firewall open."""
    if op.session.connected >= spec.roster.keys():
        return
    await op.step("testing the network between the hosts")
    members = sorted(spec.roster.items())
    peers = [Peer(name, each.role, each.private_address, facts[name], each.has_routers) for name, each in members]
    remotes = {name: op.remote(name, member) for name, member in members}
    findings = await reachability.check(spec.settings, paths.pairs(peers), remotes)
    await enforce(op, "The cluster was not started.", findings)
    op.session.connected.update(spec.roster)


async def before_join(op: Operation, api: Api, spec: NodeSpec, facts: HostFacts) -> None:
    """Tests the network between a node and the serving control plane. Nodes that join together share one test."""
    if spec.name in op.session.connected:
        return

    async def test(joining: list[tuple[Peer, Remote]]) -> list[Problem]:
        nodes, leader_facts = await asyncio.gather(api.nodes(), hosts.observe(api.remote))
        leader = Peer(
            api.remote.name, "control-plane", leader_facts.marker.place.split()[1], leader_facts, has_routers=True
        )
        remotes = {leader.name: api.remote} | {peer.name: remote for peer, remote in joining}
        findings = await reachability.check(spec.settings, [(leader, peer) for peer, _ in joining], remotes)
        staying = {name: node.machine_id for name, node in nodes.items() if name in (op.session.roster or nodes)}
        clones = first_join.cloned(staying | {peer.name: peer.facts.machine_id for peer, _ in joining})
        if not problems.is_waived(spec.settings, "MachineId"):
            findings += [problem for problem in clones if problem.host in remotes.keys() - {leader.name}]
        return findings

    await op.step("testing the network to the control plane")
    joining = Peer(spec.name, spec.role, spec.private_address, facts, spec.has_routers), op.remote(spec.name, spec)
    findings = await op.session.requests.add(api.kind("preflight"), joining, test)
    own = [problem for problem in findings if spec.name == problem.host or spec.name in problem.senders]
    await enforce(op, "The node was not joined.", own)
