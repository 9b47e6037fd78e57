"""Debian for the lab: the root that machines boot, the packages that they can install, and files for images."""

import hashlib
import os
import pathlib

from slipway.lab import system

_ROOT_FILES = pathlib.Path(__file__).parent / "root"
_SCRIPT = system.SCRIPTS / "debian.sh"


def supplies(say: system.Say) -> pathlib.Path:
    """A folder with `root/`, `repository/`, `router/`, `image-base/` and `etcd/`, rebuilt if the recipe changes."""
    recipe = [_SCRIPT, *sorted(path for path in _ROOT_FILES.rglob("*") if path.is_file())]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in recipe)).hexdigest()[:10]

    def build(folder: pathlib.Path) -> None:
        say("Building the machines' Debian root and package mirror (once, about 1 minute)")
        mirror = os.environ.get("SLIPWAY_DEBIAN_MIRROR", "http://deb.debian.org/debian")
        system.run("unshare", "--mount", "bash", _SCRIPT, folder, _ROOT_FILES, mirror)

    return system.cached(f"debian-{digest}", build)
