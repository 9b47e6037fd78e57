"""The record's inputs, as a whole stack declares them, given to its handler."""

import pytest

from slipway.errors import SlipwayError
from slipway.provider.resources.pod_network import PodNetwork
from tests.components.test_stack_add_ons import declared
from tests.support.addressing import POOL, RACKS, own


def recorded(sections, **keys):
    return declared(own(**sections, loadBalancer=POOL | keys)).inputs("PodNetwork", "cluster")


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
