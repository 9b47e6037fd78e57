"""Decisions, as pure functions of facts."""

from typing import TYPE_CHECKING

from slipway import lazy

if not TYPE_CHECKING:
    __getattr__ = lazy.submodules(__name__)  # most previews use only a few of them
