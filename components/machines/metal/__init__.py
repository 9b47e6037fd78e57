"""Equinix Metal: a project, devices, reserved addresses, and the controllers that tie a cluster to them."""

from slipway.components.machines import extras

extras.require("metal")
