"""The `slipway` command's entry point."""

import copy
import importlib.metadata
import io
import sys
from collections import UserDict
from typing import Annotated, Any

import typer
import typer.core
import typer.main

from slipway import process
from slipway.errors import SlipwayError
from slipway.features import Lazy
from slipway.settings.core.base import InvalidSettingsError

_START, _CHECK, _OPERATE = "Start a project", "Check a change", "Look after a cluster"
_COMMANDS = {
    "init": (_START, Lazy("cli.project.commands:init")),
    "setup": (_START, Lazy("cli.project.commands:setup")),
    "import": (_START, Lazy("cli.importing.command:import_")),
    "schema": (_START, Lazy("cli.schema:schema")),
    "validate": (_CHECK, Lazy("cli.validate:validate")),
    "check": (_CHECK, Lazy("cli.check:check")),
    "review": (_CHECK, Lazy("cli.review.command:review")),
    "rehearse": (_CHECK, Lazy("lab.commands.rehearse:rehearse")),
    "status": (_OPERATE, Lazy("cli.status:status")),
    "etcd": (_OPERATE, Lazy("cli.etcd:app")),
    "kubeconfig": (_OPERATE, Lazy("cli.kubeconfig:kubeconfig")),
    "ssh": (_OPERATE, Lazy("cli.hosts.ssh:ssh")),
    "exec": (_OPERATE, Lazy("cli.hosts.execute:execute")),
    "logs": (_OPERATE, Lazy("cli.hosts.logs:logs")),
    "support": (_OPERATE, Lazy("cli.hosts.support:support")),
    "backup": (_OPERATE, Lazy("cli.backup:backup")),
    "restore": (_OPERATE, Lazy("cli.backup:restore")),
    "snapshot-key": (_OPERATE, Lazy("cli.backup:print_snapshot_key")),
    "lab": (_CHECK, Lazy("lab.commands.lab:app")),
}
"""Each command's heading in the help, and its function or its group of subcommands."""
_LAB_SUMMARIES = {
    "rehearse": "Run a stack file in the lab, under a stack of its own.",
    "lab": "Set up the local lab, and look into a running one.",
}
"""The help lists the lab's commands with these, and so does not load the lab."""


class _LazyCommands(UserDict[str, Any]):
    """Imports a command when it is looked up, so that running one loads no other."""

    def __getitem__(self, name: str) -> Any:
        panel, target = self.data[name]
        holder, command = typer.Typer(rich_markup_mode="markdown"), target.load()
        if isinstance(command, typer.Typer):
            holder.add_typer(command, name=name, rich_help_panel=panel)
        else:
            holder.command(name, rich_help_panel=panel)(command)
        return typer.main.get_group(holder).commands[name]


class _Group(typer.core.TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _LazyCommands(_COMMANDS)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        listed = copy.copy(self)
        listed.commands = {
            name: typer.core.TyperCommand(name, help=_LAB_SUMMARIES[name], rich_help_panel=panel)
            if name in _LAB_SUMMARIES
            else self.commands[name]
            for name, (panel, _) in _COMMANDS.items()
        }
        typer.core.TyperGroup.format_help(listed, ctx, formatter)


app = typer.Typer(
    cls=_Group,
    help="Checks stack files and looks after clusters. To change a cluster, edit its file and run `pulumi up`.",
    epilog="New here? `slipway init DIR` writes a project that runs in the lab. Each command has its own `--help`.",
    context_settings={"help_option_names": ["--help", "-h"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"slipway {importlib.metadata.version('slipway')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    process.configure()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a message may quote what the locale cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (SlipwayError, InvalidSettingsError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
