"""Day-two edits on Azure, on the real engine, with the fakes for its plugin and for hosts."""

import asyncio
import contextlib
import json

import asyncssh
import pytest

from slipway.lab.fakes.azure import topology
from slipway.settings.core.stackfile import StackFile
from tests.support.fakes.azure import StandInAzure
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
supply = cloud.provision(settings.cluster)
if "WITH_CLUSTER" in os.environ:
    taken = ("machines", "nodes", "endpoint", "external_endpoint", "hold_endpoint")
    KubeadmCluster("cluster", settings=supply.cluster, **{key: getattr(supply, key) for key in taken})
cluster = types.SimpleNamespace(authority_hash="sha256:" + "0" * 64, endpoint=supply.endpoint.apply("{}:6443".format))
cloud.node_groups(cluster)
cloud.parts[0].guard_volumes("stack", cloud.parts)
"""


class BehindBastion(World):
    """A host for each VM, made when the bastion is first asked for its address."""

    def __init__(self, azure):
        super().__init__()
        self.azure, self.occupants = azure, {}

    def admits(self, key):
        system = self.azure.all("VirtualMachine")[0]["osProfile"]
        return key.export_public_key().decode().split()[1] in str(system["linuxConfiguration"]["ssh"]["publicKeys"])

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
    """Its `hosts` are the fake hosts behind the bastion."""
    (project.folder / "__main__.py").write_text(PROGRAM)
    project.config = StackFile.load(ROOT / "examples/azure.yaml").sections
    project.env["SLIPWAY_TIMEOUT_SCALE"] = "0.02"
    made = StandInAzure(tmp_path).attach(project)
    with contextlib.closing(BehindBastion(made)) as made.hosts:
        project.config["azure"]["bastion"] = {"externalAddress": f"127.0.0.1:{made.hosts['bastion'].port}"}
        yield made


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


@pytest.mark.long
def test_harmless_edits_keep_what_kubernetes_wrote_and_a_destroy_leaves_nothing(project, azure):
    first = project.up()
    intact = let_kubernetes_write(azure)

    project.config["azure"] |= {"tags": {"team": "a"}, "allowedNetworks": ["192.0.2.0/24"]}
    project.config["azure"]["sshPublicKeys"] = "ssh-ed25519 AAAAC3Nza"
    azure.hosts.events.clear()
    second = project.up()
    rules = {f"~ SecurityRule azure-{role}-listed" for role in ("bastion", "control-plane")}
    keys = {f"~ VmSetup {name}" for name in ("bastion", "cp-1", "general-1")}
    assert second.changes == {"~ ResourceGroup azure", "~ Secret azure-pool-burst", *rules, *keys}
    assert sorted(azure.hosts.events) == ["azure-keys bastion", "azure-keys cp-1", "azure-keys general-1"]
    assert intact()

    planted = (azure.all("Secret")[0]["properties"]["value"], "PRIVATE KEY")
    assert [secret for secret in planted if secret in project.stored_text() + first.text + second.text] == []
    assert "would delete these volumes: the disk pvc-1 " in project.destroy(ok=False)
    assert intact()
    project.config["azure"]["deleteVolumes"] = True
    assert project.up().changes == {"~ VolumeGuard azure-group", "~ VolumeGuard azure-stack"}
    project.destroy()
    assert azure.records == {}


@pytest.fixture
def hosts(project, azure):
    """The example's cluster, running."""
    project.env["WITH_CLUSTER"] = "1"
    project.up()
    azure.hosts.events.clear()
    return azure.hosts


@pytest.mark.long
def test_a_refresh_and_another_bastion_disturb_no_node(project, azure, hosts):
    intact, config = let_kubernetes_write(azure), project.config
    project.refresh()
    config["azure"]["bastion"]["size"] = "Standard_B2s"
    config["pools"]["general"]["count"] = 2
    changes = project.up().changes
    on_azure = {change for change in changes if not change.startswith("+ ") and " azure" in change}
    assert on_azure == {"+- VirtualMachine azure-bastion"}
    assert (hosts.only("join", "drain", "reset"), intact()) == (["join general-2"], True)

    config["azure"]["location"] = "northeurope"
    assert "azure.location cannot change" in project.preview(ok=False)


@pytest.mark.long
def test_another_image_is_previewed_as_a_replacement_whose_node_leaves_first(project, azure, hosts):
    project.config["pools"]["general"]["azure"] = {"image": "Debian:debian-13:13-gen2"}
    replaced = {"+- VirtualMachine azure-general-1", "+- Host cluster-general-1", "+- Node cluster-general-1"}
    replaced.add("+- VmSetup general-1")
    assert project.preview().changes == replaced
    assert project.up().changes == replaced
    assert hosts.only("drain", "new-vm", "join") == ["drain general-1", "new-vm general-1", "join general-1"]
    project.unprotect()
    project.destroy()
    assert azure.records == {}


def test_check_asks_azure_before_the_first_run(project, azure):
    azure.change_offer(closed_regions=[project.config["azure"]["location"]])
    assert "not accepting new customers" in project.slipway("check", ok=False)


@pytest.mark.slow
def test_a_half_made_stack_moves_to_another_region(project, azure):
    section = project.config["azure"]
    del project.config["pools"]["burst"], project.config["autoscaler"]  # in a whole stack they follow the cluster
    azure.change_offer(cores={"cores": 0})
    assert "QuotaExceeded" in project.up(ok=False)
    assert (len(azure.all("NetworkInterface")), azure.all("VirtualMachine")) == (3, [])

    azure.change_offer(cores={})
    section |= {"location": "northeurope", "zones": [1, 2], "allowedNetworks": ["198.18.0.0/24"]}
    assert "Errors in what the stack needs of the cloud: 0." in project.slipway("check")
    project.up()
    assert {each["location"] for each in azure.records.values() if "location" in each} == {"northeurope"}
    assert len(azure.all("VirtualMachine")) == 3


@pytest.mark.slow
def test_a_stack_from_0_1_0_keeps_its_vault_and_its_machines_though_it_has_no_outputs(project, azure):
    program, state = project.folder / "__main__.py", project.folder / "state.json"
    as_then = "from slipway.settings.azure.history import History\nHistory.is_earlier = lambda *_: True\n"
    program.write_text(as_then + PROGRAM)
    project.up()
    program.write_text(PROGRAM)
    stored = json.loads(project.pulumi("stack", "export").stdout.replace("keyvault/v20260201:", "keyvault:"))
    for resource in stored["deployment"]["resources"]:
        resource.get("outputs", {}).pop("earlierDefaults", None)
        if resource.pop("retainOnDelete", False):
            resource["deletedWith"] = resource["urn"].replace(":Secret::", ":Vault::")
    state.write_text(json.dumps(stored))
    project.pulumi("stack", "import", "--file", state)

    revision = azure.revision
    assert (project.up().changes, azure.revision) == (set(), revision)
    assert len(project.resources("keyvault/v20260201:Vault")) == 1
    project.config["nodes"]["cp-2"] = {"role": "control-plane"}
    assert {change[:2] for change in project.up().changes} == {"+ "}
    disks = {vm["name"]: len(vm["storageProfile"].get("dataDisks", [])) for vm in azure.all("VirtualMachine")}
    assert (disks["cp-1"], disks["cp-2"]) == (0, 1)

    project.config["nodes"]["cp-1"]["azure"] = {"newDefaults": True}
    assert project.preview().changes == {"+- VirtualMachine azure-cp-1", "+- VmSetup cp-1"}
