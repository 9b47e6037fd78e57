"""The PodNetwork resource. It changes nothing, and refuses a second pod network or an unsafe switch.

It also holds `loadBalancer`'s speaker, mode and pools, which are saved without a diff.
"""

import json

from slipway.contract import properties
from slipway.contract.base import PropertyModel
from slipway.contract.network import PodNetworkSpec
from slipway.contract.properties import UNKNOWN, Change, Properties, is_known
from slipway.errors import SlipwayError
from slipway.provider.addons import kube, readiness
from slipway.provider.addons.network import pod_network, service_addresses
from slipway.provider.runtime.handler import Handler, Operation


def _check_allocation(olds: Properties, news: Properties) -> None:
    before, after = olds.get("allocation"), news.get("allocation")
    if not before or before == after:
        return
    if after and before["allocator"] == service_addresses.LEGACY != after["allocator"] and news.get("keepsVersion"):
        raise SlipwayError(
            "This stack runs a MetalLB from before 0.13, and the file no longer names its version.",
            "Set `loadBalancer.metallb.version` to the one that runs, or to the one to upgrade to.",
        )
    is_allowed = (news if after else olds).get("allowUnsafeChange")
    # The engine checks again once a cloud has reserved its addresses.
    if not is_allowed and is_known(news["kubeconfig"]) and UNKNOWN not in json.dumps(after):
        with kube.Kube(news["kubeconfig"]) as api:
            service_addresses.check_kept(before, after, api.call("GET", "/api/v1/services")["items"])


class PodNetwork(Handler[PodNetworkSpec, PropertyModel]):
    spec, state = PodNetworkSpec, PropertyModel

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        if olds.get("installs"):
            pod_network.check_kept(olds["network"], news["network"])
            if not news["installs"]:
                pod_network.check_kept(olds["network"], "one that the stack does not install")
        pod_network.check_roles(olds.get("loadBalancer", {}), news.get("loadBalancer", {}), news.get("chosen", []))
        _check_allocation(olds, news)

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        # Only a creation is previewed by its handler, and so only a replacement looks at the cluster in time.
        return properties.changes(olds, news, ["network", "installs"], replaces=True)

    async def preview_create(self, op: Operation, news: Properties) -> Properties:
        if is_known(news["kubeconfig"]) and is_known(news["clusterId"]):
            await self.create(op, PodNetworkSpec.model_validate(news))
        return {}

    async def create(self, op: Operation, spec: PodNetworkSpec) -> PropertyModel:
        if not spec.installs or spec.chained:
            return PropertyModel()
        with kube.Kube(spec.kubeconfig) as api:
            daemon_sets = (await api.request("GET", "/apis/apps/v1/daemonsets"))["items"]
            nodes = (await api.request("GET", "/api/v1/nodes"))["items"]
            networks = pod_network.running(daemon_sets, nodes)
            pod_network.check_vacant(spec.network, networks)
            ready = {node["metadata"]["name"] for node in nodes if readiness.condition(node, "Ready") is None}
            if ready and not networks:
                pods = await api.request("GET", "/api/v1/pods", fieldSelector="status.phase=Running")
                pod_network.check_unused(spec.network, ready, pods["items"])
        return PropertyModel()
