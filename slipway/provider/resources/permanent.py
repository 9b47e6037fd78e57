"""A record of settings that cannot change. What depends on it is never offered such a change."""

from slipway.errors import SlipwayError
from slipway.provider import properties
from slipway.provider.handler import Handler, Operation
from slipway.provider.properties import UNKNOWN, Change, Properties
from slipway.provider.specs import Record


class Permanent(Handler[Record, Record]):
    """`settings` and `secrets` are maps by the name that users know. `reason` says why, and the way out."""

    spec, state = Record, Record

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        lines = []
        for change in properties.changes(olds, news, ["settings", "secrets"]) if olds else ():
            group, name = change.path[:2]
            old, new = (each[group].get(name, "unset") for each in (olds, news))
            if new != UNKNOWN:
                lines.append(f"{name} cannot change" + (f" (from {old} to {new})." if group == "settings" else "."))
        if lines:
            raise SlipwayError("\n".join(lines), news["reason"])

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return []

    async def create(self, op: Operation, spec: Record) -> Record:
        return Record()
