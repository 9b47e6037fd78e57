"""Container images for the lab's mirror, assembled from Debian's, conda-forge's and compiled programs.

They carry upstream's names so that kubeadm finds them, but they are not upstream's images.
"""

import hashlib
import io
import json
import pathlib
import platform
import tarfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from slipway.lab.core import compiled, conda, system
from slipway.settings.lab.facts import COMPILED_VERSION, ETCD_TAG, TOOLS_IMAGE

_OCI = "application/vnd.oci.image"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())

# kubeadm's upgrade checks the cluster with a job that runs `/pause -v`.
_PAUSE = b"""#!/bin/sh
[ "$1" = -v ] && exit 0
trap 'exit 0' TERM INT
while :; do sleep 86400 & wait; done
"""
# conda-forge has CoreDNS 1.8.4, which does not know the `disable` lines of kubeadm's Corefile.
_COREDNS = b"""#!/bin/sh
sed '/^ *disable /d' /etc/coredns/Corefile >/dev/shm/Corefile
exec /usr/local/bin/coredns -conf /dev/shm/Corefile
"""


class Registry:
    """A folder in the layout that `mirror_server` serves."""

    def __init__(self, folder: pathlib.Path, image_base: pathlib.Path) -> None:
        self._folder = folder
        self._base = self._layer({"": image_base})

    def add(
        self,
        image: str,
        files: Mapping[str, pathlib.Path | bytes],
        entrypoint: Sequence[str] = (),
        command: Sequence[str] = (),
    ) -> None:
        layers = [self._base, self._layer(files)]
        config = {
            "architecture": ARCHITECTURE,
            "os": "linux",
            "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin"], "Entrypoint": list(entrypoint)}
            | ({"Cmd": list(command)} if command else {}),
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{_OCI}.manifest.v1+json",
            "config": self._blob(json.dumps(config).encode(), f"{_OCI}.config.v1+json"),
            "layers": layers,
        }
        digest = self._blob(json.dumps(manifest).encode(), "")["digest"]
        name, _, tag = image.partition("/")[2].rpartition(":")
        pointer = self._folder / "tags" / name / tag
        pointer.parent.mkdir(parents=True, exist_ok=True)
        pointer.write_text(digest)

    def _layer(self, files: Mapping[str, pathlib.Path | bytes]) -> dict[str, Any]:
        return self._blob(tar_of(files), f"{_OCI}.layer.v1.tar")

    def _blob(self, content: bytes, media_type: str) -> dict[str, Any]:
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        (self._folder / "blobs").mkdir(parents=True, exist_ok=True)
        (self._folder / "blobs" / digest).write_bytes(content)
        return {"mediaType": media_type, "digest": digest, "size": len(content)}


def release(version: str, debian: pathlib.Path, say: system.Say) -> pathlib.Path:
    """A folder with one Kubernetes version: its binaries in upstream's layout, and its images."""

    def build(folder: pathlib.Path) -> None:
        if version == COMPILED_VERSION:
            say(f"Compiling Kubernetes {version} and etcd from their Go modules (once, about 10 minutes)")
            program: Callable[[str], pathlib.Path] = compiled.program
        else:
            say(f"Fetching Kubernetes {version} and assembling its images (once, about 15 s)")
            program = conda.kubernetes(version).joinpath
        binaries = folder / "release" / f"v{version}" / "bin" / "linux" / ARCHITECTURE
        binaries.mkdir(parents=True)
        for name in ("kubeadm", "kubelet", "kubectl"):
            (binaries / name).symlink_to(program(name))
            (binaries / f"{name}.sha256").write_text(hashlib.sha256(program(name).read_bytes()).hexdigest())

        registry = Registry(folder, debian / "image-base")
        registry.add(TOOLS_IMAGE, {})
        etcd = {f"usr/local/bin/{path.name}": path for path in (debian / "etcd/usr/bin").iterdir()}
        registry.add(f"registry.k8s.io/etcd:{ETCD_TAG}", etcd)
        for image in system.run(
            program("kubeadm"), "config", "images", "list", "--kubernetes-version", version
        ).split():
            match name := image.rpartition("/")[2].partition(":")[0]:
                case "pause":
                    registry.add(image, {"pause": _PAUSE}, ["/pause"])
                case "coredns":
                    coredns = conda.programs("1.8.4", "coredns") / "coredns"
                    registry.add(image, {"coredns": _COREDNS, "usr/local/bin/coredns": coredns}, ["/coredns"])
                case "etcd" if version == COMPILED_VERSION:
                    registry.add(image, {f"usr/local/bin/{tool}": program(tool) for tool in compiled.ETCD})
                case _ if name.startswith("kube-"):
                    registry.add(image, {f"usr/local/bin/{name}": program(name)})

    recipe = hashlib.sha256(pathlib.Path(__file__).read_bytes() + debian.name.encode()).hexdigest()[:10]
    return system.cached(f"release-{version}-{recipe}", build)


def tar_of(files: Mapping[str, pathlib.Path | bytes], mode: Literal["w", "w:gz"] = "w") -> bytes:
    """A tar of executable files, each given as bytes or as a path. A folder is added with all that it holds."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as tar:
        for name, source in files.items():
            if isinstance(source, pathlib.Path) and source.is_dir():
                tar.add(source, name or ".")
                continue
            content = source if isinstance(source, bytes) else source.read_bytes()
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
