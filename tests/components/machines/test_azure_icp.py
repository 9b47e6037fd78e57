"""ICP's machines on Azure, under Pulumi's mocks."""

import json

import pytest

from slipway.errors import SlipwayError
from tests.support import icp
from tests.support.azure_mocks import THEIRS, custom_data
from tests.support.icp import POOLS, SHARE_KEY, check, without_secrets

TABLE = THEIRS.partition("virtualNetworks")[0] + "routeTables/theirs"


@pytest.fixture(scope="module")
def usual():
    return icp.build(azure={})


def controller(built):
    return built.config["azure"]["cloud_provider_controller_conf"]


def interface(built, node):
    return next(built.inputs(key) for key in built.graph if key.startswith(f"NetworkInterface {node}-"))


def test_nothing_starts_before_its_machine_and_all_goes_through_the_boot_node(usual):
    for node in usual.groups:
        assert usual.graph.follows(f"Host icp-{node}", f"VirtualMachine {node}")
        assert usual.graph.follows("Command icp/install", f"Command icp-{node}/prerequisites")
        connection = usual.inputs(f"Command icp-{node}/prerequisites")["connection"]
        assert connection.get("proxy", connection)["host"] == "198.18.0.1"
        assert ("proxy" in connection) == (node != "boot-1")
        assert usual.graph.follows(f"Host icp-{node}", "VirtualMachine boot-1")
        assert interface(usual, node)["enableIPForwarding"]
    for part in ("LoadBalancer control", "FileShare registry", "RoleAssignment masters-network"):
        assert usual.graph.follows("Command icp/install", part)
    assert usual.inputs("Uninstaller icp")["cleansUp"] is False


def test_only_the_proxies_ports_are_open_to_everyone(usual):
    rules = [rule for rule in usual.graph.of("SecurityRule").values() if rule["access"] == "Allow"]
    opened = {
        (rule["networkSecurityGroupName"], rule["securityRuleName"]): rule["destinationPortRanges"]
        for rule in rules
        if rule.get("sourceAddressPrefix") == "*" or rule.get("sourceAddressPrefixes") == ["203.0.113.0/24"]
    }
    assert opened == {
        ("boot", "listed"): ["22"],
        ("master", "listed"): ["4300", "8001", "8443", "8500", "8600", "9443"],
        ("proxy", "public"): ["80", "443"],
    }
    forwarded = usual.inputs("LoadBalancer control")["loadBalancingRules"]
    pools = {rule["frontendPort"]: rule["backendAddressPool"]["id"].rpartition("/")[2] for rule in forwarded}
    assert (len(pools), pools[443], pools[8443]) == (8, "proxy", "master")


def test_masters_get_the_share_the_disks_and_the_identity_that_may_write(usual):
    assert [key for key in sorted(usual.graph) if key.endswith("/registry")] == [
        f"Command icp-master-{number}/registry" for number in (1, 2)
    ]
    assert usual.values("icp-master-1/registry")["password"] == SHARE_KEY
    assert usual.graph.follows("Command icp/install", "Command icp-master-2/registry")
    assert "planted" not in json.dumps([without_secrets(each.inputs) for each in usual.graph.values()])
    for node, identity, disks in [("master-1", "masters", 3), ("worker-1", "nodes", 1), ("boot-1", "nodes", 1)]:
        vm = usual.inputs(f"VirtualMachine {node}")
        assert [each.rpartition("/")[2] for each in vm["identity"]["userAssignedIdentities"]] == [identity]
        assert len(vm["storageProfile"]["dataDisks"]) == disks
        assert vm["storageProfile"]["imageReference"]["sku"] == "16.04-LTS"
        assert "planted" not in custom_data(vm)
    objects = json.loads(usual.values("icp/apply")["objects"])["items"]
    assert [each["provisioner"] for each in objects[:2]] == ["kubernetes.io/azure-disk", "kubernetes.io/azure-file"]


def test_a_service_principal_takes_the_place_of_the_masters_rights():
    principal = {"clientId": "0a1b2c3d-0000-4000-8000-000000000000", "clientSecret": "planted-principal"}
    built = icp.build(azure={"servicePrincipal": principal}, pools=icp.ONE)
    assert list(built.graph.of("RoleAssignment")) == ["nodes-reader"]
    assert "planted" not in json.dumps([without_secrets(each.inputs) for each in built.graph.values()])
    assert "planted-principal" in built.values("icp/install")["masks"]


@pytest.mark.parametrize(("count", "managers"), [(0, ["master-1", "master-2"]), (2, ["mgmt-1", "mgmt-2"])])
def test_masters_stand_in_only_for_missing_management_nodes(count, managers):
    built = icp.build(azure={}, pools=POOLS | {"mgmt": {"hostGroups": "management", "count": count}})
    assert [node for node, groups in built.groups.items() if "management" in groups] == managers
    assert len(built.graph.of("VirtualMachine")) == 5 + count


def test_without_workers_all_else_is_the_same(usual):
    built = icp.build(azure={}, pools=POOLS | {"worker": {"count": 0}})
    assert "worker" not in built.groups.values()
    assert all("worker-" in key and "Security" not in key for key in usual.graph.keys() - built.graph.keys())
    changed = {key for key in built.graph if built.inputs(key) != usual.inputs(key)}
    assert changed == {"Command icp/hosts", "Command icp/workers", "Installation icp"}
    check(built, usual)


@pytest.mark.parametrize(("table", "name", "group"), [(TABLE, "theirs", "hub"), (None, "routes", None)])
def test_an_existing_network_is_used_and_named(table, name, group):
    network = {"subnet": f"{THEIRS}/nodes", "controlPlaneSubnet": f"{THEIRS}/leaders", "podSubnet": f"{THEIRS}/pods"}
    built = icp.build(azure={"network": network | {"routeTable": table}})
    assert not [key for key in built.graph if key.split()[0] in ("VirtualNetwork", "Subnet", "NatGateway")]
    assert list(built.graph.of("RouteTable")) == ([] if table else ["routes"])
    keys = ("vnetName", "vnetResourceGroup", "subnetName", "routeTableName", "routeTableResourceGroup")
    assert [controller(built).get(key) for key in keys] == ["shared", "hub", "pods", name, group]
    for node, subnet in {"boot-1": "leaders", "master-1": "leaders", "proxy-1": "nodes", "worker-1": "nodes"}.items():
        assert interface(built, node)["ipConfigurations"][0]["subnet"]["id"] == f"{THEIRS}/{subnet}"


def test_one_machine_can_be_everything_in_zones():
    built = icp.build(azure={"zones": [1, 2]}, pools=icp.ONE)
    assert built.groups == {"all-1": "boot,master,proxy,management,worker"}
    place = interface(built, "all-1")["ipConfigurations"][0]
    assert len(place["loadBalancerBackendAddressPools"]) == 2
    assert "publicIPAddress" in place
    assert "primaryAvailabilitySetName" not in controller(built)


def test_several_workers_are_never_replaced_at_once():
    def pools(size):
        return {"all": {"hostGroups": "master", "count": 1}, "w": {"count": 2, "size": size}}

    before, after = (icp.build(azure={}, pools=pools(size)) for size in ("Standard_D4s_v5", "Standard_D8s_v5"))
    with pytest.raises(SlipwayError, match="w-1, w-2 would be deleted at once"):
        check(before, after)


def test_a_vm_is_replaced_only_after_its_member_has_gone(usual):
    for node in ("master-1", "worker-1"):
        request = usual.graph[f"Member icp-{node}"].request
        assert any(urn.endswith(f"VirtualMachine::{node}") for urn in request.propertyDependencies["machineId"].urns)
        assert request.deletedWith.endswith(":Installation::icp")
        assert usual.graph.follows(f"Member icp-{node}", "Command icp/workers")


def test_a_step_whose_output_is_hidden_gets_no_secret(usual):
    """When a step fails, pulumi-command quotes all of its output, whatever `logging` says."""
    hidden = [name for name, inputs in usual.graph.of("Command").items() if "logging" in inputs]
    assert sorted(hidden) == ["icp/authority", "icp/skeleton"]
    assert {key for name in hidden for key in usual.values(name)} <= {"script", "image", "machine", "masks"}
