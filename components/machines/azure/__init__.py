"""Machines on Azure, and what a kubeadm cluster runs there."""

from slipway.components.machines import extras

extras.require("azure")
