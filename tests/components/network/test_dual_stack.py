"""What each pod network and speaker is told of IPv6, under Pulumi's mocks."""

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.network import calico, cilium, load_balancer
from slipway.settings.core import loader
from tests.settings.test_dual_stack import PODS, POOL, ROUTERS, stack
from tests.support import mocks


def built(**sections):
    settings = loader.read(stack(**{"bgp": ROUTERS, "loadBalancer": POOL, **sections})).require()

    def program():
        cluster = ClusterHandle(kubeconfig="{}", identity="id", pod_cidr=PODS[0], pod_cidr_ipv6=PODS[1])
        if settings.calico or settings.cilium:
            (calico if settings.calico else cilium).build(settings, cluster)
        load_balancer.build(settings, cluster)

    return mocks.declare(program)


def test_calico_gets_a_pool_an_address_and_a_filter_for_each_family():
    graph = built(calico={"encapsulation": "IPIP", "nodeAddressAutodetection": {"cidrs": "192.0.2.0/24"}})
    network = graph["Release calico"].inputs["values"]["installation"]["calicoNetwork"]
    pools = [(pool["cidr"], pool["blockSize"], pool["encapsulation"]) for pool in network["ipPools"]]
    assert pools == [(PODS[0], 26, "IPIP"), (PODS[1], 122, "VXLAN")]
    assert network["nodeAddressAutodetectionV4"] == {"cidrs": ["192.0.2.0/24"]}
    assert network["nodeAddressAutodetectionV6"] == {"kubernetes": "NodeInternalIP"}
    (rules,) = graph.specs("BGPFilter").values()
    assert {key: [rule["cidr"] for rule in each] for key, each in rules.items()} == {
        "exportV4": ["203.0.113.0/28", PODS[0]],
        "exportV6": ["2001:db8:113::/124", PODS[1]],
        "importV4": ["0.0.0.0/0"],
        "importV6": ["::/0"],
    }
    assert graph["Release metallb"].inputs["values"]["frrk8s"] == {"enabled": False}


def test_cilium_gets_both_pools_and_a_session_for_each_family():
    graph = built(cilium={"values": {"routingMode": "native"}})
    values = graph["Release cilium"].inputs["values"]
    assert (values["ipv6"], values["ipv6NativeRoutingCIDR"]) == ({"enabled": True}, PODS[1])
    assert {"clusterPoolIPv6PodCIDRList": PODS[1:], "clusterPoolIPv6MaskSize": 64}.items() <= values["ipam"][
        "operator"
    ].items()
    families = {name: spec["families"][0]["afi"] for name, spec in graph.specs("CiliumBGPPeerConfig").items()}
    assert families == {"slipway-tor": "ipv4", "slipway-tor6": "ipv6"}
    assert graph.specs("CiliumLoadBalancerIPPool")["default"]["blocks"] == [
        {"cidr": cidr} for cidr in POOL["addresses"]
    ]


def test_metallb_gets_frr_only_to_speak_ipv6():
    def frr(**more):
        return built(loadBalancer=POOL | more)["Release metallb"].inputs["values"]["frrk8s"]["enabled"]

    assert frr()
    assert not frr(mode="layer2")
    assert not frr(metallb={"values": {"speaker": {"frr": {"enabled": True}}}})


def test_kube_vip_gets_ipv6_peers_in_brackets():
    graph = built(loadBalancer=POOL | {"speaker": "kube-vip"})
    (container,) = graph.specs("DaemonSet")["kube-vip"]["template"]["spec"]["containers"]
    assert {"name": "bgp_peers", "value": "192.0.2.1:65530::false,[2001:db8::1]:65530::false"} in container["env"]
    assert graph.of("ConfigMap")["kubevip"]["data"]["range-global"].endswith(",2001:db8:113::-2001:db8:113::f")
