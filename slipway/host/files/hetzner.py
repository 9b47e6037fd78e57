"""The user data of servers on Hetzner Cloud."""

import json
from collections.abc import Sequence

from slipway.host import shell
from slipway.rendering import render
from slipway.settings.hetzner import METADATA_SERVICE, MTU, Hetzner

_PROGRAM = "/usr/local/sbin/hetzner-private-network"
_RESOLVERS = ("185.12.64.1", "185.12.64.2")


def network_values(hetzner: Hetzner, *, public: bool) -> dict[str, shell.Value]:
    return {
        "network": hetzner.network_cidr,
        "gateway": hetzner.gateway,
        "mtu": MTU,
        "public": public,
        "metadata_url": f"http://{METADATA_SERVICE[0]}/hetzner/v1/metadata/private-networks",
        "saved": "/var/lib/hetzner-private-network",
        "resolv_conf": "/etc/resolv.conf",
        "resolvers": _RESOLVERS,
    }


def private_network(hetzner: Hetzner, *, public: bool) -> str:
    """Returns a script that waits for a server's private address, and installs the unit that keeps it.

    A server that is not `public` also gets a route to the internet through the bastion, and name servers.
    """
    values = {
        "program": shell.compose("hetzner-network", network_values(hetzner, public=public)),
        "program_path": _PROGRAM,
        "unit": render("hetzner/private-network.service", program=_PROGRAM),
        "unit_path": "/etc/systemd/system/hetzner-private-network.service",
    }
    return shell.compose("hetzner-boot", values)


def forwarding(hetzner: Hetzner, public_address: str, api_port: int) -> str:
    """Returns the script with which the bastion forwards the API's port, and acts as a NAT."""
    values = {"network": hetzner.network_cidr, "address": public_address, "balancer": hetzner.balancer_address}
    return shell.compose("hetzner-bastion", {**values, "port": api_port})


def cloud_config(hostname: str, host_key: Sequence[str], *, first_boot: str, each_boot: str = "") -> str:
    """`host_key` is the private and the public half of an Ed25519 key. cloud-init installs it before SSH answers."""
    config = {
        "hostname": hostname,
        "fqdn": hostname,
        "ssh_keys": dict(zip(("ed25519_private", "ed25519_public"), host_key, strict=True)),
        "ssh_pwauth": False,
        "runcmd": [["bash", "-c", first_boot]],
        **({"bootcmd": [["bash", "-c", each_boot]]} if each_boot else {}),
    }
    return f"#cloud-config\n{json.dumps(config, indent=1)}\n"
