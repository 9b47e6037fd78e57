"""A Pulumi program of resources that do nothing: `count` with no inputs or dependencies, and those of `graph.json`."""

import json
import pathlib

import pulumi

for number in range(pulumi.Config().get_int("count") or 0):
    pulumi.CustomResource("idle:index:Nothing", f"nothing-{number}")

declared = {}
for key, each in json.loads(pathlib.Path("graph.json").read_text()).items():
    kind, name = key.split("::")
    links = {option: declared.get(each[option]) for option in ("parent", "provider", "deleted_with")}
    options = pulumi.ResourceOptions(depends_on=[declared[other] for other in each["dependencies"]], **links)
    if kind == "Stack":
        for output in each["outputs"].items():
            pulumi.export(*output)
    elif kind == "slipway":
        declared[key] = pulumi.ProviderResource("idle", name, {}, options)
    elif each["custom"]:
        declared[key] = pulumi.CustomResource(f"idle:index:{kind}", name, {}, options)
    else:
        declared[key] = pulumi.ComponentResource(f"idle:index:{kind}", name, {}, options)
