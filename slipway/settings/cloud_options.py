"""The options that a node or a pool can give for its cloud: one field for each row of the feature table."""

import functools
from typing import TYPE_CHECKING, Annotated, TypeVar

from pydantic import Field, create_model

from slipway import features
from slipway.settings.core.base import Model
from slipway.settings.core.effects import Effect

_Options = TypeVar("_Options", bound=Model)
_MODELS = {cloud.section: cloud.node_options.load() for cloud in features.CLOUDS if cloud.node_options}
_SECTIONS = {model: section for section, model in _MODELS.items()}


class _Typed(Model):
    def cloud_options(self, model: type[_Options]) -> _Options:
        """The options for the cloud whose row names this model."""
        options: _Options = getattr(self, _SECTIONS[model])
        return options


if TYPE_CHECKING:
    CloudOptions = _Typed
else:
    CloudOptions = create_model(
        "CloudOptions",
        __base__=_Typed,
        **{
            section: (
                Annotated[model, Effect.OTHER_RESOURCE],
                # The cache makes one default for all nodes, and only when it is needed.
                Field(default_factory=functools.cache(model), description=f"Overrides the `{section}` section."),
            )
            for section, model in _MODELS.items()
        },
    )
