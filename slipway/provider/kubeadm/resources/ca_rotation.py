"""The CaRotation resource: it drops the old CAs once state has the new kubeconfig for every add-on."""

from slipway.contract import properties
from slipway.contract.kubeadm import CaRotationSpec, CaRotationState
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.authority import progress
from slipway.provider.kubeadm.authority.rotation import Rotation
from slipway.provider.runtime.handler import Handler, Operation


class CaRotation(Handler[CaRotationSpec, CaRotationState]):
    """It also fails in the place of the Cluster, whose own failure would keep the Nodes from being repaired."""

    spec, state = CaRotationSpec, CaRotationState
    unstored = ("roster",)

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["settings.ca"]) + properties.drift(state)

    async def create(self, op: Operation, spec: CaRotationSpec) -> CaRotationState:
        await apis.wait_for_running_scripts(op, spec.control_planes)
        api = await apis.find(op, spec.cluster_id, spec.control_planes)
        # Pulumi deletes last, and not at all after a failure.
        if going := [*progress.leaving(spec, await api.nodes()), *spec.removals]:
            await op.warn(
                f"The old CAs are still trusted, since this run must first remove {', '.join(going)}. "
                "Run `pulumi up` again."
            )
            return CaRotationState(drift="the rotation of the CAs did not finish")
        if spec.issued != spec.settings.ca.revision:
            raise op.session.ca_failure or SlipwayError("The new CAs are not issued yet.", "Run `pulumi up` again.")
        await Rotation(op, spec).drop()
        return CaRotationState()

    async def update(
        self, op: Operation, spec: CaRotationSpec, state: CaRotationState, old: CaRotationSpec
    ) -> CaRotationState:
        return await self.create(op, spec)
