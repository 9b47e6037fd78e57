"""A resource that refuses unsafe replacements of machines, on a cloud that deletes one before it makes the next.

The Cluster refuses the same edits, but a run without a preview reaches it only when those machines are gone.
"""

from slipway.contract.base import PropertyModel
from slipway.contract.guards import ReplacementGuardSpec
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.decide import update_validation
from slipway.provider.runtime.handler import Handler, Operation
from slipway.settings.cluster import batch_size


def _identities(inputs: Properties) -> dict[str, update_validation.NodeIdentity]:
    machines = inputs["machines"].items()
    return {
        name: update_validation.NodeIdentity(each["role"] == "control-plane", name, each["shape"])
        for name, each in machines
    }


class ReplacementGuard(Handler[ReplacementGuardSpec, PropertyModel]):
    spec, state = ReplacementGuardSpec, PropertyModel

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        if olds and not op.session.restoring:
            before, after = _identities(olds), _identities(news)
            before |= {name: after[name] for name in news.get("missing", ()) if name in before}
            update_validation.check_control_planes(before, after)
            workers = sum(not identity.control_plane for identity in before.values())
            update_validation.check_workers(before, after, batch_size(news["maxUnavailable"], workers))
            leaving = sorted(name for name in before if before[name] != after.get(name))
            if leaving and olds.get("bastion") != news.get("bastion"):
                raise SlipwayError(
                    f"This would replace the bastion, through which {', '.join(leaving)} must leave the cluster.",
                    "Change the bastion in one run, and remove or replace nodes in another.",
                )

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return []

    async def create(self, op: Operation, spec: ReplacementGuardSpec) -> PropertyModel:
        return PropertyModel()
