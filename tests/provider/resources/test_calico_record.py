import pytest

from slipway.errors import SlipwayError
from slipway.provider.resources.calico import CalicoRecord

POOLS = {"main": "10.244.0.0/17 in blocks of /26"}
INSTALLED = {"crdRelease": "tigera-operator/calico-crds", "pools": POOLS}


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"crdRelease": ""}, "every Calico object"),
        ({"crdRelease": "elsewhere/calico-crds"}, "every Calico object"),
        ({"pools": {"main": "10.244.0.0/17 in blocks of /24"}}, "cannot change the pool main"),
    ],
)
def test_what_calico_would_not_survive_is_refused(edit, words):
    with pytest.raises(SlipwayError, match=words):
        CalicoRecord().check(None, INSTALLED, INSTALLED | edit)


@pytest.mark.parametrize(
    "olds", [INSTALLED | {"crdRelease": ""}, INSTALLED | {"pools": {"old": "10.244.128.0/17 in blocks of /26"}}]
)
def test_an_upgrade_to_the_crd_chart_and_a_new_pool_are_updates(olds):
    CalicoRecord().check(None, olds, INSTALLED)
    assert CalicoRecord().diff(None, {}, olds, INSTALLED)
