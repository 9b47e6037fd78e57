"""A class for each resource type of Slipway's plugin that calls Equinix Metal's API."""

from slipway.components.plugin import OutputProperty, Resource
from slipway.contract import metal


class MetalProjectBgp(Resource[metal.BgpSpec]):
    """BGP on a Metal project that exists already."""

    token = metal.PROJECT_BGP


class MetalDeviceSession(Resource[metal.SessionSpec]):
    """The BGP session of a device that exists already."""

    token = metal.DEVICE_SESSION


class MetalAutoscaledDevices(Resource[metal.DevicesSpec]):
    """The owner of the devices that the autoscaler makes for one pool."""

    token = metal.AUTOSCALED_DEVICES
    cluster_name = OutputProperty[str]()


class MetalControllerAddresses(Resource[metal.AddressesSpec]):
    """The owner of the addresses that the cloud controller reserves."""

    token = metal.CONTROLLER_ADDRESSES
