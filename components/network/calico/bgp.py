"""Creates Calico's BGPConfiguration and BGPPeers, with their filters, passwords and nodes' AS numbers."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import pulumi
import pulumi_kubernetes as k8s

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.network import provider, waits
from slipway.components.network.calico import filters, objects, router_routes
from slipway.components.network.calico.release import CalicoRelease
from slipway.components.network.peering import AddressPool, BgpPeer, Peering
from slipway.settings.calico import Calico, PeerOptions
from slipway.settings.load_balancer.addresses import networks

_CLUSTER_ID = "224.0.0.1"
"""A route reflector's cluster ID has the form of an IPv4 address, and is never used as one."""


def like(name: str, key: str, calico: Calico, router: BgpPeer, node: str) -> objects.Spec:
    """A BGPPeer for `node`, with the Secret and the filter that the CalicoBgpPeers `name` made for its peer `key`."""
    password = None if router.password is None else {"name": f"{name}-{key}", "key": "password"}
    return objects.peer(router, PeerOptions(), node=node, filters=[filters.name_for_routers(calico)], password=password)


class CalicoBgpPeers(pulumi.ComponentResource):
    """Peers Calico with routers: the BGPConfiguration and BGPPeers, with their filter and passwords.

    Any address, AS number, password or pool may be an output. The objects for one node's peer are named `peer.node` and
    are not shared, so removing a node removes exactly those objects.

    Args:
        name: The Pulumi name of the component.
        cluster: The cluster that runs Calico.
        calico: The Calico installation to configure.
        peering: The routers, and the nodes that peer with each.
        pools: The pools of LoadBalancer addresses, by name.
        announce: Whether Calico itself announces the `pools`. Turn it off if Calico only passes on MetalLB's routes.
        hosts_have_routes: Whether the hosts have routes to routers behind a gateway. If not, a DaemonSet adds them.
        after: Further resources to wait for.
        opts: Pulumi's resource options.
    """

    passes_on_pools: bool
    """Whether every router's filter accepts the routes of `pools` that MetalLB gives to Calico."""

    def __init__(
        self,
        name: str,
        *,
        cluster: ClusterHandle,
        calico: CalicoRelease,
        peering: Peering,
        pools: Mapping[str, AddressPool] | None = None,
        announce: bool = True,
        hosts_have_routes: bool = False,
        after: Sequence[pulumi.Resource] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:CalicoBgpPeers", name, None, opts)
        self._name, self._cluster, self._calico = name, cluster, calico.settings
        bgp = self._calico.bgp
        filtered = bool(peering.peers or peering.node_peers) and self._calico.has_filters
        self._leaves_mesh = bool(peering.node_asns) and bgp.node_to_node_mesh is not False
        self._leaves_mesh &= self._calico.filters_by_source
        self._api = self._wait([*calico.ready, *after], filtered or self._leaves_mesh)

        blocks = [block for _, pool in sorted((pools or {}).items()) for block in pool.addresses]
        cidrs = pulumi.Output.all(*blocks).apply(lambda known: [cidr for block in known for cidr in networks(block)])
        # A session must start with the right AS number, and must not leak routes until its filter arrives.
        self._first = [self._configuration(peering.asn, cidrs if blocks and announce else None)]
        self._filters = [filters.name_for_routers(self._calico)] if filtered else []
        if filtered:
            rules = functools.partial(filters.for_routers, self._calico, calico.pod_networks)
            spec = cidrs.apply(lambda known: rules(known, loopback=not announce, ipv6=peering.has_ipv6))
            self._first.append(self._object("BGPFilter", self._filters[0], spec, [self._api]))
        # A peer that is being adopted stays as it runs, without the filter.
        self.passes_on_pools = filtered and bool(blocks) and not announce and not bgp.adopt

        between_nodes = []
        if self._leaves_mesh:
            between_nodes = [self._object("BGPFilter", filters.BETWEEN_NODES, filters.between_nodes(), [self._api])]
        numbers = {node: self._as_number(node, asn, between_nodes) for node, asn in peering.node_asns.items()}
        self._routes: list[router_routes.Route] = []
        for key, router in peering.peers.items():
            self._peer(key, None, router, list(numbers.values()))
        for node, routers in peering.node_peers.items():
            for key, router in routers.items():
                self._peer(key, node, router, [numbers[node]] if node in numbers else [])
        if self._routes and not hosts_have_routes:
            router_routes.declare(name, calico, self._routes, self._options([self._api]))
        self._check_names(peering, loopback=not announce)
        self.register_outputs({})

    def _check_names(self, peering: Peering, *, loopback: bool) -> None:
        ours = [*peering.peers, *(f"{key}.{node}" for node, routers in peering.node_peers.items() for key in routers)]
        ours += ["metallb"] if loopback else []
        bgp = self._calico.bgp
        if unknown := sorted(bgp.peer_names.keys() - set(ours)):
            message = f"calico.bgp.peerNames has {', '.join(unknown)}, but the stack's peers are {', '.join(ours)}."
            if bgp.adopt:
                raise pulumi.RunError(f"{message}\nUse those names as its keys.")
            pulumi.log.warn(f"{message} Correct or remove those entries.", self)
        if bgp.adopt:
            message = "While calico.bgp.adopt is set, adopted peers stay as they run. Remove it after one `pulumi up`."
            pulumi.log.warn(message, self)

    def _wait(self, after: Sequence[pulumi.Resource], filtered: bool) -> pulumi.Resource:
        group, _, version = self._calico.api.partition("/")
        kinds = ["bgpconfigurations", "bgppeers", *(["bgpfilters"] if filtered else [])]
        if group == "projectcalico.org":
            wanted: dict[str, Any] = {"api_services": [f"{version}.{group}"]}
            hint = "Without Calico's API server, set `calico.apiVersion: crd.projectcalico.org/v1`."
        else:
            wanted = {"crds": [f"{kind}.{group}" for kind in kinds]}
            hint = "Calico must use the Kubernetes datastore. If it is older than 3.27, set `calico.version`."
        return waits.Wait(
            self._name, self._cluster, parent=self, depends_on=after, timeout=self._calico.timeout, hint=hint, **wanted
        )

    def _options(self, after: Sequence[pulumi.Resource], **more: Any) -> pulumi.ResourceOptions:
        return provider.options(self._cluster, self, after, **more)

    def _object(self, kind: str, name: str, spec: Any, after: Sequence[pulumi.Resource]) -> pulumi.Resource:
        return objects.declare(self._name, self._calico, kind, name, spec, self._options(after))

    def _configuration(self, asn: pulumi.Input[int], cidrs: pulumi.Output[list[str]] | None) -> pulumi.Resource:
        """Patches the default BGPConfiguration.

        Something else may have created it, so Slipway owns only some fields.
        """
        spec: dict[str, Any] = {"asNumber": asn}
        if self._calico.bgp.node_to_node_mesh is not None:
            spec["nodeToNodeMeshEnabled"] = self._calico.bgp.node_to_node_mesh
        if cidrs is not None:
            spec["serviceLoadBalancerIPs"] = cidrs.apply(lambda known: [{"cidr": cidr} for cidr in known])
        patch = functools.partial(
            k8s.apiextensions.CustomResourcePatch,
            api_version=self._calico.api,
            kind="BGPConfiguration",
            metadata={"name": "default"},
        )
        first = self._api
        if self._calico.api == "projectcalico.org/v3":
            # This API's CRD requires `spec`, which would go with its last owner, and so would refuse a destroy.
            first = patch(f"{self._name}-default-spec", spec={}, opts=self._options([first], retain_on_delete=True))
        # Older stacks hold the whole object, and would otherwise delete it.
        whole = pulumi.Alias(type_=f"kubernetes:{self._calico.api}:BGPConfiguration")
        return patch(f"{self._name}-default", spec=spec, opts=self._options([first], aliases=[whole]))

    def _as_number(self, node: str, asn: pulumi.Input[int], after: Sequence[pulumi.Resource]) -> pulumi.Resource:
        """Sets a node's AS number, once its Node exists.

        Calico keeps a node's settings in annotations of the Node. A patch of a missing Node would create it.

        Calico's own mesh fails such a node: its sessions between AS numbers cross no router, and in 3.32 they expect
        the wrong number. A BGPPeer has neither fault, so the node gets one for all other nodes. It leaves the mesh by
        becoming a route reflector, which disturbs no session between the others.
        """
        present = waits.Wait(
            f"{self._name}.{node}",
            self._cluster,
            parent=self,
            depends_on=[self._api],
            nodes=waits.nodes(names=[node]),
            timeout=self._calico.timeout,
            hint="The names in `nodes` must be those that `kubectl get nodes` shows.",
        )
        annotations: dict[str, pulumi.Input[str]] = {
            "projectcalico.org/ASNumber": pulumi.Output.from_input(asn).apply(lambda known: str(int(known)))
        }
        if self._leaves_mesh:
            annotations["projectcalico.org/RouteReflectorClusterID"] = _CLUSTER_ID
            spec = {"node": node, "peerSelector": "all()", "filters": [filters.BETWEEN_NODES]}
            after = [self._object("BGPPeer", f"slipway-mesh.{node}", spec, [present, *after])]
        return k8s.core.v1.NodePatch(
            f"{self._name}-{node}",
            metadata={"name": node, "annotations": annotations},
            opts=self._options([present, *after]),
        )

    def _peer(self, key: str, node: str | None, router: BgpPeer, after: Sequence[pulumi.Resource]) -> None:
        name = f"{key}.{node}" if node else key
        options = self._calico.bgp.peers.get(key, PeerOptions())
        password = options.password_secret.model_dump() if options.password_secret else None
        after = [*self._first, *after]
        if router.password is not None:
            secret = k8s.core.v1.Secret(
                f"{self._name}-{name}",
                metadata={"name": f"{self._name}-{name}", "namespace": self._calico.node_namespace},
                string_data={"password": pulumi.Output.secret(router.password)},
                opts=self._options([self._api]),
            )
            password = {"name": f"{self._name}-{name}", "key": "password"}
            after.append(secret)
        if password:
            after.append(self._let_calico_read(f"{self._name}-{name}", password["name"]))
        spec = objects.peer(router, options, node=node, filters=self._filters, password=password)
        self._object("BGPPeer", name, spec, after)
        if (gateway := spec.get("reachableBy")) is not None:
            self._routes.append(
                router_routes.Route(
                    peer=key, router=router.address, gateway=gateway, node=node, selector=router.node_selector
                )
            )

    def _let_calico_read(self, name: str, secret: str) -> pulumi.Resource:
        namespace = self._calico.node_namespace
        verbs = ["get", "list", "watch"]
        role = k8s.rbac.v1.Role(
            name,
            metadata={"name": name, "namespace": namespace},
            rules=[{"api_groups": [""], "resources": ["secrets"], "resource_names": [secret], "verbs": verbs}],
            opts=self._options([self._api]),
        )
        return k8s.rbac.v1.RoleBinding(
            name,
            metadata={"name": name, "namespace": namespace},
            role_ref={"api_group": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            subjects=[{"kind": "ServiceAccount", "name": "calico-node", "namespace": namespace}],
            opts=self._options([role]),
        )
