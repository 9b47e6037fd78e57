"""What the rest of Slipway may know of the lab without loading it."""

PASSPHRASE = "slipway-lab"
"""Of the lab's file backend. It is public, so it protects nothing."""
ETCD_TAG = "3.5.16-0"
TOOLS_IMAGE = "docker.io/library/busybox:lab"
REHEARSAL_VARIABLE = "SLIPWAY_REHEARSAL"
"""Set for the commands of a rehearsal. Where a cloud has a stand-in, it is the id of that one's lab."""
