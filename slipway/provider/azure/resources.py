"""The handler of each of Slipway's resource types for Azure."""

import asyncio

from slipway.contract import azure as contract
from slipway.contract.azure import RegistrationSpec
from slipway.contract.base import PropertyModel
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.provider.azure import login, machines, volumes
from slipway.provider.azure.api import AzureError
from slipway.provider.runtime.handler import Handler, Operation


class ProviderRegistration(Handler[RegistrationSpec, PropertyModel]):
    """Registers a resource provider that only Kubernetes uses. Its roles end at the resource group, so it cannot."""

    spec, state = RegistrationSpec, PropertyModel

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return []

    async def create(self, op: Operation, spec: RegistrationSpec) -> PropertyModel:
        def register() -> None:
            with login.logged_in(spec.provider_config) as api:
                if api.call("GET", f"providers/{spec.namespace}")["registrationState"] != "Registered":
                    api.call("POST", f"providers/{spec.namespace}/register")

        try:
            await asyncio.to_thread(register)
        except AzureError as error:
            remedy = f"Have an owner of the subscription run `az provider register --namespace {spec.namespace}`."
            raise SlipwayError(error.cause, remedy) from None
        return PropertyModel()


HANDLERS = {
    contract.FILE_SHARES_GUARD: volumes.FileSharesGuard(),
    contract.INSTANCE_KEYS: machines.InstanceKeys(),
    contract.PROVIDER_REGISTRATION: ProviderRegistration(),
    contract.VM_SETUP: machines.VmSetup(),
    contract.VOLUME_GUARD: volumes.VolumeGuard(),
}
