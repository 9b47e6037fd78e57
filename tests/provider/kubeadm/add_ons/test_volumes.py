"""A node with a local volume, through the real Pulumi CLI and fake hosts."""

ON_WORKER = [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["w-1"]}]}]


def volume(**annotations):
    metadata = {
        "name": "pv",
        "annotations": {"pv.kubernetes.io/provisioned-by": "rancher.io/local-path", **annotations},
    }
    spec = {"persistentVolumeReclaimPolicy": "Delete", "claimRef": {"namespace": "shop", "name": "data"}}
    spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": ON_WORKER}}
    return {"kind": "PersistentVolume", "metadata": metadata, "spec": spec, "status": {"phase": "Bound"}}


def test_it_does_not_leave_until_the_volume_is_given_up(project, simulated, world):
    project = simulated("cp-1", "w-1", up=False)
    project.config["cluster"]["localStorage"] = True
    project.up()
    assert ("PodDisruptionBudget", "slipway-coredns") in world.add_ons.objects
    world.add_ons.add(volume())
    del project.config["nodes"]["w-1"]
    held = "w-1 holds the only copy of the local volumes pv (claim shop/data)"
    assert held in project.preview()
    assert held in project.up(ok=False)
    assert not world.only("drain")

    world.add_ons.add(volume(**{"slipway/abandon": "true"}))
    project.up()
    assert list(world.nodes) == ["cp-1"]
    assert ("PodDisruptionBudget", "slipway-coredns") not in world.add_ons.objects
