"""The `slipway` command's entry point."""

import io
import sys

import typer

from slipway.cli import backup, kubeconfig, lab, rehearse, status, validate
from slipway.cli.importing.command import import_
from slipway.cli.review.command import review
from slipway.errors import SlipwayError
from slipway.settings.base import InvalidSettingsError

app = typer.Typer(
    help="Checks stack files and looks after clusters. To change a cluster, edit its file and run `pulumi up`.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
app.command()(validate.validate)
app.command("import")(import_)
app.command()(review)
app.command()(rehearse.rehearse)
app.command()(status.status)
app.command()(kubeconfig.kubeconfig)
app.command()(backup.backup)
app.command()(backup.restore)
app.add_typer(lab.app, name="lab")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a message may quote what the locale cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (SlipwayError, InvalidSettingsError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
