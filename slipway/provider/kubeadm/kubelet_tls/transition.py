"""The steps of hardening a running cluster that come before its Nodes' updates, and after them."""

import asyncio
import contextlib

from slipway.contract.kubeadm import ClusterSpec
from slipway.errors import SlipwayError
from slipway.provider.kubeadm import host_pod
from slipway.provider.kubeadm.act import hosts
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide.labels_taints import OWNED
from slipway.provider.kubeadm.inventory import repair
from slipway.provider.kubeadm.kubelet_tls import approver, certificates
from slipway.provider.kubeadm.observe.kubelet_facts import Served
from slipway.provider.runtime.handler import Operation, gather_all
from slipway.settings.cluster import hardening
from slipway.settings.pools import POOL_LABEL


async def check(op: Operation, spec: ClusterSpec, *, seconds: float | None = None) -> None:
    """Refuses to harden an adopted cluster unasked, or one in which that would lock pods out of the API.

    A host that does not answer within `seconds` is left out.
    """
    adopted, stale = set[str](), set[str]()

    async def ask(name: str) -> None:
        remote = op.remote(name, spec.roster[name])
        with contextlib.suppress(SlipwayError, TimeoutError):  # the Nodes report a host that is down
            async with asyncio.timeout(seconds):
                if not spec.asks_for_hardening and (await hosts.observe(remote)).marker.kept:
                    adopted.add(name)
                elif name in spec.control_planes and float(await remote.run("stale-tokens", limit=60) or 0):
                    stale.add(name)

    # An adopted cluster may have had its control planes replaced since.
    workers = sorted(spec.roster.keys() - spec.control_planes.keys())[:5]
    await gather_all(*(ask(name) for name in [*spec.control_planes, *workers] if not spec.roster[name].in_maintenance))
    if adopted:
        raise SlipwayError(
            "This cluster was adopted, so it gets the defaults of docs/reference/security.md only if you ask for them.",
            "Set cluster.hardened to false to keep it as it is, or to true to harden it in a rolling change.",
        )
    if stale and hardening.EXTEND_TOKENS in hardening.flags(spec.settings, "apiServer"):
        raise SlipwayError(
            f"The API server on {min(stale)} has seen pods that do not reload their service account's token. "
            "Hardening would lock them out an hour after each start.",
            f'Set cluster.apiServer.extraArgs.{hardening.EXTEND_TOKENS} to "true". The audit log then names those '
            "pods, under authentication.k8s.io/stale-token. Remove the flag once they are updated.",
        )


async def begin(op: Operation, spec: ClusterSpec, api: Api) -> None:
    """Starts an approver before any kubelet asks for a certificate."""
    await repair.take_inventories(op, spec)  # the hosts' tables lack the approver's files
    await approver.start(op, api, spec.settings, spec.roster)


async def harden_autoscaled_nodes(op: Operation, spec: ClusterSpec, api: Api) -> None:
    """Gives certificates, one node at a time, to the autoscaled nodes that joined before. It stops at a failure."""
    nodes = await api.nodes()
    pooled = (node for node in nodes.values() if POOL_LABEL in node.labels and OWNED not in node.annotations)
    found = await certificates.served(api.remote, (node for node in pooled if node.alive))
    for name in sorted(name for name, served in found.items() if served == Served.UNTRUSTED):
        await op.step(f"hardening the kubelet of {name}")
        try:
            if await host_pod.run(api, spec.settings, nodes[name], "harden-kubelet"):
                await certificates.wait_until_served(api, name)
        except SlipwayError as error:
            await op.warn(f"The kubelet of {name} is not hardened: {error.cause}\n{error.remedy}")
            return
