"""Replaces Metal with the lab's fake in a rehearsal."""

import json
import pathlib
import uuid
from typing import Any

from slipway.lab.core import archives, system
from slipway.lab.core.network import Lab
from slipway.lab.fakes.metal.images import IMAGE
from slipway.lab.fakes.metal.site import LoopbackPorts, Plan, Site
from slipway.lab.rehearsal import clouds, machines
from slipway.lab.rehearsal.addresses import Layout
from slipway.lab.rehearsal.config import RehearsalConfig
from slipway.provider.metal.api import ADDRESS_VARIABLE
from slipway.settings.core.base import ENCRYPTED, Path
from slipway.settings.metal import resolved as metal_resolved
from slipway.settings.stack import Settings

_GATEWAY_METROS = ("am",)
"""The fake gives these a site at which devices peer with their gateway, so that both kinds can be rehearsed."""
_CLOSED_PORTS = LoopbackPorts(api=9, bastion=9, kubernetes=9)
"""For a first preview, which connects to nothing."""


def move(rehearsal: RehearsalConfig, settings: Settings, layout: Layout, unreadable: list[Path]) -> None:
    """Until `clouds.move_lab_to_site`, there is a `lab` section for the translation to fill."""
    assert settings.metal
    cluster, section = rehearsal.sections["cluster"], rehearsal.sections["metal"]
    taken = Settings.model_validate({"cluster": cluster}).networks.values()
    layout.cidr = layout.cidr or clouds.free_network(taken, 24)
    rehearsal.sections["lab"] = {"cidr": layout.cidr}

    rehearsal.take("ssh")
    rehearsal.take("cluster", "externalEndpoint")
    for node in rehearsal.sections.get("nodes", {}).values():
        node.pop("privateAddress", None)
    if rehearsal.take("cluster", "endpoint") and settings.cluster:
        rehearsal.changed.append("cluster.endpoint is left out: several control planes get a reserved address")
    if len(settings.control_planes) > 1 and not metal_resolved.reserves_endpoint(settings):
        section.pop("reserveEndpoint", None)
        if rehearsal.take("cluster", "localProxy") or not (settings.cluster and settings.cluster.endpoint):
            rehearsal.changed.append("a reserved address takes the place of the local proxies and `externalEndpoint`")
    if (password := ("metal", "bgpPassword")) in unreadable:
        unreadable.remove(password)
        section["bgpPassword"] = ENCRYPTED
    if metal_resolved.controller_reserves(settings):
        section["reservedIps"] = 4
        rehearsal.not_run.append("the cloud controller's reserving of addresses: a reserved block took its place")

    image = IMAGE.name
    section |= {"cloudController": {"image": image}, "curlImage": image}
    rehearsal.fakes.append("the lab's own API for Metal's, with Debian machines for any plan and system")
    rehearsal.fakes.append("a script for Metal's cloud controller, which only initialises and deletes Nodes")
    machines.use_lab_versions(rehearsal)
    if not clouds.real_autoscaler(rehearsal):
        clouds.idle_autoscaler(rehearsal, image)


def start(rehearsal: RehearsalConfig, lab: Lab, say: system.Say) -> None:
    settings = Settings.model_validate(rehearsal.sections)
    assert settings.metal
    assert settings.cluster
    IMAGE.publish_images(say)
    say("Starting the fake Metal")
    clouds.start_mirror(rehearsal, lab, say)
    site = Site(lab)
    if settings.metal.project_id and not site.state_file.exists():
        project = {"id": settings.metal.project_id, "name": "existing", "organization": {"id": str(uuid.uuid4())}}
        site.state_file.write_text(json.dumps({"projects": {project["id"]: {**project, "bgp_config": {}}}}))
    plan = Plan(
        token=settings.metal.auth_token.get_secret_value(),
        kubernetes_port=settings.cluster.api_port,
        multihop=settings.metal.metro not in _GATEWAY_METROS,
        pod_network=settings.cluster.pod_cidr if rehearsal.lends_pod_network else "",
    )
    site.open(plan, say)
    if image := clouds.real_autoscaler(rehearsal):
        # It calls api.equinix.com and nothing else. Inside the lab, that is the fake.
        archives.add_files(lab, image, {"etc/ssl/certs/slipway-lab.crt": site.certificate.read_bytes()})


def connect(rehearsal: RehearsalConfig, lab: Lab | None, spare: pathlib.Path) -> dict[str, str]:
    """Leads the stack to the site's ports on loopback. Returns the variables that Pulumi needs for that."""
    loopback_ports = Site(lab).loopback_ports if lab else _CLOSED_PORTS
    bastion: dict[str, Any] = {"address": "127.0.0.1", "port": loopback_ports.bastion, "user": "root"}
    rehearsal.sections["ssh"] = {"bastion": bastion | ({"privateKeyFile": str(lab.key_file)} if lab else {})}
    rehearsal.sections["cluster"]["externalEndpoint"] = f"127.0.0.1:{loopback_ports.kubernetes}"
    return {ADDRESS_VARIABLE: f"http://127.0.0.1:{loopback_ports.api}"}


ADAPTER = clouds.Adapter(
    move=move,
    start=start,
    connect=connect,
    default_variables={ADDRESS_VARIABLE: f"http://127.0.0.1:{_CLOSED_PORTS.api}"},
    secret_formats={("metal", "bgpPassword"): lambda digits: f"Gg0{digits[:17]}"},
)
