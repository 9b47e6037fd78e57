"""Gets an access token from Pulumi's azure-native plugin, so that Slipway logs in exactly as that plugin does."""

import contextlib
import importlib.metadata
import os
import pathlib
import shutil
import subprocess
from collections.abc import Iterator, Mapping

import grpc
from pulumi.runtime.proto import provider_pb2 as pb
from pulumi.runtime.proto import provider_pb2_grpc

from slipway import yamlio
from slipway.contract.azure import PLUGIN
from slipway.errors import SlipwayError
from slipway.provider.azure.api import ResourceManager
from slipway.provider.runtime import wire
from slipway.settings.core.project import Project

_PUBLIC_CLOUD = "https://management.azure.com"
_SECONDS = 120


def _folders_of_project() -> list[str]:
    if not (project := Project.around(pathlib.Path.cwd())) or "plugins" not in project.keys:
        return []
    listed = (yamlio.value_of(project.keys["plugins"]) or {}).get("providers") or []
    return [str(project.file.parent / each["path"]) for each in listed if each["name"] == PLUGIN]


def _program() -> str:
    """Looks where Pulumi does: where the project's file says, on the PATH, and then in Pulumi's own folder."""
    try:
        version = importlib.metadata.version(f"pulumi-{PLUGIN}")
    except importlib.metadata.PackageNotFoundError:
        raise SlipwayError("Azure's SDK is not installed.", "Install the extra `slipway[azure]`.") from None
    home = pathlib.Path(os.environ.get("PULUMI_HOME") or "~/.pulumi").expanduser()
    folders = [
        *_folders_of_project(),
        os.environ.get("PATH", ""),
        str(home / "plugins" / f"resource-{PLUGIN}-v{version}"),
    ]
    if program := shutil.which(f"pulumi-resource-{PLUGIN}", path=os.pathsep.join(folders)):
        return program
    raise SlipwayError(
        f"Pulumi's plugin {PLUGIN}, which logs in to Azure, is not installed.",
        f"Run `pulumi plugin install resource {PLUGIN} {version}`.",
    )


def _ask(port: int, config: Mapping[str, str]) -> dict[str, str]:
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        plugin = provider_pb2_grpc.ResourceProviderStub(channel)
        configuration = pb.ConfigureRequest(
            variables={f"{PLUGIN}:config:{key}": value for key, value in config.items()},
            args=wire.encode(dict(config)),
            sends_old_inputs=True,
            sends_old_inputs_to_delete=True,
        )
        answers: dict[str, str] = {}
        try:
            plugin.Configure(configuration, timeout=_SECONDS)
            for function in ("getClientConfig", "getClientToken"):
                request = pb.InvokeRequest(tok=f"{PLUGIN}:authorization:{function}", args=wire.encode({}))
                answers |= getattr(plugin.Invoke(request, timeout=_SECONDS), "return").items()
        except grpc.RpcError as error:
            raise SlipwayError(
                f"Cannot log in to Azure: {error.details()}", "Run `az login`, or set the `ARM_*` variables."
            ) from None
        return answers


@contextlib.contextmanager
def logged_in(config: Mapping[str, str]) -> Iterator[ResourceManager]:
    """Yields a client for the plugin's subscription. `config` holds the stack's `azure-native:` settings."""
    with subprocess.Popen([_program()], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as plugin:
        try:
            assert plugin.stdout
            if not (port := plugin.stdout.readline().strip()).isdecimal():
                raise SlipwayError(f"Pulumi's plugin {PLUGIN} did not start.", "Its own error is above.")
            answers = _ask(int(port), config)
            # A token goes only to the endpoint that came with it. The real plugin names none.
            yield ResourceManager(answers.get("endpoint", _PUBLIC_CLOUD), answers["subscriptionId"], answers["token"])
        finally:
            plugin.kill()
