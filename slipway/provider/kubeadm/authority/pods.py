"""Restarts the pods that have read the old CA, through the eviction API and so within their disruption budgets."""

import json
import time
from collections.abc import Collection

from slipway.contract.kubeadm import ClusterSpec
from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.host.remote import ScriptError
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.authority import progress
from slipway.provider.kubeadm.authority.evictions import Pod, Schedule
from slipway.provider.runtime.handler import Operation
from slipway.provider.words import some
from slipway.settings.core.scalars import seconds

_AWAY_FOR_EACH_NODE = 2
_REPLICAS = '{range .items[*]}{.metadata.uid}={.spec.replicas}{.status.desiredNumberScheduled}{"\\n"}{end}'


async def warn_of_kept(op: Operation, kept: Collection[Pod]) -> None:
    if kept:
        await op.warn(
            "No controller would bring these pods back, or they would lose their work, so they keep running: "
            f"{some(kept, 10)}. Restart those that call the API, since they trust only the old CA."
        )


async def _replicas(api: Api) -> dict[str, int]:
    kinds = "replicasets,statefulsets,daemonsets"
    output = await api.kubectl("get", kinds, "--all-namespaces", f"--output=jsonpath={_REPLICAS}")
    return {uid: int(count or 0) for uid, _, count in (line.partition("=") for line in output.split())}


async def _evict(api: Api, pod: Pod) -> str:
    """Returns why the API refuses, if it does. A StatefulSet's next pod has the same name, but another uid."""
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
    path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/eviction"
    try:
        await api.remote.run(
            "kubectl",
            arguments=["--request-timeout=20s", "create", f"--raw={path}", "--filename=-"],
            input=json.dumps(body | {"deleteOptions": {"preconditions": {"uid": pod.uid}}}),
        )
    except ScriptError as error:
        return f"{pod}: {error.cause}"
    return ""


async def restart(
    op: Operation, api: Api, spec: ClusterSpec, since: str, token_secrets: Collection[tuple[str, str]]
) -> list[Pod]:
    """Restarts the pods that were created up to `since`, waits for their successors, and returns those that stay."""
    timeout, schedule = spec.settings.upgrade.drain_timeout, Schedule(spec.settings.upgrade.max_unavailable)
    last_eviction = time.monotonic()
    while True:
        nodes = [name for name, node in (await api.nodes()).items() if not progress.is_left_out(spec, node)]
        items = json.loads(await api.kubectl("get", "pods", "--all-namespaces", "--output=json"))["items"]
        pods = list(Pod.parse_all(items, since, nodes, token_secrets))
        turn = schedule.next(pods, await _replicas(api))
        if turn.is_done:
            break
        await op.step(f"restarting the pods that have the old CA: {sum(pod.must_restart for pod in turn.awaited)} left")
        room, refusals = _AWAY_FOR_EACH_NODE * len(nodes) - turn.away, []
        for pod in turn.candidates:
            if pod.is_ready and room <= 0:
                continue
            if refusal := await _evict(api, pod):
                refusals.append(refusal)
            else:
                room, last_eviction = room - pod.is_ready, time.monotonic()
        if time.monotonic() - last_eviction > seconds(timeout):
            late = [pod for pod in turn.awaited if not pod.is_ready] or turn.awaited
            cause = "\n".join(refusals[:3]) or f"It waits for {some(late, 10) or 'a workload to get its pods back'}."
            raise SlipwayError(
                f"the restart of the pods that have the old CA has not advanced in {timeout}\n{cause}",
                "Mend those workloads, relax their PodDisruptionBudget or delete their pods yourself, "
                "and run `pulumi up` again.",
            )
        await retry.sleep(2)
    return [pod for pod in pods if pod.must_restart]
