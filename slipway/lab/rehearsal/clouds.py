"""What it takes to put any cloud's stand-in in the place of the real one."""

from collections.abc import Collection
from ipaddress import IPv4Network

from slipway.lab import debian, images, needs, system, upstream
from slipway.lab.network import Lab
from slipway.lab.rehearsal.draft import Draft
from slipway.settings.cluster import Cluster
from slipway.settings.lab import Lab as LabSettings


def free_network(taken: Collection[IPv4Network], length: int) -> str:
    private = (IPv4Network(f"10.{byte}.0.0/{length}") for byte in range(250, -1, -1))
    return str(next((each for each in private if not any(map(each.overlaps, taken))), f"10.250.0.0/{length}"))


def idle_autoscaler(draft: Draft, image: str) -> None:
    if "autoscaler" in draft.sections:
        draft.sections["autoscaler"]["image"] = image
        draft.not_run.append("the autoscaler: its pod starts with a stand-in, which adds and removes no node")


def settle(draft: Draft, registries: Collection[str] = ()) -> None:
    """Lab machines' needs become ordinary settings, since no `lab` section is left to supply them."""
    draft.site = lab = LabSettings.model_validate(draft.take("lab"))
    if "cluster" not in draft.sections:
        return
    cluster = needs.settings_for_lab_machines(
        Cluster.model_validate(draft.sections["cluster"]), lab.gateway, [*lab.registries, *registries]
    )
    draft.sections["cluster"] = cluster.model_dump(exclude_defaults=True) | {
        "podCidr": cluster.pod_cidr,
        "serviceCidr": cluster.service_cidr,
    }


def start_mirror(draft: Draft, lab: Lab, say: system.Say) -> None:
    assert draft.site
    supplies, version = debian.supplies(say), draft.get("cluster", "version")
    lab.start()
    lab.stock(supplies, *([images.release(version, supplies, say)] if version else []), upstream.store())
    upstream.connect(lab, draft.site.registries)
