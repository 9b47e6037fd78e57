"""Who is an administrator through kubeadm's ClusterRoleBinding, and so which exported kubeconfigs are valid.

Kubernetes cannot revoke a certificate, so Slipway takes the rights from the certificate's group. The first kubeconfig
shares kubeadm's group with each control plane's admin.conf, through which Slipway works. Each revocation issues one for
a new group, and leaves that group and the user of admin.conf in the binding. The binding is edited and never deleted,
since `kubeadm init` would create it again, as in a restore.
"""

import secrets
from collections.abc import Sequence
from typing import Any

from slipway.contract.kubeadm import ClusterState

GROUP = "kubeadm:cluster-admins"
"""kubeadm's group, and also the name of its binding."""
HOST_USER = "kubernetes-admin"
EXPORTED_USER = "slipway-admin"
KUBELET_CLIENT = "kube-apiserver-kubelet-client"
_OWN_GROUPS = "slipway:admins:"
_RBAC = "rbac.authorization.k8s.io"
Subject = dict[str, str]


def subject(kind: str, name: str) -> Subject:
    return {"apiGroup": _RBAC, "kind": kind, "name": name}


def binding(subjects: Sequence[Subject], name: str = GROUP, role: str = "cluster-admin") -> dict[str, Any]:
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
        "subjects": list(subjects),
    }


KUBELET_CLIENT_BINDING = binding(
    [subject("User", KUBELET_CLIENT)], "kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin"
)
"""For `kubectl logs` and `exec`. Newer kubeadm creates it; kubeadm 1.34.3 puts the API server into `GROUP` instead."""


def group_for(revision: int, earlier: ClusterState | None, bound: Sequence[Subject]) -> str:
    """The group of the next kubeconfig. A new one is random, so that no revision can bring an earlier one back."""
    group, issued_at = (earlier.admin_group or GROUP, earlier.kubeconfig_revision or 1) if earlier else (GROUP, 1)
    # Another stack may have revoked kubeadm's group, before an adoption or in the archive of a restore.
    is_revoked = group == GROUP and subject("Group", GROUP) not in bound
    return _OWN_GROUPS + secrets.token_hex(6) if revision > issued_at or is_revoked else group


def revocable(bound: Sequence[Subject], group: str) -> list[Subject]:
    """The groups of exported kubeconfigs, other than `group`."""
    others = (each for each in bound if each["kind"] == "Group" and each["name"] != group)
    return [each for each in others if each["name"] == GROUP or each["name"].startswith(_OWN_GROUPS)]


def after_revocation(bound: Sequence[Subject], group: str) -> list[Subject]:
    """Subjects that somebody else has added stay."""
    kept = [each for each in bound if each not in revocable(bound, group)]
    return kept + [each for each in (subject("User", HOST_USER), subject("Group", group)) if each not in kept]


def remedy(control_plane: str, state: ClusterState) -> str:
    """The way back from a deleted binding. Only kubeadm's super-admin, whom RBAC does not check, can create it."""
    kubeconfig = f"--control-plane-endpoint {state.endpoint} --kubernetes-version {state.version}"
    return (
        f"To put the binding back, run on {control_plane}: `kubeadm init phase kubeconfig super-admin {kubeconfig} && "
        f"kubectl --kubeconfig /etc/kubernetes/super-admin.conf create clusterrolebinding {GROUP} "
        f"--clusterrole cluster-admin --user {HOST_USER} --group {state.admin_group or GROUP}`. "
        "That makes the stack's kubeconfig valid again; if it has leaked, then raise cluster.kubeconfigRevision."
    )
