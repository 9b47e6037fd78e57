"""Slipway builds Kubernetes clusters and keeps them running."""

import warnings

# asyncssh names algorithms that cryptography deprecates. Pulumi would show each warning to the user.
warnings.filterwarnings("ignore", message=".*deprecated", module="asyncssh")
