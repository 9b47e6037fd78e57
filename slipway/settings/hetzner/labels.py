"""The labels of a stack's resources at Hetzner."""

CLUSTER = "slipway/cluster"
"""Every resource has it. Its value is the stack's identity, with which each resource's name also begins."""
NODE, ROLE = "slipway/node", "slipway/role"
# With `ROLE`, these record what a server was made as, so that a later run can leave it as it is.
IMAGE, LOCATION, ADDRESS = "slipway/image", "slipway/location", "slipway/address"
PLACEMENT_GROUP = "slipway/placement-group"
REPLACES = "slipway/replaces"
"""The id of a server's predecessor. Pulumi replaces only what differs, and the two may be alike in all else."""
