"""The objects of a manifest, read from its files, folders and inline entries as kubectl reads them."""

import decimal
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from slipway import yamlio
from slipway.settings.applications import Manifest
from slipway.settings.core import secret_marks
from slipway.settings.core.base import Path, ValidationIssue, dotted
from slipway.settings.helm.files import read_documents
from slipway.text import user_path

_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZE = "is for kustomize; save the output of `kubectl kustomize` in a file, and name that"
# What the API writes. In a file saved from `kubectl get`, these would make every apply fail or differ.
_SERVERS_OWN = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid")


@dataclass(frozen=True)
class ManifestObject:
    """One object, as its source has it."""

    body: dict[str, Any]
    path: Path
    """The setting that it comes from."""
    source: str
    text: str = ""
    """The inline text that it was cut out of."""


def read(
    manifest: Manifest, path: Path, variables: Mapping[str, str]
) -> tuple[list[ManifestObject], list[ValidationIssue]]:
    """Reads a manifest's objects, and returns them with any validation issues.

    Without `variables`, a dollar sign is only text: manifests are full of shell scripts.
    """
    objects: list[ManifestObject] = []
    issues: list[ValidationIssue] = []

    def take(where: Path, source: str, entry: Any) -> None:
        try:
            text = yamlio.read_source(entry) if where[-2] == "files" else entry
            if not isinstance(text, str):
                text = json.dumps(text, ensure_ascii=False) if variables else text
            documents = read_documents(source, text, variables or None) if isinstance(text, str) else [text]
            if isinstance(entry, dict):
                documents = secret_marks.carried(entry, documents)
            inline = entry if where[-2] == "inline" and isinstance(entry, str) else ""
            objects.extend([ManifestObject(body, where, source, inline) for body in _objects(documents, source)])
        except ValueError as error:
            issues.append(ValidationIssue(where, str(error), ((*path, "environment"),)))

    for index, name in enumerate(manifest.files):
        try:
            for file in _files(name):
                take((*path, "files", index), file, file)
        except ValueError as error:
            issues.append(ValidationIssue((*path, "files", index), str(error)))
    for index, entry in enumerate(manifest.inline):
        take((*path, "inline", index), "this entry", entry)
    return _without_copies(objects), issues


def _without_copies(objects: list[ManifestObject]) -> list[ManifestObject]:
    """Files that are applied together often repeat an object, such as their Namespace. kubectl applies it twice."""
    by_name: dict[tuple[str, str], list[dict[str, Any]]] = {}
    kept = []
    for each in objects:
        if each.body not in (namesakes := by_name.setdefault((each.body["kind"], each.body["metadata"]["name"]), [])):
            namesakes.append(each.body)
            kept.append(each)
    return kept


def _files(name: str) -> list[str]:
    if re.match(r"\w+://", name):
        raise ValueError("is a URL, whose content could change unseen; download it into the project, and name the file")
    if not name:
        raise ValueError("is empty; name a file or a folder")
    place = user_path(name)
    if not place.is_dir():
        return [name]
    files = sorted(
        file
        for file in place.rglob("*")
        if file.suffix.lower() in _SUFFIXES
        and not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(place).parts)
    )
    for file in files:
        if file.name == "Chart.yaml":
            raise ValueError(f"{file.parent} is a Helm chart; name it under `charts`")
        if file.stem.lower() == "kustomization":
            raise ValueError(f"{file} {_KUSTOMIZE}")
    if not files:
        raise ValueError(f"{name} holds no {', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]} file; correct the path")
    return list(map(str, files))


def _objects(documents: list[Any], source: str) -> Iterator[dict[str, Any]]:
    for number, document in enumerate(documents, 1):
        what = f"object {number} of {source}" if len(documents) > 1 else source
        if not isinstance(document, dict):
            raise ValueError(f"{what} is not an object with `apiVersion`, `kind` and `metadata`; paths go in `files`")
        kind = str(document.get("kind"))
        if kind.endswith("List") and isinstance(items := document.get("items", ""), list | None):
            # The API leaves these out of the items of a list of one kind, such as a ConfigMapList.
            header = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
            yield from _objects([header | item if _lacks(item, header) else item for item in items or []], what)
        else:
            yield _checked(document, what)


def _lacks(item: Any, keys: Iterable[str]) -> bool:
    return isinstance(item, dict) and not any(key in item for key in keys)


def _rounded_number(holder: dict[str, Any] | list[Any]) -> Path | None:
    """The path of a whole number that would change on its way through Pulumi, which carries numbers as doubles."""
    for key, item in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(item, dict | list):
            if below := _rounded_number(item):
                return (key, *below)
        elif type(item) is int and abs(item) > 1 << 53 and decimal.Decimal(repr(float(item))) != item:
            # The API keeps the bounds of a CRD's schema as doubles too.
            is_bound = key in ("maximum", "minimum") and isinstance(holder, dict) and "type" in holder
            if not is_bound:
                return (key,)
    return None


def _checked(document: dict[str, Any], what: str) -> dict[str, Any]:
    """Validates an object, and drops the fields that the API server writes. No message quotes a value."""
    if str(document.get("apiVersion")).startswith("kustomize.config.k8s.io/"):
        raise ValueError(f"{what} {_KUSTOMIZE}")
    for key, form, example in (("apiVersion", r"([a-z0-9.-]+/)?[a-z0-9]+", "apps/v1"), ("kind", r"\w+", "Deployment")):
        if not isinstance(document.get(key), str) or not re.fullmatch(form, document[key], re.ASCII):
            raise ValueError(f"{what} has no plain `{key}`, such as {example}; it can be no secret")
    metadata = document.get("metadata")
    if not isinstance(metadata, dict) or not isinstance(metadata.get("name"), str) or not metadata["name"]:
        raise ValueError(f"{what} has no text as its `metadata.name`, by which later runs find it; give it one")
    for key, kind in (("namespace", str), ("annotations", dict), ("labels", dict)):
        if not isinstance(metadata.get(key), kind | None):
            raise ValueError(f"the `metadata.{key}` of {what} must be {'a map' if kind is dict else 'text; quote it'}")
    kept = {key: value for key, value in metadata.items() if key not in _SERVERS_OWN and value is not None}
    body = {key: value for key, value in document.items() if key != "status"} | {"metadata": kept}
    if path := _rounded_number(body):
        raise ValueError(
            f"Pulumi would round the number at `{dotted(path)}` of {what}, since it has more than 15 digits; "
            "quote it if the field takes text, or else apply this object with kubectl"
        )
    return body
