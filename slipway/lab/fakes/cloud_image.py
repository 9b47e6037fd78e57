"""One image that fakes all of a cloud's controllers. It has their scripts, curl, jq and a fake autoscaler."""

import hashlib
import pathlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from slipway.lab.core import debian, images, system, upstream
from slipway.lab.core.network import Lab

_AUTOSCALER = pathlib.Path(__file__).with_name("autoscaler.sh").read_bytes()


@dataclass(frozen=True)
class CloudImage:
    cloud: str
    scripts: Mapping[str, bytes]
    """By their path in the image."""
    entrypoint: Sequence[str] = ()
    programs: Sequence[str] = ()
    """More of Debian's programs, by their path."""

    @property
    def _own(self) -> dict[str, bytes]:
        shared = (system.SCRIPTS / "nodes-api.sh").read_bytes()
        return {"cluster-autoscaler": _AUTOSCALER, "www/health-check": b"ok", "nodes-api.sh": shared, **self.scripts}

    @property
    def name(self) -> str:
        recipe = pathlib.Path(__file__).read_bytes() + repr((self._own, self.entrypoint, self.programs)).encode()
        return f"docker.io/slipway-lab/{self.cloud}:{hashlib.sha256(recipe).hexdigest()[:10]}"

    @property
    def _tag(self) -> pathlib.Path:
        return upstream.store() / "tags" / self.name.partition("/")[2].replace(":", "/")

    def serve_as(self, lab: Lab, folder: str) -> None:
        """This lab's mirror gives it for any image whose name begins with `folder`."""
        (tags := lab.folder / "cloud-images/any-tag").mkdir(parents=True, exist_ok=True)
        (tags / folder).write_text(self._tag.read_text())
        lab.start_mirror(tags.parent)

    def publish_images(self, say: system.Say) -> None:
        store, artifacts = upstream.store(), debian.artifacts(say)
        with system.locked(system.cache() / f"{self.cloud}-images.lock"):
            if self._tag.exists():
                return
            root, programs = artifacts / "root", ["usr/bin/curl", "usr/bin/jq", *self.programs]
            needed = system.run("chroot", root, "ldd", *(f"/{program}" for program in programs))
            libraries = {f"usr/{path.removeprefix('usr/')}" for path in re.findall(r"=> /(\S+)", needed)}
            files = {path: root / path for path in sorted([*programs, *libraries])}
            images.Registry(store, artifacts / "image-base").add(self.name, {**files, **self._own}, self.entrypoint)
