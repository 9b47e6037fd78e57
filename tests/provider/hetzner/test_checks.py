"""What `slipway check` and a preview ask Hetzner, against the fake."""

import asyncio

import pytest

from slipway.contract.hetzner import PROJECT_CHECK, Plan
from slipway.contract.properties import UNKNOWN
from slipway.errors import SlipwayError
from slipway.lab.fakes.hetzner.api import TOKEN
from slipway.provider.hetzner import checks
from slipway.settings.hetzner import servers
from tests.components.machines.hetzner import stacks
from tests.provider.hetzner.project import add_server
from tests.support.fakes import hetzner_spec

CONTROL_PLANE = {"cp": {"role": "control-plane", "count": 1}}
STATE = [{"type": PROJECT_CHECK, "inputs": {"identity": "ours"}}]


def settings(hetzner=None, **pools):
    scales = {"autoscaler": {}} if any("max" in each for each in pools.values()) else {}
    hetzner = {"token": TOKEN, "allowedNetworks": "198.18.0.0/24"} | (hetzner or {})
    return stacks.settings(hetzner, pools=CONTROL_PLANE | pools, **scales).require()


def found(hetzner=None, **pools):
    problems = checks.check(settings(hetzner, **pools), {}, STATE)
    return {f"{each.host} {'warning' if each.warning else 'error'}: {each.cause}": each.remedy for each in problems}


def add_ours(api, size="cx23"):
    for name in ("cp-1", "bastion"):
        add_server(api, name, {"slipway/cluster": "ours", "slipway/node": name}, server_type=size)


def retired_in(year):
    return {"deprecation": {"announced": "2025-10-01T00:00:00Z", "unavailable_after": f"{year}-01-01T00:00:00Z"}}


def inputs(**more):
    plan = Plan.of(settings(), servers.bastion(settings())).model_dump()
    return {"token": TOKEN, "identity": "ours", "plan": plan, **more}


def test_a_good_stack_passes_in_a_few_requests_that_change_nothing(api, data):
    assert found(arm={"count": 2, "size": "cax11"}) == {}
    assert (len(api.calls), api.project.contents(), hetzner_spec.faults(data, api.calls)) == (6, {}, [])


def test_an_unknown_token_and_one_that_only_reads_are_named(api, op):
    assert list(found({"token": "x" * 64})) == ["hetzner error: Hetzner does not know this token"]
    api.read_only = True
    assert list(found()) == ["hetzner error: the token may only read"]
    asyncio.run(checks.ProjectCheck().preview_create(op, inputs(identity=UNKNOWN)))
    assert ["may only read" in text for text in op.warnings] == [True]
    with pytest.raises(SlipwayError, match="may only read\nnext: Make a token with Read & Write"):
        asyncio.run(checks.ProjectCheck().create(op, checks.ProjectCheck.spec.model_validate(inputs())))


def test_the_examples_network_stops_a_run_before_any_server_is_billed(api, op):
    assert found({"allowedNetworks": ["203.0.113.0/24", "198.18.0.7"]}) == {}
    assert list(found({"allowedNetworks": "203.0.113.7"})) == [
        "hetzner error: `allowedNetworks` has only 203.0.113.7/32, which is for examples, so nobody could log in"
    ]
    with pytest.raises(SlipwayError, match="no server has been touched.\nhetzner: `allowedNetworks` has only"):
        asyncio.run(checks.ProjectCheck().preview_create(op, inputs(allowedNetworks=["203.0.113.0/24"])))


def test_pitfall_4_a_sold_out_type_stops_what_would_be_made_and_nothing_that_runs(api, op):
    add_ours(api)
    api.project.offer.sold_out |= {("cx23", "fsn1"), ("cx23", "hel1")}
    assert found() == {}
    problems = found(web={"count": 1}, burst={"max": 2})
    assert list(problems) == [
        "web-1 error: cx23 is sold out in fsn1",
        "burst-fsn1-1 warning: cx23 is sold out in fsn1",
    ]
    assert all("fsn1 has cx33, cx43" in it and it.endswith("cx23 can be had in nbg1.") for it in problems.values())
    with pytest.raises(SlipwayError, match="no server has been touched.\ncp-1: cx23 is sold out in fsn1"):
        asyncio.run(checks.ProjectCheck().preview_update(op, inputs(replaced=["cp-1"])))


def test_the_check_runs_for_each_replacement_and_not_in_the_run_after_it(op):
    def differs(olds, news):
        return bool(checks.ProjectCheck().diff(op, {}, inputs(**olds), inputs(**news)))

    replacing = {"replaced": ["cp-1"]}
    assert [differs({}, replacing), differs(replacing, replacing), differs({"plan": {}}, {})] == [True] * 3
    assert [differs(replacing, {}), differs({}, {"token": "new"})] == [False] * 2


def test_a_retired_type_is_an_error_except_for_a_server_that_has_it(api):
    add_ours(api, "cx33")
    api.project.offer.retired |= {"cx33": -1, "cx43": 30}
    own = {"size": "cx33", "bastion": {"size": "cx33"}}
    problems = found(own, burst={"max": 1}, web={"count": 1, "size": "cx43"})
    assert sorted(text.partition(" in fsn1")[0] for text in problems) == [
        "bastion warning: cx33 was retired",
        "burst-fsn1-1 error: cx33 was retired",
        "cp-1 warning: cx33 was retired",
        "web-1 warning: cx43 will be retired",
    ]


@pytest.mark.parametrize(
    ("pool", "cause"),
    [
        ({"size": "cx99"}, "no type cx99"),
        ({"size": "cax11", "hetzner": {"location": "ash"}}, "no type cax11 in ash"),
        ({"hetzner": {"image": "debian-9"}}, "no image debian-9 for x86, which cpx11 runs"),
        ({"hetzner": {"image": "1002"}}, "no image 1002 for x86, which cpx11 runs"),
        ({"hetzner": {"image": "5"}}, "no image 5 for x86, which cpx11 runs"),
    ],
)
def test_a_type_or_an_image_that_does_not_exist_there_is_an_error(api, pool, cause):
    assert list(found({"location": "ash", "size": "cpx11"}, web={"count": 1, **pool})) == [
        f"web-1 error: Hetzner has {cause}"
    ]


@pytest.mark.parametrize(
    ("image", "problem"),
    [
        ({"disk_size": 80}, "error: the image ubuntu-24.04 needs 80 GB, and cx23 has 40"),
        (retired_in(2999), "warning: the image ubuntu-24.04 will be retired on 2999-01-01"),
        (retired_in(2026), "error: the image ubuntu-24.04 was retired on 2026-01-01"),
    ],
)
def test_an_image_that_is_too_large_or_is_being_retired_is_named(api, monkeypatch, image, problem):
    usual = api.project.offer.catalogue
    images = [each | image for each in usual("images")]
    monkeypatch.setattr(api.project.offer, "catalogue", lambda kind: images if kind == "images" else usual(kind))
    assert f"cp-1 {problem}" in found()


def test_pitfall_10_limits_are_named_before_anything_is_made(api):
    for number in range(48):
        api.call("POST", "/placement_groups", {"name": f"theirs-{number}", "type": "spread"})
    add_server(api, "theirs")
    api.requests_left, api.refill = 100, 0
    assert list(found(burst={"max": 12})) == [
        "hetzner error: a project holds 50 placement groups: the stack needs 3, and others have 48",
        "hetzner warning: the project will hold up to 15 servers, and a new account may have only about 5",
        "hetzner warning: the project has 95 of its hourly requests left, and a run needs about 160",
    ]
