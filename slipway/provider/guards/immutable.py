"""A resource that refuses changes of immutable settings, so that nothing which depends on it is offered one."""

from slipway.contract import properties
from slipway.contract.base import PropertyModel
from slipway.contract.guards import ImmutableGuardSpec
from slipway.contract.properties import UNKNOWN, Change, Properties
from slipway.errors import SlipwayError
from slipway.provider.runtime.handler import Handler, Operation


class ImmutableGuard(Handler[ImmutableGuardSpec, PropertyModel]):
    spec: type[ImmutableGuardSpec] = ImmutableGuardSpec
    state = PropertyModel

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        lines = []
        for change in properties.changes(olds, news, ["settings", "secrets"]) if olds else ():
            group, name = change.path[:2]
            old, new = (each[group].get(name, "unset") for each in (olds, news))
            if new != UNKNOWN and name not in news.get("unlocked", ()):
                lines.append(f"{name} cannot change" + (f" (from {old} to {new})." if group == "settings" else "."))
        if lines:
            raise SlipwayError("\n".join(lines), news["reason"])

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return []

    async def create(self, op: Operation, spec: ImmutableGuardSpec) -> PropertyModel:
        return PropertyModel()
