"""Two ways out of a full etcd that restart it: a larger quota, and an archive that was taken under the alarm."""

import json

import pytest

from tests.e2e.test_dev import machine
from tests.e2e.test_status import QUOTA, assert_recovers, back_up, fill
from tests.support.kube import Kube

pytestmark = pytest.mark.slow


def test_live_data_that_fills_the_quota_gets_a_larger_one(stack):
    cluster = {"version": "1.34.3", "etcd": {"extraArgs": {"quota-backend-bytes": QUOTA}}}
    stack.config = {"lab": {}, "cluster": cluster, "nodes": {"cp-1": {"role": "control-plane"}}}
    stack.up()
    assert_recovers(stack)
    Kube(stack)("create", "configmap", "before")
    fill(stack, "/test/history")
    back_up(stack, "full.age")
    stack.slipway("etcd", "recover")
    for attempt in range(6):  # each leaves fewer free pages to give back
        fill(stack, f"/test/fillers/{attempt}/$n")
        if "fillers" in (refusal := stack.slipway("etcd", "recover", ok=None)):
            break
    assert refusal.code == 1
    cluster["etcd"]["extraArgs"]["quota-backend-bytes"] = 2 * QUOTA
    assert "Run `pulumi up` to store its new quota" in stack.slipway("etcd", "recover")
    (member,) = json.loads(stack.slipway("etcd", "status", "--json").stdout)["members"]
    assert (member["quota"], member["alarms"]) == (2 * QUOTA, [])
    assert "Defragmented cp-1, the leader," in stack.slipway("etcd", "defrag")


def test_an_archive_that_was_taken_under_the_alarm_restores(stack):
    machine(stack, "cp-1").run("forget-host", "--yes")
    stack.slipway("restore", "full.age", "--yes")
    assert Kube(stack).get("configmap", "before")
    assert_recovers(stack)
