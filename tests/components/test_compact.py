"""Packed inputs, under Pulumi's mocks. tests/engine/test_state.py has them with the real engine."""

import json

import pulumi
import pytest
from google.protobuf.json_format import MessageToDict

from slipway.components import compact, plugin
from slipway.components.configuration import SecretInput
from slipway.components.values import as_input, detached
from slipway.contract.properties import PACKED, UNKNOWN
from slipway.provider.runtime import wire
from tests.support import mocks


class Thing(plugin.Resource):
    token = "slipway:index:Thing"
    made = plugin.OutputProperty[str]()


def inputs_from(first):
    return {
        "plain": {"text": 'ä "\n', "count": 1, "on": True, "part": 0.5, "list": [None, {}], "unset": None},
        "secret": {"open": "a", "word": SecretInput("hunter2")},
        "computedSecret": detached(pulumi.Output.from_input("a").apply(lambda it: [it, SecretInput("hunter2")])),
        "detached": {"open": "b", "made": detached(first.made)},
        "dependent": [first.made],
    }


class Known(mocks.Echo):
    def new_resource(self, args):
        return args.name, {"made": "it"}


@pytest.mark.parametrize("is_known", [True, False])
def test_they_unpack_to_what_the_sdk_would_have_sent_and_no_secret_is_in_the_json(is_known):
    sent = {}

    class Monitor(mocks.Monitor):
        def RegisterResource(self, request):  # noqa: N802
            sent[request.name] = MessageToDict(request.object)
            wire.unpack(request.object)  # as the provider's Check does
            return super().RegisterResource(request)

    def applies(args):
        """A transformation may treat a computed input as an Output."""
        args.props["detached"]["made"] = args.props["detached"]["made"].apply(lambda it: it)
        return pulumi.ResourceTransformationResult(args.props, args.opts)

    def program():
        first = Thing("first", {}, pulumi.ResourceOptions())
        Thing("unasked", inputs_from(first), pulumi.ResourceOptions(transformations=[applies]))
        compact.PACKS.set(True)
        Thing("packed", inputs_from(first), pulumi.ResourceOptions())
        Thing("held", inputs_from(first), pulumi.ResourceOptions(ignore_changes=["plain.count"]))
        pulumi.CustomResource(Thing.token, "usual", as_input(inputs_from(first)))

    graph = mocks.declare(program, Known() if is_known else mocks.NoOutputs(), preview=True, monitor_class=Monitor)
    packed = graph["Thing packed"]
    assert packed.inputs == sent["held"] == sent["unasked"] == sent["usual"]
    assert packed.inputs["detached"] == {"open": "b", "made": "it" if is_known else UNKNOWN}
    assert sent["packed"].keys() == {PACKED, "dependent"}
    assert json.loads(sent["packed"][PACKED][0]).keys() == ({"plain", "detached"} if is_known else {"plain"})
    assert "hunter2" not in mocks.in_the_clear(sent["packed"])
    assert [name for name, each in packed.request.propertyDependencies.items() if each.urns] == ["dependent"]
