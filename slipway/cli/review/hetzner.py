"""What a preview means on Hetzner: changes of servers' types, and of the monthly cost."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from slipway.cli.review import words
from slipway.cli.review.model import Finding
from slipway.cli.review.steps import Step
from slipway.contract.hetzner import PROJECT_CHECK, SERVER_TYPE, Plan
from slipway.errors import SlipwayError
from slipway.provider.hetzner.api import Hetzner, Resource
from slipway.settings.stack import Settings

_Item = tuple[str, str, str]
"""A list of the API's prices, a name in it, and a location."""


def findings(steps: Sequence[Step]) -> Iterator[Finding]:
    updated = (step for step in steps if step.type == SERVER_TYPE and step.action == "update")
    # A server that is replaced gets its type when it is made.
    resized = [step for step in updated if "serverId" not in step.paths]
    for (old, new), alike in words.grouped(resized, lambda it: (it.outputs["type"], it.input("type"))).items():
        names = words.listed(step.input("name") for step in alike)
        if old == new:
            yield Finding(f"Returns {names} to service, after a change of type that did not finish.")
            continue
        turns = ", one at a time" if len(resized) > 1 else ""
        yield Finding(
            f"Changes the type of {names} from {words.line(old)} to {new}.",
            disruptive=f"Drains, shuts down and starts {names}{turns}.",
        )


def _billed(plan: Plan, bound: str) -> Counter[_Item]:
    """What is billed while every pool is at its `min`, or at its `max`."""
    items = Counter(("load_balancer_types", each.type, each.location) for each in plan.balancers.values())
    for each in (*plan.servers.values(), *plan.groups.values()):
        items["server_types", each.type, each.location] += getattr(each, bound)
        items["primary_ips", "ipv4", each.location] += getattr(each, bound) * each.ipv4
    return +items


def _prices(pricing: Resource) -> dict[_Item, Decimal]:
    return {
        (kind, each.get("name") or each["type"], price["location"]): Decimal(price["price_monthly"]["net"])
        for kind in ("server_types", "load_balancer_types", "primary_ips")
        for each in pricing[kind]
        for price in each["prices"]
    }


def _described(old: list[Counter[_Item]], new: list[Counter[_Item]], pricing: Resource) -> Iterator[str]:
    prices, currency = _prices(pricing), words.line(pricing["currency"])
    before, after = (
        [sum(count * prices.get(item, Decimal()) for item, count in items.items()) for items in side]
        for side in (old, new)
    )

    def amount(values: Sequence[Decimal | int], sign: str = "") -> str:
        return " to ".join(dict.fromkeys(f"{value:{sign}.2f}" for value in values)) + f" {currency}"

    least, most = (late - early for early, late in zip(before, after, strict=True))
    if least == most:
        yield f"Changes by {amount([least], '+')}."
    else:
        yield f"Changes by {amount([least], '+')} with the pools at their min, and {amount([most], '+')} at their max."
    yield f"Before: {amount(before)}. After: {amount(after)}."
    if unpriced := {f"{name} in {place}" for _, name, place in {*old[1], *new[1]} - prices.keys()}:
        yield f"That leaves out {words.listed(unpriced)}, for which Hetzner lists no price."
    yield "These are today's prices without VAT. Volumes, traffic and the load balancers of Services come on top."


def cost(steps: Sequence[Step], read_settings: Callable[[], Settings]) -> Iterator[str]:
    """Yields sentences on the monthly cost, if the preview changes what is billed."""
    for step in (each for each in steps if each.type == PROJECT_CHECK and each.action != "same"):
        plans = (Plan.model_validate(inputs.get("plan")) for inputs in (step.old, step.new))
        old, new = ([_billed(plan, "min"), _billed(plan, "max")] for plan in plans)
        if old == new:
            continue
        try:
            if section := read_settings().hetzner:
                pricing = asyncio.run(Hetzner(section.token).request("GET", "/pricing"))["pricing"]
                yield from _described(old, new, pricing)
        except SlipwayError as error:
            yield f"It changes, but the prices could not be read: {words.line(error.cause)}"
