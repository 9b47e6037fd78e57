"""What a stack on Hetzner declares."""

import pulumi_hcloud
import pytest

from slipway import features
from slipway.errors import SlipwayError
from slipway.lab.fakes import sdk_schema
from slipway.provider.guards.immutable import ImmutableGuard
from slipway.settings.hetzner import MTU
from tests.components.machines.hetzner.stacks import POOLS, RESERVED, TOKEN, build, cloud_config, state_of
from tests.releases import graphs
from tests.support import mocks
from tests.support.mocks import in_the_clear, revealed

ALLOWED = ["203.0.113.0/24"]


@pytest.fixture(scope="module")
def usual():
    return build()


@pytest.fixture(scope="module")
def varied():
    """Its nodes have no public address, but for `edge`."""
    hetzner = {"location": ["fsn1", "nbg1"], "publicAddresses": False}
    hetzner["openPorts"] = {"443": "0.0.0.0/0", "5000-5010/udp": "192.0.2.7"}
    pools = {
        "cp": {"role": "control-plane", "count": 1},
        "arm": {"count": 2, "size": "cax21"},
        "edge": {"count": 1, "hetzner": {"reservedAddress": True, "image": 4711}},
    }
    return build(hetzner, pools=pools, cilium={"encryption": "wireguard"})


def inputs(graph, key):
    return revealed(graph[key].inputs)


def at_hetzner(*each_graph):
    return [each for graph in each_graph for each in graph.values() if each.request.type.startswith("hcloud:")]


def pod(graph, name):
    return revealed(graph.specs("DaemonSet")[name])["template"]["spec"]


def environment(graph, name):
    return {each["name"]: each.get("value") for each in pod(graph, name)["containers"][0]["env"]}


def test_every_request_fits_the_sdks_schema(usual, varied):
    declared = at_hetzner(usual, varied)
    assert len({each.request.type for each in declared}) >= 12
    for each in declared:
        resource = getattr(pulumi_hcloud, each.request.type.rpartition(":")[2])
        assert sdk_schema.faults(resource, graphs.plain(each.inputs)) == []
    assert sdk_schema.faults(pulumi_hcloud.Server, {"serverType": 1, "zone": "a"}) == [
        "zone is not a property",
        "serverType cannot be a int",
    ]


def test_a_first_preview_declares_the_same_resources(usual, monkeypatch):
    monkeypatch.setattr("slipway.components.own_stack.has_state", lambda: False)
    hetzner = {"token": TOKEN, "location": "fsn1", "size": "cx23", "allowedNetworks": ALLOWED}
    graph = mocks.first_preview({"cluster": {"version": "1.34.3"}, "hetzner": hetzner, "pools": POOLS})
    assert {each.request.name for each in at_hetzner(graph)} == {each.request.name for each in at_hetzner(usual)}


def test_names_and_labels_carry_an_identity_that_a_stack_keeps(usual):
    identity = inputs(usual, "SshKey hetzner")["name"]
    assert identity.startswith("stack-")
    for each in at_hetzner(usual):
        if "name" in (own := revealed(each.inputs)):
            assert (own["labels"]["slipway/cluster"], own["name"][: len(identity)]) == (identity, identity)
    state = state_of(usual)
    next(each for each in state.values() if "publicKey" in each["outputs"])["outputs"]["labels"]["slipway/cluster"] = (
        "a"
    )
    renamed = build(state=state)
    assert (inputs(renamed, "Server hetzner-cp-1")["name"], cloud_config(renamed, "cp-1")["hostname"]) == (
        "a-cp-1",
        "cp-1",
    )


def test_only_allowed_networks_reach_anything_and_only_on_the_bastion(usual):
    assert "rules" not in inputs(usual, "Firewall hetzner-nodes")
    rules = inputs(usual, "Firewall hetzner-bastion")["rules"]
    assert [(rule["port"], rule["sourceIps"]) for rule in rules] == [("22", ALLOWED), ("6443", ALLOWED)]
    for name, firewall in {"cp-1": "nodes", "web-2": "nodes", "bastion": "bastion"}.items():
        assert len(inputs(usual, f"Server hetzner-{name}")["firewallIds"]) == 1
        assert {each for each in usual[f"Server hetzner-{name}"].needs if each.startswith("Firewall")} == {
            f"Firewall hetzner-{firewall}"
        }


def test_open_ports_are_the_nodes_only_rules(varied):
    rules = inputs(varied, "Firewall hetzner-nodes")["rules"]
    assert [(rule["protocol"], rule["port"], rule["sourceIps"]) for rule in rules] == [
        ("tcp", "443", ["0.0.0.0/0"]),
        ("udp", "5000-5010", ["192.0.2.7/32"]),
    ]


def test_the_endpoint_is_a_private_balancer_and_kubectl_goes_through_the_bastion(usual):
    assert inputs(usual, "LoadBalancerNetwork hetzner-api")["enablePublicInterface"] is False
    assert usual.follows("LoadBalancerService hetzner-api", "LoadBalancerNetwork hetzner-api")
    assert usual.follows("Cluster cluster", "LoadBalancerTarget hetzner-api")
    target = inputs(usual, "LoadBalancerTarget hetzner-api")
    selector = dict(term.split("=") for term in target["labelSelector"].split(",")).items()
    chosen = [name for name, server in usual.of("Server").items() if selector <= server["labels"].items()]
    assert (sorted(chosen), target["usePrivateIp"]) == (["hetzner-cp-1", "hetzner-cp-2", "hetzner-cp-3"], True)
    cluster = inputs(usual, "Cluster cluster")
    assert (cluster["endpoint"], cluster["externalEndpoint"]) == ("10.0.0.254", RESERVED)
    assert f"address={RESERVED}\nbalancer=10.0.0.254\nport=6443" in cloud_config(usual, "bastion")["bootcmd"][0][2]


def test_a_server_without_a_public_address_is_behind_the_bastions_nat(varied):
    server = inputs(varied, "Server hetzner-arm-2")
    assert (server["publicNets"], "firewallIds" in server) == ([{"ipv4Enabled": False, "ipv6Enabled": False}], False)
    assert (server["serverType"], server["location"], server["image"]) == ("cax21", "nbg1", "ubuntu-24.04")
    route, bastion = inputs(varied, "NetworkRoute hetzner"), inputs(varied, "Server hetzner-bastion")
    assert (route["destination"], route["gateway"]) == ("0.0.0.0/0", bastion["networks"][0]["ip"])
    assert "public=false" in cloud_config(varied, "arm-2")["runcmd"][0][2]
    assert "public=true" in cloud_config(varied, "edge-1")["runcmd"][0][2]


def test_a_reserved_address_outlives_its_server(varied):
    assert {name: each["autoDelete"] for name, each in varied.of("PrimaryIp").items()} == {
        "hetzner-bastion-fsn1": False,
        "hetzner-edge-1-fsn1": False,
    }
    assert "PrimaryIp hetzner-edge-1-fsn1" in varied["Server hetzner-edge-1"].needs
    assert list(varied.outputs["reservedAddresses"]) == ["edge-1"]


def test_every_host_key_is_known_before_its_server_boots(usual):
    login = inputs(usual, "Host cluster-web-1")["login"]
    for name, hop in {"web-1": login, "bastion": login["bastion"]}.items():
        keys = cloud_config(usual, name)["ssh_keys"]
        assert keys == {"ed25519_private": f"private-hetzner-{name}", "ed25519_public": hop["hostKey"]}
    assert (login["address"].startswith("10.0.0."), login["bastion"]["address"]) == (True, RESERVED)
    assert "private-hetzner" not in in_the_clear([each.inputs for each in usual.values()])


def test_the_token_is_secret_and_a_new_one_changes_no_resource_at_hetzner(usual):
    assert TOKEN not in in_the_clear([each.inputs for each in usual.values()])
    other = build({"token": "x" * 64})

    def told(graph):
        """The mocks number their ids and addresses in the order of arrival."""
        numbered = ("Id", "Ids", "Keys", "networks", "publicNets")
        every = ((each.request, revealed(each.inputs)) for each in at_hetzner(graph))
        return {(it.type, it.name): {k: v for k, v in own.items() if not k.endswith(numbered)} for it, own in every}

    assert told(other) == told(usual)
    assert inputs(usual, "hcloud hetzner") == {"token": TOKEN, "pollInterval": "5s"}
    for name, restarts in {"cloud-controller-manager": True, "csi-controller": True, "csi-node": False}.items():
        before, after = (revealed(graph.specs("DaemonSet")[f"hcloud-{name}"]) for graph in (usual, other))
        assert ("annotations" in before["template"]["metadata"]) == restarts
        assert (before != after) == restarts


def test_the_controller_gives_a_service_a_balancer_that_can_reach_the_nodes(usual):
    own = environment(usual, "hcloud-cloud-controller-manager")
    assert {key.removeprefix("HCLOUD_"): value for key, value in own.items()}.items() >= {
        "NETWORK": None,
        "NETWORK_ROUTES_ENABLED": "false",
        "LOAD_BALANCERS_LOCATION": "fsn1",
        "LOAD_BALANCERS_TYPE": "lb11",
        "LOAD_BALANCERS_USE_PRIVATE_IP": "true",
        "LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS": "true",
    }.items()
    node = inputs(usual, "Node cluster-web-1")
    assert node["providerId"] == f"hcloud://{node['machineId']}"
    assert node["settings"]["kubelet"]["extraArgs"]["cloud-provider"] == "external"


def test_a_claim_gets_a_volume_and_no_worker_gets_the_token(usual):
    (storage_class,) = usual.of("StorageClass").values()
    assert storage_class["metadata"]["annotations"] == {"storageclass.kubernetes.io/is-default-class": "true"}
    assert list(usual.of("CSIDriver")) == [storage_class["provisioner"]]
    for name in usual.of("DaemonSet"):
        on_control_planes = "node-role.kubernetes.io/control-plane" in pod(usual, name)["nodeSelector"]
        assert ("HCLOUD_TOKEN" in environment(usual, name)) == on_control_planes == (name != "hcloud-csi-node")
    # Other pods cannot reach the metadata service, from which it learns its server's id.
    assert pod(usual, "hcloud-csi-node")["hostNetwork"]
    assert {environment(usual, f"hcloud-csi-{part}")["ENABLE_METRICS"] for part in ("controller", "node")} == {"false"}


def test_pitfall_7_the_pod_network_has_the_private_networks_mtu_also_with_wireguard(usual, varied):
    values = inputs(varied, "Release cilium")["values"]
    assert (values["MTU"], values["encryption"]["type"]) == (1450, "wireguard")
    assert [cloud.mtu for cloud in features.CLOUDS if cloud.section == "hetzner"] == [MTU]
    calico = inputs(usual, "Release calico")["values"]["installation"]["calicoNetwork"]
    assert (calico["mtu"], calico["ipPools"][0]["encapsulation"]) == (1450 - 60, "VXLAN")
    assert calico["nodeAddressAutodetectionV4"] == {"kubernetes": "NodeInternalIP"}


@pytest.mark.parametrize(
    ("kinds", "edit", "is_refused"),
    [
        (("Server", "Node"), {"location": "nbg1"}, True),
        (("Server", "Node"), {"location": ["fsn1", "nbg1"]}, False),
        (("Server",), {"location": "nbg1"}, False),
        (("Server",), {"networkCidr": "10.1.0.0/16"}, True),
        (("SshKey",), {"location": "ash"}, False),
    ],
)
def test_the_network_and_the_first_location_are_permanent_once_they_are_used(usual, kinds, edit, is_refused):
    state = {urn: each for urn, each in state_of(usual).items() if each["type"].endswith(kinds)}
    olds, news = (inputs(graph, "Permanent hetzner") for graph in (usual, build(edit, state)))
    if is_refused:
        with pytest.raises(SlipwayError, match="cannot change"):
            ImmutableGuard().check(None, olds, news)
    else:
        assert ImmutableGuard().check(None, olds, news) is None


def test_no_role_is_empty(usual):
    """The API stores no empty list, so such a role would differ in every preview."""
    assert all(role["rules"] for kind in ("ClusterRole", "Role") for role in usual.of(kind).values())
