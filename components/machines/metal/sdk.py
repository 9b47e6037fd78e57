"""pulumi-equinix-metal, without the warning that its use of pkg_resources would put into every run."""

import warnings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*pkg_resources")
    import pulumi_equinix_metal as metal

__all__ = ["metal"]
