"""Kubernetes' cluster autoscaler, for any cloud that can describe its node groups."""

from slipway.components.autoscaler.deployment import ClusterAutoscaler
from slipway.components.autoscaler.groups import NodeGroup, NodeGroups
from slipway.components.autoscaler.token import JoinToken

__all__ = ["ClusterAutoscaler", "JoinToken", "NodeGroup", "NodeGroups"]
