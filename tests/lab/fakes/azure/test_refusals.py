"""The fake refuses what Azure's schemas, marketplace and hardware would."""

import re

import pytest

from slipway.lab.fakes.azure import schema
from slipway.lab.fakes.azure.records import RefusedError
from tests.support.fakes.azure import StandInAzure, ref

VAULT = {"resourceGroupName": "a", "properties": {"tenantId": "t", "sku": {"family": "A", "name": "standard"}}}


@pytest.mark.parametrize(
    ("token", "inputs", "message"),
    [
        ("keyvault:Vault", VAULT, "2024-11-01 of keyvault is retired"),
        ("keyvault/v20990101:Vault", VAULT, "has no API version 2099-01-01"),
        ("keyvault/v20260201:Vault", VAULT | {"vault_name": "a"}, "vault_name is not a property"),
        ("keyvault/v20260201:Vault", VAULT | {"properties": {"tenantId": "t"}}, "properties.sku is required"),
        ("keyvault/v20260201:Vault", VAULT | {"tags": {"a": ["b"]}}, "tags.a cannot be a list"),
        ("compute:VirtualMachine", {"storageProfile": {"dataDisks": [{"lun": "0"}]}}, "dataDisks[0].lun cannot be"),
        ("compute:VirtualMachine", {"storageProfile": {"osDisk": {"createOption": "New"}}}, "must be one of FromImage"),
    ],
)
def test_a_request_must_fit_the_schema_of_a_living_version(token, inputs, message):
    schema.check("azure-native:keyvault/v20260201:Vault", VAULT)
    with pytest.raises(RefusedError, match=re.escape(message)):
        schema.check(f"azure-native:{token}", inputs)


def test_an_image_needs_its_plan_and_an_availability_set_one_family(tmp_path):
    (azure := StandInAzure(tmp_path)).add_network()
    image = {"publisher": "resf", "offer": "rocky", "sku": "9"}
    with pytest.raises(RefusedError, match="VMMarketplaceInvalidInput"):
        azure.add_vm("a", image=image)
    azure.add_vm("a", image=image, plan={"publisher": "resf", "product": "rocky", "name": "9"})

    shared = ref(azure.add("AvailabilitySet", "worker"))
    azure.add_vm("b", availabilitySet=shared, hardwareProfile={"vmSize": "Standard_D2s_v5"})
    with pytest.raises(RefusedError, match="AllocationFailed"):
        azure.add_vm("c", availabilitySet=shared, hardwareProfile={"vmSize": "Standard_E2s_v5"})
