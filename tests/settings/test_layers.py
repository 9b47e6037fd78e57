"""A new field of the host settings merges, and reaches a resource, with no other edit."""

import pytest

from slipway.contract.kubeadm import HostSpec, NodeSpec
from slipway.settings.core.effects import section_of
from slipway.settings.core.layers import Layered
from slipway.settings.hosts import HostSettings, Kubelet
from slipway.settings.hosts.containerd import Containerd, HostContainerd


@pytest.mark.parametrize("model", [HostSettings, Kubelet, HostContainerd])
def test_every_field_can_be_told_from_one_that_was_not_given(model):
    for name, field in model.model_fields.items():
        assert field.default in (None, {}) or issubclass(section_of(field), Layered), name


@pytest.mark.parametrize("model", [HostSettings, Kubelet, HostContainerd])
def test_a_new_field_merges(model):
    class Extended(model):
        level: int | None = None
        table: dict[str, int] = {}

    wide = Extended(level=1, table={"a": 1, "b": 1})
    merged = Layered.under(wide, Extended(level=0, table={"b": 2}))
    assert (merged.level, merged.table) == (0, {"a": 1, "b": 2})
    assert Layered.under(wide, Extended()).level == 1


def test_a_new_field_of_containerd_reaches_its_digest():
    class Extended(Containerd):
        snapshotter: str | None = None

    assert Extended(version="2.1.9").under(Extended(snapshotter="zfs")).on_host == {"snapshotter": "zfs"}


def test_every_host_setting_is_an_input_of_a_resource():
    inputs = {*HostSpec.model_fields, *NodeSpec.model_fields, "containerd"}  # which is part of `settings`
    assert HostSettings.model_fields.keys() <= inputs
