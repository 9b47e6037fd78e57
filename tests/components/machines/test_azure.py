"""kubeadm on Azure under Pulumi's mocks: the graph, who may do what, what is secret, and what an edit does."""

import json
from types import SimpleNamespace

import pulumi
import pytest

from slipway.components import AzureNetwork, AzureSite
from slipway.components.machines.azure.cloud import AzureCloud
from slipway.errors import SlipwayError
from slipway.provider.guards.immutable import ImmutableGuard
from slipway.provider.guards.replacement import ReplacementGuard
from tests.support.azure_mocks import GROUP, KEY, THEIRS, AzureMocks, build, custom_data, settings, state_of, unpacked
from tests.support.mocks import declare, in_the_clear, revealed

PASSWORD = "planted-proxy-password"
NODES = {"cp-1": {"role": "control-plane"}, "cp-2": {"role": "control-plane"}, "cp-3": {"role": "control-plane"}}
BURST = {"max": 3, "labels": {"example.net/a_b": "c"}, "taints": ["gpu:NoSchedule"], "size": "Standard_D8s_v5"}
WHOLE = {
    "azure": {"zones": [3, 1, 2], "tags": {"team": "a"}},
    "cluster": {"version": "1.34.3", "proxy": {"http": f"http://me:{PASSWORD}@proxy.example.net:3128"}},
    "nodes": NODES,
    "pools": {"db": {"count": 2, "azure": {"dataDisks": {"/srv/db/wal": 10, "/srv/db": 100}}}, "burst": BURST},
    "autoscaler": {},
}


@pytest.fixture(scope="module")
def whole():
    return build(**WHOLE)


@pytest.fixture(scope="module")
def existing():
    """It has no zones and no workers either."""
    network = {"subnet": f"{THEIRS}/nodes", "controlPlaneSubnet": f"{THEIRS}/leaders"}
    nodes = {"cp-1": {"role": "control-plane", "schedulable": True}}
    more = {"bastion": {"externalAddress": "vpn.example.net:2222"}, "allowSchedulableControlPlanes": True}
    return build({"network": network, **more}, nodes=nodes)


def network_alone(azure, state=None):
    section = settings(azure).require().azure
    return declare(lambda: AzureNetwork("azure", site=AzureSite("azure", settings=section)), doubles=AzureMocks(state))


def interface(graph, host):
    return next(key for key in graph if key.startswith(f"NetworkInterface {host}-"))


def cloud_config(graph):
    return json.loads(revealed(graph.of("Secret")["azure-cloud-provider"])["stringData"]["cloud-config"])


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("ResourceGroup azure", "Permanent azure"),
        ("VirtualNetwork azure", "Permanent azure-network"),
        ("VirtualMachine azure-db-1", "NatGateway azure"),
        ("VirtualMachine azure-db-1", "Fleet azure"),
        ("VirtualMachine azure-bastion", "Fleet azure"),
        ("VirtualMachine azure-db-1", "PrivateKey azure"),
        ("VirtualMachine azure-bastion", "SecurityRule azure-bastion-others"),
        ("VirtualMachine azure-cp-1", "SecurityRule azure-control-plane-listed"),
        ("VirtualMachine azure-cp-1", "RoleAssignment azure-control-plane-network"),
        ("VirtualMachine azure-cp-1", "LoadBalancer azure-api-internal"),
        ("Host cluster-db-1", "VirtualMachine azure-db-1"),
        ("Host cluster-db-1", "VirtualMachine azure-bastion"),
        ("Cluster cluster", "LoadBalancer azure-api"),
        ("DaemonSet cloud-controller-manager", "Secret azure-cloud-provider"),
        ("Wait cluster-ready", "DaemonSet cloud-node-manager"),
        ("TokenRotation cluster", "RoleAssignment azure-control-plane-azure-pool-burst-vault"),
        ("Deployment autoscaler", "TokenRotation cluster"),
        ("VirtualMachineScaleSet azure-pool-burst-z1", "Secret azure-pool-burst"),
        ("VirtualMachineScaleSet azure-pool-burst-z1", "RoleAssignment azure-pool-burst-vault"),
        ("Secret azure-pool-burst", "Permanent azure-pool-burst"),
        ("NodePool autoscaler-burst", "VirtualMachineScaleSet azure-pool-burst-z3"),
        ("Secret azure-pool-burst", "Vault azure-pool-burst"),
        ("Host cluster-db-1", "VmSetup db-1"),
        ("VmSetup bastion", "VirtualMachine azure-bastion"),
        ("InstanceKeys azure", "Secret azure-pool-burst"),
        ("VolumeGuard azure-stack", "Node cluster-db-1"),
        ("VolumeGuard azure-stack", "Deployment autoscaler"),
        ("VolumeGuard azure-group", "ResourceGroup azure"),
        ("Wait cluster-ready", "Wait azure"),
        ("Deployment autoscaler", "DaemonSet cloud-controller-manager"),
    ],
)
def test_dependencies(whole, later, earlier):
    assert whole.follows(later, earlier)


def test_the_cloud_provider_does_not_wait_for_the_pod_network(whole):
    assert not whole.follows("DaemonSet cloud-node-manager", "Release calico")
    assert not whole.follows("DaemonSet cloud-controller-manager", "Release calico")


def test_nodes_use_the_internal_balancer_and_control_planes_hold_its_address(whole):
    cluster = revealed(whole["Cluster cluster"].inputs)
    assert (cluster["endpoint"], cluster["externalEndpoint"]) == ("10.0.0.100", "azure-api.example.net")
    assert {name for name, member in cluster["roster"].items() if member.get("holdsEndpoint")} == set(NODES)
    worker = cluster["roster"]["db-1"]
    assert worker["providerId"] == f"azure://{GROUP.replace('Our-Group', 'our-group')}/providers/VirtualMachine/db-1"
    assert (worker["machineId"], worker["login"]["bastionId"]) == ("id-of-azure-db-1", "id-of-azure-bastion")
    assert worker["login"]["bastion"] == {"address": "198.18.0.1", "user": "slipway", "privateKey": KEY}
    assert cluster["settings"]["kubelet"]["extraArgs"] == {"cloud-provider": "external"}
    for balancer in whole.of("LoadBalancer").values():
        [probe], [rule] = balancer["probes"], balancer["loadBalancingRules"]
        assert (balancer["sku"]["name"], probe["protocol"], probe["requestPath"]) == ("Standard", "Https", "/readyz")
        assert (rule["frontendPort"], rule["probe"]["id"]) == (6443, f"$self/probes/{probe['name']}")
    pools = [whole[interface(whole, host)].inputs["ipConfigurations"][0] for host in ("cp-2", "db-1")]
    assert [len(each.get("loadBalancerBackendAddressPools", [])) for each in pools] == [2, 0]


def test_ssh_and_the_api_are_open_only_to_listed_networks_and_the_cluster(whole):
    rules = {
        name.removeprefix("azure-"): (
            rule["access"],
            rule.get("sourceAddressPrefixes") or rule["sourceAddressPrefix"],
            rule.get("destinationPortRanges", "*"),
        )
        for name, rule in sorted(whole.of("SecurityRule").items(), key=lambda each: each[1]["priority"])
    }
    assert [(name, *rule) for name, rule in rules.items() if name.startswith("control-plane")] == [
        ("control-plane-members", "Allow", ["10.0.0.0/20", "198.18.0.1"], ["22", "6443"]),
        ("control-plane-probes", "Allow", "AzureLoadBalancer", ["22", "6443"]),
        ("control-plane-listed", "Allow", ["203.0.113.0/24"], ["6443"]),
        ("control-plane-others", "Deny", "*", ["22", "6443"]),
        ("control-plane-subnets", "Allow", ["10.0.0.0/20"], "*"),
        ("control-plane-all-probes", "Allow", "AzureLoadBalancer", "*"),
        ("control-plane-outside", "Deny", "*", "*"),
    ]
    assert rules["bastion-listed"] == ("Allow", ["203.0.113.0/24"], ["22"])
    assert ("worker-listed" in rules, rules["worker-others"]) == (False, ("Deny", "*", ["22"]))
    assert [rule for rule in whole.of("SecurityRule").values() if 500 <= rule["priority"] < 4096] == []
    public = [name for name, nic in whole.of("NetworkInterface").items() if "publicIPAddress" in str(nic)]
    assert [name.split("-")[0] for name in public] == ["bastion"]


def test_only_control_planes_may_change_things_and_a_pool_reads_only_its_vault(whole):
    assert {vm["vmName"] for vm in whole.of("VirtualMachine").values() if "identity" in vm} == set(NODES)
    scopes = {}
    for grant in whole.of("RoleAssignment").values():
        scopes.setdefault(grant["principalId"], set()).add(grant["scope"])
        # Neither Contributor nor Owner.
        assert grant["roleDefinitionId"].rpartition("/")[2][:8] not in ("b24988ac", "8e3af657")
    vault = whole["Vault azure-pool-burst"].inputs["vaultName"]
    assert len(vault) <= 24
    assert scopes == {
        "principal-azure-control-plane": {GROUP, f"{GROUP}/providers/Vault/{vault}"},
        "principal-azure-pool-burst": {f"{GROUP}/providers/Vault/{vault}"},
    }
    assert cloud_config(whole)["userAssignedIdentityID"] == "client-azure-control-plane"


def test_zones_are_taken_in_turn_and_without_them_a_vm_has_an_availability_set(whole, existing):
    zones = {vm["vmName"]: vm["zones"] for vm in whole.of("VirtualMachine").values() if vm["vmName"] != "bastion"}
    assert zones == {"cp-1": ["1"], "cp-2": ["2"], "cp-3": ["3"], "db-1": ["1"], "db-2": ["2"]}
    assert whole.of("AvailabilitySet") == {}
    addresses = {name: address.get("zones") for name, address in whole.of("PublicIPAddress").items()}
    assert addresses == {"azure-outbound": None, "azure-api": ["1", "2", "3"], "azure-bastion": ["1", "2", "3"]}

    assert list(existing.of("AvailabilitySet")) == ["azure-control-plane-d2s_v5"]
    assert existing["VirtualMachine azure-cp-1"].inputs["availabilitySet"]["id"].endswith("/azure-control-plane-d2s_v5")
    assert [key for key, each in existing.items() if "'zones'" in str(each.inputs)] == []


def test_a_network_that_exists_is_used_and_never_declared(existing):
    assert [key for key in existing if key.split()[0] in ("VirtualNetwork", "Subnet", "NatGateway")] == []
    assert existing[interface(existing, "cp-1")].inputs["ipConfigurations"][0]["subnet"]["id"] == f"{THEIRS}/leaders"
    assert existing.follows(interface(existing, "cp-1"), "Permanent azure-network")
    members = existing["SecurityRule azure-worker-members"].inputs["sourceAddressPrefixes"]
    assert members == ["172.20.0.0/22", "172.20.8.0/28"]
    scopes = {grant["scope"] for grant in existing.of("RoleAssignment").values()}
    assert scopes == {GROUP, f"{THEIRS}/nodes", f"{THEIRS}/leaders", THEIRS.removesuffix("/subnets")}
    config = cloud_config(existing)
    assert [config[key] for key in ("vnetResourceGroup", "vnetName", "subnetName")] == ["hub", "shared", "nodes"]


def test_a_subnet_in_another_subscription_is_refused():
    elsewhere = THEIRS.replace("3f2d8c1e", "00000000")
    with pytest.raises(pulumi.RunError, match="config set azure-native:subscriptionId 00000000-"):
        network_alone({"network": {"subnet": f"{elsewhere}/nodes"}})


def test_a_subnet_that_overlaps_the_clusters_networks_is_refused():
    cluster = {"version": "1.34.3", "serviceCidr": "172.20.0.0/16"}
    read = settings({"network": {"subnet": f"{THEIRS}/nodes"}}, cluster=cluster).require()
    with pytest.raises(pulumi.RunError, match=r"cluster.serviceCidr \(172.20.0.0/16\) overlaps the subnet nodes"):
        declare(lambda: AzureCloud(read), doubles=AzureMocks())


def test_a_subnet_without_a_way_out_gets_a_warning(monkeypatch):
    said = []
    monkeypatch.setattr(pulumi.log, "warn", lambda text, *_: said.append(text))
    network_alone({"network": {"subnet": f"{THEIRS}/nodes", "controlPlaneSubnet": f"{THEIRS}/leaders"}})
    assert [text.partition(" and ")[0] for text in said] == ["The subnet leaders has no NAT gateway"]


def test_without_workers_services_still_have_a_security_group(existing):
    assert sorted(existing.of("VirtualMachine")) == ["azure-bastion", "azure-cp-1"]
    assert cloud_config(existing)["securityGroupName"] in existing.of("NetworkSecurityGroup")


def test_the_bastion_can_be_reached_at_another_address(existing):
    bastion = revealed(existing["Host cluster-cp-1"].inputs)["login"]["bastion"]
    assert (bastion["address"], bastion["port"]) == ("vpn.example.net", 2222)


def test_no_secret_is_in_the_clear_or_in_custom_data(whole):
    profiles = [*whole.of("VirtualMachine").values()]
    profiles += [each["virtualMachineProfile"] for each in whole.of("VirtualMachineScaleSet").values()]
    seen = in_the_clear([each.inputs for each in whole.values()]) + "".join(map(custom_data, profiles))
    assert [secret for secret in (KEY, PASSWORD) if secret in seen] == []
    kept = whole["Secret azure-pool-burst"].inputs
    assert in_the_clear(kept["properties"]) == ""
    assert all(secret in unpacked(kept) for secret in ("/secrets/token", PASSWORD, "10.0.0.100:6443", "sha256:abc"))
    assert len(revealed(kept)["properties"]["value"]) < 17_000


def test_data_disks_are_mounted_by_lun_and_end_with_their_vm(whole):
    vm = whole["VirtualMachine azure-db-1"].inputs
    disks = [(disk["lun"], disk["diskSizeGB"], disk["deleteOption"]) for disk in vm["storageProfile"]["dataDisks"]]
    assert (disks, vm["storageProfile"]["osDisk"]["deleteOption"]) == (
        [(0, 100, "Delete"), (1, 10, "Delete")],
        "Delete",
    )
    assert "mounts=( /srv/db /srv/db/wal )" in custom_data(vm)


def test_the_autoscaler_knows_an_empty_scale_set(whole):
    prefix = "k8s.io_cluster-autoscaler_node-template"
    assert whole["VirtualMachineScaleSet azure-pool-burst-z1"].inputs["tags"] == {
        f"{prefix}_label_kubernetes.io_arch": "amd64",
        "team": "a",
        f"{prefix}_label_example.net_a~2b": "c",
        f"{prefix}_label_slipway_autoscaled": "true",
        f"{prefix}_label_slipway_node-pool": "burst",
        f"{prefix}_taint_gpu": ":NoSchedule",
    }
    command = revealed(whole["Deployment autoscaler"].inputs)["spec"]["template"]["spec"]["containers"][0]["command"]
    assert {"--cloud-provider=azure", "--nodes=0:1:burst-z1"} <= set(command)


def test_lists_that_kubernetes_writes_to_are_left_out_or_ignored(whole):
    assert "securityRules" not in whole["NetworkSecurityGroup azure-worker"].inputs
    assert "subnets" not in whole["VirtualNetwork azure"].inputs
    ignored = {
        "VirtualMachine azure-db-1": {"storageProfile"},
        interface(whole, "db-1"): {"ipConfigurations"},
        "VirtualMachineScaleSet azure-pool-burst-z1": {"sku", "virtualMachineProfile"},
        "LoadBalancer azure-api-internal": {"backendAddressPools"},
    }
    for key, paths in ignored.items():
        assert paths <= set(whole[key].request.ignoreChanges)


def test_nothing_that_a_refresh_finds_updates_or_replaces_a_machine(whole):
    cases = {
        "VirtualMachine azure-cp-1": ({"licenseType", "securityProfile"}, {"vmName", "userData"}),
        interface(whole, "cp-1"): ({"dnsSettings"}, set()),
        "VirtualMachineScaleSet azure-pool-burst-z1": ({"scaleInPolicy"}, {"vmScaleSetName"}),
    }
    for key, (added, heeded) in cases.items():
        left = (whole[key].inputs.keys() | added) - set(whole[key].request.ignoreChanges)
        assert left == heeded | {"resourceGroupName", "location"}


def test_a_destroy_deletes_the_group_as_a_whole(whole):
    alone = {
        key.split()[0]
        for key, each in whole.items()
        if "azure-native" in each.request.type and not each.request.deletedWith
    }
    assert alone == {"ResourceGroup", "RoleAssignment", "RoleDefinition", "Secret"}
    assert whole["Secret azure-pool-burst"].request.retainOnDelete


def outcome(before, after):
    """What the engine would do to the resources on Azure that are in both, as far as their options decide it."""
    done = {}
    for key in before.keys() & after.keys():
        old, new, request = before[key].inputs, after[key].inputs, after[key].request
        changed = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
        changed -= set(request.ignoreChanges)
        if changed - {"unlocked"} and key.startswith("Permanent"):
            with pytest.raises(SlipwayError) as refusal:
                ImmutableGuard().check(None, old, new)
            done[key] = [line.split()[0] for line in refusal.value.cause.splitlines()]
        elif changed and request.type.startswith("azure-native"):
            done[key] = "replace" if changed & set(request.replaceOnChanges) else "update"
    return done


def test_harmless_edits_rewrite_no_machine_interface_or_scale_set(whole):
    more = {"tags": {"team": "b"}, "sshPublicKeys": "ssh-ed25519 AAAAC3Nza me", "allowedNetworks": "192.0.2.7"}
    edits = {
        "azure": WHOLE["azure"] | more,
        "cluster": {"version": "1.35.4"},
        "pools": WHOLE["pools"] | {"burst": BURST | {"min": 1, "max": 9}},
        "autoscaler": {"tokenRevision": 2},
    }
    updated = ["ResourceGroup azure", "Secret azure-pool-burst"]
    updated += ["SecurityRule azure-bastion-listed", "SecurityRule azure-control-plane-listed"]
    assert outcome(whole, build(**WHOLE | edits)) == dict.fromkeys(updated, "update")


def test_what_azure_cannot_do_in_place_replaces_or_is_refused(whole):
    own = {"cp-1": {"size": "Standard_D4s_v5"}, "cp-2": {"azure": {"image": "Debian:debian-13:13-gen2"}}}
    own |= {"cp-3": {"azure": {"zone": 1}}}
    pools = {
        "db": {"count": 2, "exclude": "db-2", "azure": {"dataDisks": {"/srv/db": 200}, "acceleratedNetworking": True}},
        "burst": BURST | {"size": "Standard_D16s_v5", "labels": {}},
    }
    after = build(
        state=state_of(whole), **WHOLE | {"nodes": {name: NODES[name] | own[name] for name in NODES}, "pools": pools}
    )
    replaced = [f"VirtualMachine azure-{name}" for name in (*NODES, "db-1")]
    assert [interface(whole, name) == interface(after, name) for name in ("cp-1", "db-1")] == [True, False]
    assert outcome(whole, after) == dict.fromkeys(replaced, "replace") | {
        "Permanent azure-pool-burst": ["pools.burst.labels", "pools.burst.size"],
        "Secret azure-pool-burst": "update",
    }
    old, new = (each["Fleet azure"].inputs for each in (whole, after))
    assert {name for name, plan in new["machines"].items() if plan != old["machines"][name]} == {*NODES, "db-1"}
    with pytest.raises(SlipwayError, match="every control plane"):
        ReplacementGuard().check(SimpleNamespace(session=SimpleNamespace(restoring=None)), old, new)
    assert all(after[key].request.deleteBeforeReplace for key in replaced)


def test_no_node_leaves_in_the_run_that_replaces_the_bastion(whole):
    old, op = whole["Fleet azure"].inputs, SimpleNamespace(session=SimpleNamespace(restoring=None))
    assert old["bastion"].startswith("Standard_B2ls_v2; Canonical:")
    new, staying = old | {"bastion": "larger"}, {name: each for name, each in old["machines"].items() if name != "db-2"}
    ReplacementGuard().check(op, old, new | {"machines": old["machines"] | {"db-3": staying["db-1"]}})
    ReplacementGuard().check(op, old, old | {"machines": staying})
    for machines in (staying, staying | {"db-2": {"role": "worker", "shape": "larger"}}):
        with pytest.raises(SlipwayError, match="the bastion, through which db-2 must leave"):
            ReplacementGuard().check(op, old, new | {"machines": machines})


def test_what_the_machines_stand_on_is_permanent(whole):
    moved = {"location": "northeurope", "zones": [1], "adminUsername": "ops", "network": {"cidr": "10.8.0.0/16"}}
    refusals = outcome(whole, network_alone(moved, state_of(whole)))
    assert refusals["Permanent azure"] == ["azure.adminUsername", "azure.location", "azure.zones"]
    assert refusals["Permanent azure-network"] == ["azure.network.cidr", "azure.network.subnet"]
