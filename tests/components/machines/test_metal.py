"""Metal stacks under Pulumi's mocks: the graph, what is secret, and each speaker's objects at both kinds of site."""

import base64
import configparser
import json

import pulumi
import pytest

from slipway.components import stack
from slipway.errors import SlipwayError
from slipway.provider.guards.immutable import ImmutableGuard
from slipway.settings.core import loader
from tests.releases.outputs import KUBECONFIG
from tests.support import mocks
from tests.support.fakes.calico import Calico, Node
from tests.support.fakes.metal import PASSWORD, TOKEN
from tests.support.mocks import in_the_clear, revealed

PROJECT = "3f2d8c1e-5b7a-4c9d-8e6f-0a1b2c3d4e5f"
NUMBERS = {"cp-1": 1, "w-1": 2, "w-2": 3, "cp-2": 4, "cp-3": 5}
GCFG_KEYS = {"project-id", "api-server-endpoint", "cluster-name", "metro", "plan", "os", "billing", "cloudinit"}
GCFG_KEYS |= {"hostname-pattern"}


def networks(number):
    return [
        {"family": 6, "public": True, "address": "2001:db8::1", "gateway": "2001:db8::"},
        {"family": 4, "public": False, "address": f"10.66.{number}.3", "gateway": f"10.66.{number}.2"},
        {"family": 4, "public": True, "address": f"198.18.{number}.3", "gateway": f"198.18.{number}.2"},
    ]


class MetalMocks(pulumi.runtime.Mocks):
    def __init__(self, at_gateways=()):
        self.at_gateways = at_gateways

    def new_resource(self, args):
        kind, inputs = args.typ.rpartition(":")[2], args.inputs
        if kind == "DaemonSet" and args.resource_id:
            return args.resource_id, mocks.calico_node("kube-system")
        own = {
            "ReservedIpBlock": {"cidrNotation": f"198.19.{inputs.get('quantity', 0):.0f}.0/30"},
            "PrivateKey": {"privateKeyOpenssh": "private", "publicKeyOpenssh": "public\n"},
            "Release": {"status": {"revision": 1}},
            "Identity": {"clusterId": "id"},
            "Connection": {"clusterId": "id"},
            "Cluster": {"endpoint": "10.66.1.3:6443", "authorityHash": "sha256:abc", "kubeconfig": "{}"},
            "Node": {"certificatesExpire": "2099"},
            "AutoscaledDevices": {"clusterName": f"stack-{inputs.get('pool')}"},
        }
        if kind == "Device" and args.custom:
            return inputs["hostname"], {**inputs, "networks": networks(NUMBERS[inputs["hostname"]])}
        metadata = {"name": f"{args.name}-generated", **inputs.get("metadata", {})}
        return args.name, {**inputs, "metadata": metadata, **own.get(kind, {})}

    def call(self, args):
        if args.token == "pulumi:pulumi:readStackOutputs":
            return {}
        if args.token.endswith(":getDevice"):
            return {"deviceId": args.args["hostname"], "networks": networks(NUMBERS[args.args["hostname"]])}
        number, near = NUMBERS[args.args["deviceId"]], args.args["deviceId"] in self.at_gateways
        ipv4 = {
            "addressFamily": 4,
            "customerAs": 65000,
            "customerIp": f"10.66.{number}.3",
            "peerAs": 65530,
            "multihop": not near,
            "peerIps": [f"10.66.{number}.2"] if near else ["169.254.255.2", "169.254.255.1"],
            "md5Enabled": True,
            "md5Password": PASSWORD,
        }
        return {"bgpNeighbors": [{"addressFamily": 6, "peerIps": ["fc00::e"]}, ipv4]}


def build(at_gateways=(), metal=None, **sections):
    usual = {
        "cluster": {"version": "1.34.3"},
        "metal": {"authToken": TOKEN, "metro": "dc", "bgpPassword": PASSWORD, **(metal or {})},
        "nodes": {"cp-1": {"role": "control-plane"}, "w-1": {}, "w-2": {"size": "m3.large.x86"}},
        "calico": {},
    }
    settings = loader.read({name: part for name, part in (usual | sections).items() if part is not None}).require()
    return mocks.declare(lambda: stack.build(settings), doubles=MetalMocks(at_gateways))


def controller(graph):
    return json.loads(revealed(graph.of("Secret")["metal-cloud-config"])["stringData"]["cloud-sa.json"])


@pytest.fixture(scope="module")
def whole():
    pools = {
        "burst": {"max": 3, "size": "m3.large.x86", "labels": {"a": "b"}, "metal": {"hardwareReservationId": "prefer"}},
        "default": {"min": 1, "max": 2},
    }
    autoscaler = {"expander": "price", "scaleDownUnneededTime": "1d"}
    return build(["w-2"], {"reservedIps": 4}, loadBalancer={}, pools=pools, autoscaler=autoscaler)


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("Project metal", "Permanent metal"),
        ("ProjectSshKey metal", "PrivateKey metal"),
        ("Device metal-w-1", "Project metal"),
        ("Device metal-w-1", "ProjectSshKey metal"),
        ("ReservedIpBlock metal-pool-default", "Project metal"),
        ("Host cluster-w-1", "BgpSession metal-w-1"),
        ("BGPPeer calico-bgp-metal-1.w-1", "BgpSession metal-w-1"),
        ("BGPPeer calico-bgp-metal-1.w-1", "Device metal-w-1"),
        ("BGPPeer calico-bgp-metal-1.w-1", "ReservedIpBlock metal-pool-default"),
        ("BGPPeer calico-bgp-metal-1.w-1", "Release calico"),
        ("Deployment autoscaler", "DaemonSet metal-controller"),
        ("Deployment autoscaler", "Node cluster-cp-1"),
        ("Deployment autoscaler", "TokenRotation cluster"),
        ("Deployment autoscaler", "NodePool autoscaler-burst"),
        ("NodePool autoscaler-burst", "AutoscaledDevices metal-burst"),
        ("Device metal-cp-1", "AutoscaledDevices metal-burst"),
    ],
)
def test_the_order(whole, later, earlier):
    assert whole.follows(later, earlier)


def test_no_secret_is_a_plain_input(whole):
    plain = in_the_clear([each.inputs for each in whole.values()])
    assert [secret for secret in (TOKEN, PASSWORD, "private") if secret in plain.split()] == []
    assert TOKEN not in plain


def test_addresses_are_chosen_by_family_and_visibility(whole):
    host = whole["Host cluster-w-1"].inputs
    assert (host["login"]["address"], host["privateAddress"], host["gateway"]) == (
        "198.18.2.3",
        "10.66.2.3",
        "10.66.2.2",
    )
    assert host["routers"] == ["169.254.255.1", "169.254.255.2"]
    assert whole["Host cluster-w-2"].inputs["routers"] == []
    assert whole["Cluster cluster"].inputs["externalEndpoint"] == "198.18.1.3"


def test_calico_peers_each_worker_with_its_own_routers(whole):
    peers = whole.specs("BGPPeer")
    assert {name: (spec.get("node"), spec["peerIP"], spec.get("reachableBy")) for name, spec in peers.items()} == {
        "metal-1.w-1": ("w-1", "169.254.255.1", "10.66.2.2"),
        "metal-2.w-1": ("w-1", "169.254.255.2", "10.66.2.2"),
        "metal-1.w-2": ("w-2", "10.66.3.2", None),
        "metal-1-autoscaled": (None, "169.254.255.1", None),
        "metal-2-autoscaled": (None, "169.254.255.2", None),
    }
    assert peers["metal-1-autoscaled"]["nodeSelector"] == "slipway/autoscaled == 'true'"
    assert all(spec["asNumber"] == 65530 and spec["password"] for spec in peers.values())
    assert whole.specs("BGPConfigurationPatch")["default"]["serviceLoadBalancerIPs"] == [{"cidr": "198.19.4.0/30"}]
    assert whole.specs("IPAddressPool")["default"]["addresses"] == ["198.19.4.0/30"]
    assert controller(whole)["loadbalancer"] == ""


def test_the_autoscalers_file_has_whole_sections_and_a_default_one(whole):
    file = configparser.ConfigParser(interpolation=None)
    file.read_string(revealed(whole.of("Secret")["cluster-autoscaler-cloud-config"])["stringData"]["cloud-config"])
    sections = {name: {key: json.loads(value) for key, value in file[name].items()} for name in file.sections()}
    burst, default = sections.pop('nodegroupdef "burst"'), sections.pop('nodegroupdef "default"')
    assert (sections, set(default), set(burst)) == ({}, GCFG_KEYS, GCFG_KEYS | {"reservation"})
    assert (default["api-server-endpoint"], default["plan"]) == ("10.66.1.3:6443", "c3.medium.x86")
    assert (burst["cluster-name"], burst["plan"], burst["reservation"]) == ("stack-burst", "m3.large.x86", "prefer")
    script = base64.b64decode(burst["cloudinit"]).decode()
    assert [part.partition("}}")[0] for part in script.split("{{")[1:]] == [
        ".BootstrapTokenID",
        ".BootstrapTokenSecret",
        ".APIServerEndpoint",
    ]


def test_the_autoscaler_follows_the_version_and_cannot_take_a_fixed_node(whole):
    pod = revealed(whole.specs("Deployment")["cluster-autoscaler"])["template"]["spec"]
    autoscaler, sessions = pod["containers"]
    assert autoscaler["image"] == "registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.5"
    wanted = {"--nodes=0:3:burst", "--nodes=1:2:default", "--expander=price", "--scale-down-unneeded-time=86400s"}
    assert wanted | {"--cloud-provider=equinixmetal", "--enforce-node-group-min-size=true"} <= set(
        autoscaler["command"]
    )
    assert sessions["name"] == "bgp-sessions"
    environment = revealed(whole.of("Secret")["cluster-autoscaler-environment"])["stringData"]
    assert "METAL_AUTH_TOKEN" in environment
    label = environment["METAL_CONTROLLER_NODE_IDENTIFIER_LABEL"]
    assert [label in node["labels"] for node in whole.of("Node").values()] == [True] * 3
    assert [device["tags"] for device in whole.of("Device").values()] == [[]] * 3


def test_a_new_key_or_pool_setting_restarts_the_autoscaler():
    def annotations(key=TOKEN, **pool):
        graph = build(metal={"authToken": key}, pools={"burst": {"max": 1, **pool}}, autoscaler={})
        return str(graph.specs("Deployment")["cluster-autoscaler"]["template"]["metadata"]["annotations"])

    assert len({annotations(), annotations(), annotations("another"), annotations(taints=["a:NoSchedule"])}) == 3


@pytest.mark.parametrize(
    ("section", "told"),
    [
        ({"speaker": "kube-vip"}, "kube-vip://"),
        ({}, "metallb:///metallb-system?crdConfiguration=true"),
        ({"metallb": {"version": "0.12.1"}}, "metallb:///metallb-system/config?crdConfiguration=false"),
        (None, ""),
    ],
)
def test_where_the_controller_reserves_addresses_nothing_else_does(section, told):
    graph = build(loadBalancer=section)
    assert controller(graph)["loadbalancer"] == told
    assert not any(map(graph.of, ["ReservedIpBlock", "IPAddressPool", "BGPPeer", "Deployment"]))
    assert bool(graph.of("ControllerAddresses")) == bool(told)
    assert ("config" in graph.of("ConfigMap")) == ("false" in told)
    if "kube-vip" in told:
        variables = graph.specs("DaemonSet")["kube-vip"]["template"]["spec"]["containers"][0]["env"]
        assert {"name": "annotation", "value": "metal.equinix.com"} in variables


def test_the_same_routers_serve_metallb_kube_vip_and_cilium():
    def speaking(speaker, **more):
        return build(["w-2"], {"reservedIps": 2}, loadBalancer={"speaker": speaker}, **more)

    peer = speaking("metallb").specs("BGPPeer")["metal-2.w-1"]
    assert (peer["peerAddress"], peer["sourceAddress"], peer["ebgpMultiHop"]) == ("169.254.255.2", "10.66.2.3", True)
    variables = in_the_clear(speaking("kube-vip").specs("DaemonSet"))
    assert "169.254.255.1:65530:$(password_0):true,169.254.255.2:65530:$(password_1):true" in variables
    assert "10.66.3.2:65530:$(password_0):false" in variables
    cilium = speaking("cilium", calico=None, cilium={}, pools={"burst": {"max": 1}}, autoscaler={})
    configs = cilium.specs("CiliumBGPClusterConfig").values()
    assert sorted([peer["name"] for peer in each["bgpInstances"][0]["peers"]] for each in configs) == [
        ["metal-1-autoscaled", "metal-2-autoscaled"],
        ["metal-1.w-1", "metal-2.w-1"],
        ["metal-1.w-2"],
    ]


def at_a_gateway_site(speaker, **more):
    """The graph, and the path and object that are applied for each autoscaled Node."""
    sections = {"pools": {"burst": {"max": 1}}, "autoscaler": {}, "loadBalancer": {"speaker": speaker}}
    graph = build(["cp-1", "w-1", "w-2"], {"reservedIps": 2}, **sections | more)
    environment = revealed(graph.of("Secret")["cluster-autoscaler-environment"])["stringData"]
    path, body = environment["SLIPWAY_OBJECTS"].split(" ")
    return graph, path, json.loads(body)


@pytest.mark.parametrize(
    ("speaker", "place", "own"),
    [
        ("calico", "/apis/projectcalico.org/v3", {"peerIP": "@ROUTER@", "node": "@NODE@"}),
        (
            "metallb",
            "/apis/metallb.io/v1beta2/namespaces/metallb-system",
            {"peerAddress": "@ROUTER@", "nodeSelectors": [{"matchLabels": {"kubernetes.io/hostname": "@NODE@"}}]},
        ),
    ],
)
def test_at_a_gateway_site_each_autoscaled_node_gets_a_peer_like_the_pattern(speaker, place, own):
    graph, path, peer = at_a_gateway_site(speaker)
    pattern = graph.specs("BGPPeer")["metal-autoscaled"]
    assert path == f"{place}/bgppeers/metal-1.@NODE@"
    assert peer["spec"] == {key: value for key, value in pattern.items() if key != "nodeSelector"} | own
    assert peer["metadata"]["ownerReferences"][0]["uid"] == "@UID@"
    assert graph.of("ClusterRole")["cluster-autoscaler-bgp"]["rules"][0]["resources"] == ["bgppeers"]


def test_at_a_gateway_site_cilium_and_kube_vip_speak_from_autoscaled_nodes_too():
    graph, _, config = at_a_gateway_site("cilium", calico=None, cilium={})
    (peer,) = config["spec"]["bgpInstances"][0]["peers"]
    assert peer["peerAddress"] == "@ROUTER@"
    assert graph.specs("CiliumBGPPeerConfig")[peer["peerConfigRef"]["name"]]["authSecretRef"] in graph.of("Secret")
    assert len(graph.of("CiliumBGPClusterConfig")) == 2

    graph, path, node = at_a_gateway_site("kube-vip")
    password = node["metadata"]["annotations"]["metal.equinix.com/bgp-peers-0-bgp-pass"]
    assert (path, base64.b64decode(password).decode()) == ("/api/v1/nodes/@NODE@", PASSWORD)
    assert password not in in_the_clear([each.inputs for each in graph.values()])
    assert len(graph.of("DaemonSet")) == 4  # the controller, two fixed workers, and the annotated nodes
    assert "slipway/bgp In annotated" in waited_for(graph)


def test_at_a_gateway_site_legacy_metallb_is_warned_of_and_still_peers_the_fixed_nodes(monkeypatch):
    said = []
    monkeypatch.setattr(pulumi.log, "warn", lambda text, *_: said.append(text))
    sections = {"pools": {"burst": {"max": 1}}, "autoscaler": {}}
    legacy = {"speaker": "metallb", "metallb": {"version": "0.12.1"}}
    graph = build(["cp-1", "w-1", "w-2"], {"reservedIps": 2}, loadBalancer=legacy, **sections)
    assert sum("autoscaled nodes announce no address" in text for text in said) == 1
    config = revealed(graph.of("Release")["metallb"])["values"]["configInline"]
    assert sorted(peer["peer-address"] for peer in config["peers"]) == ["10.66.2.2", "10.66.3.2"]


def waited_for(graph):
    affinity = graph.specs("DaemonSet")["kube-vip"]["template"]["spec"]["affinity"]["nodeAffinity"]
    (term,) = affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    return [f"{each['key']} {each['operator']} {each['values'][0]}" for each in term["matchExpressions"]]


def test_under_the_controller_kube_vip_starts_only_once_multihop_is_on():
    graph = build(loadBalancer={"speaker": "kube-vip"})
    pod = revealed(graph.specs("DaemonSet")["cloud-provider-equinix-metal"])["template"]["spec"]
    variables = {each["name"]: each["value"] for each in pod["containers"][1]["env"]}
    metadata = json.loads(variables["SLIPWAY_OBJECTS"].split(" ")[1])["metadata"]
    assert metadata["annotations"] == {"metal.equinix.com/bgp-peers-0-peer-multi-hop": "true"}
    assert (metadata["labels"], waited_for(graph)[0]) == ({"slipway/bgp": "annotated"}, "slipway/bgp In annotated")


def test_several_control_planes_announce_a_reserved_endpoint_and_no_service():
    pools = {"cp": {"count": 3, "role": "control-plane"}}
    graph = build(metal={"reservedIps": 4}, loadBalancer={}, nodes={"w-1": {}}, pools=pools)
    assert graph["Cluster cluster"].inputs["endpoint"] == "198.19.1.0"
    assert graph["Node cluster-cp-2"].inputs["uplink"]["routers"] == ["169.254.255.1", "169.254.255.2"]
    assert "uplink" not in graph["Node cluster-w-1"].inputs
    assert {spec["node"] for spec in graph.specs("BGPPeer").values()} == {"w-1"}


@pytest.mark.parametrize("existing", [False, True])
def test_calico_reaches_multihop_routers_after_a_reboot_and_only_the_pods_node_announces(existing, tmp_path):
    (file := tmp_path / "kubeconfig").write_text(KUBECONFIG)
    theirs = {
        "cluster": None,
        "kubeconfig": str(file),
        "nodes": {"w-1": {}, "w-2": {}},
        "calico": {"attach": "manifest"},
    }
    metal = {"reservedIps": 4, **({"projectId": PROJECT, "bgpPassword": None} if existing else {})}
    graph = build(metal=metal, loadBalancer={}, **(theirs if existing else {}))
    nodes = {name: Node(f"10.66.{NUMBERS[name]}.3/31") for name in ("cp-1", "w-1", "w-2")}
    calico = Calico(graph, nodes, local={"198.19.4.1": {"w-2"}})
    assert (calico.failed, calico.next_hops("198.19.4.1/32")) == (set(), {"w-2"})
    assert ("calico-bgp-routes" in graph.of("DaemonSet")) is existing


def test_a_device_on_one_reserved_server_waits_until_that_is_free_again():
    graph = build(nodes={"cp-1": {"role": "control-plane"}, "w-1": {"metal": {"hardwareReservationId": PROJECT}}})
    waiting = {name: device.get("waitForReservationDeprovision") for name, device in graph.of("Device").items()}
    assert waiting == {"metal-cp-1": None, "metal-w-1": True}


def test_a_change_of_the_addresses_owner_is_refused():
    def record(**metal):
        return build(metal=metal, loadBalancer={})["Permanent metal-addresses"].inputs

    ImmutableGuard().check(None, record(reservedIps=4), record(reservedIps={"default": 4, "more": 2}))
    with pytest.raises(SlipwayError, match="from the cloud controller to the stack"):
        ImmutableGuard().check(None, record(), record(reservedIps=4))
