"""Renders the API server's flags and files, role bindings and kubeconfig for `cluster.audit` and `cluster.oidc`."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from slipway.settings.cluster import Cluster, audit_policy, hardening
from slipway.settings.cluster.access import AUDIT_FOLDER, AUDIT_VOLUME, Audit, Oidc
from slipway.settings.core.effects import Effect, of_field
from slipway.settings.core.scalars import seconds

Document = dict[str, Any]
BINDING_LABEL = "slipway/oidc-group"
_RBAC = "rbac.authorization.k8s.io"
_CLIENT_SIDE_FIELDS = {
    name for name, field in Oidc.model_fields.items() if Effect.RESTART_CONTROL_PLANE not in of_field(field)
}


def in_effect(settings: Cluster) -> Document:
    """Returns the audit and OIDC settings for a digest, in which `audit: {}` and an empty prefix must count too."""
    sections = {"audit": settings.audit, "oidc": settings.oidc}
    return {
        name: section.model_dump(exclude_defaults=True, exclude=_CLIENT_SIDE_FIELDS)
        for name, section in sections.items()
        if section
    }


def _authentication(oidc: Oidc) -> Document:
    """Returns the AuthenticationConfiguration. Every supported Kubernetes version accepts v1beta1."""
    issuer = {"url": oidc.issuer_url, "audiences": [oidc.client_id]}
    claims = sorted(oidc.required_claims.items())
    authenticator = {
        "issuer": issuer | ({"certificateAuthority": oidc.ca_cert} if oidc.ca_cert else {}),
        "claimValidationRules": [{"claim": claim, "requiredValue": value} for claim, value in claims],
        "claimMappings": {
            "username": {"claim": oidc.username_claim, "prefix": oidc.username_prefix},
            "groups": {"claim": oidc.groups_claim, "prefix": oidc.groups_prefix},
        },
        # Without a prefix, whoever can name a group at the issuer could name `system:masters`.
        "userValidationRules": [
            {"expression": "!user.username.startsWith('system:')", "message": "the user's name is reserved"},
            {"expression": "user.groups.all(g, !g.startsWith('system:'))", "message": "a group's name is reserved"},
        ],
    }
    header = {"apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "AuthenticationConfiguration"}
    return {**header, "jwt": [authenticator]}


def files(settings: Cluster) -> dict[str, str]:
    """The text of each file that the API server reads, by the flag that names it."""
    audit = hardening.audit(settings)
    documents = {
        "audit-policy-file": audit and (audit.policy or audit_policy.DEFAULT),
        "authentication-config": settings.oidc and _authentication(settings.oidc),
    }
    return {flag: json.dumps(each, indent=1, sort_keys=True) + "\n" for flag, each in documents.items() if each}


def log_flags(audit: Audit | None) -> dict[str, str]:
    if audit is None:
        return {}
    return {
        "audit-log-path": f"{AUDIT_FOLDER}/audit.log",
        "audit-log-maxage": str(seconds(audit.max_age) // 86400),
        "audit-log-maxbackup": str(audit.max_backups),
        "audit-log-maxsize": str(audit.max_size),
    }


def log_volumes(settings: Cluster) -> list[Document]:
    """Returns the volume for the audit log, unless the user's patch mounts its folder."""
    patched = (settings.kubeadm_patches.cluster_configuration.get("apiServer") or {}).get("extraVolumes") or []
    is_mounted = any(str(each.get("mountPath")).rstrip("/") == AUDIT_FOLDER for each in patched)
    place = {"hostPath": AUDIT_FOLDER, "mountPath": AUDIT_FOLDER, "pathType": "DirectoryOrCreate"}
    return [{"name": AUDIT_VOLUME, **place}] if hardening.audit(settings) and not is_mounted else []


def with_policy_read(settings: Cluster) -> Cluster:
    """Returns the settings with the audit policy read from its file.

    A resource's inputs hold the policy itself, so that an edit to its file shows in a preview.
    """
    if not (settings.audit and settings.audit.policy_file):
        return settings
    policy = audit_policy.read(settings.audit.policy_file)
    audit = settings.audit.model_copy(update={"policy": policy, "policy_file": None})
    return settings.model_copy(update={"audit": audit})


def grants(oidc: Oidc) -> list[tuple[str, str, str]]:
    """Returns (prefixed group, role, namespace) for each binding. An empty namespace means the whole cluster."""
    return sorted(
        {
            (oidc.groups_prefix + group, grant.role, namespace)
            for group, listed in oidc.groups.items()
            for grant in listed
            for namespace in grant.namespaces or [""]
        }
    )


def binding(group: str, role: str, namespace: str) -> Document:
    """Returns a RoleBinding, or a ClusterRoleBinding if there is no namespace.

    A binding's role cannot be changed, so the role is part of its name.
    """
    readable = re.sub(r"[^A-Za-z0-9:.@_-]+", "-", f"{group}:{role}")[:200]
    name = f"slipway:{readable}:{hashlib.sha256(json.dumps([group, role]).encode()).hexdigest()[:8]}"
    place = {"namespace": namespace} if namespace else {}
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "RoleBinding" if namespace else "ClusterRoleBinding",
        "metadata": {"name": name, **place, "labels": {BINDING_LABEL: "true"}},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": _RBAC, "kind": "Group", "name": group}],
    }


def kubeconfig(admin: Mapping[str, Any], oidc: Oidc) -> Document:
    """The cluster of the `admin` kubeconfig, with a user that kubelogin logs in."""
    cluster = admin["clusters"][0]
    name = f"{cluster['name']}-oidc"
    arguments = [f"--oidc-issuer-url={oidc.issuer_url}", f"--oidc-client-id={oidc.client_id}"]
    arguments += [f"--oidc-extra-scope={scope}" for scope in oidc.extra_scopes]
    if oidc.ca_cert:
        arguments.append(f"--certificate-authority-data={base64.b64encode(oidc.ca_cert.encode()).decode()}")
    helper = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "kubectl",
        "args": ["oidc-login", "get-token", *arguments],
        "interactiveMode": "IfAvailable",
    }
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": cluster["name"], "cluster": dict(cluster["cluster"])}],
        "users": [{"name": name, "user": {"exec": helper}}],
        "contexts": [{"name": name, "context": {"cluster": cluster["name"], "user": name}}],
        "current-context": name,
    }
