"""Limits on the size of inputs, which are checked before any time is spent on them."""

from slipway.text import MIB

NODES = 1000
"""Listed or counted. Those that the autoscaler makes are not in state, and do not count."""
STACK_FILE = TFVARS = MIB
STACK_FILE_ALIASES = 2 * MIB
"""What aliases may add to a stack file: far more than 1,000 nodes need."""
CONFIG = 128 * 1024
"""Pulumi hands a program its configuration in one environment variable, and Linux allows no longer one."""
CONFIG_WARNING = CONFIG * 3 // 4


def too_many_nodes(count: int) -> str | None:
    return (
        f"{count} nodes are more than the {NODES} of one stack; divide them among several clusters"
        if count > NODES
        else None
    )
