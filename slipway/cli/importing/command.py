"""The command line of `slipway import`."""

import pathlib
from typing import Annotated

import typer

from slipway.errors import SlipwayError


def import_(
    output: Annotated[
        pathlib.Path, typer.Option("--output", "-o", metavar="STACK_FILE", help="Such as Pulumi.prod.yaml.")
    ],
    file: Annotated[
        pathlib.Path | None,
        typer.Argument(
            metavar="PATH", help="A Kubespray inventory, or a file of k0sctl, KubeOne, hetzner-k3s or Terraform."
        ),
    ] = None,
    more: Annotated[
        list[pathlib.Path] | None,
        typer.Argument(help="Further such files, whose values win, or KubeOne's Terraform output.", show_default=False),
    ] = None,
    module: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="kubespray, k0sctl, kubeone, hetzner-k3s, calico, cilium, icp or metal; by default the files tell.",
        ),
    ] = None,
    stack: Annotated[
        str | None,
        typer.Option("--stack", "-s", help="The stack's full name, if it has an organization: ORG/STACK."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the settings of a stack file that exists.")] = False,
    skip_secrets: Annotated[
        bool, typer.Option("--skip-secrets", help="Leave placeholders for secrets, and do not run Pulumi.")
    ] = False,
    from_cluster: Annotated[
        list[str] | None,
        typer.Option(metavar="USER@HOST", help="Read a kubeadm cluster through this control plane. Repeat for nodes."),
    ] = None,
    bastion: Annotated[str | None, typer.Option(metavar="USER@HOST", help="With --from-cluster: a jump host.")] = None,
    ssh_key: Annotated[str | None, typer.Option(metavar="FILE", help="With --from-cluster: the key to use.")] = None,
) -> None:
    """Write a stack file from another tool's files or a live cluster. Exits with 1 if the file needs fixing."""
    from slipway.cli.importing import writer

    writer.check_output(output, force=force)
    if file and (from_cluster or bastion or ssh_key):
        raise SlipwayError("A file and a cluster cannot be imported together.", "Name one of them.")
    if from_cluster:
        from slipway.cli.importing import live

        imported = live.read(from_cluster, bastion=bastion, key_file=ssh_key)
    elif file:
        from slipway.cli.importing import terraform, tools

        files, project = [file, *(more or [])], writer.project_of(output)
        imported = tools.read(files, project, module) or terraform.read(files, project, module)
    else:
        raise SlipwayError(
            "There is nothing to import.",
            "Name a file of Kubespray, k0sctl, KubeOne, hetzner-k3s or Terraform, or give --from-cluster.",
        )
    raise typer.Exit(0 if writer.write(imported, output, stack=stack, force=force, skip_secrets=skip_secrets) else 1)
