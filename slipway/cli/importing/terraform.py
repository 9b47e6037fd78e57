"""Converts Terraform variables files into a stack's sections, with the converter for their module."""

import pathlib
from collections.abc import Sequence
from typing import Any

from slipway.cli.importing import calico, cilium, icp, metal, tfvars
from slipway.cli.importing.result import Imported
from slipway.cli.importing.tools import TOOLS
from slipway.cli.importing.variables import Module, Variables
from slipway.errors import SlipwayError

MODULES = {"calico": calico.MODULE, "cilium": cilium.MODULE, "icp": icp.MODULE, "metal": metal.MODULE}


def read(files: Sequence[pathlib.Path], project: pathlib.Path, module_name: str | None = None) -> Imported:
    values = [tfvars.read(file) for file in files]
    names = " and ".join(file.name for file in files)
    module = _named(module_name) if module_name else _detected({name for each in values for name in each}, names)
    variables = Variables(module, values, files[0].parent, project)
    sections = _pruned(module.convert(variables))
    notes = [*_unread(files), *variables.notes]
    if missing := variables.missing:
        notes.insert(
            0,
            f"The files lack {', '.join(missing)}, for which the module has no default. Slipway's own defaults apply, "
            "and may mean another cluster or version. Add what Terraform was given, and import again with --force.",
        )
    return Imported(f"{names}, for {module.title}", sections, variables.left_out, notes)


def _unread(files: Sequence[pathlib.Path]) -> list[str]:
    """Returns a note for each file that Terraform loads automatically and that was not imported."""
    patterns = (f"{name}.tfvars{ending}" for name in ("terraform", "*.auto") for ending in ("", ".json"))
    beside = (each for pattern in patterns for each in sorted(files[0].parent.glob(pattern)))
    unread = [str(each) for each in beside if each.is_file() and not any(map(each.samefile, files))]
    return [f"Terraform also loads {name}, which was not imported. Name it too, if it applies." for name in unread]


def _named(name: str) -> Module:
    if name.lower() not in MODULES:
        raise SlipwayError(f"There is no module {name}.", f"Give --module one of {', '.join([*MODULES, *TOOLS])}.")
    return MODULES[name.lower()]


def _detected(given: set[str], files: str) -> Module:
    """Detects the module from the variables' names. Names that several modules share are ignored."""
    owners = {name: [key for key, module in MODULES.items() if name in module.defaults] for name in given}
    votes = [modules[0] for modules in owners.values() if len(modules) == 1]
    first, second, *_ = sorted(MODULES, key=votes.count, reverse=True)
    if not votes:
        raise SlipwayError(
            f"No variable in {files} tells which configuration it is for.",
            f"If it is for one of {', '.join(MODULES)}, name that with --module.",
        )
    if votes.count(first) < 2 * votes.count(second):
        raise SlipwayError(
            f"There are variables of both {MODULES[first].title} and {MODULES[second].title} in {files}.",
            f"Choose with --module {first} or --module {second}.",
        )
    return MODULES[first]


def _pruned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _pruned(item) for key, item in value.items() if item is not None}
    return value
