"""The review's sentences on Hetzner, with the fake's made-up prices."""

import pytest

from slipway.cli.review import hetzner
from slipway.cli.review.steps import Step
from slipway.contract.hetzner import PROJECT_CHECK, SERVER_TYPE, Plan
from slipway.lab.fakes.hetzner.api import TOKEN
from slipway.settings.hetzner import servers
from tests.components.machines.hetzner import stacks
from tests.provider.hetzner.conftest import api as api
from tests.support.events import CLUSTER, reviewed, step, urn


def settings(hetzner=None, **pools):
    scales = {"autoscaler": {}} if "burst" in pools else {}
    pools |= {"cp": {"role": "control-plane", "count": 1}}
    return stacks.settings({"token": TOKEN} | (hetzner or {}), pools=pools, **scales).require()


def cost(before, after):
    old, new = ({"plan": Plan.of(it, servers.bastion(it)).model_dump()} if it else {} for it in (before, after))
    return list(hetzner.cost([Step("update", urn(PROJECT_CHECK, "hetzner"), old=old, new=new)], lambda: after))


@pytest.mark.parametrize(
    ("own", "pools", "change", "after"),
    [
        ({}, {"web": {"count": 2, "size": "cx33"}}, "+15.00 EUR.", "31.00"),
        ({"publicAddresses": False}, {}, "-0.50 EUR.", "15.50"),
        (
            {},
            {"burst": {"min": 1, "max": 4}},
            "+4.50 EUR with the pools at their min, and +18.00 EUR at their max.",
            "20.50 to 34.00",
        ),
    ],
)
def test_servers_addresses_the_balancer_and_pools_are_priced_in_one_request(api, own, pools, change, after):
    lines = cost(settings(), settings(own, **pools))
    assert (lines[:2], len(api.calls)) == ([f"Changes by {change}", f"Before: 16.00 EUR. After: {after} EUR."], 1)


def test_a_new_stack_is_priced_and_an_edit_that_costs_nothing_asks_nothing(api):
    assert (cost(settings(), settings({"image": "debian-13"})), api.calls) == ([], [])
    assert cost(None, settings())[1] == "Before: 0.00 EUR. After: 16.00 EUR."


def test_prices_that_are_missing_are_said_to_be(api):
    assert "leaves out cx11 in fsn1" in cost(settings(web={"count": 1, "size": "cx11"}), settings())[2]
    api.token = "another"
    assert cost(None, settings()) == [
        "It changes, but the prices could not be read: Hetzner answered 401: unauthorized: unable to authenticate"
    ]


def test_a_new_type_is_disruptive_and_loses_nothing():
    def edit(name, new, *diff):
        old = {"name": name, "type": "cx23"}
        return step("update", f"{CLUSTER}${SERVER_TYPE}", f"hetzner-{name}", old, old | {"type": new}, diff)

    review = reviewed(edit("cp-1", "cx33", "type"), edit("w-1", "cx33", "type"), edit("w-2", "cax11", "serverId"))
    assert (review.verdict, review.destructive) == (("Changes the type of cp-1 and w-1 from cx23 to cx33.",), ())
    assert review.disruptive == ("Drains, shuts down and starts cp-1 and w-1, one at a time.",)
    assert reviewed(edit("w-1", "cx23", "drift")).verdict[0].startswith("Returns w-1 to service")
