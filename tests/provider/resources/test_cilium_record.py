import pytest

from slipway.errors import SlipwayError
from slipway.provider.resources.cilium import CiliumRecord

POOLS = ["10.244.0.0/16", "10.8.0.0/16"]
INSTALLED = {
    "release": "kube-system/cilium",
    "version": "1.19.6",
    "ipamMode": "cluster-pool",
    "pools": POOLS,
    "maskSize": "24",
}


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"release": "kube-system/renamed"}, "takes the pod network down"),
        ({"release": "cilium/cilium"}, "uninstall the release kube-system/cilium"),
        ({"pools": ["10.244.0.0/15", POOLS[1]]}, "cannot change its pod pool"),
        ({"pools": POOLS[:1]}, "cannot change its pod pool"),
        ({"pools": POOLS[::-1]}, "cannot change its pod pool"),
        ({"maskSize": "25"}, "from a /24 to a /25"),
        ({"ipamMode": "kubernetes", "pools": [], "maskSize": ""}, "from cluster-pool to kubernetes"),
        ({"version": "v1.21.0-rc.1"}, "latest 1.20 release"),
        ({"version": "1.17.9"}, "latest 1.18 release"),
    ],
)
def test_what_cilium_would_not_survive_is_refused(edit, words):
    with pytest.raises(SlipwayError, match=words):
        CiliumRecord().check(None, INSTALLED, INSTALLED | edit)
    CiliumRecord().check(None, {}, INSTALLED | edit)


@pytest.mark.parametrize(
    "edit", [{"pools": [*POOLS, "10.9.0.0/16"]}, *({"version": each} for each in ("1.19.7", "1.20.0", "1.18.2", ""))]
)
def test_one_more_network_and_a_neighbouring_version_are_updates(edit):
    CiliumRecord().check(None, INSTALLED, INSTALLED | edit)
    (change,) = CiliumRecord().diff(None, {}, INSTALLED, INSTALLED | edit)
    assert (change.path, change.replaces) == (tuple(edit), False)


def test_a_new_kubeconfig_is_no_change():
    assert CiliumRecord().diff(None, {}, INSTALLED | {"kubeconfig": "a"}, INSTALLED | {"kubeconfig": "b"}) == []
