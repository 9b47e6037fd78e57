"""The commands that work on a stack's hosts over SSH: `ssh`, `exec`, `logs` and `support`."""
