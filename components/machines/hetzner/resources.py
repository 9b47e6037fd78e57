"""A class for each resource type of Slipway's plugin that calls Hetzner's API."""

from slipway.components.plugin import Resource
from slipway.contract import hetzner


class AutoscaledServers(Resource[hetzner.AutoscaledServersSpec]):
    """The owner of the servers that the autoscaler makes for one node group."""

    token = hetzner.AUTOSCALED_SERVERS


class Cleanup(Resource[hetzner.CleanupSpec]):
    """The owner of all that the cluster's programs make at Hetzner."""

    token = hetzner.CLEANUP


class CleanupMarks(Resource[hetzner.CleanupMarksSpec]):
    """A resource whose deletion tells the cleanup which volumes the cluster would delete."""

    token = hetzner.CLEANUP_MARKS


class ProjectCheck(Resource[hetzner.ProjectCheckSpec]):
    """A check that Hetzner would make the stack's servers."""

    token = hetzner.PROJECT_CHECK


class ServerType(Resource[hetzner.ServerTypeSpec]):
    """The type of a node's server."""

    token = hetzner.SERVER_TYPE
