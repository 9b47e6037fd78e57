"""The entry point of every stand-in: `python -m slipway.lab.standins NAME MARK ENGINE`."""

import asyncio
import importlib
import pathlib
import sys

from slipway.lab.standins.server import Offered, StandIn
from slipway.provider import server

if __name__ == "__main__":
    name = sys.argv[1]
    pathlib.Path(sys.argv[2]).touch()
    module = importlib.import_module(f"slipway.lab.standins.{name.replace('-', '_')}")
    asyncio.run(server.serve(sys.argv[-1], Offered(name, module.HANDLERS), getattr(module, "Servicer", StandIn)))
