"""Declaring an object that was built as data."""

import base64
from collections.abc import Mapping
from typing import Any

import pulumi


def declare(
    name: str, body: Mapping[str, Any], opts: pulumi.ResourceOptions, *, shared: bool = False
) -> pulumi.CustomResource:
    """A `shared` object may exist already, and others may come to rely on it, so it is never deleted."""
    group = body["apiVersion"] if "/" in body["apiVersion"] else f"core/{body['apiVersion']}"
    if shared:
        # Under one manager's name, a later stack takes up the fields that an earlier one left.
        annotations = {**body["metadata"].get("annotations", {}), "pulumi.com/patchFieldManager": "slipway"}
        body = {**body, "metadata": {**body["metadata"], "annotations": annotations}}
        opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(retain_on_delete=True))
    return pulumi.CustomResource(f"kubernetes:{group}:{body['kind']}{'Patch' if shared else ''}", name, body, opts)


def secret(name: str, namespace: str, entries: Mapping[str, pulumi.Input[str]]) -> dict[str, Any]:
    def encoded(text: pulumi.Input[str]) -> pulumi.Output[str]:
        return pulumi.Output.secret(text).apply(lambda plain: base64.b64encode(str(plain).encode()).decode())

    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": namespace},
        "data": {key: encoded(text) for key, text in entries.items()},
    }
