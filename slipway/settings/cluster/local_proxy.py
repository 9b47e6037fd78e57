"""`cluster.localProxy`: a proxy on each node's loopback address that leads to the control planes."""

from collections.abc import Iterator

from slipway.settings.cluster import Cluster
from slipway.settings.core.base import ValidationIssue

PORT = 7445
"""That of Talos's proxy, so that charts' values for it work here."""
ENDPOINT = f"127.0.0.1:{PORT}"
_PATH = ("cluster", "localProxy")


def resolved(cluster: Cluster, control_planes: int, *, has_endpoint: bool) -> Cluster:
    """Returns the settings with `local_proxy` true or unset. With `has_endpoint`, a cloud or a program gives one."""
    is_needed = control_planes > 1 and not (has_endpoint or cluster.endpoint or cluster.virtual_ip)
    is_on = is_needed if cluster.local_proxy is None else cluster.local_proxy
    return cluster.model_copy(update={"local_proxy": is_on or None})


def validate(cluster: Cluster, control_planes: int, *, has_endpoint: bool) -> Iterator[ValidationIssue]:
    other = "endpoint" if cluster.endpoint else "virtualIp" if cluster.virtual_ip else ""
    reads = (("cluster", "endpoint"), ("cluster", "virtualIp"))
    if cluster.local_proxy and has_endpoint:
        yield ValidationIssue(_PATH, "the cloud or the program gives nodes an endpoint for the API; remove this")
    elif cluster.local_proxy and other:
        message = f"nodes reach the API through `{other}`; keep one, and give people an `externalEndpoint`"
        yield ValidationIssue(_PATH, message, reads)
    elif cluster.local_proxy is False and control_planes > 1 and not (other or has_endpoint):
        message = f"{control_planes} control planes need one address; remove this, or set `endpoint` or `virtualIp`"
        yield ValidationIssue(_PATH, message, reads)
    elif cluster.api_port == PORT and resolved(cluster, control_planes, has_endpoint=has_endpoint).local_proxy:
        yield ValidationIssue(("cluster", "apiPort"), "is the port of each node's local proxy; choose another", reads)
