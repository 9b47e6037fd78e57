"""Creates the private network, the firewalls, and the load balancer of the API."""

from collections.abc import Mapping, Sequence

import pulumi
import pulumi_hcloud as hcloud

from slipway.components.machines.hetzner.site import HetznerSite, number
from slipway.settings.hetzner import API_BALANCER_TYPE, labels


class HetznerNetwork(pulumi.ComponentResource):
    """A private network with one subnet, and the firewalls of its servers' public interfaces.

    Args:
        name: The Pulumi name of the component.
        site: The stack's shared parts and its settings.
        api_port: The port that the bastion's firewall opens beside that of SSH.
        opts: Pulumi's resource options.
    """

    id: pulumi.Output[int]
    subnet: hcloud.NetworkSubnet
    firewall: hcloud.Firewall
    """That of the nodes. It admits nothing but `hetzner.openPorts`."""
    bastion_firewall: hcloud.Firewall

    def __init__(
        self, name: str, *, site: HetznerSite, api_port: int, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__("slipway:index:HetznerNetwork", name, None, opts)
        settings = site.settings
        self.id = number(hcloud.Network(name, ip_range=settings.network_cidr, **site.named(), opts=site.options(self)))
        self.subnet = hcloud.NetworkSubnet(
            name,
            network_id=self.id,
            type="cloud",
            network_zone=settings.zone,
            ip_range=str(settings.subnet),
            opts=site.options(self),
        )
        # Only a server without a public address sends such packets to the network's gateway.
        hcloud.NetworkRoute(
            name,
            network_id=self.id,
            destination="0.0.0.0/0",
            gateway=settings.bastion_address,
            opts=site.options(self, [self.subnet]),
        )

        def firewall(part: str, ports: Mapping[str, Sequence[str]]) -> hcloud.Firewall:
            rules = [_rule(key, sources) for key, sources in sorted(ports.items())]
            return hcloud.Firewall(f"{name}-{part}", rules=rules or None, **site.named(part), opts=site.options(self))

        self.firewall = firewall("nodes", settings.open_ports)
        self.bastion_firewall = firewall("bastion", dict.fromkeys(("22", str(api_port)), settings.allowed_networks))
        self.register_outputs({})


def _rule(ports: str, sources: Sequence[str]) -> hcloud.FirewallRuleArgs:
    port, _, protocol = ports.partition("/")
    return hcloud.FirewallRuleArgs(direction="in", protocol=protocol or "tcp", port=port, source_ips=list(sources))


class HetznerApiBalancer(pulumi.ComponentResource):
    """The load balancer in front of the control planes. No firewall applies to it, so its public side is off.

    Args:
        name: The Pulumi name of the component.
        site: The stack's shared parts and its settings.
        network: The private network.
        port: The port of the API, on the balancer and on the control planes.
        opts: Pulumi's resource options.
    """

    address: pulumi.Output[str]
    """Its private address. Whatever uses it waits until the balancer forwards."""

    def __init__(
        self,
        name: str,
        *,
        site: HetznerSite,
        network: HetznerNetwork,
        port: int,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:HetznerApiBalancer", name, None, opts)
        settings = site.settings
        balancer = hcloud.LoadBalancer(
            name,
            load_balancer_type=API_BALANCER_TYPE,
            location=settings.home,
            **site.named("api"),
            opts=site.options(self),
        )
        # The balancer is public until this exists, so its service and its targets come later.
        attached = hcloud.LoadBalancerNetwork(
            name,
            load_balancer_id=number(balancer),
            subnet_id=network.subnet.id,
            ip=settings.balancer_address,
            enable_public_interface=False,
            opts=site.options(self),
        )
        ready = hcloud.LoadBalancerServiceHealthCheckHttpArgs(path="/readyz", tls=True, status_codes=["200"])
        service = hcloud.LoadBalancerService(
            name,
            load_balancer_id=balancer.id,
            protocol="tcp",
            listen_port=port,
            destination_port=port,
            health_check=hcloud.LoadBalancerServiceHealthCheckArgs(
                protocol="http", port=port, interval=3, timeout=2, retries=2, http=ready
            ),
            opts=site.options(self, [attached]),
        )
        targets = hcloud.LoadBalancerTarget(
            name,
            load_balancer_id=number(balancer),
            type="label_selector",
            label_selector=pulumi.Output.concat(f"{labels.CLUSTER}=", site.identity, f",{labels.ROLE}=control-plane"),
            use_private_ip=True,
            opts=site.options(self, [service]),
        )
        self.address = targets.urn.apply(lambda _: settings.balancer_address)
        self.register_outputs({})
