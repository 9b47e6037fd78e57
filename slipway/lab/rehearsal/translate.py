"""Any stack file's settings, rewritten so that they name the lab and nothing real."""

import pathlib
from collections.abc import Sequence
from typing import Any

from slipway import features
from slipway.errors import SlipwayError
from slipway.lab.core import upstream
from slipway.lab.rehearsal import add_ons, bootkube, clouds, hosts, icp, machines, secrets, vms
from slipway.lab.rehearsal.addresses import Layout
from slipway.lab.rehearsal.config import RehearsalConfig
from slipway.settings.core.base import Path, dotted
from slipway.settings.core.leaves import rewritten
from slipway.settings.core.stackfile import StackFile
from slipway.settings.lab import Lab, image_archives

KNOWN_SECTIONS = frozenset(
    {"backup", "bgp", "calico", "cilium", "cluster", "kubeconfig", "lab", "loadBalancer", "nodes", "ssh"}
    | {"charts", "maintenance", "manifests"}
    | {"autoscaler", "bootkube", "icp", "pools"}
    | {cloud.section for cloud in features.CLOUDS}
)
"""Each has been looked through for ways to reach something real. A new section is refused until it has been too."""
_PUBLIC_REGISTRIES = {
    "docker.io": "https://registry-1.docker.io",
    "ghcr.io": "https://ghcr.io",
    "quay.io": "https://quay.io",
    "registry.k8s.io": "https://registry.k8s.io",
}


def translate(
    file: StackFile,
    layout: Layout,
    seed: bytes,
    *,
    run_scripts: bool = False,
    registries: Sequence[str] = (),
    virtual: Sequence[str] = (),
    images: Sequence[pathlib.Path] = (),
) -> RehearsalConfig:
    settings = file.read().require()
    rehearsal = RehearsalConfig(settings.model_dump(exclude_unset=True))
    if unknown := sorted(rehearsal.sections.keys() - KNOWN_SECTIONS):
        raise SlipwayError(f"A rehearsal has nothing to put in the place of {', '.join(unknown)}.")
    if settings.bootkube:
        vms.choose(rehearsal, virtual)
        return bootkube.adapt(rehearsal, file)
    unreadable = secrets.set_aside(rehearsal.sections, file.encrypted)

    given = [*(settings.lab.images if settings.lab else ()), *images]
    archives = [str(pathlib.Path(path).expanduser().absolute()) for path in given]
    try:
        rehearsal.archived = sorted(image_archives.find(archives))
    except (ValueError, OSError) as error:
        raise SlipwayError(f"--images: {error}.") from None

    if settings.kubeconfig:
        machines.invent_cluster(rehearsal, settings)
    if cloud := clouds.adapter_for(rehearsal):
        cloud.move(rehearsal, settings, layout, unreadable)
    elif settings.icp:
        icp.move_servers(rehearsal, settings, layout)
    elif not settings.lab:
        machines.move_to_lab(rehearsal, settings, layout)
    if archives:
        rehearsal.sections["lab"]["images"] = archives
        rehearsal.changed.append(f"these images come from local archives: {', '.join(rehearsal.archived)}")
    vms.choose(rehearsal, virtual)
    machines.describe(rehearsal)
    vms.describe(rehearsal)
    _cut_off(rehearsal)
    if settings.icp:
        icp.adapt(rehearsal, settings.icp, run_scripts=run_scripts)
    else:
        hosts.adapt(rehearsal, run_scripts=run_scripts)
        add_ons.adapt(rehearsal, settings, run_scripts=run_scripts)
    _open_registries(rehearsal, _parse_registries(registries), own=bool(settings.lab))
    if cloud or settings.icp:
        clouds.move_lab_to_site(rehearsal, cloud.registries if cloud else ())

    for path in unreadable:
        if path[0] in rehearsal.sections and path[:2] != ("cluster", "proxy") and path[:2] != ("backup", "s3"):
            rehearsal.changed.append(f"{dotted(path)} is encrypted, and the rehearsal did without its value")
    secrets.generate(rehearsal, seed)
    rehearsal.sections = rewritten(rehearsal.sections, _anchored)
    return rehearsal


def _cut_off(rehearsal: RehearsalConfig) -> None:
    if cluster := rehearsal.get("cluster"):
        cluster["protect"] = False  # it would stop --destroy
    if rehearsal.take("cluster", "adopt"):
        rehearsal.not_run.append("cluster.adopt: the rehearsal builds a new cluster with the same settings")
    if rehearsal.get("cluster", "oidc"):
        rehearsal.not_run.append("logging in through cluster.oidc: lab machines do not reach the issuer")
    if rehearsal.take("cluster", "proxy"):
        rehearsal.not_run.append("cluster.proxy: lab machines reach only the lab's mirror")
    if rehearsal.take("backup", "s3"):
        rehearsal.not_run.append("scheduled backups: backup.s3 is real storage")


def _parse_registries(options: Sequence[str]) -> dict[str, Any]:
    pairs = (option.partition("=") for option in options)
    try:
        lab = Lab.model_validate({"registries": {name: url or f"https://{name}" for name, _, url in pairs}})
    except ValueError:
        raise SlipwayError(
            "--registry takes a registry's host name, and optionally a URL without a login.",
            "Write it as in `gcr.io` or `quay.io=https://mirror.example.net`.",
        ) from None
    return {name: registry.model_dump(exclude_none=True) for name, registry in lab.registries.items()}


def _open_registries(rehearsal: RehearsalConfig, given: dict[str, Any], *, own: bool) -> None:
    """Machines get everything from the lab's mirror, which gets add-ons' images from where the real nodes would."""
    mirrors = {} if own else rehearsal.take("cluster", "mirrors") or {}
    for name in sorted(mirrors.keys() - {"registries"}):
        rehearsal.not_run.append(f"cluster.mirrors.{name}: the binaries come from the lab's mirror")
    for name, mirror in mirrors.get("registries", {}).items():
        if mirror.get("username"):
            rehearsal.not_run.append(f"logging in to the mirror of {name}: the lab's mirror pulls anonymously")
        mirrors["registries"][name] = {key: mirror[key] for key in ("url", "caCert") if mirror.get(key)}
    if not own and rehearsal.take("cluster", "registries"):
        rehearsal.not_run.append("cluster.registries: lab machines reach only the lab's mirror")
    pulls = rehearsal.has_add_ons or rehearsal.pulls_images
    public = {name: {"url": url} for name, url in _PUBLIC_REGISTRIES.items() if pulls}
    lab = rehearsal.sections["lab"]
    wanted = public | mirrors.get("registries", {}) | lab.pop("registries", {}) | given
    if allowed := {name: registry for name, registry in wanted.items() if upstream.may_fetch(registry["url"])}:
        lab["registries"] = allowed
    for name in sorted(name for name in wanted.keys() - allowed.keys() if wanted[name] != public.get(name)):
        rehearsal.not_run.append(f"images from {wanted[name]['url']}: SLIPWAY_OFFLINE forbids downloading them")


def _anchored(path: Path, value: Any) -> Any:
    """The rehearsal has another folder and home. Links lead to what is in the project's folder, but not beyond."""
    is_text = {"values", "cluster", "inline"} & {*path} and path != ("cluster", "audit", "policyFile")
    if isinstance(value, str) and value.startswith(("../", "~/")) and not is_text:
        place = pathlib.Path(value).expanduser()
        return str(place.resolve()) if place.exists() else value
    return value
