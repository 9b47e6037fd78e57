"""What Azure and its controllers need of a stack, and its safe defaults, under Pulumi's mocks."""

import fnmatch
import json
from ipaddress import IPv4Address, IPv4Network
from types import SimpleNamespace

import pulumi
import pytest

from slipway.contract.azure import PLUGIN
from slipway.errors import SlipwayError
from slipway.lab.fakes.azure import schema
from slipway.provider.guards.immutable import ImmutableGuard
from slipway.provider.guards.replacement import ReplacementGuard
from tests.releases import graphs
from tests.support import icp
from tests.support.azure_mocks import THEIRS, build, settings, state_of, unpacked
from tests.support.mocks import revealed

ROCKY = {"image": "resf:rockylinux-x86_64:9-base", "plan": "resf:rockylinux-x86_64:9-base"}
ALICE = "ssh-ed25519 AAAAC3NzaAlice"
AUTOSCALED = {"pools": {"burst": {"min": 2, "max": 5}}, "autoscaler": {}}


@pytest.fixture(scope="module")
def zonal():
    return build({"zones": [1, 2, 3], "sshPublicKeys": ALICE, "trustedNetworks": "10.9.0.0/16"}, **AUTOSCALED)


@pytest.fixture(scope="module")
def varied():
    """It has no zones."""
    arm = {"size": "Standard_D4ps_v5", "azure": {"image": "Canonical:ubuntu-24_04-lts:server-arm64"}}
    pools = {
        "web": {"count": 2},
        "db": {"count": 1, "azure": {"dataDisks": {"/srv/a": 10, "/srv/b": 10, "/srv/c": 10}}},
        "burst": {"max": 3},
        "arm": {"max": 3, **arm},
    }
    nodes = {
        "cp-1": {"role": "control-plane", "size": "Standard_D2_v5"},
        "cp-2": {"role": "control-plane", "azure": {"dataDisks": {"/var/lib/etcd": 20}}},
        "cp-3": {"role": "control-plane", "azure": {"dataDisks": {"/srv/a": 10}}},
        "big": {"size": "Standard_E8s_v5"},
    }
    azure = ROCKY | {"fileShares": {"secretNamespaces": "shop"}}
    return build(azure, nodes=nodes, pools=pools, autoscaler={})


@pytest.fixture(scope="module")
def with_icp():
    return icp.build(azure={}).graph


def on_azure(*stacks):
    return [each for graph in stacks for each in graph.values() if each.request.type.startswith(f"{PLUGIN}:")]


def pod(graph, name):
    return revealed(graph[f"DaemonSet {name}"].inputs)["spec"]["template"]["spec"]


def test_the_api_version_of_every_resource_is_known(zonal, varied, with_icp):
    """When this fails, look for the retirement of each new version in Azure's updates, and then edit the list."""
    types = {each.request.type for each in on_azure(zonal, varied, with_icp)}
    listed = {
        "2022-04-01": "RoleAssignment",
        "2022-05-01-preview": "RoleDefinition",
        "2023-01-31": "UserAssignedIdentity",
        "2024-01-01": "FileShare StorageAccount",
        "2024-03-01": "ResourceGroup",
        "2024-05-01": "LoadBalancer NatGateway NetworkInterface NetworkSecurityGroup PublicIPAddress RouteTable "
        "SecurityRule Subnet VirtualNetwork",
        "2024-11-01": "AvailabilitySet VirtualMachine VirtualMachineScaleSet",
        "2026-02-01": "Secret Vault",
    }
    used = {kind.rpartition(":")[2]: schema.api_version(kind) for kind in types}
    assert used == {kind: version for version, kinds in listed.items() for kind in kinds.split()}


def test_every_request_fits_the_sdks_schema(zonal, varied, with_icp):
    declared = on_azure(zonal, varied, with_icp)
    assert len({each.request.type for each in declared}) > 15
    for each in declared:
        schema.check(each.request.type, graphs.plain(each.inputs))


def test_the_cloud_provider_lists_backends_by_address_and_waits_for_new_vms(zonal):
    config = json.loads(revealed(zonal.of("Secret")["azure-cloud-provider"])["stringData"]["cloud-config"])
    assert config["loadBalancerBackendPoolConfigurationType"] == "nodeIP"
    assert config["enableMigrateToIPBasedBackendPoolAPI"]
    assert config["enableDynamicInstanceList"]
    assert config["nodeInstanceNotFoundGracePeriodInSeconds"] > 0
    # The first release for 1.34 that reads the grace period.
    assert int(pod(zonal, "cloud-controller-manager")["containers"][0]["image"].rpartition("v1.34.")[2]) >= 12


def test_each_pool_and_size_has_an_availability_set(varied, with_icp):
    def sets(graph):
        vms = [vm for vm in graph.of("VirtualMachine").values() if "availabilitySet" in vm]
        return {vm["vmName"]: vm["availabilitySet"]["id"].rpartition("/azure-")[2] for vm in vms}

    assert sets(varied) == {
        "cp-1": "control-plane-d2_v5",
        **dict.fromkeys(["cp-2", "cp-3"], "control-plane-d2s_v5"),
        **dict.fromkeys(["web-1", "web-2"], "web-d2s_v5"),
        "db-1": "db-d2s_v5",
        "big": "worker-e8s_v5",
    }
    assert (sets(with_icp)["master-2"], sets(with_icp)["worker-1"]) == ("master-d16s_v5", "worker-d4s_v5")


def test_a_pool_has_a_scale_set_in_each_zone_and_the_autoscaler_balances_them(zonal, varied):
    sets = zonal.of("VirtualMachineScaleSet").values()
    assert {each["vmScaleSetName"]: each["zones"] for each in sets} == {f"burst-z{zone}": [zone] for zone in "123"}
    assert len({each["virtualMachineProfile"]["osProfile"]["computerNamePrefix"] for each in sets}) == 3
    command = revealed(zonal["Deployment autoscaler"].inputs)["spec"]["template"]["spec"]["containers"][0]["command"]
    assert [flag for flag in command if flag.startswith(("--nodes", "--balanc"))] == [
        "--balance-similar-node-groups=true",
        "--balancing-label=slipway/node-pool",
        *("--nodes=1:2:burst-z1", "--nodes=1:2:burst-z2", "--nodes=0:1:burst-z3"),
    ]
    tag = "k8s.io_cluster-autoscaler_node-template_label_kubernetes.io_arch"
    architectures = {each["vmScaleSetName"]: each["tags"][tag] for each in varied.of("VirtualMachineScaleSet").values()}
    assert architectures == {"arm": "arm64", "burst": "amd64"}


def test_etcd_has_an_uncached_disk_of_its_own(zonal, varied, with_icp):
    def disks(graph, name):
        listed = graph[f"VirtualMachine {name}"].inputs["storageProfile"].get("dataDisks", [])
        assert {disk["caching"] for disk in listed} <= {"None"}
        return [(disk["diskSizeGB"], disk["managedDisk"]["storageAccountType"]) for disk in listed]

    assert (disks(zonal, "azure-cp-1"), disks(zonal, "azure-w-1")) == ([(128, "Premium_LRS")], [])
    assert zonal["VmSetup cp-1"].inputs["mounts"] == ["/var/lib/etcd"]
    assert disks(varied, "azure-cp-1") == [(128, "StandardSSD_LRS")]  # its size takes no Premium disk
    assert disks(varied, "azure-cp-2") == [(20, "StandardSSD_LRS")]
    assert disks(varied, "azure-cp-3") == [(10, "StandardSSD_LRS"), (128, "Premium_LRS")]
    assert disks(with_icp, "master-1")[1:] == [(10, "Premium_LRS")] * 2


def test_icp_waits_for_its_disks_and_guards_its_volumes(with_icp):
    assert with_icp["VmSetup master-1"].inputs["mounts"] == ["/var/lib/docker", "/var/lib/etcd", "/var/lib/etcd-wal"]
    assert all(with_icp.follows(f"Host icp-{node}", f"VmSetup {node}") for node in ("boot-1", "master-1", "worker-1"))
    assert with_icp.follows("VolumeGuard azure-stack", "Command icp/install")


def test_icps_pods_are_kept_from_the_metadata_service(with_icp):
    assert {each["metadataService"][0] for each in with_icp.of("VmSetup").values()} == {"169.254.169.254:80"}


@pytest.mark.parametrize(("value", "is_on"), [(None, True), ("", True), (True, True), ({}, True), (False, False)])
def test_file_shares_are_on_however_they_are_asked_for(value, is_on):
    assert (settings({"fileShares": value}).require().azure.file_shares is not None) == is_on


def test_a_plan_goes_with_its_image(varied):
    machines = varied.of("VirtualMachine") | varied.of("VirtualMachineScaleSet")
    assert [name for name, each in machines.items() if "plan" not in each] == ["azure-bastion", "azure-pool-arm"]
    plan = {"publisher": "resf", "product": "rockylinux-x86_64", "name": "9-base"}
    assert machines["azure-web-1"]["plan"] == machines["azure-pool-burst"]["plan"] == plan
    assert ROCKY["plan"] in varied["Fleet azure"].inputs["machines"]["web-1"]["shape"].split("; ")


def test_the_disk_driver_reserves_the_slots_of_the_data_disks(zonal, varied):
    nodes = {"cp": {"role": "control-plane", "schedulable": True}}
    alone = build({"allowSchedulableControlPlanes": True}, nodes=nodes)
    for graph, count in ((zonal, 0), (varied, 3), (alone, 1)):
        assert f"--reserved-data-disk-slot-num={count}" in pod(graph, "csi-azuredisk-node")["containers"][0]["args"]


def test_each_controller_and_driver_is_probed_at_a_port_that_it_serves(varied):
    ports = []
    for name in varied.of("DaemonSet").keys() - {"cloud-node-manager"}:
        containers = pod(varied, name)["containers"]
        served = [flag for each in containers for flag in each["args"] if flag.startswith(("--http-e", "--secure-p"))]
        probed = [int(each["livenessProbe"]["httpGet"]["port"]) for each in containers if "livenessProbe" in each]
        assert "livenessProbe" in containers[0]
        assert sorted(probed) == sorted(int(flag[-5:]) for flag in served)
        ports += probed
    assert len(ports) == len({*ports}) == 7  # all are on the host's network
    driver = pod(varied, "csi-azuredisk-node")["containers"][0]
    assert driver["lifecycle"]["preStop"]["exec"]["command"] == ["/azurediskplugin", "--pre-stop-hook=true"]
    assert "KUBE_NODE_NAME" in [each["name"] for each in driver["env"]]  # the hook reads it
    assert {"kube-system/cloud-controller-manager", "kube-system/file-csi-azure-com"} < {
        *varied["Wait azure"].inputs["leases"]
    }


def test_no_pod_may_read_all_secrets_and_the_file_driver_is_optional(zonal, varied):
    assert [key for key in zonal if "azurefile" in key or "azure-file" in key or key.endswith("storage")] == []
    for graph in (zonal, varied):
        bound = [graph.of("ClusterRole")[each["roleRef"]["name"]] for each in graph.of("ClusterRoleBinding").values()]
        assert [rule for role in bound for rule in role["rules"] if "secrets" in rule["resources"]] == []
    bindings = [each.inputs["metadata"] for key, each in varied.items() if key.startswith("RoleBinding csi-azurefile")]
    assert {each["namespace"] for each in bindings if each["name"].endswith("-keys")} == {"azure-file", "shop"}
    assert varied["StorageClass azure-file"].inputs["parameters"]["secretNamespace"] == "azure-file"
    assert varied["CSIDriver file.csi.azure.com"].inputs["spec"]["volumeLifecycleModes"] == ["Persistent"]
    assert varied["ProviderRegistration azure-storage"].inputs["namespace"] == "Microsoft.Storage"
    assert varied.follows("ClusterRole csi-azurefile-node", "FileSharesGuard azure")


@pytest.mark.parametrize(
    ("action", "allowed"),
    [
        ("disks/write", True),
        ("skus/read", True),
        ("virtualMachines/write", True),
        ("virtualMachineScaleSets/delete/action", True),
        ("virtualMachines/delete", False),
        ("virtualMachines/runCommand/action", False),
        ("virtualMachines/runCommands/write", False),
        ("virtualMachines/extensions/write", False),
        ("virtualMachineScaleSets/virtualMachines/runCommand/action", False),
    ],
)
def test_a_control_plane_may_attach_disks_and_scale_but_run_no_command(zonal, with_icp, action, allowed):
    for graph in (zonal, with_icp):
        assert "9980e02c" not in str(graph.of("RoleAssignment"))  # Virtual Machine Contributor
        (role,) = graph.of("RoleDefinition").values()
        patterns = role["permissions"][0]["actions"]
        assert any(fnmatch.fnmatch(f"Microsoft.Compute/{action}", each) for each in patterns) == allowed


def admits(graph, source, port, destination):
    """Evaluates the workers' rules, a Service's and then Azure's default, which admits the whole virtual network."""
    service = {"priority": 500, "access": "Allow", "sourceAddressPrefix": "*", "destinationPortRanges": ["22"]}
    rules = [rule for name, rule in graph.of("SecurityRule").items() if name.startswith("azure-worker")]

    def holds(rule, side, address):
        listed = rule.get(f"{side}AddressPrefixes") or [rule[f"{side}AddressPrefix"].replace("*", "0.0.0.0/0")]
        return any(each[0].isdigit() and IPv4Address(address) in IPv4Network(each) for each in listed)

    for rule in sorted([*rules, service | {"destinationAddressPrefix": "198.18.0.9"}], key=lambda it: it["priority"]):
        has_port = str(port) in rule.get("destinationPortRanges", [str(port)])
        if has_port and holds(rule, "source", source) and holds(rule, "destination", destination):
            return rule["access"] == "Allow"
    return source.startswith("10.")


@pytest.mark.parametrize(
    ("source", "port", "destination", "admitted"),
    [
        ("10.0.0.5", 10250, "10.0.0.6", True),
        ("10.0.64.5", 10250, "10.0.0.6", False),
        ("10.9.0.5", 30080, "10.0.0.6", True),
        ("10.9.0.5", 22, "10.0.0.6", False),
        ("192.0.2.1", 22, "198.18.0.9", True),
    ],
)
def test_nodes_are_closed_to_the_rest_of_the_network_and_a_service_may_have_port_22(
    zonal, source, port, destination, admitted
):
    assert admits(zonal, source, port, destination) == admitted


def test_peoples_keys_are_written_over_ssh_and_by_the_vaults_script(zonal):
    for key in ("VmSetup bastion", "VmSetup w-1", "InstanceKeys azure"):
        assert zonal[key].inputs["keys"] == ["ssh-rsa AAAA", ALICE]
    assert ALICE in unpacked(zonal["Secret azure-pool-burst"].inputs)
    assert ALICE not in str(zonal.of("VirtualMachineScaleSet"))


def test_one_subnet_under_both_names_gets_one_role_and_its_security_group_a_warning(monkeypatch):
    said = []
    monkeypatch.setattr(pulumi.log, "warn", lambda text, *_: said.append(text))
    graph = build({"network": {"subnet": f"{THEIRS}/guarded", "controlPlaneSubnet": f"{THEIRS}/GUARDED"}})
    assert [each["scope"] for each in graph.of("RoleAssignment").values()].count(f"{THEIRS}/guarded") == 1
    assert "GUARDED" not in str(graph.of("RoleAssignment"))
    assert sum("has a security group" in text for text in said) == 1
    joining = graph["RoleDefinition azure-control-plane-balancers"].inputs["permissions"][0]["actions"]
    assert "Microsoft.Network/virtualNetworks/joinLoadBalancer/action" in joining


def test_region_zones_and_sizes_can_change_until_a_node_has_a_vm(zonal):
    def check(state, azure):
        after = build(azure, state=state, **AUTOSCALED)
        for key in ("Permanent azure", "Permanent azure-network"):
            ImmutableGuard().check(None, zonal[key].inputs, after[key].inputs)
        op = SimpleNamespace(session=SimpleNamespace(restoring=None))
        ReplacementGuard().check(op, zonal["Fleet azure"].inputs, after["Fleet azure"].inputs)

    running = state_of(zonal)
    started = {key: each for key, each in running.items() if "Machine" not in key or key.endswith("bastion")}
    moved = {"location": "northeurope", "size": "Standard_D4s_v5", "network": {"cidr": "10.8.0.0/16"}}
    check(started, moved)
    for state in (running, None):  # without state, nothing says that there is no VM
        with pytest.raises(SlipwayError, match=r"azure\.location cannot change"):
            check(state, moved)
    # Azure cannot change the zones of a public address, and only a move replaces it.
    with pytest.raises(SlipwayError, match=r"azure\.zones cannot change"):
        check(started, {"zones": [1]})


@pytest.mark.parametrize(
    ("azure", "sections", "message", "is_error"),
    [
        ({}, {"nodes": {"cp": {"role": "control-plane", "schedulable": True}}}, "allowSchedulableControlPlanes", True),
        (
            {},
            {"nodes": {}, "pools": {"cp": {"role": "control-plane", "count": 3, "schedulable": True}}},
            "pools.cp.schedulable: a pod there",
            True,
        ),
        ({"trustedNetworks": "0.0.0.0/0"}, {}, "opens the kubelets and etcd", False),
        ({"plan": "a:b:c"}, {}, "the default image has no purchase plan", True),
        ({"image": "a:b:c", "plan": "c"}, {}, "is not `publisher:product:name`", True),
        ({"zones": [1, 2, 3]}, {"pools": {"a": {"max": 2}}, "autoscaler": {}}, "leaves none for zone 3", False),
        ({"zones": [1, 2]}, {"pools": {"a": {"max": 2}, "a-z1": {"max": 2}}, "autoscaler": {}}, "of the pool a", True),
    ],
)
def test_validation(azure, sections, message, is_error):
    (issue,) = (each for each in settings(azure, **sections).issues if message in str(each))
    assert issue.warning != is_error
