"""Steps that change hosts and clusters. Each can be run twice."""

import importlib.util
import sys
from types import ModuleType
from typing import TYPE_CHECKING

if not TYPE_CHECKING:

    def __getattr__(name: str) -> ModuleType:
        """A module from here runs when it is first used. A preview uses none, and is spared SSH and all the rest."""
        if not (spec := importlib.util.find_spec(f"{__name__}.{name}")):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if spec.name not in sys.modules:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            sys.modules[spec.name] = globals()[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(globals()[name])
        return sys.modules[spec.name]
