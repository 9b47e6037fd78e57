"""Protection from `pulumi destroy` that still lets nodes be removed."""

from collections.abc import Sequence

import pulumi


class DestroyGuard(pulumi.ComponentResource):
    """Depends on everything, so a destroy meets it first, and stops there while it is `enabled`.

    Pulumi's `protect` on the nodes themselves would also forbid removing one. Declare this whether it is
    enabled or not: a protected resource that leaves the program cannot be deleted.
    """

    def __init__(self, name: str, *, guarded: Sequence[pulumi.Resource], enabled: bool) -> None:
        options = pulumi.ResourceOptions(depends_on=list(guarded), protect=enabled)
        super().__init__("slipway:index:DestroyGuard", name, None, options)
        self.register_outputs({})
