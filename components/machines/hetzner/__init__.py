"""Servers on Hetzner Cloud, and what a kubeadm cluster runs there."""

from slipway.components.machines import extras

extras.require("hetzner")
