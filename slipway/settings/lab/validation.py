"""Validation of `lab.images` and `lab.machines`."""

import difflib
from collections.abc import Iterator

from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.lab import LabMachine, image_archives
from slipway.settings.stack import Settings

_RELEASE_WITH_CONTAINERD = {"1.6": "12", "1.7": "13"}


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    for index, archive in enumerate(settings.lab.images if settings.lab else ()):
        try:
            image_archives.find([archive])
        except (ValueError, OSError) as error:
            yield ValidationIssue(("lab", "images", index), str(error))
    for name, machine in settings.lab.machines.items() if settings.lab else ():
        path = ("lab", "machines", name)
        if name not in settings.nodes:
            close = difflib.get_close_matches(name.lower(), settings.nodes, n=1)
            remedy = f"did you mean `{close[0]}`?" if close else "add the node, or remove this"
            yield ValidationIssue(path, f"there is no node of this name; {remedy}", (("nodes", "*"), ("pools", "*")))
        elif not machine.model_fields_set:
            yield ValidationIssue(
                path, "sets nothing; for a virtual machine write `vm: {}`, or else remove this", ((*path, "*"),)
            )
        yield from _virtual(path, machine) if machine.vm else _container(path, machine)


def _virtual(path: Path, machine: LabMachine) -> Iterator[ValidationIssue]:
    given = machine.model_dump(exclude_defaults=True)
    if "image" not in given.pop("vm"):
        # The lab's own image is Debian 13, with the repositories of a container.
        given.pop("containerd", None)
        yield from _container(path, LabMachine(containerd=machine.containerd))
    for key in given:
        yield ValidationIssue(
            (*path, key), "is for containers, and a virtual machine gets it from its image; remove it, or `vm`"
        )


def _container(path: Path, machine: LabMachine) -> Iterator[ValidationIssue]:
    lacks, depends_on = f"Debian {machine.debian} has no", ((*path, "debian"),)
    if (release := _RELEASE_WITH_CONTAINERD.get(machine.containerd, machine.debian)) != machine.debian:
        message = f"{lacks} containerd {machine.containerd}; set `debian: {release}`, or remove this"
        yield ValidationIssue((*path, "containerd"), message, depends_on)
    if machine.sudo and machine.debian == "12":
        yield ValidationIssue((*path, "sudo"), f"{lacks} sudo-rs; set `debian: 13`, or remove this", depends_on)
