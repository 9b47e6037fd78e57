"""What state holds for each worker. With a self-managed backend, the time to create a cluster grows with that."""

import json

POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None", "users": ["quiet-user"]}]}
IGNORING_LABELS = """import pulumi

def ignore_labels(args):
    if args.type_ == "slipway:index:Node":
        args.opts.ignore_changes = ["labels"]
    return pulumi.ResourceTransformationResult(args.props, args.opts)

pulumi.runtime.register_stack_transformation(ignore_labels)
"""


def without(value, name):
    """The value, less each resource, dependency and entry that is about this node."""
    if isinstance(value, dict):
        return {key: without(item, name) for key, item in value.items() if key != name}
    if isinstance(value, list):
        urns = (item.get("urn", "") if isinstance(item, dict) else str(item) for item in value)
        return [without(item, name) for item, urn in zip(value, urns, strict=True) if not urn.endswith(f"-{name}")]
    return value


def test_a_worker_takes_little_room_and_that_is_enough_to_refresh_it(simulated, world):
    project = simulated("cp-1", "cp-2", "cp-3", "w-1", audit={"policy": POLICY})
    exported = json.loads(project.pulumi("stack", "export").stdout)
    whole, rest = (json.dumps(each, indent=4) for each in (exported, without(exported, "w-1")))
    assert len(whole) - len(rest) < 7000
    assert whole.count("quiet-user") == rest.count("quiet-user") > 0
    assert not any("sourcePosition" in each for each in project.resources(":Host") + project.resources(":Node"))

    # A secret stays one, and leaves the rest of that login readable.
    project.config["nodes"]["cp-2"]["ssh"]["privateKey"] = project.secret(world.private_key)
    project.up()
    servers = project.resources(":Node")[-1]["inputs"]["controlPlanes"]
    assert json.loads(servers["cp-1"])["login"]["port"] == world["cp-1"].port
    assert "ciphertext" in servers["cp-2"]["login"]["privateKey"]
    assert "PRIVATE KEY" not in project.stored_text()

    # A refresh does not run the program, and this one leaves the Cluster out.
    world.power_off("cp-1")
    del world.nodes["w-1"]
    assert "w-1 has drifted" in project.refresh("--target", project.urn("Node", "cluster-w-1"))


def test_a_transformation_is_refused_with_packed_inputs_and_holds_without(simulated):
    project = simulated("cp-1", "w-1", up=False)
    project.config["nodes"]["w-1"]["labels"] = {"rack": "a"}
    project.up()
    project.config["nodes"]["w-1"]["labels"] = {"rack": "b"}
    program = project.folder / "__main__.py"
    program.write_text(program.read_text().replace("import pulumi\n", IGNORING_LABELS))
    assert "A transformation sets or ignores `labels`" in project.preview(ok=False)
    program.write_text(program.read_text().replace(", pack_inputs=True", ""))
    project.assert_settled()
