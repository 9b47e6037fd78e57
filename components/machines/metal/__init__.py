"""Equinix Metal: a project, devices, reserved addresses, and the controllers that tie a cluster to them."""
