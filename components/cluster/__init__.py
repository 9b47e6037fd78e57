"""A kubeadm cluster on any machines."""
