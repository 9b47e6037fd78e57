"""Rotating the cluster's CAs and the service-account key. docs/internals/ca-rotation.md explains the order.

`keys`, `progress`, `own_files` and `evictions` only decide. `rotation` acts, through `pods` and `objects`, for the
Cluster resource (`cluster_part`) and for the CaRotation.
"""

from typing import TYPE_CHECKING

from slipway import lazy

if not TYPE_CHECKING:
    __getattr__ = lazy.submodules(__name__)  # most previews use none of them, and cryptography is slow to import
