"""The assets from which bootkube boots a cluster: certificates, manifests and their Ignition config."""
