"""Add-ons that carry a cluster's traffic. Nothing is imported here, since stacks without them need none of it."""
