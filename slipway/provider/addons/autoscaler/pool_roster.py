"""The PoolRoster resource: it marks the Nodes of removed pools before the autoscaler restarts without those pools."""

from slipway.contract import properties
from slipway.contract.autoscaler import PoolRosterSpec
from slipway.contract.base import PropertyModel
from slipway.contract.properties import Change, Properties
from slipway.provider.addons import kube
from slipway.provider.addons.autoscaler import nodes
from slipway.provider.runtime.handler import Handler, Operation
from slipway.settings.pools import METADATA_BLOCKED, POOL_LABEL


class PoolRoster(Handler[PoolRosterSpec, PropertyModel]):
    spec, state = PoolRosterSpec, PropertyModel

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["pools", "ignoreLabel"])

    async def create(self, op: Operation, spec: PoolRosterSpec) -> PropertyModel:
        exposed = []
        with kube.Kube(spec.kubeconfig) as api:
            for node in await nodes.select(api, POOL_LABEL):
                if node.labels[POOL_LABEL] not in spec.pools:
                    await nodes.retire(api, node, spec.ignore_label)
                    continue
                await nodes.reinstate(api, node, spec.ignore_label)
                if spec.blocks_metadata and METADATA_BLOCKED not in node.labels:
                    exposed.append(node.name)
        if exposed:
            await op.warn(
                f"Pods on {', '.join(exposed)} can still read the cloud's metadata service, because an earlier release "
                "of Slipway made these nodes. Drain each of them, so that the autoscaler replaces it."
            )
        return PropertyModel()

    async def update(
        self, op: Operation, spec: PoolRosterSpec, state: PropertyModel, old: PoolRosterSpec
    ) -> PropertyModel:
        return await self.create(op, spec)
