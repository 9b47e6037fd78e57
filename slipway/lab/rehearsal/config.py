"""A stack's sections while they are rewritten for the lab, with a report of what was changed."""

import pathlib
from dataclasses import dataclass, field
from typing import Any

from slipway import features
from slipway.maps import lookup
from slipway.settings.core.base import Path
from slipway.settings.lab import Lab, LabMachine, image_archives
from slipway.settings.lab.vm import VirtualMachine
from slipway.settings.nodes import Node
from slipway.settings.stack import Settings


@dataclass
class RehearsalConfig:
    sections: dict[str, Any]
    fakes: list[str] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)
    versions: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    builds_metallb: bool = False
    pulls_images: bool = False
    """The cluster's own add-ons need images from public registries."""
    site: Lab | None = None
    """The lab that holds a fake cloud. The stack runs in it, and does not manage it."""
    lends_pod_network: bool = False
    """The fake cloud's machines come with a fake pod network."""
    machine_files: list[pathlib.Path] = field(default_factory=list)
    """Folders that a cloud's fake copies over the root of each new machine."""
    archived: list[str] = field(default_factory=list)
    """The full names of the images that come from local archives."""

    def has_images(self, *references: str) -> bool:
        """Whether local archives hold all of these images."""
        return all(image_archives.full_name(reference) in self.archived for reference in references)

    def take(self, *path: str) -> Any:
        """Removes a setting, and returns it. None if it was not there."""
        holder = self.get(*path[:-1])
        return holder.pop(path[-1], None) if isinstance(holder, dict) else None

    def get(self, *path: str) -> Any:
        return lookup(self.sections, path)

    @property
    def charts(self) -> dict[Path, dict[str, Any]]:
        places = [("calico",), ("calico", "crds"), ("cilium",), ("loadBalancer", "metallb")]
        places += [("charts", name) for name in self.get("charts") or {}]
        return {path: chart for path in places if (chart := self.get(*path)) is not None}

    @property
    def nodes(self) -> dict[str, Node]:
        return Settings.model_validate({key: self.sections.get(key, {}) for key in ("nodes", "pools")}).nodes

    @property
    def machines(self) -> dict[str, LabMachine]:
        return Lab.model_validate({"machines": self.get("lab", "machines") or {}}).machines

    @property
    def vms(self) -> dict[str, VirtualMachine]:
        return {name: machine.vm for name, machine in self.machines.items() if machine.vm}

    @property
    def on_cloud(self) -> bool:
        return any(cloud.section in self.sections for cloud in features.CLOUDS)

    @property
    def has_add_ons(self) -> bool:
        """Whether the stack needs Pulumi's kubernetes plugin. A rehearsal applies no boot assets."""
        has_controller = self.on_cloud and "icp" not in self.sections
        return has_controller or any(row.section in self.sections.keys() - {"bootkube"} for row in features.ADD_ONS)

    def report(self) -> str:
        lists = {
            "Fakes": self.fakes,
            "Changed for the lab": self.changed,
            "Ran at another version": self.versions,
            "Could not run": self.not_run,
        }
        lines = [[f"{title}:", *(f"  - {note}" for note in notes)] for title, notes in lists.items() if notes]
        return "\n".join(line for group in lines for line in group)
