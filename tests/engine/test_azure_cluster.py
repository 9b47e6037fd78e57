"""A cluster's life on Azure, on the real engine and our provider, with fakes for Azure's plugin and the hosts."""

import asyncio

import pytest

from tests.support import simulator
from tests.support.fakes.azure import StandInAzure

pytestmark = pytest.mark.slow

# The whole stack but for its objects in Kubernetes, which the fake hosts have no API for.
PROGRAM = """
from slipway.components import stack
from slipway.components.configuration import load_settings

settings = load_settings()
azure = settings.cloud.builder(settings)
cluster = stack._kubeadm(settings, settings.cluster, azure).built
groups = azure.node_groups(cluster.handle)
if settings.autoscaler:
    cluster.rotate_join_token(publish=groups.publish_token)
"""


@pytest.fixture
def azure(project, world, tmp_path, monkeypatch):
    """The fake bastion leads to a fake host for each VM. A VM's successor has another, with another key."""
    made = StandInAzure(tmp_path / "azure").attach(project)
    making = asyncio.Lock()

    async def forward(connection, address):
        for vm in made.all("VirtualMachine"):
            card = made.get(vm["networkProfile"]["networkInterfaces"][0]["id"])
            if card["ipConfigurations"][0]["privateIPAddress"] == address:
                async with making:
                    host = await asyncio.to_thread(world.__getitem__, vm["vmId"])
                host.name, host.address = vm["name"], address
                return await connection.forward_connection("127.0.0.1", host.port)
        raise AssertionError(f"no VM has {address}")

    def requested(server, address, *_):
        return forward(server.host.connections[-1], address)

    monkeypatch.setattr(simulator._Server, "connection_requested", requested)
    monkeypatch.setattr(simulator._Server, "validate_public_key", lambda _, user, key: user == "slipway")
    (project.folder / "__main__.py").write_text(PROGRAM)
    project.env["SLIPWAY_TIMEOUT_SCALE"] = "0.02"
    project.config = {
        "cluster": {"version": "1.33.4", "network": "none"},
        "azure": {
            "location": "westeurope",
            "allowedNetworks": "203.0.113.0/24",
            "bastion": {"externalAddress": f"127.0.0.1:{world['bastion'].port}"},
        },
        "nodes": {"cp-1": {"role": "control-plane"}, "w-1": {}, "w-2": {}},
        "pools": {"burst": {"max": 3}},
        "autoscaler": {},
    }
    return made


def named(azure, kind):
    return {each["name"]: each for each in azure.all(kind)}


def attach_as_kubernetes_would(azure, name):
    vm = named(azure, "VirtualMachine")[name]
    disk = {"lun": 0, "name": f"pvc-{name}", "createOption": "Empty", "diskSizeGB": 1}
    azure.put("VirtualMachine", vm["id"], vm | {"storageProfile": vm["storageProfile"] | {"dataDisks": [disk]}})


def test_one_worker_is_resized_and_several_are_refused(project, world, azure):
    config = project.config
    project.up()
    holders = [host.name for host in world.hosts.values() if "/opt/slipway/bin/announce" in host.files]
    assert (sorted(world.nodes), holders) == (["cp-1", "w-1", "w-2"], ["cp-1"])
    assert "PRIVATE KEY" not in project.stored_text()
    for program, names in {"block-metadata": ["cp-1", "w-1", "w-2"], "rotate-join-token": ["cp-1"]}.items():
        assert (
            sorted(host.name for host in world.hosts.values() if f"/opt/slipway/bin/{program}" in host.files) == names
        )

    # Pulumi sees some of what Kubernetes does, and then falls behind.
    burst = named(azure, "VirtualMachineScaleSet")["burst"]["id"]
    azure.scale(burst, 1)
    attach_as_kubernetes_would(azure, "w-1")
    # Someone also resizes the only control plane in the portal, and lets its interface forward.
    leader = named(azure, "VirtualMachine")["cp-1"]
    card = azure.get(leader["networkProfile"]["networkInterfaces"][0]["id"])
    azure.put("VirtualMachine", leader["id"], leader | {"hardwareProfile": {"vmSize": "Standard_D8s_v5"}})
    azure.put("NetworkInterface", card["id"], card | {"enableIPForwarding": True})
    project.refresh()
    azure.scale(burst, 2)
    attach_as_kubernetes_would(azure, "w-2")

    config["azure"]["size"] = "Standard_D4s_v5"
    config["pools"]["burst"]["size"] = config["nodes"]["cp-1"]["size"] = "Standard_D2s_v5"
    assert "This would replace the machines of w-1, w-2 together" in project.up(ok=False)
    assert world.only("drain") == []

    # One worker grows, one comes, and the tags change.
    del config["azure"]["size"]
    config["azure"]["tags"] = {"team": "a"}
    config["nodes"] |= {"w-1": {"size": "Standard_D4s_v5"}, "w-3": {}}
    world.events.clear()
    changes = project.up().changes
    assert {change for change in changes if "w-3" not in change} == {
        "~ ResourceGroup azure",
        "+- VirtualMachine azure-w-1",
        "+- VmSetup w-1",
        "+- Host cluster-w-1",
        # Its new size has an availability set of its own.
        "+ AvailabilitySet azure-w-d4s_v5",
        "+- Node cluster-w-1",
    }
    steps = [event for event in world.only("drain", "delete-node", "join") if event.endswith("w-1")]
    assert steps == ["drain w-1", "delete-node w-1", "join w-1"]
    disks = {
        name: len(vm["storageProfile"].get("dataDisks", [])) for name, vm in named(azure, "VirtualMachine").items()
    }
    assert (disks["w-1"], disks["w-2"], azure.get(burst)["sku"]["capacity"]) == (0, 1, 2)
    sizes = [named(azure, "VirtualMachine")[name]["hardwareProfile"]["vmSize"] for name in ("cp-1", "w-1")]
    assert sizes == ["Standard_D8s_v5", "Standard_D4s_v5"]

    # A new VM gets the new interface, though that input is ignored.
    config["nodes"]["w-2"] = {"azure": {"acceleratedNetworking": True}}
    assert "+- VirtualMachine azure-w-2" in project.up().changes
    (card,) = named(azure, "VirtualMachine")["w-2"]["networkProfile"]["networkInterfaces"]
    assert azure.get(card["id"])["enableAcceleratedNetworking"]
    # Five VMs and two instances have one each.
    assert len(azure.all("NetworkInterface")) == 5 + 2


def test_an_upgrade_goes_through_a_new_bastion_and_what_is_removed_leaves_nothing(project, world, azure):
    config = project.config
    project.up()
    burst = named(azure, "VirtualMachineScaleSet")["burst"]["id"]
    azure.scale(burst, 2)

    world.power_off("bastion")
    world["bastion"].key = simulator.asyncssh.generate_private_key("ssh-ed25519")
    world.power_on("bastion")
    config["azure"]["bastion"]["size"] = "Standard_D2s_v5"
    config["cluster"]["version"] = "1.34.3"
    changes = project.up().changes
    assert {"+- VirtualMachine azure-bastion", "~ Secret azure-pool-burst"} <= changes
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in world.nodes.values()} == {"v1.34.3"}
    assert azure.get(burst)["sku"]["capacity"] == 2

    del config["nodes"]["w-2"], config["pools"], config["autoscaler"]
    project.up()
    assert sorted(world.nodes) == ["cp-1", "w-1"]
    assert (len(azure.all("NetworkInterface")), azure.all("VirtualMachineScaleSet"), azure.all("Vault")) == (3, [], [])
    project.unprotect()
    project.destroy()
    assert [azure.all(kind) for kind in ("ResourceGroup", "Disk", "RoleAssignment")] == [[], [], []]
