"""What the API does with each kind of resource."""

from slipway.lab.fakes.hetzner.kinds.balancers import LoadBalancers
from slipway.lab.fakes.hetzner.kinds.base import Kind
from slipway.lab.fakes.hetzner.kinds.firewalls import Firewalls
from slipway.lab.fakes.hetzner.kinds.networks import Networks
from slipway.lab.fakes.hetzner.kinds.server_parts import PlacementGroups, PrimaryIps, SshKeys, Volumes
from slipway.lab.fakes.hetzner.kinds.servers import Servers

BY_PATH: dict[str, type[Kind]] = {
    kind.path: kind
    for kind in (Firewalls, LoadBalancers, Networks, PlacementGroups, PrimaryIps, Servers, SshKeys, Volumes)
}
