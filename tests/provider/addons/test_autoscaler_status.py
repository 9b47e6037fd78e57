from datetime import UTC, datetime

import pytest

from slipway.contract.cluster_api import ReportedGroup
from slipway.provider.addons.autoscaler.status import lacking
from tests.support.fakes.autoscaler import status

GROUPS = [ReportedGroup(id="burst", min=0, max=3), ReportedGroup(id="cx22:fsn1:Spare", min=1, max=2)]
BOTH = {"burst": (0, 3), "spare": (1, 2)}


def pods(state):
    return [{"status": {"containerStatuses": [{"name": "autoscaler", "state": state}]}}]


@pytest.mark.parametrize(
    ("config_map", "said"),
    [
        (status(BOTH), None),
        (None, "has not reported since it started"),
        (status(BOTH, written=datetime(2020, 1, 1, 11, 59, 59, tzinfo=UTC)), "has not reported since it started"),
        (status({}, "Initializing"), "has not finished a loop: Initializing"),
        (status({"spare": (1, 2)}), "does not report the node group burst"),
        (status(BOTH | {"burst": (0, 5)}), "reports 0 to 5 nodes for burst, and not 0 to 3"),
    ],
)
def test_only_a_fresh_report_of_every_group_is_enough(config_map, said):
    assert lacking(config_map, pods({"running": {"startedAt": "2020-01-01T12:00:00Z"}}), GROUPS) == said


@pytest.mark.parametrize("found", [[], [{"status": {}}], pods({"waiting": {"reason": "CrashLoopBackOff"}})])
def test_a_report_without_a_running_autoscaler_counts_for_nothing(found):
    assert lacking(status(BOTH), found, GROUPS) == "is not running"
