"""Validates a resource's inputs against the SDK's types, which are generated from Azure's API specifications."""

import functools
import importlib
import inspect
import re
from collections.abc import Mapping
from typing import Any

from slipway.lab.fakes import sdk_schema
from slipway.lab.fakes.azure.records import RefusedError

OLDEST_VERSIONS = {"keyvault": "2026-02-01"}
"""For each module, the API version before which Azure has retired all, or has announced that it will."""


def _parts(token: str) -> tuple[str, str, str]:
    _, place, kind = token.split(":")
    module, _, version = place.partition("/v")
    return module, kind, re.sub(r"(\d{4})(\d\d)(\d\d)", r"\1-\2-\3", version)


def _class(module: str, name: str) -> Any:
    return getattr(importlib.import_module(f"pulumi_azure_native.{module}"), name)


@functools.cache
def api_version(token: str) -> str:
    """The version that the real plugin sends for a resource type. The SDK states its versions only in docstrings."""
    module, kind, chosen = _parts(token)
    source = inspect.getsource(inspect.getmodule(_class(module, kind)))  # type: ignore[arg-type]
    default = re.findall(r"Uses Azure REST API version ([\w-]+)", source)[0]
    if chosen and token not in source:
        raise RefusedError("InvalidResourceType", f"The plugin has no API version {chosen} of a {kind}.")
    return chosen or str(default)


def check(token: str, inputs: Mapping[str, Any]) -> None:
    """Refuses a retired API version, and inputs that do not fit. The SDK has the types of one version only."""
    module, kind, _ = _parts(token)
    if (version := api_version(token)) < OLDEST_VERSIONS.get(module, ""):
        raise RefusedError("InvalidApiVersionParameter", f"The API version {version} of {module} is retired.")
    if faults := sdk_schema.faults(_class(module, kind), inputs):
        raise RefusedError("InvalidRequestContent", "; ".join(faults))
