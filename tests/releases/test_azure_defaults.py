"""Azure's machines from 0.1.0 keep that release's defaults until the user asks, and new machines get today's."""

import json
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML

from slipway.errors import SlipwayError
from slipway.provider.guards.immutable import ImmutableGuard
from slipway.provider.guards.replacement import ReplacementGuard
from slipway.settings.azure.history import History
from tests.releases import graphs
from tests.releases.test_graphs import RECORDED

OP = SimpleNamespace(session=SimpleNamespace(restoring=None))
ASKED = {"azure": {"newDefaults": True}}


def named(graph, kind):
    return {urn.split("::", 3)[3]: graphs.plain(it["inputs"]) for urn, it in graph.items() if it["type"].endswith(kind)}


def edited(case, **pools):
    """The recorded graph, and today's with these pools changed or added."""
    recorded = RECORDED[f"0.1.0-{case}"]
    document = YAML(typ="safe", pure=True).load(recorded["files"]["stack.yaml"])
    own = document["config"]["slipway:pools"]
    own |= {name: own.get(name, {}) | more for name, more in pools.items()}
    text = json.dumps(document).replace('"accountKey": {"secure": "replace-me"}', "accountKey: {secure: replace-me}")
    return recorded["graph"], graphs.declare({"stack.yaml": text}, recorded["graph"])


def replaced(before, after):
    old, new = named(before, ":VirtualMachine"), named(after, ":VirtualMachine")
    return {name for name in old if old[name]["userData"] != new[name]["userData"]}


def test_old_machines_stay_and_new_ones_beside_them_get_the_new_defaults():
    before, after = edited("azure", more={"count": 2, "role": "control-plane"}, spot={"max": 3})
    assert replaced(before, after) == set()
    vms = named(after, ":VirtualMachine")
    assert ["dataDisks" in vms[name]["storageProfile"] for name in ("azure-cp-1", "azure-more-1")] == [False, True]
    sets = {each["vmScaleSetName"]: each["zones"] for each in named(after, ":VirtualMachineScaleSet").values()}
    assert sets == {"burst": ["1", "2", "3"], "spot-z1": ["1"], "spot-z2": ["2"], "spot-z3": ["3"]}
    old, new = (named(each, ":Fleet")["azure"] for each in (before, after))
    assert old["machines"].items() <= new["machines"].items()
    ReplacementGuard().check(OP, old, new)


def test_the_vault_changes_its_api_version_in_place_and_after_its_secret():
    """Pulumi 3.125 corrupts the state if the vault changes its type while the secret is still `deleted_with` it."""
    _, after = edited("azure")
    vault, secret = (next(urn for urn in after if f"/v20260201:{kind}::" in urn) for kind in ("Vault", "Secret"))
    assert after[vault]["formerTypes"] == ["azure-native:keyvault:Vault"]
    assert secret in after[vault]["dependencies"]


def test_only_the_pool_that_asks_is_replaced():
    before, after = edited("icp", worker=ASKED)
    assert replaced(before, after) == {"worker-1"}
    assert {"azure-master", "azure-worker-d4s_v5"} <= named(after, ":AvailabilitySet").keys()
    old, new = (named(each, ":Installation")["icp"]["workers"] for each in (before, after))
    assert old != new  # so its guard counts the replacement


def test_an_old_scale_set_is_not_split_under_its_nodes():
    guards = [named(each, ":Permanent")["azure-pool-burst"] for each in edited("azure", burst=ASKED)]
    with pytest.raises(SlipwayError, match="add a pool of the new kind"):
        ImmutableGuard().check(OP, *guards)


def test_the_sites_output_carries_the_old_machines_from_run_to_run():
    def read(site, *names):
        vms = [{"type": "azure-native:compute:VirtualMachine", "outputs": {"name": name}} for name in names]
        return sorted(History.read([{"type": "slipway:index:AzureSite", "outputs": site}, *vms]).earlier)

    first = read({}, "a", "b")
    assert first == ["VirtualMachine/a", "VirtualMachine/b"]
    # A name that is used again, after its machine has gone, is that of a new machine.
    assert (second := read({"earlierDefaults": first}, "a", "c")) == ["VirtualMachine/a"]
    assert read({"earlierDefaults": second}, "a", "b", "c") == second
    assert read({"earlierDefaults": []}, "a") == []
