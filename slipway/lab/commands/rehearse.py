"""`slipway rehearse`."""

import importlib.metadata
import os
import pathlib
import shlex
from typing import Annotated

import typer

from slipway.errors import SlipwayError
from slipway.lab.core import debian, images, plugins, system, upstream
from slipway.lab.core.artifacts import for_machines
from slipway.lab.fakes import metallb
from slipway.lab.fakes import plugins as fake_plugins
from slipway.lab.rehearsal import bootkube, clouds, icp, vms
from slipway.lab.rehearsal.config import RehearsalConfig
from slipway.lab.rehearsal.translate import translate
from slipway.lab.rehearsal.workspace import Workspace
from slipway.settings.core.stackfile import StackFile
from slipway.settings.lab.vm import mebibytes

_MEBIBYTES = {"control-plane": 720, "worker": 250}


def _say(text: str) -> None:
    print(f"==> {text}", flush=True)


def rehearse(
    file: Annotated[pathlib.Path, typer.Argument(help="A stack file, such as Pulumi.prod.yaml.")],
    preview: Annotated[bool, typer.Option("--preview", help="Only show the plan.")] = False,
    destroy: Annotated[bool, typer.Option("--destroy", help="Remove this file's rehearsal.")] = False,
    run_scripts: Annotated[
        bool, typer.Option("--run-scripts", help="Run the file's scripts, which can reach whatever this computer can.")
    ] = False,
    registry: Annotated[
        list[str] | None, typer.Option(metavar="NAME[=URL]", help="One more registry to fill the lab's mirror from.")
    ] = None,
    archives: Annotated[
        list[pathlib.Path] | None,
        typer.Option("--images", metavar="PATH", help="Take images from this archive, or from a folder of archives."),
    ] = None,
    vm: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE[=IMAGE]", help="Make this node a virtual machine, from a cloud image or Debian's."),
    ] = None,
) -> None:
    """Run a stack file in the lab, under a stack of its own. Run it again after an edit to rehearse that edit."""
    if preview and destroy:
        raise SlipwayError("--preview and --destroy do not go together.", "Choose one.")
    workspace = Workspace.of(file)
    if bootkube.needs_root(workspace, file, destroy=destroy):
        system.require_root()
    if destroy:
        _destroy(workspace, file)
        return

    layout, seed = workspace.recall()
    config = translate(
        StackFile.load(file),
        layout,
        seed,
        run_scripts=run_scripts,
        registries=registry or (),
        virtual=vm or (),
        images=archives or (),
    )
    if not preview and "bootkube" not in config.sections:
        _fetch_artifacts(config)
        workspace.remember(layout, seed)
        if config.site:
            site = workspace.site or workspace.make_site(config.site.cidr, _say)
            if cloud := clouds.adapter_for(config):
                cloud.start(config, site, _say)
            if "icp" in config.sections:
                icp.start(config, site, _say)
    variables = _connect(config, workspace) | vms.variables(config)
    workspace.prepare(_say, add_ons=config.has_add_ons, variables=variables)
    workspace.configure(config.sections)
    _say(f"{'Previewing' if preview else 'Rehearsing'} {file} in the lab")
    status = workspace.pulumi("preview") if preview else workspace.pulumi("up", "--refresh", "--yes", "--skip-preview")

    config.fakes += [f"Slipway's own `{name}` plugin" for name in fake_plugins.used(workspace.folder / "plugins")]
    if config.has_add_ons and upstream.offline():
        usual = importlib.metadata.version("pulumi-kubernetes")
        config.versions.append(
            f"Pulumi's kubernetes plugin, built at about {plugins.KUBERNETES_PLUGIN_VERSION}, not {usual}"
        )
    if not preview and "bootkube" in config.sections:
        print(bootkube.next_steps(workspace, file, finished=status == 0))
    elif not preview:
        _print_next_steps(config, workspace, file, finished=status == 0)
    print(f"\nHow {'the' if preview else 'this'} rehearsal differs from the real stack\n\n{config.report()}")
    raise typer.Exit(1 if status else 0)


def _connect(config: RehearsalConfig, workspace: Workspace) -> dict[str, str]:
    workspace.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if "icp" in config.sections:
        icp.connect(config, workspace.site, workspace.programs)
    cloud = clouds.adapter_for(config)
    return cloud.connect(config, workspace.site, workspace.folder) if cloud else {}


def _fetch_artifacts(config: RehearsalConfig) -> None:
    own = {name: mebibytes(vm.memory) for name, vm in config.vms.items()}
    needed = sum(own.get(name, _MEBIBYTES[node.role]) for name, node in config.nodes.items())
    present = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    if needed > present:
        raise SlipwayError(
            f"These nodes need about {needed} MiB of memory, and this computer has {present}.",
            "Rehearse a copy of the file with fewer nodes, or use --preview.",
        )
    system.install_packages(_say)
    for_machines(config.nodes, config.machines, _say)
    artifacts = debian.artifacts(_say)
    if version := config.get("cluster", "version"):
        images.release(version, artifacts, _say)
    if config.builds_metallb:
        metallb.publish_images(_say)
    if "icp" in config.sections:
        icp.build_artifacts(config, _say)


def _print_next_steps(config: RehearsalConfig, workspace: Workspace, file: pathlib.Path, *, finished: bool) -> None:
    run = shlex.quote(os.path.relpath(workspace.runner))
    ways = [f"{run} slipway lab shell NODE", f"slipway rehearse --destroy {shlex.quote(str(file))}"]
    if finished and "icp" in config.sections:
        ways.insert(0, f"{run} sh -c {shlex.quote(icp.LOGIN)}")
    elif finished:
        workspace.kubeconfig.parent.mkdir(exist_ok=True)
        workspace.kubeconfig.touch(mode=0o600)
        workspace.kubeconfig.write_text(
            system.run(workspace.runner, "pulumi", "stack", "output", "kubeconfig", "--show-secrets")
        )
        ways.insert(0, f"{run} kubectl get pods --all-namespaces")
    print(f"\nThe rehearsal {'is running' if finished else 'failed, and what it made is still there'}. Next:")
    print("\n".join(f"  {way}" for way in ways))
    for lab in [] if finished else workspace.labs:
        if (log := lab.unit("upstream").log).exists() and log.stat().st_size:
            print(f"Some images could not be fetched. {log} says why.")


def _destroy(workspace: Workspace, file: pathlib.Path) -> None:
    if not workspace.folder.exists():
        others = sorted(path.name for path in workspace.folder.parent.glob("*/"))
        print(f"This folder has no rehearsal of {file}." + (f" It has {', '.join(others)}." if others else ""))
        return
    # Everything that a rehearsal makes is inside its lab, so this works however broken the cluster is.
    for lab in workspace.labs:
        lab.destroy()
    workspace.remove()
    print(f"The rehearsal of {file} is gone.")
