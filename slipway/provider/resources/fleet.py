"""A record of what each machine is made of, for a cloud that deletes a machine before it makes its successor.

The Cluster refuses the same edits, but a run without a preview reaches it only when those machines are gone.
"""

from slipway.errors import SlipwayError
from slipway.provider.decide import edits, quorum
from slipway.provider.handler import Handler, Operation
from slipway.provider.properties import Change, Properties
from slipway.provider.specs import Record


def _seats(inputs: Properties) -> dict[str, edits.Seat]:
    machines = inputs["machines"].items()
    return {name: edits.Seat(each["role"] == "control-plane", name, each["shape"]) for name, each in machines}


class Fleet(Handler[Record, Record]):
    """Each of `machines` has a `role`, and a `shape` that changes whenever it would be replaced.

    `bastion` is the bastion's shape.
    """

    spec, state = Record, Record

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        if olds and not op.session.restoring:
            before, after = _seats(olds), _seats(news)
            edits.check_control_planes(before, after)
            workers = sum(not seat.control_plane for seat in before.values())
            edits.check_workers(before, after, quorum.batch_size(news["maxUnavailable"], workers))
            leaving = sorted(name for name in before if before[name] != after.get(name))
            if leaving and olds.get("bastion") != news.get("bastion"):
                raise SlipwayError(
                    f"This would replace the bastion, through which {', '.join(leaving)} must leave the cluster.",
                    "Change azure.bastion in one run, and remove or replace nodes in another.",
                )

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return []

    async def create(self, op: Operation, spec: Record) -> Record:
        return Record()
