"""The handlers of Slipway's own resources for Azure, against the fake on loopback and a fake cluster API."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from slipway.contract.azure import FileSharesSpec, InstanceKeysSpec, RegistrationSpec, VolumeGuardSpec
from slipway.contract.cluster_api import WaitSpec
from slipway.errors import SlipwayError, UnreachableError
from slipway.provider.addons import kube
from slipway.provider.addons.wait import Wait
from slipway.provider.azure.machines import InstanceKeys
from slipway.provider.azure.resources import ProviderRegistration
from slipway.provider.azure.volumes import FileSharesGuard, VolumeGuard
from tests.support.fakes.azure import GROUP, ref

API = {"kubeconfig": "", "cluster_id": "id"}
OURS = "slipway0123456789abcdef"


@pytest.fixture
def objects(monkeypatch):
    """What the cluster's API answers, by the end of the path."""
    answers = {}

    async def get(path, **query):
        return answers.get(path.rpartition("/")[2])

    api = SimpleNamespace(get=get, request=lambda method, path, **query: get(path))
    monkeypatch.setattr(kube, "Kube", lambda kubeconfig: contextlib.nullcontext(api))
    return answers


def destroy(**more):
    asyncio.run(VolumeGuard().delete(None, VolumeGuardSpec(group_id=GROUP, **more), None))


def add_share(azure, account, name):
    azure.add("StorageAccount", account)
    azure.add("FileShare", account, name)


def test_a_destroy_passes_what_the_stack_made_and_stops_at_any_volume(azure):
    destroy()  # the group is gone already
    azure.add_network()
    azure.add_vm("cp-1", data=[{"lun": 0, "createOption": "Empty"}])
    add_share(azure, OURS, "icpregistry")
    destroy()

    claim = {"kubernetes.io-created-for-pvc-namespace": "shop", "kubernetes.io-created-for-pvc-name": "db"}
    attached = azure.add("Disk", "pvc-1", tags=claim)
    azure.add_vm("w-1", data=[{"lun": 0, "createOption": "Attach", "managedDisk": ref(attached)}])
    add_share(azure, OURS, "kubernetes-dynamic-pvc-2")
    add_share(azure, "theirs", "data")
    for number in range(12):  # more than one page
        azure.add("Disk", f"released-{number}")
    with pytest.raises(SlipwayError) as refusal:
        destroy()
    assert [line.strip() for line in refusal.value.cause.splitlines()[1:]] == [
        "the disk pvc-1, of the claim shop/db",
        *(f"the disk released-{number}" for number in range(12)),
        f"the share kubernetes-dynamic-pvc-2 in the storage account {OURS}",
        "the share data in the storage account theirs",
    ]
    with pytest.raises(SlipwayError, match="az group delete"):
        destroy(is_late=True)
    destroy(delete_volumes=True)


def test_storage_is_registered_once(azure):
    for _ in range(2):
        asyncio.run(ProviderRegistration().create(None, RegistrationSpec(namespace="Microsoft.Storage")))
    assert azure.offer.registered.count("Microsoft.Storage") == 1


def test_the_file_driver_and_its_rights_stay_while_a_share_needs_them(objects):
    def volume(name, driver="file.csi.azure.com", **source):
        return {"metadata": {"name": name}, "spec": {"csi": {"driver": driver, **source}}}

    def preview(**settings):
        asyncio.run(FileSharesGuard().preview_create(None, FileSharesSpec(**API, **settings).model_dump()))

    objects["persistentvolumes"] = {"items": (volumes := [volume("disk", "disk.csi.azure.com")])}
    preview()
    volumes += [volume("old", volumeAttributes={"secretnamespace": "shop"}), volume("own", nodeStageSecretRef={"a": 1})]
    with pytest.raises(SlipwayError, match=r"mounted:\n  old\n  own\n.*secretNamespaces: \[shop\]"):
        preview()
    with pytest.raises(SlipwayError, match=r"mounted:\n  old\n\S"):
        preview(enabled=True, namespaces=["azure-file"])
    preview(enabled=True, namespaces=["azure-file", "shop"])


def test_running_instances_get_the_keys_and_one_that_is_gone_only_a_warning(op, objects):
    written = []

    def remote(name, access):
        async def run(script, **values):
            if name == "gone":
                raise UnreachableError("no route")
            written.append((access.login.address, script, values))

        return SimpleNamespace(run=run)

    op.remote = remote
    addresses = [{"type": "Hostname", "address": "a"}, {"type": "InternalIP", "address": "10.0.0.9"}]
    nodes = [{"metadata": {"name": name}, "status": {"addresses": addresses}} for name in ("gone", "here")]
    objects["nodes"] = {"items": nodes}
    asyncio.run(InstanceKeys().create(op, InstanceKeysSpec(**API, login={"address": "", "user": "me"}, keys=["k"])))
    assert written == [("10.0.0.9", "azure-keys", {"user": "me", "keys": ["k"]})]
    assert op.said[-1].startswith("gone does not answer")


def test_a_run_fails_if_a_controller_never_takes_its_lease(op, objects, monkeypatch):
    monkeypatch.setenv("SLIPWAY_TIMEOUT_SCALE", "0.01")
    spec = WaitSpec(**API, leases=["kube-system/a", "kube-system/b"], timeout="1s")
    objects["a"] = {"spec": {"holderIdentity": "cp-1"}}
    with pytest.raises(SlipwayError, match="1s:\n  the Lease kube-system/b has no holder"):
        asyncio.run(Wait().create(op, spec))
    objects["b"] = objects["a"]
    asyncio.run(Wait().create(op, spec))
