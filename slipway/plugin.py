"""The entry point of `pulumi-resource-slipway`."""

import asyncio
import gc
import resource
import sys


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[-1].startswith("-"):
        sys.exit("This is Slipway's plugin, which Pulumi starts. The command for people is `slipway`.")
    # Each host has a connection. The usual limit on open files is 1024, and 256 on macOS.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
    # Every Pulumi command starts this. Nothing that imports allocate is garbage, so collecting there is lost time.
    gc.disable()
    from slipway.lab import resources as lab_resources
    from slipway.provider import resources, server

    gc.freeze()
    gc.enable()
    asyncio.run(server.serve(sys.argv[-1], {**resources.HANDLERS, **lab_resources.HANDLERS}))


if __name__ == "__main__":
    main()
