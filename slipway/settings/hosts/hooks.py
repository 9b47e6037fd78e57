"""The `hooks` of the cluster, a pool or a node: the user's scripts around each drain."""

from typing import Annotated, Literal

from pydantic import Field

from slipway.settings.core.base import Model
from slipway.settings.core.layers import Layered
from slipway.settings.core.scalars import Duration, Text, spelled
from slipway.settings.core.short_forms import ShortForm


class Hook(Model):
    script: Text = Field(
        description="Runs as root under bash, or its `#!` line. An empty one leaves out a wider hook.",
        examples=["systemctl stop my-agent"],
    )
    run_on: Annotated[Literal["node", "control-plane"], spelled("node", "control-plane")] = Field(
        "node", description="Where it runs. On a control plane, `kubectl` works."
    )
    timeout: Duration = Field("30m", description="How long it may take.")


_Hook = Annotated[Hook, ShortForm(lambda it: {"script": it} if isinstance(it, str) else it, key="script")] | None


class Hooks(Layered):
    before_drain: _Hook = Field(None, description="Before the node is cordoned. A lone text is short for `script`.")
    after_drain: _Hook = Field(None, description="Once it is drained, before it is upgraded, patched or reset.")
    before_uncordon: _Hook = Field(None, description="Once it is upgraded and Ready, before it takes pods again.")
    after_uncordon: _Hook = Field(None, description="Once it takes pods again. The next node waits for it.")

    @property
    def given(self) -> dict[str, Hook]:
        """The hooks that have a script, by their names in a stack file."""
        hooks = {field.alias or name: getattr(self, name) for name, field in type(self).model_fields.items()}
        return {name: hook for name, hook in hooks.items() if hook and hook.script.strip()}
