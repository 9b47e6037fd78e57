"""Which lists of canaries a stack file may have."""

import pytest

from slipway.settings.core import loader


@pytest.mark.parametrize(
    ("canaries", "pool", "is_refused"),
    [
        (["cp-1"], {"max": 5}, True),
        (["cp-1"], {"count": 1}, False),
        (["control-plane"], {"max": 5}, False),
        (["work-1"], {"max": 5}, False),
        ([], {"max": 5}, False),
    ],
)
def test_no_autoscaled_node_can_be_newer_than_a_control_plane_that_is_held_back(canaries, pool, is_refused):
    sections = {
        "cluster": {"version": "1.34.3", "upgrade": {"canaries": canaries}},
        "azure": {"location": "swedencentral", "allowedNetworks": ["203.0.113.7/32"]},
        "cilium": {},
        **({"autoscaler": {}} if "max" in pool else {}),
        "pools": {"cp": {"role": "control-plane", "count": 3}, "work": {"count": 1}, "more": pool},
    }
    errors = [issue.message for issue in loader.read(sections).issues if not issue.warning]
    assert [message.partition(",")[0] for message in errors] == ["leaves out cp-2"] * is_refused
