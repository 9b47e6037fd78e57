"""The way back from a deleted binding of kubeadm's administrators, through which Slipway works.

Deleting it is the only way to revoke a leaked kubeconfig, so a person must decide to put it back.
"""

from slipway.contract.kubeadm import ClusterState

GROUP = "kubeadm:cluster-admins"


def remedy(control_plane: str, state: ClusterState) -> str:
    """Only kubeadm's super-admin, whom RBAC does not check, can give the rights back."""
    kubeconfig = f"--control-plane-endpoint {state.endpoint} --kubernetes-version {state.version}"
    return (
        f"To put the binding back, which also makes every kubeconfig that Slipway issued valid again, "
        f"run on {control_plane}: `kubeadm init phase kubeconfig super-admin {kubeconfig} && "
        f"kubectl --kubeconfig /etc/kubernetes/super-admin.conf create clusterrolebinding {GROUP} "
        f"--clusterrole cluster-admin --group {GROUP}`"
    )
