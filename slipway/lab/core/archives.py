"""Puts the images of local archives into a lab's mirror."""

import hashlib
import io
import json
import pathlib
import re
import shutil
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from typing import IO, Any

from slipway.errors import SlipwayError
from slipway.lab.core import images, system, upstream
from slipway.lab.core.network import Lab
from slipway.settings.lab import image_archives
from slipway.settings.lab.image_archives import Opener

_OCI = "application/vnd.oci.image"
_COMPRESSIONS = {b"\x1f\x8b": "+gzip", b"\x28\xb5": "+zstd"}


def serve(lab: Lab, paths: Sequence[str], say: system.Say) -> None:
    """Makes the mirror serve the images in these archives, in place of those from earlier archives."""
    digests = {}
    try:
        for name, image in image_archives.find(paths).items():
            say(f"Reading {name} from {image.archive.name}")
            with image_archives.opened(image.archive) as open_file:
                copy = _copy_oci if "digest" in image.entry else _copy_docker
                digests[name] = copy(open_file, image.entry, f"{name} in {image.archive}")
    except ValueError as error:
        raise SlipwayError(f"{error}.") from None
    folder = lab.folder / "archives"
    shutil.rmtree(folder, ignore_errors=True)
    for name, digest in digests.items():
        if "@" not in name:  # the store finds an image by its digest
            tag = folder.joinpath("archived", *name.rsplit(":", 1))
            tag.parent.mkdir(parents=True, exist_ok=True)
            tag.write_text(digest)
    lab.add_to_mirror(folder, upstream.store())


def add_files(lab: Lab, image: str, files: Mapping[str, bytes]) -> None:
    """Makes the mirror serve an image from an archive with one more layer. It must be named by its tag."""

    def stored(content: bytes) -> dict[str, Any]:
        return {"digest": _store(io.BytesIO(content)), "size": len(content)}

    tag = lab.folder.joinpath("archives", "archived", *image_archives.full_name(image).rsplit(":", 1))
    manifest = json.loads(_blob(tag.read_text()).read_bytes())
    while "manifests" in manifest:
        ours = next(each for each in manifest["manifests"] if _runs_here(each.get("platform", {})))
        manifest = json.loads(_blob(ours["digest"]).read_bytes())
    with tarfile.open(fileobj=(layer := io.BytesIO()), mode="w") as tar:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    manifest["layers"].append({"mediaType": f"{_OCI}.layer.v1.tar", **stored(layer.getvalue())})
    config = json.loads(_blob(manifest["config"]["digest"]).read_bytes())
    config["rootfs"]["diff_ids"].append(manifest["layers"][-1]["digest"])
    config.pop("history", None)
    manifest["config"] |= stored(json.dumps(config).encode())
    tag.write_text(stored(json.dumps(manifest).encode())["digest"])


def _blob(digest: str) -> pathlib.Path:
    return upstream.store() / "blobs" / digest


def _store(content: IO[bytes]) -> str:
    """Copies a file into the store, and returns its digest."""
    with content, tempfile.TemporaryDirectory(dir=upstream.store()) as scratch:
        copy = pathlib.Path(scratch, "blob")
        with copy.open("w+b") as file:
            shutil.copyfileobj(content, file)
            file.seek(0)
            digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        copy.replace(_blob(digest))
    return digest


def _copy_blob(open_file: Opener, descriptor: dict[str, Any], title: str) -> pathlib.Path:
    digest = descriptor["digest"]
    known = re.fullmatch(r"sha256:[0-9a-f]{64}", digest) and _blob(digest).exists()
    if not known and _store(open_file(f"blobs/{digest.replace(':', '/')}")) != digest:
        raise SlipwayError(f"{title} is damaged: {digest} has other content.", "Save or copy the archive again.")
    return _blob(digest)


def _copy_oci(open_file: Opener, descriptor: dict[str, Any], title: str) -> str:
    """Copies an image unchanged, so that it keeps its digest. Of several platforms, only this computer's is needed."""
    manifest = json.loads(_copy_blob(open_file, descriptor, title).read_bytes())
    if "manifests" in manifest:
        ours = [each for each in manifest["manifests"] if _runs_here(each.get("platform", {}))]
        if not ours:
            raise _other_platform(title)
        _copy_oci(open_file, ours[0], title)
    else:
        if not _runs_here(json.loads(_copy_blob(open_file, manifest["config"], title).read_bytes())):
            raise _other_platform(title)
        for layer in manifest["layers"]:
            _copy_blob(open_file, layer, title)
    return str(descriptor["digest"])


def _copy_docker(open_file: Opener, entry: dict[str, Any], title: str) -> str:
    """Docker before version 25 saves no manifest, so this writes one."""

    def described(name: str, media_type: str) -> dict[str, Any]:
        digest = _store(open_file(name))
        with _blob(digest).open("rb") as file:
            media_type += _COMPRESSIONS.get(file.read(2), "")
        return {"mediaType": media_type, "digest": digest, "size": _blob(digest).stat().st_size}

    config = described(entry["Config"], f"{_OCI}.config.v1+json")
    if not _runs_here(json.loads(_blob(config["digest"]).read_bytes())):
        raise _other_platform(title)
    layers = [described(name, f"{_OCI}.layer.v1.tar") for name in entry["Layers"]]
    manifest = {"schemaVersion": 2, "mediaType": f"{_OCI}.manifest.v1+json", "config": config, "layers": layers}
    return _store(io.BytesIO(json.dumps(manifest).encode()))


def _runs_here(platform: dict[str, Any]) -> bool:
    return (platform.get("os", "linux"), platform.get("architecture", images.ARCHITECTURE)) == (
        "linux",
        images.ARCHITECTURE,
    )


def _other_platform(title: str) -> SlipwayError:
    wanted = f"linux/{images.ARCHITECTURE}"
    return SlipwayError(f"{title} is not for {wanted}.", f"Pull it with `--platform {wanted}`, and save it again.")
