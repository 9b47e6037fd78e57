"""The resource graph of each example, under Pulumi's mocks.

A case has an example's own files, so that later releases run what this one showed, whatever its examples become.
"""

import base64
import contextlib
import json
import os
import pathlib
import re
import runpy
import tempfile
from unittest import mock

import pulumi
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime.proto import resource_pb2
from ruamel.yaml import YAML

from slipway.components import configuration, stack
from slipway.contract.kubeadm import HostSpec, NodeSpec
from slipway.provider.kubeadm.act import host_settings, prepare
from slipway.provider.kubeadm.decide import plan
from slipway.provider.runtime import wire
from slipway.settings.core import loader
from slipway.settings.core.stackfile import StackFile
from tests.releases import outputs
from tests.releases.steps import LOCAL_HOOKS, REMOTE_HOOKS
from tests.support import mocks
from tests.support.addressing import TEMPLATE
from tests.support.project import ROOT

_SECRET = "Example0Secret00"  # valid as Metal's BGP password
_ACCOUNT_KEY = base64.b64encode(bytes(64)).decode()
_CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec: {group: monitoring.coreos.com}
"""


def cases():
    """Today's examples, and more with every hook and with the script for kube-vip on Metal."""
    found = {"lab": {"stack.yaml": (ROOT / "Pulumi.dev.yaml").read_text()}}
    for path in sorted(ROOT.glob("examples/*.yaml")):
        named = re.findall(r"\bexamples/[\w-]+/[\w./-]*\w", text := path.read_text())
        found[path.stem] = {"stack.yaml": text} | {it: (ROOT / it).read_text() for it in named if (ROOT / it).is_file()}
    for path in sorted(ROOT.glob("examples/*/__main__.py")):
        found[path.parent.name] = {path.name: path.read_text()}

    def extended(example, section, more):
        document = YAML(typ="safe", pure=True).load(found[example]["stack.yaml"])
        document["config"][f"slipway:{section}"] |= more
        return {"stack.yaml": json.dumps(document).replace('{"secure": "replace-me"}', "{secure: replace-me}")}

    hooks = {hook: f"echo {hook}" for hook in (*REMOTE_HOOKS, *LOCAL_HOOKS)}
    found["icp-hooks"] = extended("icp-own-servers", "icp", {"hooks": hooks | {"onFailure": "continue"}})
    found["cilium-hooks"] = extended("cilium", "cilium", {"preInstallScript": "echo a", "postInstallScript": "echo b"})
    found["metal-kube-vip"] = extended("metal", "loadBalancer", {"speaker": "kube-vip"})
    return found


def plain(properties):
    """As a handler sees them."""
    return wire.decode(ParseDict(properties, Struct()), lambda secret: None)


def state(urn, resource):
    return outputs.of_resource(resource["type"], urn.split("::", 3)[3], plain(resource["inputs"]))[1]


def _digests(type_, inputs):
    """What a host keeps of its settings. With another digest it would be prepared, or restarted, again."""
    if type_ == "slipway:index:Host":
        spec = HostSpec.model_validate(inputs)
        return [prepare.digest(spec), host_settings.digest(spec)]
    if type_ == "slipway:index:Node":
        spec = NodeSpec.model_validate(inputs)
        earlier = spec.settings.model_copy(update={"hardened": None})  # the one restart that an upgrade may bring
        return plan.applied(earlier, spec.role, spec.external_endpoint)
    return None


class _Monitor(mocks.Monitor):
    def __init__(self, doubles):
        super().__init__(doubles)
        self.graph.components = {}

    def RegisterResourceOutputs(self, request):  # noqa: N802
        if outputs := MessageToDict(request.outputs):
            self.graph.components[request.urn] = {"type": self.graph.requests[request.urn].type, "outputs": outputs}
        return super().RegisterResourceOutputs(request)

    def make_urn(self, parent, type_, name):
        """With the whole lineage, as the engine writes it."""
        lineage = parent.split("::")[2] if parent else "pulumi:pulumi:Stack"
        return f"urn:pulumi:stack::project::{'' if lineage == 'pulumi:pulumi:Stack' else f'{lineage}$'}{type_}::{name}"

    def respond(self, request):
        urn = self.make_urn(request.parent, request.type, request.name)
        if not request.custom:
            return resource_pb2.RegisterResourceResponse(urn=urn)
        identifier, made = outputs.of_resource(request.type, request.name, plain(MessageToDict(request.object)))
        return resource_pb2.RegisterResourceResponse(urn=urn, id=identifier, object=wire.encode(made))


def _recorded(request, components):
    inputs = MessageToDict(request.object)
    return {
        "type": request.type,
        "inputs": inputs,
        "dependencies": sorted(request.dependencies),
        "provider": request.provider.rpartition("::")[0],
        "ignoreChanges": sorted(request.ignoreChanges),
        "replaceOnChanges": sorted(request.replaceOnChanges),
        # Azure's SDK adds an alias for each API version, which says nothing about Slipway's state.
        "formerTypes": sorted(each.spec.type for each in request.aliases if re.fullmatch("[^/]+", each.spec.type)),
        "digests": _digests(request.type, plain(inputs)),
        # A later run reads some components' outputs from state.
        "parent": {request.parent: components[request.parent]} if request.parent in components else {},
    }


class _Mocks(pulumi.runtime.Mocks):
    def __init__(self, earlier):
        self._earlier = earlier

    def new_resource(self, args):
        return args.resource_id, outputs.of_read()

    def call(self, args):
        if args.token == "pulumi:pulumi:readStackOutputs":
            return {"outputs": {"any": "value"} if self._earlier else {}}
        if args.token != "pulumi:pulumi:readStackResourceOutputs":
            return outputs.of_function(args.token, args.args)
        stored = {urn: {"type": it["type"], "outputs": state(urn, it)} for urn, it in self._earlier.items()}
        for each in self._earlier.values():
            stored |= each.get("parent", {})
        return {"outputs": stored}


def _program():
    if pathlib.Path("__main__.py").exists():
        source = pathlib.Path("__main__.py").read_text()
        pulumi.runtime.set_all_config({"project:admins": '["203.0.113.0/24"]'} if "require_object" in source else {})
        runpy.run_path("__main__.py")
        return
    text = pathlib.Path("stack.yaml").read_text()
    text = text.replace("accountKey: {secure: replace-me}", f"accountKey: {_ACCOUNT_KEY}")
    text = text.replace("token: {secure: replace-me}", f"token: {_SECRET * 4}")  # Hetzner's has 64 characters
    pathlib.Path("stack.yaml").write_text(text.replace("{secure: replace-me}", _SECRET))
    configuration.mark_secrets([_SECRET, _ACCOUNT_KEY])
    stack.build(loader.read(StackFile.load(pathlib.Path("stack.yaml")).sections).require())


def _fake_download(url, sha256, setting):
    assert sha256, f"{url} has no checksum"
    return TEMPLATE.read_bytes() if "bird" in url else _CRD.encode()


def declare(files, earlier=None):
    """The custom resources by URN. `earlier` is the graph that stands for the stack's state."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.ExitStack() as after:
        for name, text in (files | {".kube/config": outputs.KUBECONFIG}).items():
            pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)
            pathlib.Path(name).write_text(text)
        after.enter_context(mock.patch.dict(os.environ, HOME=folder))
        for module in ("calico.loopback", "cilium.service_monitor"):
            after.enter_context(mock.patch(f"slipway.components.network.{module}.download", _fake_download))
        after.callback(configuration.mark_secrets, ())
        graph = mocks.declare(_program, _Mocks(earlier or {}), monitor_class=_Monitor)
    return {urn: _recorded(request, graph.components) for urn, request in graph.requests.items() if request.custom}
