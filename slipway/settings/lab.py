"""The `lab` section: machines on this computer."""

import ipaddress

from pydantic import Field

from slipway.settings.base import Model
from slipway.settings.scalars import Cidr


class Lab(Model):
    cidr: Cidr = Field(
        "10.250.0.0/24",
        description="The machines' network, which exists only inside the lab. Its last address is the gateway.",
    )

    @property
    def gateway(self) -> str:
        return str(ipaddress.IPv4Network(self.cidr)[-2])
