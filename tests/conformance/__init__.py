"""Runs Kubernetes' conformance tests on a lab cluster. See docs/reference/conformance.md."""
