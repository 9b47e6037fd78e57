"""The plugin's gRPC server. It decodes a request, calls a handler, and turns a failure into a message.

The engine does nothing else until the plugin has compared its configuration, but it does not wait for `Configure`. So
the handlers' base class, with pydantic and the models behind it, is imported only there.
"""

import asyncio
import contextlib
import functools
import os
import signal
import traceback
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any

import grpc
from google.protobuf import any_pb2, empty_pb2, struct_pb2
from google.rpc import status_pb2
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc, plugin_pb2, provider_pb2_grpc
from pulumi.runtime.proto import provider_pb2 as pb

from slipway import process
from slipway.contract import properties
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.host import timeouts
from slipway.provider.runtime import wire

if TYPE_CHECKING:
    from slipway.provider.runtime.handler import Handler, Operation, Session

Handlers = Mapping[str, "Handler[Any, Any]"]
_OPTIONS = [("grpc.max_receive_message_length", 400 * 1024 * 1024), ("grpc.enable_http_proxy", 0)]


def _name(urn: str) -> str:
    return urn.split("::", 3)[3]


def _diff_response(changes: list[Change]) -> pb.DiffResponse:
    detailed = {
        change.pulumi_path: pb.PropertyDiff(
            kind=pb.PropertyDiff.Kind.Value(change.kind.upper() + ("_REPLACE" if change.replaces else "")),
            inputDiff=change.of_input,
        )
        for change in [*changes, *(Change((each.label,), of_input=False) for each in changes if each.label)]
    }
    return pb.DiffResponse(
        changes=pb.DiffResponse.DIFF_SOME if changes else pb.DiffResponse.DIFF_NONE,
        diffs=sorted({change.label or change.path[0] for change in changes}),
        replaces=sorted({change.path[0] for change in changes if change.replaces}),
        detailedDiff=detailed,
        hasDetailedDiff=True,
    )


class Provider(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self, engine: Any, handlers: Handlers) -> None:
        self._engine, self._handlers = engine, handlers
        self._config = struct_pb2.Struct()
        self._unstored: dict[str, Properties] = {}

    @functools.cached_property
    def _session(self) -> "Session":
        with process.importing():
            from slipway.provider.runtime.handler import Session

        return Session()

    def _decode(self, struct: struct_pb2.Struct) -> Properties:
        return wire.decode(struct, self._session.redactor.learn)

    def _outputs(self, outputs: Properties, *inputs: struct_pb2.Struct) -> struct_pb2.Struct:
        from slipway.provider.runtime import secret_outputs

        return secret_outputs.encode(outputs, self._session.redactor, self._config, *inputs)

    @contextlib.asynccontextmanager
    async def _operation(
        self, urn: str, context: Any, *inputs: struct_pb2.Struct
    ) -> AsyncIterator[tuple["Handler[Any, Any]", "Operation"]]:
        from slipway.provider.runtime.handler import Operation, UnfinishedError

        has_status = False

        async def log(level: str, text: str) -> None:
            nonlocal has_status
            has_status = level == "status"
            severity = engine_pb2.WARNING if level == "warning" else engine_pb2.INFO
            message = self._session.redactor(text)
            await self._engine.Log(
                engine_pb2.LogRequest(severity=severity, message=message, urn=urn, ephemeral=level == "status")
            )

        op = Operation(self._session, log)
        try:
            timeouts.scale()  # refuses a bad value already at preview
            yield self._handlers[urn.split("::")[2].rpartition("$")[2]], op
            if has_status:  # Pulumi would show the last step beside the finished resource
                await log("status", "")
        except Exception as failure:
            error = failure.error if isinstance(failure, UnfinishedError) else failure
            if not isinstance(error, SlipwayError):
                place = traceback.extract_tb(error.__traceback__)[-1]
                cause = f"{type(error).__name__} in {place.name}, line {place.lineno}: {error}"
                error = SlipwayError(cause, "This is a bug in Slipway; please report it.")
            error.step = error.step or op.current_step
            error.host = error.host or (_name(urn) if error.step else "")
            message = self._session.redactor(str(error))
            trailers: tuple[tuple[str, bytes], ...] = ()
            if isinstance(failure, UnfinishedError):
                trailers = _partial_state(urn, self._outputs(failure.state.model_dump(), *inputs), message)
            await context.abort(grpc.StatusCode.UNKNOWN, message, trailers)

    async def GetPluginInfo(self, request: Any, context: Any) -> plugin_pb2.PluginInfo:
        return plugin_pb2.PluginInfo()

    async def CheckConfig(self, request: pb.CheckRequest, context: Any) -> pb.CheckResponse:
        return pb.CheckResponse(inputs=request.news)

    async def DiffConfig(self, request: pb.DiffRequest, context: Any) -> pb.DiffResponse:
        """Compares the provider's configuration. It never asks for a replacement, which would replace every node."""
        olds, news = (wire.decode(each, lambda _: None) for each in (request.old_inputs, request.news))
        return _diff_response(properties.changes(olds, news, ["ssh"]))

    async def Configure(self, request: pb.ConfigureRequest, context: Any) -> pb.ConfigureResponse:
        self._config, session = request.args, self._session
        from slipway.settings.ssh import Ssh

        session.ssh = Ssh.model_validate(self._decode(request.args).get("ssh"))
        return pb.ConfigureResponse(acceptSecrets=True, supportsPreview=True)

    async def Cancel(self, request: Any, context: Any) -> empty_pb2.Empty:
        self._session.rollout.stop("the run was cancelled")
        return empty_pb2.Empty()

    async def Check(self, request: pb.CheckRequest, context: Any) -> pb.CheckResponse:
        async with self._operation(request.urn, context) as (handler, op):
            wire.unpack(request.news)
            handler.check(op, olds := self._decode(request.olds), news := self._decode(request.news))
            for text in handler.cautions(olds, news):
                await op.warn(text)
            # The engine stores what Check returns, and calls Check before every Create and Update.
            for name in news.keys() & handler.unstored:
                self._unstored.setdefault(request.urn, {})[name] = news[name]
                del request.news[name]
            return pb.CheckResponse(inputs=request.news)

    async def Diff(self, request: pb.DiffRequest, context: Any) -> pb.DiffResponse:
        async with self._operation(request.urn, context) as (handler, op):
            return _diff_response(
                handler.diff(op, *map(self._decode, (request.olds, request.old_inputs, request.news)))
            )

    async def Create(self, request: pb.CreateRequest, context: Any) -> pb.CreateResponse:
        async with self._operation(request.urn, context, request.properties) as (handler, op):
            if request.preview:
                planned = await handler.preview_create(op, self._decode(request.properties))
                return pb.CreateResponse(properties=self._outputs(planned, request.properties))
            process.collect_often()
            spec = handler.parse(self._decode(request.properties) | self._unstored.get(request.urn, {}))
            state = await handler.create(op, spec)
            return pb.CreateResponse(
                id=_name(request.urn), properties=self._outputs(state.model_dump(), request.properties)
            )

    async def Read(self, request: pb.ReadRequest, context: Any) -> pb.ReadResponse:
        async with self._operation(request.urn, context) as (handler, op):
            spec = handler.parse(self._decode(request.inputs))
            state = await handler.read(op, spec, handler.state.model_validate(self._decode(request.properties)))
            if state is None:
                return pb.ReadResponse()
            return pb.ReadResponse(
                id=request.id, properties=self._outputs(state.model_dump(), request.inputs), inputs=request.inputs
            )

    async def Update(self, request: pb.UpdateRequest, context: Any) -> pb.UpdateResponse:
        async with self._operation(request.urn, context, request.news, request.old_inputs) as (handler, op):
            if request.preview:
                await handler.preview_update(op, self._decode(request.news))
                planned = handler.preview_outputs(*map(self._decode, (request.olds, request.old_inputs, request.news)))
                request.olds.MergeFrom(self._outputs(planned, request.news))
                return pb.UpdateResponse(properties=request.olds)
            spec = handler.parse(self._decode(request.news) | self._unstored.get(request.urn, {}))
            old = handler.parse(self._decode(request.old_inputs))
            before = self._decode(request.olds)
            outputs = (await handler.update(op, spec, handler.state.model_validate(before), old)).model_dump()
            # Pulumi repeats a refresh's warning at the end of the run, where it would seem to be true still.
            if before.get("drift") and not outputs.get("drift") and not getattr(spec, "in_maintenance", False):
                await op.log("info", f"Repaired: {before['drift']}.")
            return pb.UpdateResponse(properties=self._outputs(outputs, request.news))

    async def Delete(self, request: pb.DeleteRequest, context: Any) -> empty_pb2.Empty:
        async with self._operation(request.urn, context) as (handler, op):
            spec = handler.parse(self._decode(request.old_inputs))
            await handler.delete(op, spec, handler.state.model_validate(self._decode(request.properties)))
            return empty_pb2.Empty()


def _partial_state(urn: str, outputs: struct_pb2.Struct, message: str) -> tuple[tuple[str, bytes], ...]:
    detail = any_pb2.Any()
    # The engine prints the reasons in place of the message, and keeps them in state.
    detail.Pack(pb.ErrorResourceInitFailed(id=_name(urn), properties=outputs, reasons=[message]))
    status = status_pb2.Status(code=grpc.StatusCode.UNKNOWN.value[0], message=message, details=[detail])
    return (("grpc-status-details-bin", status.SerializeToString()),)


async def serve(engine_address: str, handlers: Handlers, servicer: type[Provider] = Provider) -> None:
    # Ctrl-C reaches the whole process group. The engine decides what it means, and calls Cancel.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    engine = engine_pb2_grpc.EngineStub(grpc.aio.insecure_channel(engine_address, _OPTIONS))
    server = grpc.aio.server(options=_OPTIONS)
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(servicer(engine, handlers), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    # A killed CLI leaves its plugins running, and one that went on changing hosts would race the next run.
    parent = os.getppid()
    while os.getppid() == parent:  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    os._exit(1)
