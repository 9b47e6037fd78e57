"""Revokes the earlier admin kubeconfigs.

It comes last in a run. Until then, the state of add-ons holds an earlier kubeconfig, which a refresh would use.
"""

from slipway.contract import properties
from slipway.contract.kubeadm import RevocationSpec, RevocationState
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.access import admins
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.decide import admin_access
from slipway.provider.runtime.handler import Handler, Operation

_REVIVED = "a revoked kubeconfig has its rights again"
_POSTPONED = "the revocation of the earlier kubeconfigs did not finish"


class Revocation(Handler[RevocationSpec, RevocationState]):
    spec, state = RevocationSpec, RevocationState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["revision", "group"]) + properties.drift(state)

    async def create(self, op: Operation, spec: RevocationSpec) -> RevocationState:
        if spec.group is None:  # `--target` has left the Cluster out, so there is no new kubeconfig yet
            return RevocationState()
        if spec.removals:
            await op.warn(
                f"The earlier kubeconfigs still work, since this run must first remove {', '.join(spec.removals)}. "
                "Run `pulumi up` again."
            )
            return RevocationState(drift=_POSTPONED)
        await op.step("revoking the earlier kubeconfigs")
        api = await apis.find(op, spec.cluster_id, spec.control_planes)
        await admins.revoke_others(api, spec.group)
        if others := await admins.bindings_of(api, admin_access.EXPORTED_USER, [admin_access.GROUP]):
            await op.warn(f"A revoked kubeconfig may keep the rights that these give it: {', '.join(others)}.")
        await op.log("info", "The earlier admin kubeconfigs are revoked. `slipway kubeconfig` writes the new one.")
        return RevocationState()

    async def update(
        self, op: Operation, spec: RevocationSpec, state: RevocationState, old: RevocationSpec
    ) -> RevocationState:
        return await self.create(op, spec)

    async def read(self, op: Operation, spec: RevocationSpec, state: RevocationState) -> RevocationState:
        if state.drift == _POSTPONED:
            return state
        try:
            bound = await admins.subjects(await apis.find(op, spec.cluster_id, spec.control_planes, wait=0))
        except SlipwayError as error:
            await op.warn(f"Cannot check that the earlier kubeconfigs are still revoked: {error.cause}")
            return state
        if not (spec.group and admin_access.revocable(bound, spec.group)):
            return RevocationState()
        await op.warn(f"The cluster has drifted: {_REVIVED}. The next `pulumi up` revokes it.")
        return RevocationState(drift=_REVIVED)
