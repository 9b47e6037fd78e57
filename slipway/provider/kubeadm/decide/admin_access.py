"""The way back from a deleted or edited binding of kubeadm's administrators, through which Slipway works."""

GROUP = "kubeadm:cluster-admins"


def remedy(control_plane: str) -> str:
    """Only kubeadm's super-admin, whom RBAC does not check, can give the rights back."""
    kubectl = "kubectl --kubeconfig /etc/kubernetes/super-admin.conf"
    return (
        f"As root on {control_plane}, run `kubeadm init phase kubeconfig super-admin` if it has no super-admin.conf, "
        f"and `{kubectl} create clusterrolebinding {GROUP} --clusterrole cluster-admin --group {GROUP}`. "
        "That also gives every copy of the admin kubeconfig its rights back."
    )
