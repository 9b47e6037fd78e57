"""Giving a host the user's files, packages, sysctls and modules, and taking away those that are no longer wanted."""

from slipway.provider import host_steps
from slipway.provider.act import hosts
from slipway.provider.decide import fitness, plan
from slipway.provider.facts import HostFacts
from slipway.provider.handler import Operation
from slipway.provider.remote import Remote
from slipway.provider.specs import Customisation, HostSpec


def digest(spec: HostSpec) -> str:
    own = spec.model_dump(include=set(Customisation.model_fields), exclude_defaults=True)
    return plan.digest(own) if own else ""


async def differences(remote: Remote, spec: HostSpec, facts: HostFacts) -> str:
    """Empty if the host is as its settings say."""
    if facts.stamp.customised != digest(spec):
        return "it has other host settings"
    if not facts.stamp.customised:
        return ""
    found = await remote.run("host-check", limit=120, family=fitness.platform(facts).family, packages=spec.packages)
    return "; ".join(found.splitlines())


async def _run(op: Operation, remote: Remote, what: str, step: host_steps.Step) -> None:
    await op.step(what)
    script, values = step
    for line in (await remote.run(script, limit=2400, **values)).splitlines():
        await op.warn(f"{remote.name}: {line}")


async def begin(op: Operation, remote: Remote, spec: HostSpec) -> None:
    """Before anything is downloaded, since a file may name a repository or an authority."""
    await hosts.stamp(remote, customised="unfinished")
    await _run(op, remote, "writing its files", host_steps.files(spec, early=True))


async def finish(op: Operation, remote: Remote, spec: HostSpec, facts: HostFacts) -> None:
    """Packages bring owners and modules, files give modules their options, and modules bring sysctls."""
    packages = host_steps.packages(spec, spec.settings, fitness.platform(facts).family, spec.needs)
    await _run(op, remote, "installing its packages", packages)
    await _run(op, remote, "writing its files", host_steps.files(spec))
    await _run(op, remote, "applying its modules and sysctls", host_steps.kernel(spec))
    await hosts.stamp(remote, customised=digest(spec))
