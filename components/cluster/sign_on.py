"""What `cluster.oidc` adds beside the API server's settings: the groups' roles, and a kubeconfig for people."""

import io
from collections.abc import Mapping
from typing import Any

import pulumi
from ruamel.yaml import YAML

from slipway.components import configuration, plugin
from slipway.provider import access
from slipway.settings.access import Oidc


def bind_groups(name: str, oidc: Oidc, reach: Mapping[str, Any], options: pulumi.ResourceOptions) -> None:
    """`reach` is the cluster's id and the way to its control planes."""
    grants = [
        {"group": group, "role": role, "namespace": namespace or None} for group, role, namespace in access.grants(oidc)
    ]
    if grants:
        plugin.Resource("index:GroupBindings", name, {**reach, "grants": grants}, [], options)


def kubeconfig(admin: pulumi.Output[str], oidc: Oidc) -> pulumi.Output[str]:
    """It takes only the address and the authority from `admin`, and is a secret only if its settings hold one."""

    def derive(text: str) -> str:
        yaml = YAML(typ="safe", pure=True)
        yaml.default_flow_style, yaml.width = False, 1_000_000
        yaml.dump(access.kubeconfig(yaml.load(text), oidc), result := io.StringIO())
        return result.getvalue()

    def guarded(text: str) -> pulumi.Input[str]:
        return pulumi.Output.secret(text) if configuration.is_concealed(text) else text

    return pulumi.Output.unsecret(admin.apply(derive)).apply(guarded)
