"""The record's inputs, as a whole stack declares them, given to its handler."""

import contextlib
import re

import pytest

from slipway.errors import SlipwayError
from slipway.provider.addons import kube
from slipway.provider.addons.network.resource import PodNetwork
from tests.support.addressing import POOL, RACKS, own
from tests.support.mocks import first_preview


@pytest.fixture(autouse=True)
def services(monkeypatch):
    """What a fake of the API lists."""
    listed = []
    monkeypatch.setattr(kube.Kube, "call", lambda *_: {"items": listed})
    return listed


def recorded(sections, **keys):
    return first_preview(own(**sections, loadBalancer=POOL | keys)).inputs("PodNetwork", "cluster") | {
        "kubeconfig": "{}"
    }


@pytest.mark.parametrize(
    ("before", "after", "key", "old", "new"),
    [
        ({}, {"bgp": RACKS}, "mode", "layer2", "bgp"),
        ({"cilium": {}}, {"cilium": {"kubeProxy": {"replace": True}}}, "speaker", "metallb", "cilium"),
    ],
)
def test_speaker_and_mode_switch_only_when_the_file_says_so(before, after, key, old, new):
    olds = recorded(before)
    with pytest.raises(SlipwayError, match=f"loadBalancer.{key} from {old} to {new}"):
        PodNetwork().check(None, olds, recorded(after))
    for value in (old, new):
        news = recorded(after, **{key: value})
        PodNetwork().check(None, olds, news)
        assert PodNetwork().diff(None, {}, olds, news) == []


def test_setting_one_key_does_not_let_the_other_switch():
    with pytest.raises(SlipwayError, match="speaker from metallb to calico") as refusal:
        PodNetwork().check(None, recorded({"calico": {}}), recorded({"calico": {}, "bgp": RACKS}, mode="bgp"))
    assert "`speaker: metallb` and `mode: layer2` to keep" in str(refusal.value)


def test_an_older_record_and_a_section_that_comes_or_goes_change_nothing():
    full = recorded({"calico": {}})
    bare = {key: value for key, value in full.items() if key not in ("loadBalancer", "chosen")}
    for olds, news in ((bare, full), (full, bare)):
        PodNetwork().check(None, olds, news)
        assert PodNetwork().diff(None, {}, olds, news) == []


def service(name, address, **metadata):
    spec = {"loadBalancerIP": metadata.pop("pinned")} if "pinned" in metadata else {}
    status = {"loadBalancer": {"ingress": [{"ip": address}, {"hostname": "lb.example.net"}]}}
    return {"metadata": {"name": name, "namespace": "shop", **metadata}, "spec": spec, "status": status}


SERVICES = [
    service("first", "203.0.113.0"),
    service("pinned", "203.0.113.1", pinned="203.0.113.1", labels={"slipway/pool": "default"}),
    service("annotated", "203.0.113.9", annotations={"metallb.io/loadBalancerIPs": "2001:db8::1, 203.0.113.9"}),
    service("others", "198.51.100.7"),
    {"metadata": {"name": "inner", "namespace": "shop"}, "spec": {}, "status": {"loadBalancer": {}}},
]
ALL = {"first", "pinned", "annotated"}
CILIUM, LEGACY = {"speaker": "cilium"}, {"metallb": {"version": "0.12.1"}}
RENAMED = {"addresses": [], "pools": {"public": POOL}}


def pool_with(**options):
    return {"addresses": [], "pools": {"default": POOL | options}}


@pytest.mark.parametrize(
    ("before", "after", "losers"),
    [
        ({}, {"addresses": ["203.0.113.0/27"]}, set()),
        ({}, pool_with(autoAssign=False), set()),
        ({}, {"addresses": ["203.0.113.0/29"]}, {"annotated"}),
        ({}, pool_with(avoidBuggyIPs=True), {"first"}),
        ({}, RENAMED, ALL),
        ({}, RENAMED | {"allowUnsafeChange": True}, set()),
        ({}, {"metallb": {"releaseName": "other"}}, {"first"}),
        (LEGACY, {"metallb": {"version": "0.16.1"}}, {"first"}),
        (LEGACY, LEGACY | RENAMED, set()),
        ({}, CILIUM, {"first", "annotated"}),
        (CILIUM, CILIUM | RENAMED, ALL),
        (CILIUM, CILIUM | pool_with(autoAssign=False), {"first", "annotated"}),
        ({"speaker": "kube-vip"}, {"speaker": "kube-vip", "addresses": ["203.0.113.64/28"]}, set()),
    ],
)
def test_an_edit_takes_no_address_from_a_service(before, after, losers, services):
    services += SERVICES
    olds, news = (recorded({"cilium": {}, "bgp": RACKS}, **{"speaker": "metallb"} | keys) for keys in (before, after))
    with pytest.raises(SlipwayError) if losers else contextlib.nullcontext() as refusal:
        PodNetwork().check(None, olds, news)
    assert set(re.findall(r"shop/(\w+)", str(refusal and refusal.value))) == losers
    assert PodNetwork().diff(None, {}, olds, news) == []


@pytest.mark.parametrize("speaker", ["metallb", "kube-vip", "cilium"])
def test_the_section_can_go_only_when_no_service_has_an_address_from_it(speaker, services):
    sections = {"cilium": {}, "bgp": RACKS}
    olds, allowing = (recorded(sections, speaker=speaker, allowUnsafeChange=each) for each in (False, True))
    news = first_preview(own(cilium={})).inputs("PodNetwork", "cluster") | {"kubeconfig": "{}"}
    PodNetwork().check(None, olds, news)
    services += SERVICES
    with pytest.raises(SlipwayError, match="remove the section after that run") as refusal:
        PodNetwork().check(None, olds, news)
    assert set(re.findall(r"shop/(\w+)", str(refusal.value))) == ALL
    PodNetwork().check(None, allowing, news)


def test_legacy_metallb_keeps_its_version_line():
    with pytest.raises(SlipwayError, match="no longer names its version"):
        PodNetwork().check(None, recorded({}, **LEGACY), recorded({}, allowUnsafeChange=True))
