"""Settings that the cluster, a pool and a node can each give, and the one rule by which they merge."""

from typing import Any, Self

from slipway.maps import merged
from slipway.settings.core.base import Model


class Layered(Model):
    """Its fields are maps, `Layered` sections, or values that are None unless given."""

    def under(self, narrower: Any) -> Self:
        """Merges a pool's or a node's settings over these. Maps merge by key; any other value that is given wins."""
        shared = type(self).model_fields.keys() & type(narrower).model_fields.keys()
        update = {name: _merge(getattr(self, name), getattr(narrower, name)) for name in shared}
        return self.model_copy(update=update)


def _merge(wide: Any, narrow: Any) -> Any:
    if isinstance(wide, Layered):
        return wide.under(narrow)
    if isinstance(wide, dict):
        return merged(wide, narrow)
    return wide if narrow is None else narrow
