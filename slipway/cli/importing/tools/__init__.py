"""Imports the files of other tools that build clusters. To add one, write its `convert`, and give it a row here."""

import pathlib
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from slipway.cli.importing.result import Imported
from slipway.cli.importing.tools import hetzner_k3s, k0sctl, kubeone, kubespray
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.setting import read_text
from slipway.errors import SlipwayError


@dataclass(frozen=True)
class Tool:
    convert: Callable[[Sequence[pathlib.Path], pathlib.Path], Draft]
    """Takes the files and the project's folder."""
    main: str
    """A pattern that its main file has. It is searched in the text, so that a damaged file is recognised too."""
    companion: str = "(?!)"
    """The same for a file that goes with the main one."""


TOOLS = {
    "hetzner-k3s": Tool(hetzner_k3s.convert, r"(?<![\w.-])masters_pool[\"']?\s*:"),
    "k0sctl": Tool(k0sctl.convert, r"apiVersion\W+k0sctl\.k0sproject\.io/", r"apiVersion\W+k0s\.k0sproject\.io/"),
    "kubeone": Tool(kubeone.convert, r"kind\W+KubeOneCluster\b", r'"kubeone_hosts"\s*:'),
    "kubespray": Tool(kubespray.convert, r"(?<![\w.-])kube[_-](control[_-]plane|master)[\"']?\s*[]:]"),
}
_TERRAFORM = (".tfvars", ".tfvars.json")
_NOT_TERRAFORM = (".yaml", ".yml", ".ini")
_DYNAMIC = re.compile(r"\A#!|^plugin:", re.MULTILINE)
_KINDS = (
    "a Kubespray inventory with the group kube_control_plane, a k0sctl.yaml, a KubeOne manifest, "
    "the file of hetzner-k3s or a .tfvars file"
)


def _text(file: pathlib.Path) -> str:
    """Empty if it cannot be read, which its reader then reports. A pipe is left for the one reading that it allows."""
    with suppress(SlipwayError):
        return read_text(file) if file.is_file() and not file.name.endswith(_TERRAFORM) else ""
    return ""


def _in_folder(folder: pathlib.Path) -> list[pathlib.Path]:
    files = (each for each in sorted(folder.glob("[!.]*")) if each.suffix in (*_NOT_TERRAFORM, ".json", ""))
    texts = {file: text for file in files if not _DYNAMIC.search(text := _text(file))}
    mains = {file: tool for file, text in texts.items() for tool in TOOLS.values() if re.search(tool.main, text)}
    if not mains:
        raise SlipwayError(f"{folder} is a folder in which no file describes a cluster.", f"Name {_KINDS}.")
    main, tool = next(iter(mains.items()))
    companions = [file for file, text in texts.items() if file not in mains and re.search(tool.companion, text)]
    if len(mains) > 1 or len(companions) > 1:
        names = ", ".join(file.name for file in [*mains, *companions])
        raise SlipwayError(f"{folder} has several files that could be meant: {names}.", "Name those to import.")
    return [main, *companions]


def _recognised(files: Sequence[pathlib.Path]) -> Tool | None:
    texts = {file: _text(file) for file in files}
    for file, text in texts.items():
        if _DYNAMIC.search(text):
            raise SlipwayError(
                f"{file} is a program or a dynamic inventory, and the import runs none.",
                f"If you trust it, import what `ansible-inventory -i {file} --list --yaml` prints.",
            )
    for tool in TOOLS.values():
        if any(re.search(tool.main, text) for text in texts.values()):
            return tool
    for file, text in texts.items():
        if any(re.search(tool.companion, text) for tool in TOOLS.values()):
            raise SlipwayError(
                f"{file} is only a part of a cluster's files.", "Name its k0sctl.yaml or KubeOne manifest too."
            )
        if file.suffix in _NOT_TERRAFORM:
            read_text(file)
            raise SlipwayError(f"{file} is not a file that the import knows.", f"Name {_KINDS}.")
    return None


def read(paths: Sequence[pathlib.Path], project: pathlib.Path, name: str | None = None) -> Imported | None:
    """Returns None if the files are Terraform's. `name` chooses the tool, or one of Terraform's modules."""
    if name and name.lower() not in TOOLS:
        return None
    files = [file for path in paths for file in (_in_folder(path) if path.is_dir() else [path])]
    tool = TOOLS[name.lower()] if name else _recognised(files)
    return tool.convert(files, project).result(" and ".join(file.name for file in files)) if tool else None
