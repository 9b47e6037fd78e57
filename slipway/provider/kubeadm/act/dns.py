"""Keeping the cluster's DNS pods on different nodes. It is a precaution, so it never fails a run."""

import contextlib
import json

from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide import dns


async def _placed(api: Api) -> list[dns.Pod]:
    output = await api.kubectl("get", "pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns", "--output=json")
    return dns.pods(json.loads(output)["items"])


async def _delete(api: Api, *pods: str) -> None:
    await api.kubectl("delete", "pod", *pods, "--namespace=kube-system", "--ignore-not-found", "--wait=false")


async def spread(api: Api, *, wait: float = 0) -> None:
    """Deletes CoreDNS pods that share a node while another has none. Their anti-affinity sends the new ones there.

    Without a time to `wait` for each new pod, it moves at most one.
    """
    await api.requests.run(api.kind(("dns", wait)), lambda: _spread(api, wait))


async def _spread(api: Api, wait: float) -> None:
    with contextlib.suppress(SlipwayError):
        placed = await _placed(api)
        while dns.crowded(placed) and (pod := dns.pod_to_move(placed, await api.nodes())):
            await _delete(api, pod)
            if not wait:
                return
            before = placed
            async for _ in retry.poll(wait):
                placed = await _placed(api)
                is_back = sum(each.ready for each in placed) >= sum(each.ready for each in before)
                if is_back and sum(bool(each.node) for each in placed) >= len(before):
                    break
            # The scheduler may have its reasons, such as a node without room.
            if len({each.node for each in placed if each.ready}) <= len({each.node for each in before}):
                return


async def before_drain(api: Api, node: str) -> None:
    """Call it once the node is cordoned. If no other can take DNS pods, their budget would block the drain for ever."""
    await spread(api, wait=60)
    with contextlib.suppress(SlipwayError):
        here = [pod.name for pod in await _placed(api) if pod.node == node]
        if here and not dns.open_nodes(await api.nodes()):
            await _delete(api, *here)
