"""Putting the lab's stand-in for Metal in the place of the real one."""

import json
import uuid
from ipaddress import IPv4Network
from typing import Any

from slipway.lab import debian, images, needs, system, upstream
from slipway.lab.metal import images as stand_in_images
from slipway.lab.metal.site import Doors, Plan, Site
from slipway.lab.network import Lab
from slipway.lab.rehearsal import machines
from slipway.lab.rehearsal.addresses import Layout
from slipway.lab.rehearsal.draft import Draft
from slipway.provider.metal import ADDRESS_VARIABLE
from slipway.settings import metal_roles
from slipway.settings.base import Path
from slipway.settings.cluster import Cluster
from slipway.settings.lab import Lab as LabSettings
from slipway.settings.stack import Settings
from slipway.settings.stackfile import ENCRYPTED

_GATEWAY_METROS = ("am",)
"""The stand-in gives these a site at which devices peer with their gateway, so that both kinds can be rehearsed."""
_SHUT = Doors(api=9, bastion=9, kubernetes=9)
"""For a first preview, which connects to nothing."""


def move(draft: Draft, settings: Settings, layout: Layout, unreadable: list[Path]) -> None:
    """Until `settle`, the draft has a `lab` section, for the rest of the translation to fill."""
    assert settings.metal
    cluster, section = draft.sections["cluster"], draft.sections["metal"]
    taken = Settings.model_validate({"cluster": cluster}).networks.values()
    private = (IPv4Network(f"10.{byte}.0.0/24") for byte in range(250, -1, -1))
    layout.cidr = layout.cidr or str(next((n for n in private if not any(map(n.overlaps, taken))), "10.250.0.0/24"))
    draft.sections["lab"] = {"cidr": layout.cidr}

    draft.take("ssh")
    draft.take("cluster", "externalEndpoint")
    for node in draft.sections.get("nodes", {}).values():
        node.pop("privateAddress", None)
    if draft.take("cluster", "endpoint") and settings.cluster:
        draft.changed.append("cluster.endpoint is left out: several control planes get a reserved address")
    if (password := ("metal", "bgpPassword")) in unreadable:
        unreadable.remove(password)
        section["bgpPassword"] = ENCRYPTED
    if metal_roles.controller_reserves(settings):
        section["reservedIps"] = 4
        draft.not_run.append("the cloud controller's reserving of addresses: a reserved block took its place")

    image = stand_in_images.name()
    section |= {"cloudController": {"image": image}, "curlImage": image}
    draft.stand_ins.append("the lab's own API for Metal's, with Debian machines for any plan and system")
    draft.stand_ins.append("a script for Metal's cloud controller, which only initialises Nodes")
    if settings.autoscaler:
        draft.sections["autoscaler"]["image"] = image
        draft.not_run.append("the autoscaler: its pod starts with a stand-in, which adds and removes no node")
    machines.use_lab_versions(draft)


def settle(draft: Draft) -> None:
    """Lab machines' needs become ordinary settings, since no `lab` section is left to supply them."""
    draft.site = lab = LabSettings.model_validate(draft.take("lab"))
    cluster = needs.settings_for_lab_machines(
        Cluster.model_validate(draft.sections["cluster"]), lab.gateway, lab.registries
    )
    draft.sections["cluster"] = cluster.model_dump(exclude_defaults=True) | {
        "podCidr": cluster.pod_cidr,
        "serviceCidr": cluster.service_cidr,
    }


def start(draft: Draft, lab: Lab, say: system.Say) -> None:
    assert draft.site
    settings = Settings.model_validate(draft.sections)
    assert settings.metal
    assert settings.cluster
    supplies = debian.supplies(say)
    stand_in_images.stock(say)
    say("Starting the stand-in for Metal")
    lab.start()
    lab.stock(supplies, images.release(settings.cluster.version, supplies, say), upstream.store())
    upstream.connect(lab, draft.site.registries)
    site = Site(lab)
    if settings.metal.project_id and not site.ledger.exists():
        project = {"id": settings.metal.project_id, "name": "existing", "organization": {"id": str(uuid.uuid4())}}
        site.ledger.write_text(json.dumps({"projects": {project["id"]: {**project, "bgp_config": {}}}}))
    plan = Plan(
        token=settings.metal.auth_token.get_secret_value(),
        kubernetes_port=settings.cluster.api_port,
        multihop=settings.metal.metro not in _GATEWAY_METROS,
        pod_network=settings.cluster.pod_cidr if draft.lends_pod_network else "",
    )
    site.open(plan, say)


def connect(draft: Draft, lab: Lab | None) -> dict[str, str]:
    """Leads the stack to the site's ports on loopback. Returns the variables that Pulumi needs for that."""
    doors = Site(lab).doors if lab else _SHUT
    bastion: dict[str, Any] = {"address": "127.0.0.1", "port": doors.bastion, "user": "root"}
    draft.sections["ssh"] = {"bastion": bastion | ({"privateKeyFile": str(lab.key_file)} if lab else {})}
    draft.sections["cluster"]["externalEndpoint"] = f"127.0.0.1:{doors.kubernetes}"
    return {ADDRESS_VARIABLE: f"http://127.0.0.1:{doors.api}"}
