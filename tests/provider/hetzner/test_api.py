"""Slipway's client for Hetzner's API, against the fake."""

import asyncio

import pytest
from pydantic import SecretStr

from slipway.errors import SlipwayError
from slipway.provider.hetzner.api import Hetzner
from tests.provider.hetzner.project import add_server


@pytest.fixture
def client(api):
    return Hetzner(SecretStr(api.token))


def test_a_list_has_every_page_and_only_what_the_selector_matches(api, client):
    api.page_size = 2
    for number in range(7):
        add_server(api, f"s-{number}", {"a/b": "c"} if number < 5 else {})
    listed = asyncio.run(client.all_of("servers", label_selector="a/b=c"))
    assert ([each["name"] for each in listed], len(api.calls)) == ([f"s-{number}" for number in range(5)], 3)


def test_pitfall_10_a_spent_rate_limit_is_waited_out_and_then_explained(api, client):
    api.requests_left, api.refill = 2, 0
    api.refuse("GET", "rate_limit_exceeded")
    assert asyncio.run(client.all_of("servers")) == []
    assert (api.calls[0].status, client.remaining) == (429, 0)
    with pytest.raises(SlipwayError, match="429: rate_limit_exceeded(.|\n)*a project of its own"):
        asyncio.run(client.all_of("servers"))


@pytest.mark.parametrize(
    ("method", "code", "tries"),
    [("GET", "bad_gateway", 2), ("GET", "forbidden", 1), ("POST", "locked", 2), ("POST", "bad_gateway", 1)],
)
def test_only_what_passes_and_cannot_take_effect_twice_is_repeated(api, client, method, code, tries):
    path = f"/servers/{add_server(api, 'a')['id']}" + ("/actions/shutdown" if method == "POST" else "")
    api.refuse(method, code)
    if tries == 1:
        with pytest.raises(SlipwayError, match=code):
            asyncio.run(client.request(method, path))
    else:
        asyncio.run(client.request(method, path))
    assert len(api.calls) == tries


def test_an_action_that_fails_or_does_not_end_is_an_error(api, client):
    server = add_server(api, "a")
    api.project.failing["shutdown_server"] = 1
    with pytest.raises(SlipwayError, match="action shutdown on a failed: action_failed"):
        asyncio.run(client.act("servers", server, "shutdown"))
    api.project.action_seconds = 0.2
    with pytest.raises(SlipwayError, match="action shutdown on a has not finished"):
        asyncio.run(client.act("servers", server, "shutdown", limit=1))


def test_only_hetzners_own_answer_says_that_something_is_gone(api, client, monkeypatch):
    assert asyncio.run(client.get("servers", 1)) is None
    monkeypatch.setattr(api, "respond", lambda *_: (404, {}, b"{}"))
    with pytest.raises(SlipwayError, match="answered 404"):
        asyncio.run(client.get("servers", 1))


@pytest.mark.parametrize("status", [200, 502])
def test_an_answer_that_is_not_json_is_an_error_without_the_token(api, client, monkeypatch, status):
    monkeypatch.setattr(api, "respond", lambda *_: (status, {}, b"<html>"))
    with pytest.raises(SlipwayError, match="Hetzner") as error:
        asyncio.run(client.all_of("servers"))
    assert api.token not in f"{error.value} {client}"
