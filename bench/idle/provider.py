# ruff: noqa: N802
"""A provider that does nothing, served in the same way as Slipway's. A creation takes what `graph.json` says."""

import asyncio
import json
import pathlib

import grpc
from google.protobuf import empty_pb2
from pulumi.runtime.proto import plugin_pb2, provider_pb2_grpc
from pulumi.runtime.proto import provider_pb2 as pb

_GRAPH = json.loads(pathlib.Path("graph.json").read_text())


def _planned(request):
    return _GRAPH.get(request.urn.rpartition(":index:")[2], {})


class Idle(provider_pb2_grpc.ResourceProviderServicer):
    async def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo()

    async def CheckConfig(self, request, context):
        return pb.CheckResponse(inputs=request.news)

    async def Configure(self, request, context):
        return pb.ConfigureResponse(acceptSecrets=True, supportsPreview=True)

    async def Diff(self, request, context):
        return pb.DiffResponse(changes=pb.DiffResponse.DIFF_NONE)

    async def Create(self, request, context):
        planned = _planned(request)
        await asyncio.sleep(planned.get("seconds", 0))
        return pb.CreateResponse(id="nothing", properties=planned.get("outputs"))

    async def Cancel(self, request, context):
        return empty_pb2.Empty()

    async def Check(self, request, context):
        """Adds the inputs here, so that state lists no dependencies for them."""
        return pb.CheckResponse(inputs=_planned(request).get("inputs", {}))

    DiffConfig = Diff


async def serve():
    server = grpc.aio.server()
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Idle(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    await server.wait_for_termination()


asyncio.run(serve())
