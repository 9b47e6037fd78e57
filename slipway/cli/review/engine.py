"""Running a preview through Pulumi's Automation API."""

import pathlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pulumi import automation

from slipway import features
from slipway.cli import deployed
from slipway.cli.review import steps
from slipway.cli.review.assess import assess
from slipway.cli.review.model import Review
from slipway.settings.core import limits


class _Workspace(automation.LocalWorkspace):
    def select_stack(self, stack_name: str) -> None:
        """Does nothing. Selecting a stack would change what the user's next `pulumi up` acts on."""


def _cost(stack: str, events: Sequence[automation.EngineEvent]) -> Iterator[str]:
    previewed = steps.read(events).steps
    for row in features.CLOUDS:
        if row.pricer and (records := [step for step in previewed if step.type in row.review_records]):
            yield from row.pricer(records, lambda: deployed.settings_of(stack, *deployed.configured_sections(stack)))


def review(stack: str, folder: pathlib.Path, *, refresh: bool) -> Review:
    """Previews a stack and returns its Review. A preview writes nothing to state, not even with a refresh."""
    deployed.pulumi_command(None)
    events: list[automation.EngineEvent] = []
    errors: list[str] = []
    try:
        automation.Stack.select(stack, _Workspace(work_dir=str(folder))).preview(
            refresh=refresh, parallel=limits.NODES, color="never", on_event=events.append, on_error=errors.append
        )
    except automation.StackNotFoundError:
        return assess(stack, events, f"There is no stack named {stack}. `pulumi stack init` creates one.")
    except automation.CommandError:
        return assess(stack, events, "\n".join(errors))
    except (automation.InvalidVersionError, RuntimeError) as error:
        return assess(stack, events, str(error))
    result = assess(stack, events)
    return replace(result, cost=tuple(_cost(stack, events))) if result.outcome == "changes" else result
