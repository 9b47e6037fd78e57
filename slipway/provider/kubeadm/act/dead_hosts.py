"""Distinguishes a dead host, which a removal skips, from one that only this computer cannot reach."""

import asyncio
import json
from collections.abc import Collection, Mapping

from slipway.contract.kubeadm import Member
from slipway.errors import SlipwayError, UnreachableError
from slipway.host import retry
from slipway.host.node_problems import Problem
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import hosts
from slipway.provider.runtime.handler import Operation

_LEASE_SECONDS = 12  # a kubelet renews its Lease every 10 s
_FORGET = "If every host is gone for good, `pulumi stack rm --force` drops the stack's state."


async def _renewals(api: apis.Api, names: Collection[str]) -> dict[str, str]:
    leases = json.loads(await api.kubectl("get", "leases", "--namespace=kube-node-lease", "--output=json"))["items"]
    times = {lease["metadata"]["name"]: lease["spec"].get("renewTime", "") for lease in leases}
    return {name: times.get(name, "") for name in names}


async def check_dead(op: Operation, api: apis.Api, unreachable: Mapping[str, UnreachableError]) -> None:
    """Raises if an unreachable node still renews its Lease.

    A node stays Ready for most of a minute after it dies, so only a new renewal shows that it is running.
    """
    nodes = await api.nodes()
    if not (doubtful := [name for name in sorted(unreachable) if name in nodes and nodes[name].alive]):
        return
    await op.step("checking that a silent host is down")
    earlier = await _renewals(api, doubtful)
    await retry.sleep(_LEASE_SECONDS)
    if running := [name for name, time in (await _renewals(api, doubtful)).items() if time != earlier[name]]:
        raise SlipwayError(
            "\n".join(
                f"{name} still reports to the cluster, but Slipway {unreachable[name].cause}" for name in running
            ),
            "Fix the connection from this computer to the host. If the host is beyond repair, power it off.",
        )


async def check_destroy(op: Operation, cluster_id: str, roster: Mapping[str, Member]) -> None:
    """Refuses a destroy that would forget hosts which may still run.

    A cloud's machine is deleted even if unreachable.
    """
    await op.step("logging in to every host")
    tries = await asyncio.gather(*(op.remote(*each).connect() for each in roster.items()), return_exceptions=True)
    failures = {name: each for name, each in zip(roster, tries, strict=True) if isinstance(each, BaseException)}
    unreachable = {name: each for name, each in failures.items() if isinstance(each, UnreachableError)}
    for name in sorted(failures.keys() - unreachable.keys()):
        raise failures[name]
    if not (own := {name: error for name, error in unreachable.items() if not roster[name].machine_id}):
        return
    if len(unreachable) == len(roster):
        raise none_answers(own[min(own)])
    servers = {name: each for name, each in roster.items() if each.role == "control-plane" and name not in unreachable}
    try:
        await check_dead(op, await apis.find(op, cluster_id, servers, wait=0), own)
    except apis.NoApiServerError:
        # A worker that still reaches the API shows that a silent control plane runs.
        silent = sorted(name for name in own if roster[name].role == "control-plane")
        witness = min(roster.keys() - unreachable.keys(), key=lambda name: (roster[name].role != "worker", name))
        remote = op.remote(witness, roster[witness])
        if silent and Problem.API_UNREACHABLE not in await hosts.problems(remote):
            raise SlipwayError(
                f"{witness} still reaches the API, but Slipway {own[silent[0]].cause}",
                "Fix the way from this computer to the control planes. If they are beyond repair, power them off.",
            ) from None


async def check_any_answers(op: Operation, error: UnreachableError) -> None:
    """Raises if no host has answered at all. It serves a destroy of Hosts without a Cluster, which run in parallel."""
    async for _ in retry.poll(15):
        if op.session.connections.has_reached_a_host:
            return
    raise none_answers(error)


def none_answers(example: UnreachableError) -> SlipwayError:
    return SlipwayError(
        f"no host answers, so none is taken for dead: {example.cause}",
        f"Check this computer's network and ~/.ssh/config. {_FORGET}",
    )
