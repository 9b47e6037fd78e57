"""A fake hcloud plugin 1.43. It calls the lab's fake of Hetzner's API, and never Hetzner.

Its calls, and what replaces a resource, are as in the Terraform provider 1.68 that the real plugin wraps.
"""

from typing import Any

from pulumi.runtime.proto import provider_pb2 as pb

from slipway.lab.fakes.plugins.hcloud.resources import HANDLERS
from slipway.lab.fakes.plugins.server import FakeCloudPlugin
from slipway.provider.runtime import wire
from slipway.provider.runtime.server import Provider

__all__ = ["HANDLERS", "Servicer"]


class Servicer(FakeCloudPlugin):
    """Behaves as Pulumi's bridge to Terraform does."""

    functions = {}
    _REFRESHED = {"name", "labels", "serverType", "firewallIds", "rules", "loadBalancerType", "enablePublicInterface"}

    async def Diff(self, request: pb.DiffRequest, context: Any) -> pb.DiffResponse:  # noqa: N802
        """A resource with a given name is deleted before its successor is made."""
        response = await super().Diff(request, context)
        response.deleteBeforeReplace = bool(response.replaces) and "name" in request.news.fields
        return response

    async def Read(self, request: pb.ReadRequest, context: Any) -> pb.ReadResponse:  # noqa: N802
        """A refresh also puts what it finds into the stored inputs, so that the next update sees a difference."""
        response = await Provider.Read(self, request, context)
        inputs, found = self._decode(response.inputs), self._decode(response.properties)
        for key in self._REFRESHED & found.keys():
            if key in inputs or (key == "rules" and found[key]):
                response.inputs.fields[key].CopyFrom(response.properties.fields[key])
        return response

    async def Update(self, request: pb.UpdateRequest, context: Any) -> pb.UpdateResponse:  # noqa: N802
        if not request.preview:
            return await super().Update(request, context)
        olds, news = self._decode(request.old_inputs), self._decode(request.news)
        changed = {key: value for key, value in news.items() if value != olds.get(key)}
        return pb.UpdateResponse(properties=wire.encode(self._decode(request.olds) | changed))
