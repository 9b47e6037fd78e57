"""Running a preview through Pulumi's Automation API."""

import pathlib
import subprocess

from pulumi import automation

from slipway.cli import deployed
from slipway.cli.review.assess import assess
from slipway.cli.review.model import Review
from slipway.errors import SlipwayError
from slipway.settings import limits


class _Workspace(automation.LocalWorkspace):
    def select_stack(self, stack_name: str) -> None:
        """Every command names its stack. Selecting one would change what the user's next `pulumi up` acts on."""


def selected_stack() -> str:
    """Pulumi's own messages go to the terminal."""
    command = deployed.pulumi_command(None, "--non-interactive", "stack", "--show-name")
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise SlipwayError("Cannot tell which stack to review.", "Run this in the project's folder, with --stack.")
    return result.stdout.strip()


def review(stack: str, folder: pathlib.Path, *, refresh: bool) -> Review:
    """A preview writes nothing to state, not even with a refresh."""
    deployed.pulumi_command(None)
    events: list[automation.EngineEvent] = []
    complaints: list[str] = []
    try:
        automation.Stack.select(stack, _Workspace(work_dir=str(folder))).preview(
            refresh=refresh, parallel=limits.NODES, color="never", on_event=events.append, on_error=complaints.append
        )
    except automation.StackNotFoundError:
        return assess(stack, events, f"There is no stack named {stack}. `pulumi stack init` creates one.")
    except automation.CommandError:
        return assess(stack, events, "\n".join(complaints))
    except (automation.InvalidVersionError, RuntimeError) as error:
        return assess(stack, events, str(error))
    return assess(stack, events)
