"""The `lab` section: machines on this computer."""

import ipaddress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from slipway.settings.cluster import Registry, registry_name
from slipway.settings.core.base import Model
from slipway.settings.core.scalars import Cidr, Listed, Word, short_for
from slipway.settings.core.short_forms import ShortForm
from slipway.settings.lab import image_archives
from slipway.settings.lab.vm import Vm

IPV6_CIDR = "fd00:250::/64"
"""Beside `cidr`, in the lab of a dual-stack cluster. Machines without an address of their own lie above the gateway."""
IPV6_GATEWAY = "fd00:250::1:0:0"


def _number_as_text(value: Any) -> Any:
    """YAML reads `12` and `1.7` as numbers."""
    return f"{value:g}" if type(value) in (int, float) else value


class LabMachine(Model):
    debian: Annotated[Literal["12", "13", "testing"], ShortForm(_number_as_text, "number")] = Field(
        "13", description="The release of Debian."
    )
    containerd: Annotated[Literal["1.6", "1.7", "2"], ShortForm(_number_as_text, "number")] = Field(
        "2", description="The newest in its repositories. 2 is Debian testing's, 1.7 Debian 13's and 1.6 Debian 12's."
    )
    firewall: Literal["firewalld", "ufw"] | None = Field(None, description="Starts with it on, and SSH open.")
    network: Literal["systemd-networkd", "NetworkManager"] | None = Field(None, description="What manages `eth0`.")
    sudo: Literal["sudo-rs"] | None = Field(None, description="Replaces `sudo`. Slipway then logs in as `ops`.")
    coreutils: Literal["rust-coreutils"] | None = Field(None, description="Replaces GNU's coreutils.")
    vm: Vm | None = Field(None, description="Makes it a virtual machine. `{}` builds a Debian image.")

    @property
    def software(self) -> list[str]:
        """What it starts with beyond a bare Debian."""
        return [name for name in (self.firewall, self.network, self.sudo, self.coreutils) if name]

    @property
    def user(self) -> str:
        """Who Slipway logs in as. root would never call sudo."""
        return "ops" if self.sudo else "root"


class Lab(Model):
    cidr: Cidr = Field(
        "10.250.0.0/24",
        description="The machines' network, which exists only inside the lab. Its last address is the gateway.",
    )
    registries: dict[Annotated[Word, AfterValidator(registry_name)], Annotated[Registry, short_for("url")]] = Field(
        {}, description="Where the lab's mirror fetches images that it lacks, as in `quay.io: https://quay.io`."
    )
    images: Annotated[list[Annotated[Word, Field(min_length=1)]], Listed] = Field(
        [], description="Images for the lab's mirror: archives of `docker save`, OCI layouts, or folders of those."
    )
    machines: dict[Word, LabMachine] = Field({}, description="What sets a node's machine apart, by the node's name.")

    @property
    def gateway(self) -> str:
        return str(ipaddress.IPv4Network(self.cidr)[-2])

    @property
    def mirrored(self) -> list[str]:
        """The registries, beyond those of Kubernetes itself, whose images machines ask the lab's mirror for."""
        return [*self.registries, *image_archives.registries(image_archives.find(self.images))]
