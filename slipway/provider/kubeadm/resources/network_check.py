"""The NetworkCheck resource: it tests pod traffic, Services and DNS after each creation and join."""

from slipway.contract.base import PropertyModel
from slipway.contract.kubeadm import NetworkCheckSpec
from slipway.contract.properties import Change, Properties, is_known
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import check_pods, dns, network_check
from slipway.provider.runtime.handler import Handler, Operation


class NetworkCheck(Handler[NetworkCheckSpec, PropertyModel]):
    """A failure stores nothing, so every later run repeats the test until it passes."""

    spec, state = NetworkCheckSpec, PropertyModel
    unstored = ("roster",)

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        # In a preview, the id of a node that has none is unknown too. So there only a new name counts.
        return [
            Change(("joins", name), "update" if name in olds["joins"] else "add")
            for name, join in sorted(news["joins"].items())
            if name not in olds["joins"] or (is_known(join) and join != olds["joins"][name])
        ]

    async def create(self, op: Operation, spec: NetworkCheckSpec) -> PropertyModel:
        await _after_joins(op, spec, [name for name, join in spec.joins.items() if join])
        return PropertyModel()

    async def update(
        self, op: Operation, spec: NetworkCheckSpec, state: PropertyModel, old: NetworkCheckSpec
    ) -> PropertyModel:
        await _after_joins(
            op, spec, [name for name, join in spec.joins.items() if join not in ("", old.joins.get(name))]
        )
        return state


async def _after_joins(op: Operation, spec: NetworkCheckSpec, joined: list[str]) -> None:
    if joined:
        await op.step("finding a control plane")
        control_planes = {name: member for name, member in spec.roster.items() if member.role == "control-plane"}
        api = await apis.find(op, spec.cluster_id, control_planes)
        try:
            await network_check.run(op, spec, api, joined)
            # At the end of its join, a node may still have had the taint of one that is not Ready.
            await dns.spread(api, wait=60)
        finally:
            await check_pods.delete(api)
