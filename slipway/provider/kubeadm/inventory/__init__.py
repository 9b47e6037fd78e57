"""Compares hosts and the cluster with their inventories, and repairs them. The decisions are in decide/*drift.py."""
