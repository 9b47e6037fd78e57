"""The Pulumi program: read the settings, build, export."""

import pulumi

from slipway.components.configuration import load_settings
from slipway.components.stack import build

# Remove `pack_inputs` if you add a transformation for Slipway's resources.
for name, value in build(load_settings(), pack_inputs=True).items():
    pulumi.export(name, value)
