"""The RBAC objects, Secrets and pod settings that Slipway's controllers in `kube-system` share."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pulumi
import pulumi_kubernetes as k8s

NAMESPACE = "kube-system"
READ = ("get", "list", "watch")
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


class Rule(NamedTuple):
    """An RBAC rule."""

    group: str
    resources: Sequence[str]
    verbs: Sequence[str]
    names: Sequence[str] = ()


def _policy(rules: Sequence[Rule]) -> list[k8s.rbac.v1.PolicyRuleArgs]:
    return [
        k8s.rbac.v1.PolicyRuleArgs(
            api_groups=[rule.group],
            resources=list(rule.resources),
            verbs=list(rule.verbs),
            resource_names=list(rule.names) or None,
        )
        for rule in rules
    ]


def account(
    name: str, *, cluster_role_rules: Sequence[Rule], role_rules: Sequence[Rule], opts: pulumi.ResourceOptions
) -> list[pulumi.Resource]:
    """Declares a ServiceAccount with a ClusterRole, and with a Role in its own namespace.

    A role without rules is left out. The API stores no empty list, so it would differ in every preview.
    """
    wide, own = k8s.meta.v1.ObjectMetaArgs(name=name), k8s.meta.v1.ObjectMetaArgs(name=name, namespace=NAMESPACE)
    subjects = [k8s.rbac.v1.SubjectArgs(kind="ServiceAccount", name=name, namespace=NAMESPACE)]

    def role(kind: str) -> k8s.rbac.v1.RoleRefArgs:
        return k8s.rbac.v1.RoleRefArgs(api_group="rbac.authorization.k8s.io", kind=kind, name=name)

    resources: list[pulumi.Resource] = [k8s.core.v1.ServiceAccount(name, metadata=own, opts=opts)]
    if cluster_role_rules:
        resources += [
            k8s.rbac.v1.ClusterRole(name, metadata=wide, rules=_policy(cluster_role_rules), opts=opts),
            k8s.rbac.v1.ClusterRoleBinding(
                name, metadata=wide, role_ref=role("ClusterRole"), subjects=subjects, opts=opts
            ),
        ]
    if role_rules:
        resources += [
            k8s.rbac.v1.Role(name, metadata=own, rules=_policy(role_rules), opts=opts),
            k8s.rbac.v1.RoleBinding(name, metadata=own, role_ref=role("Role"), subjects=subjects, opts=opts),
        ]
    return resources


def secret(name: str, entries: Mapping[str, pulumi.Input[str]], opts: pulumi.ResourceOptions) -> pulumi.Resource:
    return k8s.core.v1.Secret(
        name,
        metadata=k8s.meta.v1.ObjectMetaArgs(name=name, namespace=NAMESPACE),
        string_data={key: pulumi.Output.secret(value) for key, value in entries.items()},
        opts=opts,
    )


def direct_api(endpoint: pulumi.Input[str] | None) -> list[k8s.core.v1.EnvVarArgs]:
    """The environment of a pod that must reach the API before Services work."""
    if endpoint is None:
        return []
    parts = pulumi.Output.from_input(endpoint).apply(lambda known: known.split(":"))
    return [
        k8s.core.v1.EnvVarArgs(name="KUBERNETES_SERVICE_HOST", value=parts[0]),
        k8s.core.v1.EnvVarArgs(name="KUBERNETES_SERVICE_PORT", value=parts[1]),
    ]


def restarting(*entries: Mapping[str, pulumi.Input[str]]) -> dict[str, pulumi.Output[str]]:
    """Returns pod annotations that change with these Secrets' entries, which restarts the pods.

    The annotation is a digest, so each Secret must hold a long random value.
    """
    whole = pulumi.Output.from_input([dict(each) for each in entries])
    digest = whole.apply(lambda known: hashlib.sha256(json.dumps(known, sort_keys=True).encode()).hexdigest())
    return {"slipway/configuration": pulumi.Output.secret(digest)}
