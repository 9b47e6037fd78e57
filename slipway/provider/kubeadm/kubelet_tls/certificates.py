"""Finds out which certificate each kubelet serves."""

import contextlib
from collections.abc import Iterable
from ipaddress import ip_address

from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.host.files.kubelet_approver import UNIT
from slipway.host.remote import Remote, ScriptError
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.provider.kubeadm.observe.kubelet_facts import Served


async def served(server: Remote, nodes: Iterable[NodeFacts], limit: float = 120) -> dict[str, Served]:
    """Has a control plane connect to each kubelet."""
    results, urls = {}, {}
    for node in nodes:
        results[node.name] = Served.NO_ANSWER
        with contextlib.suppress(ValueError):  # a kubelet may write anything there
            address = ip_address(node.address)
            host = f"[{address}]" if address.version == 6 else address
            urls[node.name] = f"https://{host}:{node.kubelet_port}/healthz"
    names = list(urls)
    output = await server.run("kubelet-certificates", limit=limit, urls=list(urls.values())) if urls else ""
    return results | {names[int(index)]: Served(int(status)) for index, status in map(str.split, output.splitlines())}


async def _ask_kubelet(api: Api, name: str) -> None:
    arguments = ["--request-timeout=10s", "get", f"--raw=/api/v1/nodes/{name}/proxy/healthz"]
    await api.remote.run("kubectl", arguments=arguments, input="")


async def is_served(api: Api, name: str) -> bool:
    """Whether the API server reaches the node's kubelet, as `kubectl logs` needs it to."""
    try:
        await _ask_kubelet(api, name)
    except ScriptError:
        return False
    return True


async def wait_until_served(api: Api, name: str) -> None:
    async for _ in retry.poll(180):
        try:
            await _ask_kubelet(api, name)
            return
        except ScriptError as error:
            failure = error.cause
    server = api.remote.name
    advice = f"`slipway logs {server} {UNIT}` says why a request is not approved."
    raise SlipwayError(
        f"`kubectl logs` would fail, because the API server on {server} cannot use its kubelet: {failure}",
        f"{advice if 'tls:' in failure else 'Let the control planes reach its port 10250.'} "
        f"See also `slipway logs {name} kubelet`, fix the cause, and run `pulumi up` again.",
    )
