"""The entry point of `pulumi-resource-slipway`."""

import asyncio
import importlib.util
import pkgutil
import resource
import sys
from typing import Any

from slipway import process
from slipway.provider import handlers


class Handlers(dict[str, Any]):
    """Every Pulumi command waits for the plugin to start, so a handler is imported when its type first comes up."""

    def __missing__(self, kind: str) -> Any:
        from slipway import features

        for row in features.ALL:
            if row.handlers and kind.startswith(f"slipway:{row.section}:"):
                self.update(row.handlers.load())
        if kind not in self:
            self[kind] = pkgutil.resolve_name(handlers.HANDLERS[kind])()
        return self[kind]


def _load_only_the_protocol() -> None:
    """The plugin needs nothing of Pulumi's SDK but a few gRPC stubs, so the packages around them stay empty."""
    for name in ("pulumi", "pulumi.runtime", "pulumi.runtime.proto"):
        spec = importlib.util.find_spec(name)
        assert spec
        sys.modules[name] = importlib.util.module_from_spec(spec)


def main() -> None:
    process.configure()
    if len(sys.argv) < 2 or sys.argv[-1].startswith("-"):
        sys.exit("This is Slipway's plugin, which Pulumi starts. The command for people is `slipway`.")
    # Each host has a connection. The usual limit on open files is 1024, and 256 on macOS.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
    _load_only_the_protocol()
    with process.importing():
        from slipway.provider.runtime import server

    asyncio.run(server.serve(sys.argv[-1], Handlers()))


if __name__ == "__main__":
    main()
