"""Machines on Azure, and what a kubeadm cluster runs there."""
