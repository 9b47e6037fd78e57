"""A Pulumi program of resources that do nothing: `count` with no inputs or dependencies, and those of `graph.json`."""

import json
import pathlib

import pulumi
from pulumi.resource import DependencyResource
from pulumi.runtime import resource as registration
from pulumi.runtime.proto import source_pb2

for number in range(pulumi.Config().get_int("count") or 0):
    pulumi.CustomResource("idle:index:Nothing", f"nothing-{number}")

graph, declared, stand_ins = json.loads(pathlib.Path("graph.json").read_text()), {}, {}
if graph:  # as a floor, it saves what Slipway saves in the SDK: debug messages, stack traces and the search for cycles
    pulumi.log.debug = lambda *_, **__: None
    registration._get_stack_trace = source_pb2.StackTrace
for key, each in graph.items():
    kind, name = key.split("::")
    links = {option: declared.get(each[option]) for option in ("parent", "provider", "deleted_with")}
    options = pulumi.ResourceOptions(depends_on=[stand_ins[other] for other in each["dependencies"]], **links)
    if kind == "Stack":
        for output in each["outputs"].items():
            pulumi.export(*output)
    elif kind == "slipway":
        declared[key] = pulumi.ProviderResource("idle", name, {}, options)
    elif each["custom"]:
        declared[key] = pulumi.CustomResource(f"idle:index:{kind}", name, {}, options)
    else:
        declared[key] = pulumi.ComponentResource(f"idle:index:{kind}", name, {}, options)
    if key in declared:
        stand_ins[key] = pulumi.Output.from_input(declared[key].urn.future()).apply(DependencyResource)
