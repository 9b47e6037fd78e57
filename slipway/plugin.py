"""The entry point of `pulumi-resource-slipway`."""

import asyncio
import gc
import sys

if __name__ == "__main__":
    # Every Pulumi command starts this. Nothing that imports allocate is garbage, so collecting there is lost time.
    gc.disable()
    from slipway.lab import resources as lab_resources
    from slipway.provider import resources, server

    gc.freeze()
    gc.enable()
    asyncio.run(server.serve(sys.argv[-1], {**resources.HANDLERS, **lab_resources.HANDLERS}))
