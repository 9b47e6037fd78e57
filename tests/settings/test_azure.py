import copy

import pytest

from slipway.settings.azure import UBUNTU, Disk, VmOptions
from slipway.settings.azure.history import SITE, VM, History
from slipway.settings.core import loader
from slipway.settings.core.stackfile import StackFile
from tests.support.project import ROOT

NETWORKS = "/subscriptions/3f2d8c1e-5b7a-4c9d-8e6f-0a1b2c3d4e5f/resourceGroups/hub/providers/Microsoft.Network"
THEIRS = f"{NETWORKS}/virtualNetworks/shared/subnets"
STACK = {
    "cluster": {"version": "1.34.3"},
    "azure": {"location": "westeurope", "allowedNetworks": ["203.0.113.0/24"]},
    "nodes": {"cp-1": {"role": "control-plane"}, "w-1": {}},
    "calico": {},
}
SCALED = {"autoscaler": {}, "pools.burst": {"max": 3}}
PREMIUM = {"nodes.w-1.azure.dataDisks": {"/srv": {"size": 10, "type": "Premium_LRS"}}}
EXISTING = {"azure.network.subnet": f"{THEIRS}/nodes"}


def read(edits):
    sections = copy.deepcopy(STACK)
    for path, value in copy.deepcopy(edits).items():
        *parents, key = path.split(".")
        holder = sections
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[key] = value
    return loader.read({name: section for name, section in sections.items() if section is not None})


def test_the_example_is_free_of_faults():
    assert StackFile.load(ROOT / "examples" / "azure.yaml").read().issues == []


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ({"azure.allowedNetworks": None}, "azure.allowedNetworks: is missing"),
        ({"azure.allowedNetworks": "*"}, "for everyone, write 0.0.0.0/0"),
        ({"azure.allowedNetworks": ["203.0.113.7/24"]}, "did you mean 203.0.113.0/24?"),
        ({"azure.location": "west-europe"}, "is not a region, such as westeurope"),
        ({"azure.location": "China North 3"}, "chinanorth3 is not in Azure's public cloud"),
        ({"azure.zones": ["westeurope-1"]}, "is not a zone's number"),
        ({"azure.adminUsername": "admin"}, "Azure reserves the name admin"),
        ({"azure.sshPublicKeys": "~/.ssh/id_rsa.pub"}, "must be the text of an RSA or Ed25519 public key"),
        ({"azure.image": "ubuntu"}, "is neither `publisher:offer:sku:version` nor the id of an image"),
        ({"azure.osDisk": 20}, "azure.osDisk: is smaller than Azure's Linux images"),
        ({"azure.tags": {"a/b": "c"}}, "Azure rejects the tag 'a/b'"),
        ({"azure.tags": {"Team": "a", "team": "b"}}, "Team is there twice"),
        ({"azure.network.subnet": "10.1.0.0/24"}, "10.1.0.0/24 is not within `cidr` (10.0.0.0/16)"),
        ({"azure.network.subnet": "10.0.0.0/30"}, "Azure's smallest subnet is a /29"),
        ({"azure.network.subnet": "10.0.0.0/29"}, "has 3 free addresses, and the cluster may need 4"),
        ({"azure.network.subnet": "nodes"}, "'nodes' is not a subnet's id"),
        ({"azure.network.controlPlaneSubnet": "10.0.1.0/24"}, "overlaps `subnet` (10.0.0.0/20)"),
        ({"azure.network.controlPlaneSubnet": f"{THEIRS}/a"}, "makes the whole network or none of it"),
        ({"azure.network.cidr": "10.0.0.0/9"}, "cluster.serviceCidr: 10.96.0.0/16 overlaps azure.network.cidr"),
        (EXISTING | {"azure.network.cidr": "10.0.0.0/16"}, "azure.network.cidr: is for a new network"),
        (EXISTING | {"azure.network.controlPlaneSubnet": "10.0.1.0/24"}, "makes the whole network or none of it"),
        (EXISTING | {"azure.network.controlPlaneSubnet": f"{NETWORKS}/virtualNetworks/b/subnets/c"}, "another network"),
        (EXISTING | {"azure.network.routeTable": f"{NETWORKS}/routeTables/a"}, "routeTable: is only for ICP"),
        ({"nodes.w-1.size": "c3.medium.x86"}, "nodes.w-1.size: 'c3.medium.x86' is not one of Azure's sizes"),
        ({"nodes.w-1.size": "Standard_D4pds_v6"}, "set the image Canonical:ubuntu-24_04-lts:server-arm64:latest"),
        ({"azure.bastion.size": "Standard_B2pls_v2"}, "azure.bastion: Standard_B2pls_v2 has an Arm processor"),
        (PREMIUM | {"nodes.w-1.size": "Standard_D4d_v5"}, "nodes.w-1: Standard_D4d_v5 takes no Premium disk"),
        ({"nodes.w-1.address": "192.0.2.1"}, "nodes.w-1.address: Azure makes this machine"),
        ({"nodes.w-1.azure.zone": 2}, "2 is not among azure.zones"),
        ({"nodes.w-1.azure.dataDisks": {"/var": 10}}, "would hide files of the system"),
        ({"nodes.w-1.azure.dataDisks": {"/home/slipway": 10}}, "would hide files of the system"),
        ({"nodes.w-1.azure.dataDisks": {"/var/lib/cloud": 10}}, "would hide files of the system"),
        ({"nodes.w-1.azure.dataDisks": {"/srv/a b": 10}}, "is not a mount point"),
        ({"nodes.bastion": {}}, "is the name of the bastion's VM"),
        ({"nodes": {"cp.example.net": {"role": "control-plane"}}}, "take no dot"),
        ({"ssh.user": "ops"}, "ssh.user: on Azure, Slipway logs in with a key and a bastion of its own"),
        ({"cluster.endpoint": "api.example.net"}, "put a name in `externalEndpoint`"),
        ({"cluster.kubelet.extraArgs": {"cloud-provider": ""}}, "Slipway sets this on Azure"),
        ({"loadBalancer": {}}, "loadBalancer: Azure's networks have no routers that speak BGP with a VM"),
        ({"bgp.peers.tor": {"address": "192.0.2.1", "asn": 65001}}, "bgp.peers: Azure's networks have no routers"),
        ({"calico": None}, "Azure does not carry the routed network"),
        ({"calico.encapsulation": "VXLANCrossSubnet"}, "calico.encapsulation: Azure drops IPIP"),
        ({"calico.ipPools.a": {"cidr": "10.244.0.0/16", "encapsulation": "IPIP"}}, "ipPools.a.encapsulation: Azure"),
        ({"calico": None, "cilium.values": {"routingMode": "native"}}, "use `tunnel`"),
        ({"calico": None, "cilium.helmArgs": ["--set", "routingMode=native"]}, "use `tunnel`"),
        ({"lab": {}}, "lab: and `azure` both make machines"),
        (SCALED | {"autoscaler.expander": "price"}, "knows no prices on Azure"),
        (SCALED | {"pools.burst.labels": {f"l{n}": "x" for n in range(48)}}, "would have 51 tags"),
        (SCALED | {"pools.burst.max": 1001, "cluster.podCidr": "172.16.0.0/12"}, "holds 1000 instances"),
        ({"azure": None, "lab": {}, "nodes.w-1.azure.zone": 1}, "has no effect without the `azure` section"),
    ],
)
def test_one_mistake_gives_one_fault_with_the_way_out(edits, said):
    (issue,) = read(edits).errors
    assert said in str(issue)


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ({"azure.allowedNetworks": ["0.0.0.0/0", "192.0.2.1"]}, "opens SSH and the API to everyone"),
        (
            {"azure.zones": [1, 2, 3], "nodes.cp-3.role": "control-plane", "nodes.cp-4.role": "control-plane"},
            "cp-1 and cp-4 are in zone 1, so etcd stops if it fails",
        ),
        ({"azure.allowedNetworks": ["192.168.1.7", "10.0.0.0/8"]}, "has only private addresses"),
    ],
)
def test_warnings(edits, said):
    result = read(edits)
    assert (result.errors, [said in str(each) for each in result.warnings]) == ([], [True])


@pytest.mark.parametrize("size", ["DS2_v2", "GS5", "B2ms", "E8-4ads_v5", "NP10s", "NC4as_T4_v3", "DS13-4_v2_Promo"])
def test_sizes_that_take_premium_disks_and_the_default_image(size):
    assert read(PREMIUM | {"nodes.w-1.size": f"Standard_{size}"}).issues == []


def test_values_are_read_as_people_write_them():
    edits = {
        "azure.location": "West US 2",
        "azure.allowedNetworks": ["203.0.113.0/24", "203.0.113.7", "192.0.2.1"],
        "azure.zones": [2, "1", 2],
        "azure.image": "Debian:debian-13:13-gen2",
        "azure.sshPublicKeys": "ssh-ed25519 AAAAC3Nza me@laptop\r\n",
        "azure.osDisk": {"size": 100, "type": "premium_lrs"},
        "calico": "",
    }
    settings = read(edits).require()
    azure = settings.azure
    assert (azure.location, azure.zones, azure.image) == ("westus2", ["1", "2"], "Debian:debian-13:13-gen2:latest")
    assert azure.allowed_networks == ["192.0.2.1/32", "203.0.113.0/24"]
    assert (azure.ssh_public_keys, azure.os_disk.type) == (["ssh-ed25519 AAAAC3Nza"], "Premium_LRS")
    assert (settings.calico.encapsulation, settings.calico.mtu) == ("VXLAN", 1350)


def test_a_nodes_options_win_over_the_sections_and_those_over_an_installers():
    azure = read({"azure.osDisk": 100}).require().azure
    installer = VmOptions(image="a:b:c", os_disk=Disk(size=40), data_disks={"/srv": 1}, accelerated_networking=True)
    filled = azure.vm(VmOptions(data_disks={}, accelerated_networking=False), installer)
    assert filled == VmOptions(image="a:b:c", os_disk=100, data_disks={}, accelerated_networking=False)
    assert (azure.vm(filled), azure.vm(VmOptions()).image) == (filled, UBUNTU)


@pytest.mark.parametrize(
    ("network", "subnet"), [("10.0.0.0/16", "10.0.0.0/20"), ("10.0.0.0/25", "10.0.0.0/27"), ("10.0.0.0/28",) * 2]
)
def test_the_default_subnet(network, subnet):
    assert read({"azure.network.cidr": network}).require().azure.network.machines == subnet


def test_a_vm_that_was_deleted_for_a_successor_that_failed_does_not_exist():
    vms = [{"type": f"azure-native:compute:{VM}", "outputs": {"name": name}} for name in ("cp-1", "w-1")]
    history = History.read([{"type": SITE}, vms[0], vms[1] | {"pendingReplacement": True}])
    assert (history.lacks(VM, "cp-1"), history.lacks(VM, "w-1"), history.is_earlier(VM, "w-1")) == (False, True, True)
