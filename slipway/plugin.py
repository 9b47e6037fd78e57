"""The entry point of `pulumi-resource-slipway`."""

import asyncio
import sys

from slipway.lab import resources as lab_resources
from slipway.provider import resources, server

if __name__ == "__main__":
    asyncio.run(server.serve(sys.argv[-1], {**resources.HANDLERS, **lab_resources.HANDLERS}))
