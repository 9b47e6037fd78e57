"""Divides autoscaled pools into the autoscaler's node groups.

A group has one location and one placement group, and the autoscaler exits if its `max` exceeds the ten that fit there.
"""

import hashlib
from dataclasses import dataclass

from slipway.settings.hetzner import ServerOptions
from slipway.settings.hetzner.servers import GROUP_SIZE, is_arm
from slipway.settings.stack import Settings

_LONGEST_POOL = 14
"""A server's name is a hostname of 63 characters. It has the group's key, the stack's identity and 16 random digits."""


@dataclass(frozen=True, kw_only=True)
class Group:
    pool: str
    size: str
    image: str
    location: str
    min: int
    max: int

    @property
    def architecture(self) -> str:
        return "arm64" if is_arm(self.size) else "amd64"


def _short(pool: str) -> str:
    digest = hashlib.sha256(pool.encode()).hexdigest()[:5]
    return pool if len(pool) <= _LONGEST_POOL else pool[: _LONGEST_POOL - len(digest)] + digest


def node_groups(settings: Settings) -> dict[str, Group]:
    """Returns the groups by keys such as `burst-fsn1-1`. A pool's `min` and `max` are divided among its locations."""
    assert settings.hetzner
    hetzner, groups = settings.hetzner, {}
    for name, pool in settings.autoscaled_pools.items():
        options = pool.cloud_options(ServerOptions)
        locations = hetzner.location_list(options)
        for index, location in enumerate(locations):
            least, most = (len(range(index, total or 0, len(locations))) for total in (pool.min, pool.max))
            for number, earlier in enumerate(range(0, most, GROUP_SIZE), 1):
                groups[f"{_short(name)}-{location}-{number}"] = Group(
                    pool=name,
                    size=(pool.size or hetzner.size or "").lower(),
                    image=options.image or hetzner.image,
                    location=location,
                    min=min(max(least - earlier, 0), GROUP_SIZE),
                    max=min(most - earlier, GROUP_SIZE),
                )
    return groups
