"""The one harness for tests under Pulumi's mocks: `declare` runs a program, and returns its resource graph."""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime import rpc
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.settings import SETTINGS
from pulumi.runtime.stack import wait_for_rpcs

from slipway.components import stack
from slipway.settings.core import loader

CALICO_IMAGE = "calico/node:v3.28.1"


@dataclass
class Declared:
    inputs: dict
    """A secret is a map, which `is_secret` recognises."""
    needs: set
    request: object = None
    """The registration, for the resource's options."""


def is_secret(value):
    return isinstance(value, dict) and rpc.is_rpc_secret(value)


def revealed(value):
    if is_secret(value):
        return revealed(value["value"])
    if isinstance(value, dict):
        return {key: revealed(item) for key, item in value.items()}
    return [revealed(item) for item in value] if isinstance(value, list) else value


def in_the_clear(value):
    if is_secret(value):
        return ""
    if isinstance(value, dict | list):
        return " ".join(map(in_the_clear, value.values() if isinstance(value, dict) else value))
    return str(value)


def _key(kind, name):
    return f"{kind.rpartition(':')[2]} {name}"


class Graph(dict):
    """Custom resources by `Kind name`. `requests` has every registration by URN, also those of components."""

    def __init__(self):
        super().__init__()
        self.requests = {}
        self.outputs = None
        """What the program returned."""

    def add(self, urn, request):
        self.requests[urn] = request
        if request.custom:
            key = _key(request.type, request.name)
            assert key not in self, f"{key} is declared twice"
            needs = {_key(*each.split("::", 3)[2:]) for each in request.dependencies}
            self[key] = Declared(MessageToDict(request.object), needs, request)

    def of(self, kind):
        """The inputs of each, by the name of its object."""
        found = {key: each.inputs for key, each in self.items() if key.startswith(f"{kind} ")}
        return {inputs.get("metadata", {}).get("name", key.split()[1]): inputs for key, inputs in found.items()}

    def specs(self, kind):
        return {name: inputs["spec"] for name, inputs in self.of(kind).items()}

    def follows(self, later, earlier):
        needs = self[later].needs & self.keys()
        return earlier in needs or any(self.follows(each, earlier) for each in needs)

    def urn(self, kind, name):
        (found,) = (urn for urn in self.requests if urn.partition(" (")[0].endswith(f":{kind}::{name}"))
        return found

    def inputs(self, kind, name):
        return MessageToDict(self.requests[self.urn(kind, name)].object)

    def before(self, urn):
        """The URNs of all that this resource waits for, also through its provider."""
        reached, waiting = set(), [urn]
        while waiting:
            request = self.requests[waiting.pop()]
            new = {*request.dependencies, request.provider.rpartition("::")[0]} - {""} - reached
            reached |= new
            waiting += new
        return reached


class Monitor(MockMonitor):
    """Records the graph. A subclass overrides `respond` to do what the engine would, and `Mocks` cannot."""

    def __init__(self, doubles):
        super().__init__(doubles)
        self.graph = Graph()

    def RegisterResource(self, request):  # noqa: N802
        self.graph.add(self.make_urn(request.parent, request.type, request.name), request)
        return self.respond(request)

    def respond(self, request):
        return super().RegisterResource(request)


def calico_node(namespace, image=CALICO_IMAGE):
    """What the operator, or Calico's manifest, would make."""
    pod = {
        "containers": [{"name": "calico-node", "image": image, "volumeMounts": [{"name": "run", "mountPath": "/run"}]}],
        "volumes": [{"name": "run", "emptyDir": {}}],
    }
    labels = {"k8s-app": "calico-node"}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "calico-node", "namespace": namespace},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    }


class Echo(pulumi.runtime.Mocks):
    """Fake plugins whose outputs are their inputs. An object that is read is Calico's DaemonSet, with this image."""

    def __init__(self, image=CALICO_IMAGE):
        self._image = image

    def new_resource(self, args):
        if args.resource_id:
            return args.resource_id, calico_node("kube-system", self._image)
        metadata = {"name": f"{args.name}-generated", **args.inputs.get("metadata", {})}
        return args.name, {**args.inputs, "metadata": metadata, "status": {"revision": 1}}

    def call(self, args):
        return {}


class NoOutputs(pulumi.runtime.Mocks):
    """Fake plugins that know no output, as in a first preview."""

    def new_resource(self, args):
        return "", {}

    def call(self, args):
        return {}


def declare(program, doubles=None, *, preview=False, monitor_class=Monitor):
    """Runs `program`, which may be async, in a thread and so with an event loop and a root resource of its own."""
    monitor = monitor_class(doubles or Echo())

    async def run():
        pulumi.runtime.set_mocks(monitor.mocks, preview=preview, monitor=monitor)
        monitor.graph.outputs = await program() if inspect.iscoroutinefunction(program) else program()
        await wait_for_rpcs()

    try:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, run()).result()
    finally:
        # All programs of a process share these, and one that fails fills them until its loop has closed.
        SETTINGS.outputs.clear()
        SETTINGS.rpc_manager.clear()
    return monitor.graph


def first_preview(sections):
    """The graph of a whole stack, while no output is known."""
    return declare(lambda: stack.build(loader.read(sections).require()), NoOutputs(), preview=True)
