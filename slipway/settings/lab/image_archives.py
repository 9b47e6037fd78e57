"""Finds the container images in `lab.images`: OCI layouts, and the archives of `docker save`."""

import contextlib
import functools
import hashlib
import json
import pathlib
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from slipway.settings.cluster import registry_name

_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
_NAME_ANNOTATIONS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
_HOW = "make one with `docker save NAME:TAG -o FILE.tar`"
Opener = Callable[[str], IO[bytes]]
"""Opens a file of an archive by its name there. It raises KeyError if there is none."""


@dataclass(frozen=True)
class ArchivedImage:
    archive: pathlib.Path
    entry: dict[str, Any]
    """A descriptor from an OCI layout's `index.json`, or an item of Docker's `manifest.json`."""


def full_name(reference: str) -> str:
    """Completes a reference as containerd does, so `nginx` is `docker.io/library/nginx:latest`."""
    name, _, digest = reference.partition("@")
    first, slash, rest = name.partition("/")
    is_host = slash and ("." in first or ":" in first or first == "localhost")
    registry, path = (first, rest) if is_host else ("docker.io", name)
    if registry in ("docker.io", "index.docker.io"):
        registry, path = "docker.io", path if "/" in path else f"library/{path}"
    if digest:
        return f"{registry}/{path.partition(':')[0]}@{digest}"
    return f"{registry}/{path}" if ":" in path else f"{registry}/{path}:latest"


def find(paths: Iterable[str]) -> dict[str, ArchivedImage]:
    """Returns the images by their full names. Of two with one name, the later wins. Raises ValueError."""
    return {
        name: ArchivedImage(archive, entry)
        for path in paths
        for archive in _archives(pathlib.Path(path).expanduser().absolute())
        for name, entry in _listed(
            archive, (archive / "index.json" if archive.is_dir() else archive).stat().st_mtime_ns
        )
    }


def digest(paths: Iterable[str]) -> str:
    """Changes when an image does, since an entry names its content by digest."""
    return hashlib.sha256(json.dumps({name: image.entry for name, image in find(paths).items()}).encode()).hexdigest()


def registries(images: Iterable[str]) -> list[str]:
    return sorted({name.partition("/")[0] for name in images})


@contextlib.contextmanager
def opened(archive: pathlib.Path) -> Iterator[Opener]:
    """Opens an archive or a layout. Whatever is wrong with its content becomes a ValueError that names it."""

    def in_folder(name: str) -> IO[bytes]:
        if not (archive / name).is_file() or ".." in name.split("/"):
            raise KeyError(name)
        return (archive / name).open("rb")

    def in_tar(name: str) -> IO[bytes]:
        if not (file := tar.extractfile(members[name])):
            raise KeyError(name)
        return file

    try:
        if archive.is_dir():
            yield in_folder
        else:
            with tarfile.open(archive) as tar:
                members = {member.name.removeprefix("./"): member for member in tar}
                yield in_tar
    except (tarfile.TarError, EOFError, zlib.error, json.JSONDecodeError, TypeError, AttributeError):
        raise ValueError(f"{archive} is cut short, or is not an archive of images; {_HOW}") from None
    except KeyError as missing:
        raise ValueError(f"{archive} lacks {missing}; {_HOW}") from None


def _archives(path: pathlib.Path) -> list[pathlib.Path]:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    if path.is_file() or (path / "index.json").is_file():
        return [path]
    visible = [each for each in sorted(path.iterdir()) if not each.name.startswith(".")]
    found = [each for each in visible if each.name.lower().endswith(_SUFFIXES) or (each / "index.json").is_file()]
    if not found:
        raise ValueError(f"{path} holds no OCI layout, and no file that ends in {', '.join(_SUFFIXES)}")
    return found


@functools.cache
def _listed(archive: pathlib.Path, modified: int) -> list[tuple[str, dict[str, Any]]]:
    """Reads the names once for each state of the file, since a compressed archive must be unpacked for that."""
    with opened(archive) as open_file:
        named = _from_index(open_file) or _from_docker(open_file)
    if not named:
        raise ValueError(f"{archive} holds no image with a name, only ids or bare tags; {_HOW}")
    for name, _ in named:
        registry_name(name.partition("/")[0])
        if {"", ".", ".."} & {*name.replace(":", "/").split("/")}:
            raise ValueError(f"{archive} holds {name!r}, which is not the name of an image")
    return named


def _read(open_file: Opener, name: str) -> Any:
    with contextlib.suppress(KeyError), open_file(name) as file:
        return json.load(file)


def _from_index(open_file: Opener) -> list[tuple[str, dict[str, Any]]]:
    named = []
    for entry in (_read(open_file, "index.json") or {}).get("manifests") or []:
        names = [entry.get("annotations", {}).get(key, "") for key in _NAME_ANNOTATIONS]
        # OCI's annotation often holds the tag alone.
        named += [(full_name(name), entry) for name in names if "/" in name or ":" in name][:1]
    return named


def _from_docker(open_file: Opener) -> list[tuple[str, dict[str, Any]]]:
    entries = _read(open_file, "manifest.json") or []
    return [(full_name(name), entry) for entry in entries for name in entry.get("RepoTags") or []]
