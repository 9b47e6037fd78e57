"""The program's resource classes agree with the provider's handlers. `misspelt.py` shows what mypy checks."""

import importlib
import typing

import pytest
from pydantic import SecretStr

from slipway import features
from slipway.components.plugin import Args, OutputProperty, Resource
from slipway.contract import icp
from slipway.contract.kubeadm import Access, Member
from slipway.contract.network import AllocatedPool
from slipway.plugin import Handlers
from slipway.provider.handlers import HANDLERS

for module in ("resources", *(f"machines.{row.section}.resources" for row in features.CLOUDS if row.handlers)):
    importlib.import_module(f"slipway.components.{module}")
CLASSES = [each for each in Resource.__subclasses__() if each.__module__.endswith(".resources")]
TYPES = [*HANDLERS, *(kind for row in features.ALL if row.handlers for kind in row.handlers.load())]
IN_PROGRAM = {SecretStr: str, list[icp.Hop]: list[dict[str, typing.Any]]}
"""Pulumi delivers outputs as plain data."""


def test_each_handler_has_one_class():
    assert sorted(each.token for each in CLASSES) == sorted(TYPES)


@pytest.mark.parametrize("resource", CLASSES, ids=lambda each: each.__name__)
def test_a_class_has_the_inputs_and_outputs_of_its_handler(resource):
    handler = Handlers()[resource.token]
    assert typing.get_args(resource.__orig_bases__[0]) == (handler.spec,)
    for name, output in vars(resource).items():
        if isinstance(output, OutputProperty):
            stored = handler.state.model_fields[name].annotation
            assert typing.get_args(output.__orig_class__) == (IN_PROGRAM.get(stored, stored),)


def test_the_feature_table_names_only_types_that_exist():
    """The table is below the contract, and so cannot import its tokens."""
    named = {token for row in features.ALL for token in row.review_nouns if token.startswith("slipway:")}
    assert named
    assert named <= {*TYPES}


def test_inputs_get_their_names_in_state():
    access = Args(Access, login={"address": "a"}, host_keys={"a_b": "key"})
    assert Args(Member, **access, private_address_ipv6="::1") == {
        "login": {"address": "a"},
        "hostKeys": {"a_b": "key"},
        "privateAddressIpv6": "::1",
    }
    assert Args(AllocatedPool, avoid_buggy_ips=True) == {"avoidBuggyIPs": True}


def test_an_unknown_input_is_refused_where_mypy_cannot_see_it():
    with pytest.raises(TypeError, match="Access has no field role"):
        Args(Access, **Args(Member, role="worker"))
