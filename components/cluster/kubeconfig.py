"""Reduces a user's kubeconfig to one context that refers to no other file."""

import base64
import json
import pathlib
from typing import Any

from slipway import yamlio
from slipway.errors import SlipwayError
from slipway.settings.helm.files import read_documents
from slipway.settings.kubeconfig import Kubeconfig
from slipway.text import decode, read_bytes, user_path

_FILES = ("certificate-authority", "client-certificate", "client-key")
_PRINTS_ONE = "`kubectl config view --raw` prints one."


def _read(path: pathlib.Path) -> bytes:
    try:
        return read_bytes(path)
    except (OSError, ValueError) as error:
        raise SlipwayError(
            f"kubeconfig: cannot read {path}: {getattr(error, 'strerror', error)}.",
            "Check `kubeconfig.file` and the paths in it.",
        ) from None


def _named(document: dict[str, Any], kind: str, name: Any, source: str) -> dict[str, Any]:
    listed = document.get(f"{kind}s")
    entries = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    for entry in entries:
        if name and str(entry.get("name")) == str(name) and isinstance(body := entry.get(kind) or {}, dict):
            return {key: value for key, value in body.items() if key != "extensions" or kind == "cluster"}
    known = ", ".join(sorted(str(entry.get("name")) for entry in entries)) or "none"
    lacks = f"has no {kind} named {name}" if name else f"selects no {kind}"
    remedy = "Name one with `kubeconfig.context`." if kind == "context" else "Fix it, or use another context."
    raise SlipwayError(f"kubeconfig: {source} {lacks}; it has {known}.", remedy)


def _inlined(entry: dict[str, Any], folder: pathlib.Path) -> dict[str, Any]:
    """Embeds the files that an entry refers to, since a later destroy may run on another computer."""
    result = {key: value for key, value in entry.items() if key not in (*_FILES, "tokenFile")}
    for key in _FILES:
        if entry.get(key) and not entry.get(f"{key}-data"):
            result[f"{key}-data"] = base64.b64encode(_read(folder / str(entry[key]))).decode()
    if entry.get("tokenFile"):
        result["token"] = decode(_read(folder / str(entry["tokenFile"])), "replace").strip()
    if isinstance(helper := entry.get("exec"), dict) and "/" in str(helper.get("command")):
        result["exec"] = {**helper, "command": str(folder / str(helper["command"]))}
    return result


def load(settings: Kubeconfig) -> str:
    """Returns a kubeconfig with only the chosen context.

    Other contexts are left out, so their credentials stay out of the stack's state.
    """
    if settings.content:
        source, folder, text = "`content`", pathlib.Path.cwd(), settings.content.get_secret_value().encode()
    else:
        path = user_path(settings.file or "~/.kube/config").absolute()
        source, folder, text = str(path), path.parent, _read(path)
    try:
        document, *_ = read_documents("it", yamlio.decoded(text, "it"), None) or [None]
    except ValueError as error:
        raise SlipwayError(f"kubeconfig: {source} is not a kubeconfig, since {error}.", _PRINTS_ONE) from None
    if not isinstance(document, dict):
        raise SlipwayError(f"kubeconfig: {source} is not a kubeconfig.", _PRINTS_ONE)
    name = settings.context or document.get("current-context")
    context = _named(document, "context", name, source)
    result: dict[str, Any] = {"apiVersion": "v1", "kind": "Config", "current-context": str(name)}
    for kind in ("cluster", "user") if context.get("user") else ("cluster",):
        body = _inlined(_named(document, kind, context.get(kind), source), folder)
        context[kind] = str(context[kind])
        result[f"{kind}s"] = [{"name": context[kind], kind: body}]
    if not result["clusters"][0]["cluster"].get("server"):
        raise SlipwayError(f"kubeconfig: the cluster {context['cluster']} in {source} has no `server`.", "Add it.")
    return json.dumps({**result, "contexts": [{"name": str(name), "context": context}]}, indent=1)


def server(kubeconfig: str) -> str:
    """The URL in what `load` returned."""
    return str(json.loads(kubeconfig)["clusters"][0]["cluster"]["server"])
