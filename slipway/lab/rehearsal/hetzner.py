"""Replaces Hetzner Cloud with the lab's fake in a rehearsal."""

import contextlib
import pathlib

from slipway.contract import hetzner as contract
from slipway.lab.core import archives, debian, system
from slipway.lab.core.network import Lab
from slipway.lab.fakes.hetzner import api, fabric
from slipway.lab.fakes.hetzner.hardware import WithIptables
from slipway.lab.fakes.hetzner.images import IMAGE, SIDECARS
from slipway.lab.fakes.hetzner.site import Plan, Site
from slipway.lab.rehearsal import clouds, machines
from slipway.lab.rehearsal.addresses import Layout
from slipway.lab.rehearsal.config import RehearsalConfig
from slipway.provider.hetzner.api import ADDRESS_VARIABLE
from slipway.settings.core.base import Path
from slipway.settings.hetzner import labels, servers
from slipway.settings.stack import Settings

_CLOSED_PORT = 9
_UNTIL_EXIT = contextlib.ExitStack()


def move(rehearsal: RehearsalConfig, settings: Settings, layout: Layout, unreadable: list[Path]) -> None:
    """Until `clouds.move_lab_to_site`, there is a `lab` section for the translation to fill."""
    assert settings.hetzner
    section = rehearsal.sections["hetzner"]
    rehearsal.sections["lab"] = {"cidr": fabric.CIDR}
    rehearsal.take("ssh")
    rehearsal.take("cluster", "externalEndpoint")
    section["allowedNetworks"] = [*section["allowedNetworks"], fabric.VISITOR]
    rehearsal.changed.append(f"hetzner.allowedNetworks also has {fabric.VISITOR}, from which this computer arrives")
    rehearsal.fakes.append("the lab's own API for Hetzner's, with Debian machines for any type and image")

    controller = clouds.archived(rehearsal, settings.hetzner.images.cloud_controller)
    section["images"] = {
        "cloudController": controller or IMAGE.name,
        "csiDriver": IMAGE.name,
        "csiSidecars": f"docker.io/{SIDECARS}",
    }
    if not controller:
        rehearsal.fakes.append("a script for Hetzner's cloud controller, which only initialises and deletes Nodes")
        rehearsal.not_run.append("LoadBalancer Services: they need the real controller, whose image --images can give")
    rehearsal.not_run.append("volumes: the pods of the CSI driver do nothing")
    machines.use_lab_versions(rehearsal)
    if not clouds.real_autoscaler(rehearsal):
        clouds.idle_autoscaler(rehearsal, IMAGE.name)


def _plan(rehearsal: RehearsalConfig, settings: Settings) -> Plan:
    assert settings.hetzner
    assert settings.cluster
    needed = contract.Plan.of(settings, servers.bastion(settings))
    wanted = [*needed.servers.values(), *needed.groups.values()]
    return Plan(
        token=settings.hetzner.token.get_secret_value(),
        entrance=f"{labels.ROLE}={servers.BASTION}",
        ports=[22, settings.cluster.api_port],
        pod_network=settings.cluster.pod_cidr if rehearsal.lends_pod_network else "",
        offered=sorted({(each.type, each.image, each.location, settings.hetzner.zone) for each in wanted}),
    )


def start(rehearsal: RehearsalConfig, lab: Lab, say: system.Say) -> None:
    settings, site = Settings.model_validate(rehearsal.sections), Site(lab)
    assert settings.hetzner
    IMAGE.publish_images(say)
    debian.root("13", say, WithIptables().software)
    say("Starting the fake Hetzner Cloud")
    clouds.start_mirror(rehearsal, lab, say)
    IMAGE.serve_as(lab, SIDECARS)
    site.open(_plan(rehearsal, settings))
    # The real programs call api.hetzner.cloud. Inside the lab, that is the fake.
    controller = clouds.archived(rehearsal, settings.hetzner.images.cloud_controller)
    for image in filter(None, [controller, clouds.real_autoscaler(rehearsal)]):
        archives.add_files(lab, image, {"etc/ssl/certs/slipway-lab.crt": site.certificate.read_bytes()})


def connect(rehearsal: RehearsalConfig, lab: Lab | None, spare: pathlib.Path) -> dict[str, str]:
    """Leads the stack to the site's ports on loopback. Returns the variables that Pulumi needs for that."""
    plan = _plan(rehearsal, Settings.model_validate(rehearsal.sections))
    ports = Site(lab).loopback_ports if lab else {}
    ssh, kubernetes = (f"127.0.0.1:{ports.get(str(port), _CLOSED_PORT)}" for port in plan.ports)
    rehearsal.sections["hetzner"].setdefault("bastion", {})["externalAddress"] = ssh
    rehearsal.sections["cluster"]["externalEndpoint"] = kubernetes
    if lab:
        Site(lab).offer(plan.offered)
        return {ADDRESS_VARIABLE: f"http://127.0.0.1:{ports['api']}/v1"}
    # A first preview has no lab, and still asks what is in stock.
    empty = _UNTIL_EXIT.enter_context(api.serving(api.Api(token=plan.token)))
    for server in plan.offered:
        empty.project.offer.include(*server)
    return {ADDRESS_VARIABLE: empty.url}


ADAPTER = clouds.Adapter(
    move=move,
    start=start,
    connect=connect,
    default_variables={ADDRESS_VARIABLE: f"http://127.0.0.1:{_CLOSED_PORT}/v1"},
    secret_formats={("hetzner", "token"): lambda digits: digits},
)
