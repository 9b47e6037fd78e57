"""Replaces a cloud with the lab's fake in a rehearsal. This part is the same for every cloud."""

import pathlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network

from slipway import features
from slipway.lab.core import archives, debian, images, system, upstream
from slipway.lab.core.network import Lab
from slipway.lab.rehearsal.addresses import Layout
from slipway.lab.rehearsal.config import RehearsalConfig
from slipway.settings.autoscaler import Autoscaler
from slipway.settings.cluster import Cluster
from slipway.settings.core.base import Path
from slipway.settings.lab import Lab as LabSettings
from slipway.settings.lab import required_settings
from slipway.settings.stack import Settings


@dataclass(frozen=True, kw_only=True)
class Adapter:
    """How a rehearsal puts the lab's fake in the place of one cloud."""

    move: Callable[[RehearsalConfig, Settings, Layout, list[Path]], None]
    """Rewrites the sections, and adds a temporary `lab` section. The list has the secrets that were set aside."""
    start: Callable[[RehearsalConfig, Lab, system.Say], None]
    connect: Callable[[RehearsalConfig, Lab | None, pathlib.Path], dict[str, str]]
    """Points the stack at the fake, and returns variables for Pulumi. A first preview has no lab, only the folder."""
    registries: Collection[str] = ()
    """More registries that its machines pull from the lab's mirror."""
    default_variables: Mapping[str, str] = field(default_factory=dict)
    """Set in every rehearsal, so that nothing reaches the real cloud."""
    secret_formats: Mapping[Path, Callable[[str], str]] = field(default_factory=dict)
    """For secrets that must have a certain form: how to make one from random hexadecimal digits."""


def adapters() -> list[Adapter]:
    return [cloud.rehearsal.load() for cloud in features.CLOUDS]


def adapter_for(rehearsal: RehearsalConfig) -> Adapter | None:
    return next((cloud.rehearsal.load() for cloud in features.CLOUDS if cloud.section in rehearsal.sections), None)


def free_network(taken: Collection[IPv4Network], length: int) -> str:
    private = (IPv4Network(f"10.{byte}.0.0/{length}") for byte in range(250, -1, -1))
    return str(next((each for each in private if not any(map(each.overlaps, taken))), f"10.250.0.0/{length}"))


def archived(rehearsal: RehearsalConfig, image: str) -> str | None:
    """Returns the image, if a local archive holds it under its tag."""
    return image if "@" not in image and rehearsal.has_images(image) else None


def real_autoscaler(rehearsal: RehearsalConfig) -> str | None:
    """Returns the autoscaler's image, if the stack has one and a local archive holds it."""
    if (section := rehearsal.sections.get("autoscaler")) is None:
        return None
    return archived(rehearsal, Autoscaler(image=section.get("image")).image_for(rehearsal.get("cluster", "version")))


def idle_autoscaler(rehearsal: RehearsalConfig, image: str) -> None:
    if "autoscaler" in rehearsal.sections:
        rehearsal.sections["autoscaler"]["image"] = image
        rehearsal.not_run.append("the autoscaler: its pod starts with a fake, which adds and removes no node")


def move_lab_to_site(rehearsal: RehearsalConfig, registries: Collection[str] = ()) -> None:
    """Moves the `lab` section to `rehearsal.site`, and turns what lab machines need into ordinary settings."""
    rehearsal.site = lab = LabSettings.model_validate(rehearsal.take("lab"))
    if "cluster" not in rehearsal.sections:
        return
    if network := next((name for name in ("calico", "cilium") if name in rehearsal.sections), None):
        rehearsal.sections["cluster"]["network"] = network  # or the lab would take it for the routed one
    cluster = required_settings.settings_for_lab_machines(
        Cluster.model_validate(rehearsal.sections["cluster"]), lab.gateway, [*lab.mirrored, *registries]
    )
    rehearsal.sections["cluster"] = cluster.model_dump(exclude_defaults=True) | {
        "podCidr": cluster.pod_cidr,
        "serviceCidr": cluster.service_cidr,
    }


def start_mirror(rehearsal: RehearsalConfig, lab: Lab, say: system.Say) -> None:
    assert rehearsal.site
    artifacts, version = debian.artifacts(say), rehearsal.get("cluster", "version")
    lab.start()
    lab.start_mirror(artifacts, *([images.release(version, artifacts, say)] if version else []), upstream.store())
    archives.serve(lab, rehearsal.site.images, say)
    upstream.connect(lab, rehearsal.site.registries)
