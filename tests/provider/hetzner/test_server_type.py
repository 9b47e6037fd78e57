"""What a change of type decides before it touches a node. The engine tests make such changes."""

import asyncio

import pytest

from slipway.contract.hetzner import ServerTypeSpec, ServerTypeState
from slipway.contract.properties import UNKNOWN
from slipway.errors import SlipwayError
from slipway.provider.hetzner.server_type import ServerType
from tests.provider.hetzner.project import add_server


@pytest.fixture
def inputs(api):
    server = add_server(api, "w-1", server_type="cx33")
    named = {"name": "w-1", "serverId": str(server["id"]), "serverUrn": "urn:w-1"}
    return {"token": api.token, "identity": "ours", "type": "cx33", "location": "fsn1", **named}


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"type": "cx23"}, "its disk has 80 GB, and that of cx23 only 40(.|\n)*--replace 'urn:w-1'"),
        ({"type": "cax31"}, "it is x86, and cax31 is arm"),
        ({"type": "cx43"}, "cx43 is sold out in fsn1"),
        ({"serverId": "1"}, "no longer has the server of w-1"),
    ],
)
def test_what_cannot_work_is_refused_at_preview_and_before_the_drain(api, op, inputs, edit, words):
    api.project.offer.sold_out.add(("cx43", "fsn1"))
    old, new = map(ServerTypeSpec.model_validate, (inputs, inputs | edit))
    with pytest.raises(SlipwayError, match=words):
        asyncio.run(ServerType().preview_update(op, inputs | edit))
    with pytest.raises(SlipwayError, match=words):
        asyncio.run(ServerType().update(op, new, ServerTypeState(type="cx33"), old))
    assert {call.method for call in api.calls} == {"GET"}


def test_pitfall_4_the_preview_of_a_forced_replacement_asks_for_the_type(api, op, inputs):
    asyncio.run(ServerType().preview_update(op, inputs | {"serverId": UNKNOWN}))
    api.project.offer.sold_out.add(("cx33", "fsn1"))
    with pytest.raises(SlipwayError, match="cx33 is sold out"):
        asyncio.run(ServerType().preview_update(op, inputs | {"serverId": UNKNOWN}))


def test_a_type_that_differs_is_changed_unless_the_node_is_held(op, inputs):
    wanted, handler = inputs | {"type": "cx43"}, ServerType()
    held = ServerTypeSpec.model_validate(wanted | {"isHeld": True})
    states = [asyncio.run(handler.create(op, held)), asyncio.run(handler.read(op, held, ServerTypeState(type="cx43")))]
    assert [state.type for state in states] == ["cx33", "cx33"]
    assert handler.diff(op, {"type": "cx33"}, inputs, wanted | {"isHeld": True}) == []
    assert [change.path for change in handler.diff(op, {"type": "cx33"}, wanted, wanted)] == [("type",)]
