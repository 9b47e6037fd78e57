"""Asks Hetzner whether it would make what a stack needs, for `slipway check` and before each change of servers."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from slipway.contract import properties
from slipway.contract.base import PropertyModel
from slipway.contract.hetzner import PROJECT_CHECK, Plan, PlannedServers, ProjectCheckSpec
from slipway.contract.properties import Change, Properties
from slipway.provider import allowed_networks
from slipway.provider.hetzner.api import Hetzner, HetznerError, Resource
from slipway.provider.hetzner.cleanup import is_autoscaled_by
from slipway.provider.kubeadm.decide.preflight import problems
from slipway.provider.kubeadm.decide.preflight.problems import Problem
from slipway.provider.runtime.handler import Handler, Operation
from slipway.settings.hetzner import labels, rollout
from slipway.settings.stack import Settings

_ALL = "hetzner"
"""In place of a host's name, for a problem of the whole project."""
_PLACEMENT_GROUPS = 50
_NEW_ACCOUNTS_SERVERS = 5
_REQUESTS_PER_SERVER = 40
"""An estimate, for making it and for polling its actions."""


async def server_types(api: Hetzner) -> dict[str, Resource]:
    return {each["name"]: each for each in await api.all_of("server_types")}


def _offer(kind: Resource | None, location: str) -> Resource | None:
    return next((each for each in kind["locations"] if each["name"] == location), None) if kind else None


def _can_be_had(offer: Resource | None) -> bool:
    return bool(offer and offer.get("available", True) and not offer["deprecation"])


def _last_day(offer: Resource) -> datetime | None:
    """When a type in one location, or an image, can no longer be ordered."""
    notice = offer.get("deprecation")
    return datetime.fromisoformat(notice["unavailable_after"]) if notice else None


def type_problems(types: Mapping[str, Resource], name: str, size: str, location: str) -> Iterator[Problem]:
    """Yields why no server of this type can be had now, or a warning that it soon cannot."""
    kind = types.get(size)
    if _can_be_had(offer := _offer(kind, location)):
        return
    here = [other for other, each in types.items() if _can_be_had(_offer(each, location))]
    elsewhere = [each["name"] for each in kind["locations"] if _can_be_had(each)] if kind else []
    remedy = f"Choose another `size`; {location} has {', '.join(here)}." if here else "Choose another `location`."
    remedy += f" {size} can be had in {', '.join(elsewhere)}." if elsewhere else ""
    if not offer:
        yield Problem(name, "type", f"Hetzner has no type {size}" + (f" in {location}" if kind else ""), remedy)
        return
    end = _last_day(offer)
    if end and end <= datetime.now(UTC):
        yield Problem(name, "type", f"{size} was retired in {location} on {end.date()}", remedy)
    elif not offer.get("available", True):
        yield Problem(name, "stock", f"{size} is sold out in {location}", remedy)
    elif end:
        yield Problem(name, "type", f"{size} will be retired in {location} on {end.date()}", remedy, warning=True)


async def _token_problems(api: Hetzner) -> AsyncIterator[Problem]:
    """Nothing shows a token's rights. This request is refused in any case, and the reason tells them."""
    try:
        await api.request("POST", "/ssh_keys", {})
    except HetznerError as error:
        if error.code == "token_readonly":
            yield Problem(_ALL, "rights", "the token may only read", error.remedy)
        elif error.code != "invalid_input":
            raise


class _Checks:
    def __init__(self, api: Hetzner, identity: str, types: Mapping[str, Resource]) -> None:
        self._api, self._identity, self._types = api, identity, types
        self._images: dict[tuple[str, str], Resource | None] = {}

    def _is_ours(self, resource: Resource) -> bool:
        return bool(resource["labels"].get(labels.CLUSTER) == self._identity)

    async def run(self, plan: Plan, replaced: Collection[str]) -> AsyncIterator[Problem]:
        servers = await self._api.all_of("servers")
        running = {
            each["labels"].get(labels.NODE): each["server_type"]["name"] for each in filter(self._is_ours, servers)
        }
        for name, wanted in (plan.servers | plan.groups).items():
            is_group = name not in plan.servers
            is_made = is_group or name in replaced or name not in running
            is_settled = not is_made and running[name] == wanted.type
            for problem in type_problems(self._types, name, wanted.type, wanted.location):
                # A server keeps running on any type, and the autoscaler tries again when one is sold out.
                is_harmless = is_settled or (is_group and problem.check == "stock")
                if not (is_settled and problem.check == "stock"):
                    yield dataclasses.replace(problem, warning=problem.warning or is_harmless)
            if is_made and wanted.type in self._types and (fault := await self._image_problem(name, wanted)):
                yield fault
        async for problem in self._limits(plan, servers, len({*replaced, *(plan.servers.keys() - running.keys())})):
            yield problem

    async def _image(self, image: str, architecture: str) -> Resource | None:
        if (image, architecture) not in self._images:
            if image.isdigit():
                found = await self._api.get("images", image)
            else:
                query = {"name": image, "architecture": architecture, "include_deprecated": "true"}
                found = next(iter(await self._api.all_of("images", **query)), None)
            self._images[image, architecture] = found
        return self._images[image, architecture]

    async def _image_problem(self, name: str, wanted: PlannedServers) -> Problem | None:
        kind, remedy = self._types[wanted.type], "Choose another `image`; `hcloud image list` lists them."
        image = await self._image(wanted.image, kind["architecture"])
        if not image or image["architecture"] != kind["architecture"]:
            cause = f"Hetzner has no image {wanted.image} for {kind['architecture']}, which {wanted.type} runs"
            return Problem(name, "image", cause, remedy)
        if image["disk_size"] > kind["disk"]:
            cause = f"the image {wanted.image} needs {image['disk_size']:g} GB, and {wanted.type} has {kind['disk']:g}"
            return Problem(name, "image", cause, "Choose a larger `size`.")
        if end := _last_day(image):
            is_offered = end > datetime.now(UTC)
            cause = f"the image {wanted.image} {'will be' if is_offered else 'was'} retired on {end.date()}"
            return Problem(name, "image", cause, remedy, warning=is_offered)
        return None

    async def _limits(self, plan: Plan, servers: list[Resource], new: int) -> AsyncIterator[Problem]:
        groups = sum(not self._is_ours(each) for each in await self._api.all_of("placement_groups"))
        if groups + plan.placement_groups > _PLACEMENT_GROUPS:
            cause = (
                f"a project holds {_PLACEMENT_GROUPS} placement groups: "
                f"the stack needs {plan.placement_groups}, and others have {groups}"
            )
            yield Problem(_ALL, "limit", cause, "Give the cluster a project of its own.")
        others = sum(not (self._is_ours(each) or is_autoscaled_by(each, self._identity)) for each in servers)
        most = others + len(plan.servers) + sum(group.max for group in plan.groups.values())
        if len(servers) <= _NEW_ACCOUNTS_SERVERS < most:
            cause = f"the project will hold up to {most} servers, and a new account may have only about 5"
            remedy = "The API does not show your limits. See them, and ask for more, under Limits in Hetzner's console."
            yield Problem(_ALL, "limit", cause, remedy, warning=True)
        left, needed = self._api.remaining, _REQUESTS_PER_SERVER * (new + 2)
        if left is not None and left < needed:
            cause = f"the project has {left} of its hourly requests left, and a run needs about {needed}"
            remedy = "It regains one each second. Wait, and give each cluster a project of its own."
            yield Problem(_ALL, "requests", cause, remedy, warning=True)


async def find_problems(spec: ProjectCheckSpec) -> list[Problem]:
    api = Hetzner(spec.token)
    try:
        checks = _Checks(api, spec.identity, await server_types(api))
    except HetznerError as error:
        if error.code != "unauthorized":
            raise
        return [Problem(_ALL, "token", "Hetzner does not know this token", error.remedy)]
    found = [problem async for problem in _token_problems(api)]
    found += allowed_networks.problems(_ALL, spec.allowed_networks)
    return found + [problem async for problem in checks.run(spec.plan, spec.replaced)]


def check(settings: Settings, config: Mapping[str, str], resources: Sequence[Mapping[str, Any]]) -> list[Problem]:
    """Returns the problems, for `slipway check`. `resources` is the stack's state."""
    assert settings.hetzner
    run = rollout.plan(settings, resources)
    identity = next((each["inputs"]["identity"] for each in resources if each["type"] == PROJECT_CHECK), "")
    spec = ProjectCheckSpec(
        token=settings.hetzner.token,
        identity=identity,
        plan=Plan.of(settings, run.bastion),
        allowed_networks=settings.hetzner.allowed_networks,
        replaced=[*run.replaced, *run.waiting],
    )
    return asyncio.run(find_problems(spec))


class ProjectCheck(Handler[ProjectCheckSpec, PropertyModel]):
    """Every server waits for it, so none is deleted for a successor that cannot be had."""

    spec, state = ProjectCheckSpec, PropertyModel

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        edits = properties.changes(olds, news, ["plan", "allowedNetworks"])
        return edits or ([Change(("replaced",))] if news.get("replaced") else [])

    async def _check(self, op: Operation, spec: ProjectCheckSpec, *, is_preview: bool = False) -> PropertyModel:
        await op.step("asking Hetzner")
        found = await find_problems(spec)
        # A review may well run with a token that only reads.
        errors = [each for each in found if not (each.warning or (is_preview and each.check == "rights"))]
        for each in problems.grouped(each for each in found if each not in errors):
            await op.warn(f"{each.host}: {each.cause}. {each.remedy}")
        if errors:
            op.current_step = ""
            raise problems.refusal("This stack would not work on Hetzner, so no server has been touched.", errors)
        return PropertyModel()

    async def preview_create(self, op: Operation, news: Properties) -> Properties:
        await self.preview_update(op, news)
        return {}

    async def preview_update(self, op: Operation, news: Properties) -> None:
        await self._check(op, ProjectCheckSpec.model_validate(news), is_preview=True)

    async def create(self, op: Operation, spec: ProjectCheckSpec) -> PropertyModel:
        return await self._check(op, spec)

    async def update(
        self, op: Operation, spec: ProjectCheckSpec, state: PropertyModel, old: ProjectCheckSpec
    ) -> PropertyModel:
        return await self._check(op, spec)
