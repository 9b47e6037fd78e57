"""Fake Pulumi plugins, for those that are not installed. Only rehearsals and tests get them."""

import os
import pathlib
import shlex
import shutil
import sys

NAMES = ("command", "tls")
CLOUDS = ("azure-native", "equinix-metal", "hcloud")
"""The plugins that are faked even if the real one is installed."""


def pulumi_home() -> pathlib.Path:
    return pathlib.Path(os.environ.get("PULUMI_HOME") or "~/.pulumi").expanduser().absolute()


def installed(name: str) -> pathlib.Path | None:
    """The real plugin, from the places where Pulumi looks: the PATH, then its own folder."""
    program = f"pulumi-resource-{name}"
    if on_path := shutil.which(program):
        return pathlib.Path(on_path).absolute()
    programs = pulumi_home().glob(f"plugins/resource-{name}-v*/{program}")
    return max(programs, key=lambda path: path.stat().st_mtime, default=None)


def write_launcher(folder: pathlib.Path, plugin: str, *command: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    launcher = folder / f"pulumi-resource-{plugin}"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    launcher.chmod(0o755)


def provide(folder: pathlib.Path) -> list[str]:
    """Puts each plugin into `folder`, the real one if it is installed. Returns the names of the fakes."""
    real = {name: installed(name) for name in NAMES}
    for name, program in (real | dict.fromkeys(CLOUDS)).items():
        mark = folder / f"{name}.used"
        write_launcher(folder, name, *([program] if program else [sys.executable, "-m", __name__, name, mark]))
        mark.unlink(missing_ok=True)
    return [name for name, program in real.items() if not program]


def used(folder: pathlib.Path) -> list[str]:
    """The fakes that Pulumi has started since `provide`."""
    return [name for name in (*NAMES, *CLOUDS) if (folder / f"{name}.used").exists()]
