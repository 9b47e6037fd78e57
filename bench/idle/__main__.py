"""A Pulumi program of `count` resources that have no inputs, no outputs and no dependencies."""

import pulumi

for number in range(pulumi.Config().get_int("count") or 0):
    pulumi.CustomResource("idle:index:Nothing", f"nothing-{number}")
