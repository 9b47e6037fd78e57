"""Validation of `cluster.audit`, `cluster.oidc` and `cluster.adopt` against other settings."""

from collections.abc import Iterator

from slipway.settings.cluster import Cluster
from slipway.settings.cluster.access import AUDIT_FOLDER, AUDIT_VOLUME
from slipway.settings.cluster.patches import paths_in
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.stack import Settings

_AUDIT_FLAGS = ("audit-policy-file", "audit-log-path", "audit-log-maxage", "audit-log-maxbackup", "audit-log-maxsize")
_PATCH: Path = ("cluster", "kubeadmPatches", "clusterConfiguration")


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    cluster = settings.cluster
    if cluster is None:
        return
    yield from _clashes(cluster)
    if cluster.audit and cluster.audit.policy and cluster.audit.policy_file:
        yield ValidationIssue(("cluster", "audit", "policyFile"), "`policy` is set too; keep one of them")
    if oidc := cluster.oidc:
        if cluster.kubeconfig_revision > 1 and not oidc.username_prefix and oidc.username_claim != "email":
            message = "after a revocation, whoever the issuer calls kubernetes-admin is an administrator; set a prefix"
            yield ValidationIssue(("cluster", "oidc", "usernamePrefix"), message, warning=True)
        for group in oidc.groups:
            path = ("cluster", "oidc", "groups", group)
            if (oidc.groups_prefix + group).startswith("system:"):
                yield ValidationIssue(path, "no token may claim a `system:` group; use a group of the issuer's")
            elif oidc.groups_prefix and group.startswith(oidc.groups_prefix):
                message = f"Slipway puts `{oidc.groups_prefix}` before this; write the name that the issuer uses"
                yield ValidationIssue(path, message, warning=True)
    if cluster.adopt and (source := settings.machine_source):
        message = "makes new machines, which hold no cluster; give each node its `address` in its place"
        yield ValidationIssue(("cluster", "adopt"), f"`{source.section}` {message}")


def _clashes(cluster: Cluster) -> Iterator[ValidationIssue]:
    flags: dict[Path, str] = {
        ("cluster", "apiServer", "extraArgs", flag): flag for flag in cluster.api_server.extra_args
    }
    for path, value in paths_in(cluster.kubeadm_patches.cluster_configuration):
        if len(path) == 3 and path[:2] == ("apiServer", "extraArgs"):
            flags[*_PATCH, *path] = str(path[2])
        elif len(path) == 3 and path[:2] == ("apiServer", "extraVolumes") and cluster.audit and isinstance(value, dict):
            place = str(value.get("mountPath")).rstrip("/")
            if path[2] == AUDIT_VOLUME or place == AUDIT_FOLDER:
                yield ValidationIssue((*_PATCH, *path), "`cluster.audit` mounts this folder; remove one of the two")
    for path, flag in flags.items():
        if cluster.audit and flag in _AUDIT_FLAGS:
            yield ValidationIssue(path, "`cluster.audit` sets this; remove one of the two")
        elif cluster.oidc and (flag == "authentication-config" or flag.startswith("oidc-")):
            yield ValidationIssue(
                path, "the API server does not start with both this and `cluster.oidc`; remove one of the two"
            )
