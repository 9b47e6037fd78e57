"""`slipway logs`."""

import contextlib
from typing import Annotated

import typer

from slipway.cli.deployed import Deployed, StackOption
from slipway.cli.hosts import output, selection
from slipway.cli.hosts.selection import NodeArgument


def logs(
    node: NodeArgument,
    unit: Annotated[
        str,
        typer.Argument(
            help="A systemd unit such as `kubelet`, a static pod such as `etcd` or `kube-apiserver`, or `kernel`. "
            "By default the log of Slipway's own steps."
        ),
    ] = "slipway",
    stack: StackOption = None,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many of the last lines to show.")] = 200,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Show new lines too, until Ctrl-C.")] = False,
) -> None:
    """Show a log of one node. It needs only SSH, so it works while the API is down."""
    deployed = Deployed.load(stack)
    target, redact = selection.named(deployed, node), deployed.session.redactor
    shown = output.Lines(lambda text: output.write(redact(text.decode(errors="replace")).encode()))
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(shown):
        deployed.run(
            lambda op: op.remote(node, target.access).stream("logs", shown.add, unit=unit, lines=lines, follow=follow)
        )
