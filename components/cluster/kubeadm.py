"""Creates a kubeadm cluster: an Identity, a Host and a Node for each machine, and one Cluster between them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pulumi

from slipway.components import compact, plugin, resources
from slipway.components.cluster import add_ons, arguments, oidc
from slipway.components.cluster.guard import DestroyGuard
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.cluster.inputs import ClusterInputs
from slipway.components.machines.machine import Machine
from slipway.components.plugin import Args
from slipway.components.values import detached
from slipway.contract import effects
from slipway.contract import kubeadm as specs
from slipway.contract.add_ons import AddOnSpec
from slipway.contract.autoscaler import TokenRotationSpec
from slipway.contract.local_proxy import LocalProxySpec
from slipway.host.files import audit_oidc
from slipway.host.files.local_proxy import servers_at
from slipway.settings.backup import Backup
from slipway.settings.bgp import Bgp
from slipway.settings.cluster import Cluster
from slipway.settings.hosts import HostSettings
from slipway.settings.maintenance import Maintenance
from slipway.settings.nodes import Node
from slipway.settings.ssh import Ssh

_MOST_EARLY_WORKERS = 50
"""The next run adds their other dependencies, and writes state once for each. With more, that outweighs the gain."""


class KubeadmCluster(pulumi.ComponentResource):
    """Builds a Kubernetes cluster with kubeadm on the given machines, and keeps it in line with its settings.

    Args:
        name: The Pulumi name of the component.
        settings: The `cluster` section.
        machines: The connection details of each host.
        nodes: The role and settings of each node. The keys must be the names of the `machines`.
        ssh: The SSH settings for whatever a machine does not set itself.
        bgp: The routers that the built-in routed network peers with. Leave it out if another program on the nodes peers
            with them.
        backup: The `backup` section.
        maintenance: The `maintenance` section.
        endpoint: Overrides `settings.endpoint`, for an address that a cloud supplies.
        external_endpoint: Overrides `settings.external_endpoint` in the same way.
        announce_endpoint: Whether the control planes announce the address of `endpoint` by BGP to their machines'
            `neighbours`.
        hold_endpoint: Whether each control plane holds the address of `endpoint` while its own API server is ready. Use
            it for a load balancer through which a machine cannot reach itself.
        defer_add_ons: Do not declare DNS settings, metrics-server and the like yet. The caller must call
            `install_add_ons`.
        defer_groups: Do not bind `oidc.groups` yet. The caller must call `bind_groups`.
        defer_guard: Do not declare the destroy guard yet. The caller must call `guard`.
        autoscaled: The settings of autoscaled pools, whose container runtimes need RuntimeClasses too.
        is_new: Whether this run creates the cluster, which is neither in state nor restored. Workers then join as soon
            as the API serves. With it on a cluster that runs, an upgrade would go out of order.
        opts: Pulumi's resource options.
    """

    kubeconfig: pulumi.Output[str]
    endpoint: pulumi.Output[str]
    """The URL in the kubeconfig."""
    nodes: dict[str, dict[str, pulumi.Input[str]]]
    certificates_expire: pulumi.Output[str]
    """The earliest expiry among the CA, the kubeconfig and the control planes' certificates."""
    oidc_kubeconfig: pulumi.Output[str] | None
    """With `oidc`, a kubeconfig for users that holds no credential."""
    handle: ClusterHandle
    network_check: pulumi.Resource | None = None
    """With the routed network: what depends on this waits until pod traffic, Services and DNS have been tested."""

    def __init__(
        self,
        name: str,
        *,
        settings: Cluster,
        machines: Sequence[Machine],
        nodes: Mapping[str, Node],
        ssh: Ssh | None = None,
        bgp: Bgp | None = None,
        backup: Backup | None = None,
        maintenance: Maintenance | None = None,
        endpoint: pulumi.Input[str] | None = None,
        external_endpoint: pulumi.Input[str] | None = None,
        announce_endpoint: bool = False,
        hold_endpoint: bool = False,
        defer_add_ons: bool = False,
        defer_groups: bool = False,
        defer_guard: bool = False,
        autoscaled: Iterable[HostSettings] = (),
        is_new: bool = False,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:KubeadmCluster", name, None, opts)
        autoscaled = list(autoscaled)
        arguments.validate_nodes(name, settings, machines, nodes, autoscales=bool(autoscaled))
        settings = arguments.with_local_proxy(name, settings, nodes, has_endpoint=endpoint is not None)
        cluster_name = settings.name or pulumi.get_stack()
        self._inputs = inputs = ClusterInputs(
            name=cluster_name,
            settings=audit_oidc.with_policy_read(settings),
            machines={machine.name: machine for machine in machines},
            nodes=nodes,
            bgp=bgp or Bgp(),
            backup=arguments.with_default_prefix(backup, cluster_name),
            maintenance=maintenance or Maintenance(),
            endpoint=endpoint or settings.endpoint,
            external_endpoint=external_endpoint or settings.external_endpoint,
            announce_endpoint=announce_endpoint,
            hold_endpoint=hold_endpoint,
            autoscaled=autoscaled,
        )
        if announce_endpoint:
            arguments.validate_announcement(name, inputs, endpoint)
        self._name, self._owner = name, opts.parent if opts else None
        self._provider = plugin.Provider(name, self, ssh)

        self._declare_cluster(opts.depends_on if opts else None)
        self._declare_nodes(after=self._declare_local_proxy(), is_new=is_new)
        self._ready: list[pulumi.Resource] = [*self._nodes.values()]
        """After these, no API server restarts in this run."""
        if inputs.shared.hardened:
            options = self._options(depends_on=[*self._ready], deleted_with=self._cluster)
            args = inputs.kubelet_verification(self._identity, self._hosts)
            self._ready.append(resources.KubeletVerification(name, args, options))
        classes = self._declare_runtime_classes(autoscaled)
        self._last: list[pulumi.Resource] = [*self._ready, *classes]
        """What a destroy would delete first."""
        self._set_outputs()
        if inputs.shared.network == "routed":
            self.network_check = self.check_network()
        self._autoscales = bool(autoscaled)
        if not defer_add_ons:
            self.install_add_ons(pods_run=bool(self.network_check))
        if not defer_groups:
            self.bind_groups()
        if not defer_guard:
            self.guard()
        self.register_outputs({})

    def guard(self, after: Sequence[pulumi.Resource] = (), *, removals: Sequence[str] = ()) -> None:
        """Declares the destroy guard, and the revocation of earlier kubeconfigs. With `defer_guard`, call this once.

        Args:
            after: The resources that a refused destroy must leave in place, besides the cluster. They get a new
                kubeconfig before the earlier one is revoked.
            removals: Words for what this run deletes with the kubeconfig in state. If there are any, the end of a
                revocation or of a rotation of the CAs waits for the next run.
        """
        inputs = self._inputs
        self._declare_revocation(after, removals)
        roster = {
            name: compact.as_one_line(
                Args(specs.Member, **inputs.checked_member(name, host), machine_id=inputs.machines[name].id)
            )
            for name, host in self._hosts.items()
        }
        self._last += self._declare_ca_rotation([*self._last, *after], removals)
        args = Args(specs.DestroyCheckSpec, cluster_id=detached(self._identity.cluster_id), roster=roster)
        check = resources.DestroyCheck(self._name, args, self._options(depends_on=[*_shortened(self._last), *after]))
        protect = inputs.settings.protect
        DestroyGuard(f"{self._name}.protect", guarded=[check, *after], enabled=protect, parent=self._owner)

    def check_network(self, after: Sequence[pulumi.Resource] = ()) -> pulumi.Resource:
        """Declares a test of pod traffic, Services and DNS that runs whenever a node has joined.

        With the routed network it is declared automatically. With any other network, call this once.

        Args:
            after: The resources that install the pod network.
        """
        args = Args(
            specs.NetworkCheckSpec,
            cluster_id=detached(self._identity.cluster_id),
            version=self._inputs.settings.version,
            settings=self._inputs.shared_input,
            roster={
                name: compact.as_one_line(self._inputs.checked_member(name, host)) for name, host in self._hosts.items()
            },
            joins={name: detached(node.join_id.apply(lambda it: it or "")) for name, node in self._nodes.items()},
        )
        options = self._options(depends_on=[*_shortened(self._ready), *after], deleted_with=self._cluster)
        self._last.append(check := resources.NetworkCheck(self._name, args, options))
        return check

    def install_add_ons(
        self, after: Sequence[pulumi.Resource] = (), *, pods_run: bool = True, network_enforces: bool | None = None
    ) -> list[pulumi.Resource]:
        """Declares `dns`, `networkPolicy`, `metricsServer` and `localStorage`. With `defer_add_ons`, call this once.

        Args:
            after: The resources that install the pod network.
            pods_run: Whether pods can run once those exist. If so, the add-ons wait for theirs.
            network_enforces: Whether the pod network enforces NetworkPolicies; by default, if it is Calico or Cilium.
        """
        if network_enforces is None:
            network_enforces = self._inputs.shared.network in ("calico", "cilium")
        shared = Args(
            AddOnSpec,
            cluster_id=detached(self._identity.cluster_id),
            control_planes=detached(self._control_planes),
            waits=pods_run,
        )
        options = self._options(depends_on=[*_shortened(self._last), *after], deleted_with=self._cluster)
        declared = add_ons.declare(
            self._name, self._inputs, shared, options, autoscales=self._autoscales, network_enforces=network_enforces
        )
        self._last += declared
        return declared

    def bind_groups(self, after: Sequence[pulumi.Resource] = ()) -> None:
        """Declares the role bindings of `oidc.groups`. With `defer_groups`, call this once.

        Args:
            after: The resources that create the roles and namespaces which the bindings refer to.
        """
        settings = self._inputs.settings.oidc
        grants = [
            Args(specs.Grant, group=group, role=role, namespace=namespace or None)
            for group, role, namespace in (audit_oidc.grants(settings) if settings else ())
        ]
        if grants:
            args = Args(
                specs.GroupBindingsSpec,
                cluster_id=self._identity.cluster_id,
                control_planes=self._control_planes,
                grants=grants,
            )
            options = self._options(depends_on=[*self.handle.nodes, *after], deleted_with=self._cluster)
            resources.GroupBindings(self._name, args, options)

    def rotate_join_token(
        self,
        *,
        revision: int = 1,
        restart: bool = False,
        publish: pulumi.Input[str] = "",
        config: pulumi.Input[str] | None = None,
    ) -> pulumi.Resource:
        """Has the control planes issue a join token for autoscaled nodes every 12 hours, which expires after 24.

        The current one is in the Secret `cluster-autoscaler-join-token`. Call this at most once.

        Args:
            revision: Change it to revoke every token at once.
            restart: Whether each new token restarts the autoscaler, which reads it only when it starts.
            publish: A bash script that a control plane runs as root for each new token, which is in `$token`. It puts
                the token where new machines read it, and runs again until it succeeds.
            config: In place of `publish`: a text that the Secret also gets, as `cloud-config`, with each new token
                where it says `slipway-current-join-token`.
        """
        joins = {name: self._nodes[name].join_id.apply(lambda it: it or "") for name in self._control_planes}
        args = Args(
            TokenRotationSpec,
            cluster_id=self._identity.cluster_id,
            control_planes=self._control_planes,
            joins=joins,
            revision=revision,
            restart=restart,
            publish=publish,
            config=None if config is None else pulumi.Output.secret(config),
        )
        return resources.TokenRotation(self._name, args, self._options(deleted_with=self._cluster))

    def disruption(
        self, node: str, after: Sequence[pulumi.Resource] = ()
    ) -> tuple[Args[specs.NodeSpec], pulumi.ResourceOptions]:
        """Returns a node's inputs, and the options for a resource of Slipway's plugin that takes it out of service.

        Such a resource follows every node, and takes turns with the others of its kind.

        Args:
            node: The node's name.
            after: More resources to wait for.
        """
        options = self._options(depends_on=[*_shortened(self._ready), *after], deleted_with=self._cluster)
        return detached(self._node_inputs[node]), options

    def _options(self, **options: Any) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(parent=self, provider=self._provider, **options)

    def _declare_cluster(self, depends_on: object) -> None:
        """Declares the Identity, a Host for each machine, and the Cluster."""
        inputs = self._inputs
        self._identity = resources.Identity(self._name, inputs.identity(), self._options(depends_on=depends_on or []))
        self._hosts = {
            name: resources.Host(
                f"{self._name}-{name}",
                inputs.host(name, self._identity),
                self._options(depends_on=[self._identity], ignore_changes=inputs.ignored(name, effects.HOST)),
                unread="" if inputs.settings.pod_cidr_ipv6 else "private_address_ipv6",
            )
            for name in inputs.machines
        }
        # The guard comes last, and a run may fail before it.
        options = self._options(depends_on=list(self._hosts.values()), protect=inputs.settings.protect or None)
        self._cluster = resources.Cluster(self._name, inputs.cluster(self._identity, self._hosts), options)
        self._control_planes = {
            name: inputs.access(name, self._hosts[name])
            for name in sorted(self._hosts)
            if inputs.is_control_plane(name)
        }

    def _declare_local_proxy(self) -> list[pulumi.CustomResource]:
        """It comes before the Nodes, so every proxy has dropped a control plane before that one leaves."""
        inputs = self._inputs
        self._api_servers: pulumi.Input[Sequence[str]] = ()
        if not inputs.settings.local_proxy:
            return []
        addresses = pulumi.Output.all(*(self._hosts[name].private_address for name in self._control_planes))
        self._api_servers = addresses.apply(lambda known: servers_at(known, inputs.settings))
        in_service = {name: host for name, host in self._hosts.items() if not inputs.nodes[name].in_maintenance}
        args = Args(
            LocalProxySpec,
            cluster_id=self._identity.cluster_id,
            control_planes=self._control_planes,
            servers=self._api_servers,
            nodes={name: detached(inputs.access(name, host)) for name, host in in_service.items()},
        )
        options = self._options(depends_on=[self._cluster], deleted_with=self._cluster)
        return [resources.LocalProxy(self._name, args, options)]

    def _declare_nodes(self, after: list[pulumi.CustomResource], *, is_new: bool) -> None:
        """No node depends on another of its role: the provider orders them, so any one can come or go alone."""
        # State lists every dependency, and a worker follows the Cluster through the control planes.
        of_cluster = detached(
            Args(
                specs.ClusterOfNode,
                cluster_id=self._identity.cluster_id,
                endpoint=self._cluster.endpoint,
                authority_hash=self._cluster.authority_hash,
                control_planes={name: compact.as_one_line(access) for name, access in self._control_planes.items()},
                api_servers=self._api_servers if self._inputs.settings.local_proxy else None,
            )
        )
        self._node_inputs: dict[str, Args[specs.NodeSpec]] = {}

        def declare(name: str, after: Sequence[pulumi.Input[pulumi.Resource]], early: bool = False) -> resources.Node:
            self._node_inputs[name] = self._inputs.node(name, self._hosts[name], of_cluster)
            args = Args(specs.NodeSpec, **self._node_inputs[name], joins_early=early or None)
            # Without delete_before_replace, a replacement would join and then be reset by its predecessor's removal.
            options = self._options(
                depends_on=list(after),
                deleted_with=self._cluster,
                delete_before_replace=True,
                ignore_changes=self._inputs.ignored(name, effects.NODE),
            )
            unread = "" if name in self._control_planes else "certificates_expire"
            return resources.Node(f"{self._name}-{name}", args, options, unread)

        self._nodes = {name: declare(name, [self._cluster, *after]) for name in self._control_planes}
        workers = sorted(self._hosts.keys() - self._nodes.keys())
        early = is_new and self._may_join_early(workers)
        before = list(map(plugin.stand_in, [self._cluster, *after] if early else self._nodes.values()))
        self._nodes |= {name: declare(name, before, early) for name in workers}

    def _may_join_early(self, workers: Sequence[str]) -> bool:
        """Whether a new cluster's workers need only the Cluster, which has started their certificates' approver.

        They never wait for a Node in the provider, where they could use up `--parallel` before that one has begun.
        """
        inputs = self._inputs
        has_scripts = any(inputs.host_settings[name].post_join_script for name in self._control_planes)
        return len(workers) <= _MOST_EARLY_WORKERS and not (inputs.settings.adopt or has_scripts)

    def _declare_ca_rotation(self, after: Sequence[pulumi.Resource], removals: Sequence[str]) -> list[pulumi.Resource]:
        """It comes last, so that a run which is killed leaves no provider with a kubeconfig that is refused."""
        if self._inputs.settings.ca.revision == 1:
            return []
        shared = detached(self._inputs.cluster(self._identity, self._hosts))
        issued = self._cluster.ca_revision.apply(lambda it: it or 1)
        args = Args(specs.CaRotationSpec, **shared, issued=issued, removals=removals or None)
        return [resources.CaRotation(self._name, args, self._options(depends_on=after, deleted_with=self._cluster))]

    def _declare_runtime_classes(self, autoscaled: Iterable[HostSettings]) -> list[resources.RuntimeClasses]:
        classes = {
            name: Args(specs.RuntimeClass, overhead=runtime.overhead or None)
            for host in (*self._inputs.host_settings.values(), *map(self._inputs.settings.under, autoscaled))
            for name, runtime in host.containerd.runtimes.items()
            if runtime.runtime_class
        }
        if not classes:
            return []
        args = Args(
            specs.RuntimeClassesSpec,
            cluster_id=self._identity.cluster_id,
            control_planes=self._control_planes,
            classes=classes,
        )
        options = self._options(depends_on=self._ready, deleted_with=self._cluster)
        return [resources.RuntimeClasses(self._name, args, options)]

    def _declare_revocation(self, after: Sequence[pulumi.Resource], removals: Sequence[str]) -> None:
        if (revision := self._inputs.settings.kubeconfig_revision) > 1:
            args = Args(
                specs.RevocationSpec,
                cluster_id=self._identity.cluster_id,
                control_planes=self._control_planes,
                revision=revision,
                group=self._cluster.admin_group,
                removals=removals or None,
            )
            options = self._options(depends_on=[*self._last, *after], deleted_with=self._cluster)
            self._last.append(resources.Revocation(self._name, args, options))

    def _set_outputs(self) -> None:
        settings, cluster = self._inputs.settings, self._cluster
        self.kubeconfig = pulumi.Output.secret(cluster.kubeconfig)
        self.endpoint = cluster.url
        shown = (self.endpoint, self._inputs.name)
        self.oidc_kubeconfig = oidc.kubeconfig(self.kubeconfig, settings.oidc, *shown) if settings.oidc else None
        self.nodes = {name: self._summary(name) for name in self._hosts}
        expiries = [cluster.kubeconfig_expires, cluster.authority_expires]
        expiries += [self._nodes[name].certificates_expire for name in self._control_planes]
        # A run with `--target` may leave the Cluster uncreated.
        known = pulumi.Output.all(*expiries).apply(lambda dates: [date for date in dates if date])
        self.certificates_expire = known.apply(lambda dates: min(dates, default=""))
        self.handle = ClusterHandle(
            name=self._name,
            kubeconfig=self.kubeconfig,
            identity=self._identity.cluster_id,
            pod_cidr=settings.pod_cidr,
            service_cidr=settings.service_cidr,
            pod_cidr_ipv6=settings.pod_cidr_ipv6,
            service_cidr_ipv6=settings.service_cidr_ipv6,
            endpoint=cluster.endpoint,
            api_servers=self._api_servers,
            authority_hash=cluster.authority_hash,
            nodes=list(self._last),
            owner=cluster,
        )

    def _summary(self, name: str) -> dict[str, pulumi.Input[str]]:
        """One node, as the stack's outputs show it."""
        host, node = self._hosts[name], self._nodes[name]
        summary: dict[str, Any] = {
            "role": self._inputs.nodes[name].role,
            "address": self._inputs.machines[name].address,
            "privateAddress": host.private_address,
        }
        if self._inputs.settings.pod_cidr_ipv6:
            summary["privateAddressIpv6"] = host.private_address_ipv6
        return summary | {"podCidr": node.pod_cidr, "version": node.version}


def _shortened(dependencies: Sequence[pulumi.Resource]) -> list[pulumi.Resource]:
    """Without the Nodes, if another of these resources follows them all."""
    is_implied = any(isinstance(each, resources.KubeletVerification | resources.NetworkCheck) for each in dependencies)
    return [each for each in dependencies if not (is_implied and isinstance(each, resources.Node))]
