"""What `slipway check` learns from Azure, against the fake on loopback."""

import dataclasses

import pytest

from slipway.errors import SlipwayError
from slipway.lab.fakes import plugins
from slipway.lab.fakes.azure.subscription import FOLDER_VARIABLE
from slipway.provider.azure import checks, login
from slipway.settings.core import loader
from tests.support import icp
from tests.support.azure_mocks import settings
from tests.support.fakes.azure import GROUP

ROCKY = "resf:rockylinux-x86_64:9-base"
REACHABLE = {"allowedNetworks": ["198.18.0.0/24"]}
BURST = {"pools": {"burst": {"min": 1, "max": 3, "size": "Standard_E4s_v5"}}, "autoscaler": {}}


def problems(azure=None, state=(), **sections):
    found = checks.check(settings(REACHABLE | (azure or {}), **sections).require(), {}, state)
    return [f"{'warning' if it.warning else 'error'} {it.host} {it.check}: {it.cause}. {it.remedy}" for it in found]


def worker(size="Standard_D2s_v5", **options):
    return {"nodes": {"cp-1": {"role": "control-plane"}, "w-1": {"size": size, "azure": options}}}


def test_a_stack_that_fits_has_no_problem_and_changes_nothing(azure):
    azure.change_offer(cores={"cores": 18, "standardDSv5Family": 4})
    assert (problems({"zones": [1, 2, 3]}, **BURST), azure.revision) == ([], 0)


@pytest.mark.parametrize(
    ("offer", "section", "sections", "expected"),
    [
        ({}, {"allowedNetworks": ["203.0.113.0/24"]}, {}, "error azure access: `allowedNetworks` has only 203.0.113"),
        ({}, {"location": "atlantis"}, {}, "error azure region: the subscription has no region atlantis"),
        ({"closed_regions": ["westeurope"]}, {}, {}, "error azure region: Azure would refuse resources in westeurope"),
        ({"registered": ["Microsoft.Network", "Microsoft.ManagedIdentity"]}, {}, {}, "error azure registration"),
        ({}, {"fileShares": {}}, {}, "warning azure registration: Microsoft.Storage is not registered"),
        ({}, {}, worker("Standard_D4s_v9"), "error w-1 size: Standard_D4s_v9 is not offered"),
        ({"restricted": {"Standard_B2ls_v2": []}}, {}, {}, "error bastion size: Standard_B2ls_v2 is not offered"),
        ({"restricted": {"Standard_E4s_v5": ["2"]}}, {"zones": [1, 2]}, BURST, "error burst-z2 size: Standard_E4s_v5"),
        ({}, {}, worker(dataDisks={f"/srv/{name}": 1 for name in "abcde"}), "error w-1 size: Standard_D2s_v5 takes 4"),
        ({}, {}, worker("Standard_B2s_v2", acceleratedNetworking=True), "error w-1 size: Standard_B2s_v2 has no acc"),
        ({}, {}, worker(image="nobody:a:b"), "error w-1 image: westeurope has no image nobody:a:b:latest"),
        ({}, {}, worker(image="Debian:a:b:2.0.0"), "error w-1 image: westeurope has no image"),
        ({}, {}, worker(image=f"{GROUP}/providers/Microsoft.Compute/images/a"), "error w-1 image: westeurope has no"),
        ({}, {}, worker(image="Debian:a:arm64"), "error w-1 image: Debian:a:arm64:latest is for Arm64, and"),
        ({"accepted_terms": ["9-base"]}, {}, worker(image=ROCKY), f"plan. Set `plan: {ROCKY}`"),
        ({}, {}, worker(image=ROCKY, plan=ROCKY), "terms accept --publisher resf --offer rockylinux-x86_64"),
        ({}, {}, worker(image="Debian:a:b", plan=ROCKY), "error w-1 image: Debian:a:b:latest has no purchase plan"),
        ({"cores": {"cores": 9}}, {}, BURST, "error azure quota: Total Regional vCPUs in westeurope: 9 are free, and"),
        ({"cores": {"standardESv5Family": 4}}, {}, BURST, "the pools at their `max` need 12 more"),
    ],
)
def test_each_obstacle_is_named(azure, offer, section, sections, expected):
    azure.change_offer(**offer)
    (found,) = problems(section, **sections)
    assert expected in found


def test_running_machines_need_no_more_quota_and_keep_a_size_that_is_withdrawn(azure):
    azure.add_network()
    state = [{"type": "azure-native:resources:ResourceGroup", "id": GROUP, "outputs": {"location": "westeurope"}}]
    image = {"publisher": "Canonical", "offer": "ubuntu-24_04-lts", "sku": "server", "version": "latest"}
    for name, size in {"cp-1": "Standard_D2s_v5", "w-1": "Standard_D2s_v5", "bastion": "Standard_B2ls_v2"}.items():
        azure.add_vm(name, image=image, hardwareProfile={"vmSize": size})
        state.append({"type": "azure-native:compute:VirtualMachine", "outputs": {"name": name}})
    azure.change_offer(cores={"cores": 6}, restricted={"Standard_B2ls_v2": []})
    usual = ["warning bastion size", "warning cp-1 defaults", "warning w-1 defaults"]
    assert [each.partition(":")[0] for each in problems(state=state)] == usual
    assert "0 are free, and the stack needs 2 more" in problems(state=state, **worker("Standard_D4s_v5"))[1]
    assert problems(state=state, **worker(image="nobody:a:b"))[0].startswith("error w-1 image")


def test_icp_is_checked_with_its_own_sizes(azure):
    azure.change_offer(restricted={"Standard_D16s_v5": []}, registered=[*azure.offer.registered, "Microsoft.Storage"])
    found = checks.check(loader.read(icp.sections(azure=REACHABLE)).require(), {}, [])
    assert [(each.host, each.check) for each in found] == [("master-1", "size"), ("master-2", "size")]


def test_a_refused_token_is_an_error_with_a_way_out(azure):
    with pytest.raises(SlipwayError, match="Azure answered 401: InvalidAuthenticationToken") as refusal:
        dataclasses.replace(azure.api, token="other").get("locations")
    assert "Log in" in refusal.value.remedy


def test_the_login_is_the_plugins_and_follows_its_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SlipwayError, match="is not installed"), login.logged_in({}):
        pass
    # As in a rehearsal, the project's file names the plugin, and that wins over one on the PATH.
    plugins.provide(tmp_path / "named")
    plugins.write_launcher(tmp_path, "azure-native", "/bin/false")
    (tmp_path / "Pulumi.yaml").write_text("plugins: {providers: [{name: azure-native, path: named}]}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    with login.logged_in({"subscriptionId": "chosen"}) as api:
        assert (api.endpoint.rpartition(":")[0], api.subscription) == ("http://127.0.0.1", "chosen")
        assert len(api.all_of("locations")) == 3
