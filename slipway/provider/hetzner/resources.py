"""The handler of each of Slipway's resource types for Hetzner."""

from slipway.contract import hetzner as contract
from slipway.provider.hetzner import checks, cleanup, server_type

HANDLERS = {
    contract.AUTOSCALED_SERVERS: cleanup.AutoscaledServers(),
    contract.CLEANUP: cleanup.Cleanup(),
    contract.CLEANUP_MARKS: cleanup.CleanupMarks(),
    contract.PROJECT_CHECK: checks.ProjectCheck(),
    contract.SERVER_TYPE: server_type.ServerType(),
}
