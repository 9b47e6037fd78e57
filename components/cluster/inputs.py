"""Turns a kubeadm cluster's settings and machines into the inputs of its Identity, Hosts, Cluster and Nodes."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pulumi

from slipway.components import resources
from slipway.components.compact import as_one_line
from slipway.components.machines.machine import Machine
from slipway.components.plugin import Args
from slipway.components.values import as_input, detached
from slipway.contract import effects, host_inputs
from slipway.contract import kubeadm as specs
from slipway.host import steps as host_steps
from slipway.host.files.kubeadm_config import image_settings
from slipway.settings.backup import Backup
from slipway.settings.bgp import Bgp, Peer
from slipway.settings.cluster import Cluster, batch_size
from slipway.settings.core.effects import EffectTable
from slipway.settings.hosts import HostSettings
from slipway.settings.hosts.containerd import Containerd
from slipway.settings.maintenance import Maintenance
from slipway.settings.nodes import Node


@dataclass(frozen=True, kw_only=True)
class ClusterInputs:
    """The arguments of a `KubeadmCluster` with their defaults filled in. It declares no resource."""

    name: str
    """The cluster's name in its kubeconfig."""
    settings: Cluster
    machines: Mapping[str, Machine]
    nodes: Mapping[str, Node]
    bgp: Bgp
    backup: Backup | None
    maintenance: Maintenance
    endpoint: pulumi.Input[str] | None
    external_endpoint: pulumi.Input[str] | None
    announce_endpoint: bool
    hold_endpoint: bool
    autoscaled: Sequence[HostSettings]

    @functools.cached_property
    def shared(self) -> Cluster:
        """The settings without what each Host gets as inputs of its own."""
        return host_inputs.shared_settings(self.settings, [*self.nodes.values(), *self.autoscaled])

    @functools.cached_property
    def shared_input(self) -> Any:
        """`shared`, converted once for all resources."""
        return as_input(self.shared)

    @functools.cached_property
    def _for_workers(self) -> Cluster:
        return host_inputs.for_workers(self.shared)

    @functools.cached_property
    def _workers_input(self) -> Any:
        return as_input(self._for_workers)

    @functools.cached_property
    def _images(self) -> dict[str, Any]:
        return image_settings(self.shared)

    @functools.cached_property
    def host_settings(self) -> dict[str, HostSettings]:
        """For each host, the cluster's settings merged with its node's. Nodes that have none share one copy."""
        of_cluster, defaults = self.settings.under(HostSettings()), HostSettings().host_settings
        return {
            name: of_cluster if node.host_settings == defaults else self.settings.under(node)
            for name, node in self.nodes.items()
        }

    @functools.cached_property
    def _batch(self) -> int:
        workers = sum(node.role == "worker" for node in self.nodes.values())
        return batch_size(self.settings.upgrade.max_unavailable, workers)

    def is_control_plane(self, name: str) -> bool:
        return self.nodes[name].role == "control-plane"

    def is_held_back(self, name: str) -> bool:
        return self.nodes[name].is_held_back(name, self.settings.upgrade.canaries)

    def ignored(self, name: str, table: EffectTable) -> list[str] | None:
        """The inputs of a Host or a Node whose changes must wait. They show in the preview once they may go ahead."""
        is_away = self.nodes[name].in_maintenance
        return effects.held(table, in_maintenance=is_away) if is_away or self.is_held_back(name) else None

    def identity(self) -> Args[specs.IdentitySpec]:
        preflight = Args(
            specs.Preflight,
            version=self.settings.version,
            settings=self.shared_input,
            images=self._images,
            hosts=[detached(self._preflight_host(name)) for name in self.machines],
        )
        return Args(specs.IdentitySpec, adoption=self._adoption, preflight=preflight)

    def host(self, name: str, identity: resources.Identity) -> Args[specs.HostSpec]:
        """The Identity's output is detached, so the caller lets the Host depend on it."""
        own, neighbours = self.host_settings[name], self.machines[name].neighbours
        custom = host_steps.customisation(own)
        files = {
            path: as_input(file) | Args(specs.PlacedFile, content=pulumi.Output.secret(file.content))
            if own.files[path].secret
            else file
            for path, file in custom.files.items()
        }
        return Args(
            specs.HostSpec,
            **self._host_basics(name),
            **custom.model_dump(exclude_defaults=True, exclude={"files"}),
            files=files or None,
            cluster_id=detached(identity.cluster_id),
            version=self.settings.version,
            settings=host_inputs.settings_of(self._shared_for(name), own),
            images=self._images or None,
            in_maintenance=self.nodes[name].in_maintenance or None,
            batch=None if self.is_control_plane(name) else self._batch,
            routers=neighbours.distant if neighbours else None,
            gateway=neighbours.gateway if neighbours else None,
            metadata_service=self.machines[name].metadata_service or None,
        )

    def cluster(self, identity: resources.Identity, hosts: Mapping[str, resources.Host]) -> Args[specs.ClusterSpec]:
        """The Hosts' outputs are detached, so the caller lets the Cluster depend on them."""
        return Args(
            specs.ClusterSpec,
            cluster_id=identity.cluster_id,
            restored=identity.restored,
            name=self.name,
            version=self.settings.version,
            settings=self.shared_input,
            endpoint=self.endpoint,
            external_endpoint=self.external_endpoint,
            adoption=self._adoption,
            asks_for_hardening=self.settings.hardened or None,
            recipients=self.backup.recipients if self.backup else None,
            roster={name: self._roster_entry(name, host) for name, host in hosts.items()},
        )

    def kubelet_verification(
        self, identity: resources.Identity, hosts: Mapping[str, resources.Host]
    ) -> Args[specs.KubeletVerificationSpec]:
        roster = {
            name: self._roster_entry(name, host) | {"kubelet": as_input(self.nodes[name].kubelet) or None}
            for name, host in hosts.items()
        }
        servers = {name: self.access(name, host) for name, host in hosts.items() if self.is_control_plane(name)}
        return Args(
            specs.KubeletVerificationSpec,
            cluster_id=detached(identity.cluster_id),
            name=self.name,
            version=self.settings.version,
            settings=self.shared_input,
            endpoint=self.endpoint,
            external_endpoint=self.external_endpoint,
            roster={name: as_one_line(entry) for name, entry in roster.items()},
            servers=detached(servers),
        )

    def node(self, name: str, host: resources.Host, of_cluster: Args[specs.ClusterOfNode]) -> Args[specs.NodeSpec]:
        """A Node depends on its Host through `private_address`, so that the engine replaces the two together."""
        node, own, peers = self.nodes[name], self.host_settings[name], self._routers(name)
        is_control_plane = self.is_control_plane(name)
        return Args(
            specs.NodeSpec,
            **self._member(name, host),
            **of_cluster,
            private_address=host.private_address,
            name=name,
            claim=detached(host.claim),
            external_endpoint=self.external_endpoint if is_control_plane else None,
            version=self.settings.version,
            settings=self._shared_for(name).on_host(node.containerd)
            if self._own_containerd(name)
            else self._shared_input_for(name),
            kubelet=as_input(node.kubelet) or None,
            pre_join_script=own.pre_join_script or None,
            post_join_script=own.post_join_script or None,
            maintenance=self.maintenance if self.maintenance.revision else None,
            pool=node.pool,
            hooks=as_input(own.hooks.given) or None,
            schedulable=node.schedulable if is_control_plane else None,
            labels=node.labels or None,
            taints=node.taints or None,
            **as_input(node.options),
            bgp=Args(specs.Routing, asn=node.asn or self.bgp.asn, peers=peers) if peers else None,
            backup=self.backup if is_control_plane and self.backup and self.backup.s3 else None,
        )

    def access(self, name: str, host: resources.Host) -> Args[specs.Access]:
        return Args(specs.Access, login=self.machines[name].login(), host_keys=host.host_keys)

    def checked_member(self, name: str, host: resources.Host) -> Args[specs.Member]:
        """The part of a roster entry that the NetworkCheck and the DestroyCheck need."""
        role = self.nodes[name].role
        return Args(specs.Member, **self.access(name, host), role=role, private_address=host.private_address)

    def _shared_for(self, name: str) -> Cluster:
        return self.shared if self.is_control_plane(name) else self._for_workers

    def _shared_input_for(self, name: str) -> Any:
        return self.shared_input if self.is_control_plane(name) else self._workers_input

    def _member(self, name: str, host: resources.Host) -> Args[specs.Member]:
        """What a Node and its entry in the Cluster's roster have in common."""
        machine = self.machines[name]
        return Args(
            specs.Member,
            role=self.nodes[name].role,
            login=machine.login(),
            machine_id=machine.id,
            provider_id=machine.provider_id,
            host_keys=detached(host.host_keys),
            private_address=detached(host.private_address),
            private_address_ipv6=detached(host.private_address_ipv6) if self.settings.pod_cidr_ipv6 else None,
            uplink=self._uplink(name),
            in_maintenance=self.nodes[name].in_maintenance or None,
            held_back=self.is_held_back(name) or None,
            has_routers=bool(self._routers(name)) or None,
            holds_endpoint=(self.hold_endpoint and self.is_control_plane(name)) or None,
        )

    def _roster_entry(self, name: str, host: resources.Host) -> Args[specs.Member]:
        if not self.is_control_plane(name):
            return self._member(name, host)
        # Any control plane may be the one that starts the cluster.
        return Args(
            specs.Member,
            **self._member(name, host),
            kubelet=as_input(self.nodes[name].kubelet) or None,
            pre_join_script=self.host_settings[name].pre_join_script or None,
            containerd=self._own_containerd(name),
        )

    def _uplink(self, name: str) -> Args[specs.Uplink] | None:
        near = self.machines[name].neighbours
        if not (near and self._announces(name)):
            return None
        return Args(
            specs.Uplink, asn=near.asn, router_asn=near.router_asn, routers=near.routers, password=near.password
        )

    def _host_basics(self, name: str) -> Args[specs.PreflightHost]:
        """What a Host and its preflight check have in common."""
        machine, role = self.machines[name], self.nodes[name].role
        return Args(
            specs.PreflightHost,
            name=name,
            role=role,
            login=machine.login(),
            machine_id=machine.id,
            private_address=machine.private_address,
            private_address_ipv6=machine.private_address_ipv6,
            needs=host_inputs.needs(self.shared, role, self.backup, announces=self._announces(name)),
        )

    def _preflight_host(self, name: str) -> Args[specs.PreflightHost]:
        own = self.host_settings[name]
        settings = host_inputs.settings_of(self.shared, own)
        return Args(
            specs.PreflightHost,
            **self._host_basics(name),
            settings=None if settings == self.shared else settings,
            peers=[peer.address for peer in self._routers(name).values()] or None,
            is_customised=bool(own.files or own.pre_join_script) or None,
        )

    @functools.cached_property
    def _adoption(self) -> Args[specs.Adoption] | None:
        if not self.settings.adopt:
            return None
        return Args(
            specs.Adoption,
            settings=self.shared,
            endpoint=self.endpoint,
            external_endpoint=self.external_endpoint,
            maintenance_revision=self.maintenance.revision,
            nodes={name: self._adopted_node(name) for name in self.machines},
        )

    def _adopted_node(self, name: str) -> Args[specs.AdoptedNode]:
        machine, node, own = self.machines[name], self.nodes[name], self.host_settings[name]
        services = {
            "backup": self.backup and self.backup.s3,
            "bgp": self.bgp.peers_of(name, node),
            "files": host_steps.customisation(own).model_dump(exclude_defaults=True),
        }
        return Args(
            specs.AdoptedNode,
            role=node.role,
            login=machine.login(),
            private_address=machine.private_address,
            kubelet=node.kubelet,
            containerd=self._own_containerd(name),
            post_join_script=own.post_join_script or None,
            has=[service for service, is_wanted in services.items() if is_wanted],
        )

    def _announces(self, name: str) -> bool:
        return self.announce_endpoint and self.is_control_plane(name)

    def _routers(self, name: str) -> dict[str, Peer]:
        return self.bgp.peers_of(name, self.nodes[name]) if self.shared.network == "routed" else {}

    def _own_containerd(self, name: str) -> Containerd | None:
        """None where it is the cluster's."""
        if not self.nodes[name].containerd.model_fields_set:
            return None
        own = self.shared.on_host(self.nodes[name].containerd).containerd
        return None if own == self.shared.containerd else own
