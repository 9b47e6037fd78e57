"""The Pulumi program: read the settings, build, export."""

import pulumi

from slipway.components.configuration import load_settings
from slipway.components.stack import build

for name, value in build(load_settings()).items():
    pulumi.export(name, value)
