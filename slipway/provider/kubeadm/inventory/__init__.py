"""Compares hosts and the cluster with their inventories, and repairs them. The decisions are in decide/*drift.py."""

from typing import TYPE_CHECKING

from slipway import lazy

if not TYPE_CHECKING:
    __getattr__ = lazy.submodules(__name__)  # most previews use only a few of them
