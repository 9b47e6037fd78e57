import json

import pytest

from slipway.errors import SlipwayError
from slipway.host import files as host_files
from slipway.host.facts import Interface
from slipway.host.files import kubeadm_config
from slipway.provider.kubeadm.backup import archive
from slipway.provider.kubeadm.decide import ipv6, update_validation
from tests.provider.cases import ADDRESS, node_spec

STATIC = "address 2001:db8::11 \\ valid_lft forever\n"
LEARNT = "address 2001:db8::5054:ff:fe00:11 dynamic mngtmpaddr \\ valid_lft 86000sec\n"
LOCAL = "address fd00:1::11 \\ valid_lft forever\n"


def chosen(output, wanted=None):
    return ipv6.node_address("w", "192.0.2.11", ipv6.Ipv6Facts.parse(output), wanted)


def test_a_configured_address_wins_over_a_learnt_one_and_a_wanted_one_over_both():
    assert chosen(LEARNT) == "2001:db8::5054:ff:fe00:11"
    assert chosen(LEARNT + STATIC + "listening eth0\n") == "2001:db8::11"
    assert chosen(LEARNT + STATIC + LOCAL, "fd00:1::11") == "fd00:1::11"


@pytest.mark.parametrize(
    ("output", "wanted", "expected"),
    [
        ("", None, "has no IPv6 address beyond its link"),
        (STATIC + LOCAL, None, "nodes.w.privateAddress: [192.0.2.11, 2001:db8::11]"),
        (STATIC, "2001:db8::12", "its IPv6 addresses are 2001:db8::11"),
    ],
)
def test_nothing_is_guessed(output, wanted, expected):
    with pytest.raises(SlipwayError) as error:
        chosen(output, wanted)
    assert expected in str(error.value)


def test_a_joined_node_keeps_its_address():
    ipv6.check_unchanged("w", "2001:db8::11", "2001:db8::11")
    with pytest.raises(SlipwayError, match="remove w in one run"):
        ipv6.check_unchanged("w", "2001:db8::11", "2001:db8::12")


def test_kubeadm_bird_and_the_bridge_get_both_families():
    networks = {"podCidr": "10.244.0.0/16,fd00:10:244::/56", "serviceCidr": "10.96.0.0/16,fd00:10:96::/112"}
    peers = {name: {"address": f"2001:db8::{name}", "asn": 65530} for name in "ab"}
    spec = node_spec(settings=networks, privateAddressIpv6="2001:db8::11", bgp={"asn": 65000, "peers": peers})
    config = kubeadm_config.Configuration(spec.settings, "api:6443", None, "n", ADDRESS, address_ipv6="2001:db8::11")
    init, cluster, *_ = config.init()
    flags = {flag["name"]: flag["value"] for flag in init["nodeRegistration"]["kubeletExtraArgs"]}
    assert flags == {"hostname-override": "n", "node-ip": f"{ADDRESS},2001:db8::11"}
    assert [cluster["networking"][key] for key in ("podSubnet", "serviceSubnet")] == list(networks.values())
    flags = {flag["name"]: flag["value"] for flag in cluster["controllerManager"]["extraArgs"]}
    assert flags == {"node-cidr-mask-size-ipv4": "24", "node-cidr-mask-size-ipv6": "64"}

    _, bird, cni = host_files.routed_network(
        spec, "10.244.1.0/24", Interface("eth0", 1500), "/etc/bird/bird.conf", "fd00:10:244:1::/64"
    )
    assert bird.files[0].content.count("local 2001:db8::11 as 65000") == 2
    ranges = json.loads(cni.files[0].content)["plugins"][0]["ipam"]["ranges"]
    assert ranges == [[{"subnet": "10.244.1.0/24"}], [{"subnet": "fd00:10:244:1::/64"}]]


def test_the_families_of_a_cluster_and_of_its_archives_are_permanent():
    single, dual = (node_spec(settings={"podCidr": f"10.244.0.0/16{more}"}).settings for more in ("", ",fd00:1::/56"))
    for old, new in ((single, dual), (dual, single)):
        with pytest.raises(SlipwayError, match=r"cluster\.podCidr cannot change on a running cluster .*fd00:1::/56"):
            update_validation.check_immutable(old, new, restoring=False)
        saved = archive.Manifest(format=1, created="", version="1.34.3", cluster=json.loads(host_files.about("c", old)))
        archive.check_fit(saved, "c", old)
        with pytest.raises(SlipwayError, match=r"This archive's cluster\.podCidr is"):
            archive.check_fit(saved, "c", new)
