"""The `loadBalancer` section: addresses for Services of type LoadBalancer, and what announces them."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from slipway.settings.core.base import Model, Path
from slipway.settings.core.ip_families import is_ipv6
from slipway.settings.core.scalars import Duration, Listed, Word, spelled
from slipway.settings.core.short_forms import ShortForm
from slipway.settings.helm import Chart, ChartDefaults
from slipway.settings.load_balancer.addresses import Blocks

Speaker = Literal["metallb", "kube-vip", "calico", "cilium"]
Mode = Literal["bgp", "layer2", "loopback"]

LEGACY_CONFIG_MAP = "config"
"""Where a cloud controller writes legacy MetalLB's configuration."""
LOOPBACK_ADDRESS = "127.0.0.1"
LOOPBACK_ASN = 65480
"""MetalLB's own AS number in the `loopback` mode."""


def release_of(version: str | None) -> tuple[int, int] | None:
    """The major and minor number of a version such as v3.32.1. None if it is unset or a range."""
    match = re.match(r"v?(\d+)\.(\d+)", version or "")
    return (int(match[1]), int(match[2])) if match else None


def object_name(name: str) -> str:
    """A name that is part of objects' names. Dots are kept free to join such parts."""
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
        better = re.sub(r"[^a-z0-9]+", "-", name.lower())[:63].strip("-") or "main"
        raise ValueError(f"this names an object; use up to 63 lower-case letters, digits or `-`, as in {better}")
    return name


def _interface(name: str) -> str:
    if not re.fullmatch(r"[^\s/:,*]{1,15}", name):
        raise ValueError(f"{name!r} is not the name of one network interface, such as eth0")
    return name


def _image(reference: str) -> str:
    if not re.fullmatch(r"[a-z0-9][\w.:/-]*(:\w[\w.-]*|@sha256:[0-9a-f]{64})", reference):
        raise ValueError(f"{reference!r} is not an image with a tag, such as ghcr.io/kube-vip/kube-vip:v1.2.3")
    return reference


def _addresses_alone(value: Any) -> Any:
    return {"addresses": value} if value and isinstance(value, str | list) else value


ObjectName = Annotated[Word, AfterValidator(object_name)]
Image = Annotated[Word, AfterValidator(_image)]


class Pool(Model):
    addresses: Blocks = Field([], description="Networks, ranges as `first-last`, or single addresses.")
    auto_assign: bool = Field(True, description="With false, only Services that ask for the pool get its addresses.")
    avoid_buggy_ips: bool = Field(
        False, alias="avoidBuggyIPs", description="Skips addresses that end in .0 or .255. kube-vip always does."
    )


class MetalLb(Chart):
    DEFAULTS = ChartDefaults(
        chart="metallb",
        repository="https://metallb.github.io/metallb",
        version="0.16.1",
        release_name="metallb",
        namespace="metallb-system",
    )

    legacy: bool | None = Field(
        None, description="Configures MetalLB by ConfigMap; by default if `version` is below 0.13."
    )

    @property
    def is_legacy(self) -> bool:
        if self.legacy is not None:
            return self.legacy
        return (release_of(self.source.version) or (0, 13)) < (0, 13)


class KubeVip(Model):
    image: Image = Field("ghcr.io/kube-vip/kube-vip:v1.2.3", description="kube-vip, which announces addresses.")
    cloud_provider_image: Image = Field(
        "ghcr.io/kube-vip/kube-vip-cloud-provider:v0.0.12", description="Its cloud provider, which allocates them."
    )
    timeout: Duration = Field("10m", description="How long its pods may take to become ready.")
    allow_transit: bool = Field(
        False,
        description="Lets a node peer with routers of different AS numbers, whose routes kube-vip then passes on.",
    )


class LoadBalancer(Model):
    addresses: Blocks = Field([], description="Short for a pool named `default` with these addresses.")
    pools: dict[ObjectName, Annotated[Pool, ShortForm(_addresses_alone, key="addresses")]] = Field(
        {}, description="Address pools, by name. A pool's addresses alone are enough."
    )
    speaker: Annotated[Speaker, spelled("metallb", "kube-vip", "calico", "cilium")] | None = Field(
        None, description="What announces the addresses; by default the pod network if it can, or else MetalLB."
    )
    mode: Annotated[Mode, spelled("bgp", "layer2", "loopback")] | None = Field(
        None, description="How: `bgp` by default if there are `bgp.peers`, or else `layer2`. `loopback` is Calico's."
    )
    interfaces: Annotated[list[Annotated[Word, AfterValidator(_interface)]], Listed] = Field(
        [], description="The interfaces on which `layer2` answers; by default the speaker chooses."
    )
    allow_unsafe_change: bool = Field(
        False, description="For one run: lets an edit through that takes addresses away from Services."
    )
    metallb: MetalLb = Field(default_factory=MetalLb, description="MetalLB's chart. It also allocates for Calico.")
    kube_vip: KubeVip = Field(default_factory=KubeVip, description="kube-vip.")

    @property
    def all_pools(self) -> dict[str, Pool]:
        short = {"default": Pool(addresses=self.addresses)} if self.addresses else {}
        return dict(sorted((short | self.pools).items()))

    @property
    def ipv6_pools(self) -> list[Path]:
        """The settings that hold IPv6 addresses."""
        blocks: dict[Path, list[str]] = {("loadBalancer", "addresses"): self.addresses}
        blocks |= {("loadBalancer", "pools", name, "addresses"): pool.addresses for name, pool in self.pools.items()}
        return [path for path, addresses in blocks.items() if any(map(is_ipv6, addresses))]

    @property
    def summary(self) -> dict[str, list[str]]:
        return {name: pool.addresses for name, pool in self.all_pools.items()}
