"""Kubelets' serving certificates: their approval, and their verification by the API servers."""
