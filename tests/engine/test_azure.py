"""Day-two edits on Azure, on the real engine, with the stand-ins for its plugin and for hosts."""

import asyncio
import contextlib

import asyncssh
import pytest

from slipway.lab.azure import topology
from slipway.settings.stackfile import StackFile
from tests.support.azure import StandInAzure
from tests.support.project import ROOT
from tests.support.simulator import World

# All of the stack but its objects in the cluster, which take the kubernetes plugin.
PROGRAM = """
import os, types
from slipway.components import KubeadmCluster
from slipway.components.configuration import load_settings
from slipway.components.machines.azure.cloud import AzureCloud

settings = load_settings()
cloud = AzureCloud(settings)
supply = cloud.supply(settings.cluster)
if "WITH_CLUSTER" in os.environ:
    taken = ("machines", "nodes", "endpoint", "external_endpoint", "hold_endpoint")
    KubeadmCluster("cluster", settings=supply.cluster, **{key: getattr(supply, key) for key in taken})
cluster = types.SimpleNamespace(authority_hash="sha256:" + "0" * 64, endpoint=supply.endpoint.apply("{}:6443".format))
cloud.node_groups(cluster, types.SimpleNamespace(token_id="abcdef", token_secret=os.environ["TOKEN"]))
"""


class BehindBastion(World):
    """A host for each VM, made when the bastion is first asked for its address."""

    def __init__(self, azure):
        super().__init__()
        self.azure, self.occupants = azure, {}

    def learn_key(self):
        system = self.azure.all("VirtualMachine")[0]["osProfile"]
        self.keys = [asyncssh.import_public_key(system["linuxConfiguration"]["ssh"]["publicKeys"][0]["keyData"])]

    async def lead(self, connection, address, port):
        server = next((each for each in topology.servers(self.azure.records) if each.address == address), None)
        if not server:
            raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, "No route to host")
        host = await asyncio.to_thread(self.__getitem__, server.hostname)
        host.address = address
        return await connection.forward_connection("127.0.0.1", host.port)

    async def perform(self, host, script, values):
        (now,) = (each["vmId"] for each in self.azure.all("VirtualMachine") if each["name"] == host.name)
        if self.occupants.setdefault(host.name, now) != now:
            self.occupants[host.name] = now
            self.events.append(f"new-vm {host.name}")
            host.wipe()
        return await super().perform(host, script, values)


@pytest.fixture
def azure(project, tmp_path):
    (project.folder / "__main__.py").write_text(PROGRAM)
    project.config = StackFile.load(ROOT / "examples/azure.yaml").sections
    project.env |= {"TOKEN": "planted0token0one", "SLIPWAY_TIMEOUT_SCALE": "0.02"}
    return StandInAzure(tmp_path).attach(project)


def let_kubernetes_write(azure):
    """A rule, a pool's member, a disk and two instances. Returns a function that tells whether they are all there."""
    (worker,) = (each for each in topology.servers(azure.records) if each.hostname == "general-1")
    group = worker.record["id"].split("/")[4]
    azure.add_rule("azure-worker", "k8s-service", 500, "Internet", 80, scope=group)
    pool = azure.add_balancer("kubernetes", 80, scope=group, subnet={"id": azure.all("Subnet")[0]["id"]})
    card = azure.get(worker.record["networkProfile"]["networkInterfaces"][0]["id"])
    card["ipConfigurations"][0]["loadBalancerBackendAddressPools"] = [pool]
    azure.put("NetworkInterface", card["id"], card)
    disk = azure.add("Disk", "pvc-1", scope=group, zones=worker.record["zones"])
    worker.record["storageProfile"]["dataDisks"] = [
        {"lun": 9, "createOption": "Attach", "managedDisk": {"id": disk["id"]}}
    ]
    azure.put("VirtualMachine", worker.record["id"], worker.record)
    azure.scale(azure.all("VirtualMachineScaleSet")[0]["id"], 2)

    def written():
        (now,) = (each for each in topology.servers(azure.records) if each.hostname == "general-1")
        rules = [rule["name"] for rule in now.groups[0] if rule["priority"] == 500]
        return rules, now.pools, now.record["storageProfile"].get("dataDisks"), azure.all("instances")

    before = written()
    return lambda: written() == before


def test_harmless_edits_keep_what_kubernetes_wrote_and_a_destroy_leaves_nothing(project, azure):
    first = project.up()
    intact = let_kubernetes_write(azure)

    project.config["azure"] |= {"tags": {"team": "a"}, "allowedNetworks": ["192.0.2.0/24"]}
    project.env["TOKEN"] = "planted0token0two"
    second = project.up()
    rules = {f"~ SecurityRule azure-{role}-listed" for role in ("bastion", "control-plane")}
    assert second.changes == {"~ ResourceGroup azure", "~ Secret azure-pool-burst", *rules}
    assert intact()

    planted = ("planted0token", azure.all("Secret")[0]["properties"]["value"], "PRIVATE KEY")
    assert [secret for secret in planted if secret in project.stored_text() + first.text + second.text] == []
    project.destroy()
    assert azure.records == {}


@pytest.mark.e2e
def test_previews_tell_the_truth_about_a_running_cluster(project, azure):
    with contextlib.closing(BehindBastion(azure)) as world:
        config = project.config
        config["azure"]["bastion"] = {"externalAddress": f"127.0.0.1:{world['bastion'].port}"}
        project.up()
        world.learn_key()
        project.env["WITH_CLUSTER"] = "1"
        project.up()
        intact = let_kubernetes_write(azure)
        project.refresh()
        project.assert_settled()

        config["azure"]["location"] = "northeurope"
        assert "azure.location cannot change" in project.preview(ok=False)
        config["azure"]["location"] = "westeurope"

        config["azure"] |= {"tags": {"team": "a"}, "bastion": {**config["azure"]["bastion"], "size": "Standard_B2s"}}
        config["pools"]["general"]["count"] = 2
        planned = project.preview().changes
        assert {change for change in planned if change.startswith(("+-", "-"))} == {"+- VirtualMachine azure-bastion"}
        world.events.clear()
        assert project.up().changes <= planned
        assert (world.only("join", "drain", "reset"), intact()) == (["join general-2"], True)

        # Azure can change neither under a VM. The node must leave while its old machine is still there.
        config["pools"]["general"] |= {"exclude": ["general-2"], "azure": {"image": "Debian:debian-13:13-gen2"}}
        planned = project.preview().changes
        assert {"+- VirtualMachine azure-general-1", "- VirtualMachine azure-general-2"} <= planned
        assert [change for change in planned if change.startswith("~ VirtualMachine") or "cp-1" in change] == []
        world.events.clear()
        project.up()
        steps = [event for event in world.only("drain", "new-vm", "join") if event.endswith("general-1")]
        assert steps == ["drain general-1", "new-vm general-1", "join general-1"]
        assert sorted(world.nodes) == ["cp-1", "general-1"]
        assert len(azure.all("instances")) == 2

        project.destroy()
        assert azure.records == {}
