"""Creates kube-vip: DaemonSets that announce Services' addresses, and the cloud provider that allocates them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pulumi
import pulumi_kubernetes as k8s

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.network import provider
from slipway.components.network.load_balancer.kube_vip_groups import Group, groups
from slipway.components.network.peering import AddressPool, Peering
from slipway.components.workloads import direct_api
from slipway.settings import load_balancer
from slipway.settings.core.ip_families import is_ipv6
from slipway.settings.core.scalars import seconds
from slipway.settings.load_balancer.addresses import bounds

_NAMESPACE = "kube-system"
_READ = ["get", "list", "watch"]
_Rules = list[tuple[str, list[str], list[str]]]
_SHARED_RULES: _Rules = [
    ("", ["services", "services/status"], [*_READ, "update", "patch"]),
    ("", ["nodes"], _READ),
    ("coordination.k8s.io", ["leases"], [*_READ, "create", "update"]),
]
_SPEAKER_RULES: _Rules = [("", ["endpoints", "pods"], _READ), ("discovery.k8s.io", ["endpointslices"], _READ)]
_ALLOCATOR_RULES: _Rules = [("", ["configmaps"], _READ), ("", ["events"], ["create", "update", "patch"])]


class KubeVip(pulumi.ComponentResource):
    """Runs kube-vip, which allocates LoadBalancer addresses and announces them by BGP or ARP.

    Args:
        name: The Pulumi name of the component.
        cluster: The cluster to run it in.
        pools: The address pools, by name. If there are none, something else must allocate the addresses.
        settings: The `loadBalancer.kubeVip` section. Without it, the defaults apply.
        peering: The routers to announce to by BGP. Without it or `annotations`, addresses are announced by ARP.
        annotations: The prefix of the Node annotations from which each worker reads its BGP peers.
        annotated: The labels of the nodes that have such annotations. With it, the other nodes use `peering`.
        interface: The network interface for ARP. By default each node takes the one whose network holds the address.
        after: Resources to wait for, such as the pod network.
        opts: Pulumi's resource options.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: ClusterHandle,
        pools: Mapping[str, AddressPool],
        settings: load_balancer.KubeVip | None = None,
        peering: Peering | None = None,
        annotations: str | None = None,
        annotated: Mapping[str, str] | None = None,
        interface: str | None = None,
        after: Sequence[pulumi.Resource] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:KubeVip", name, None, opts)
        self._name, self._cluster, self._after = name, cluster, after
        self._settings = settings or load_balancer.KubeVip()
        rbac = self._account(name, _SPEAKER_RULES)
        if annotations:
            bgp = {"bgp_enable": "true", "vip_interface": "lo", "annotation": annotations}
            # Only these nodes get the annotations, and without them kube-vip waits for ever.
            workers = Group({}, {"node-role.kubernetes.io/control-plane": [""]}, ())
            variables = [_field("bgp_routerid", "status.hostIP"), *_variables(bgp)]
            self._speakers(replace(workers, labels=annotated or {}), variables, rbac, name)
        if peering and (annotated or not annotations):
            for group in groups(peering):
                self._speakers(group, self._bgp(group), rbac)
        elif not annotations:
            # Without `vip_interface`, kube-vip takes that of the default route, and exits if there is none.
            chosen = (
                {"vip_interface": interface} if interface else {"vip_interface": "lo", "vip_servicesinterface": "auto"}
            )
            arp = {"vip_arp": "true", "svc_election": "true", **chosen}
            self._speakers(Group({}, {}, ()), _variables(arp), rbac)
        if pools:
            self._allocator(pools)
        self.register_outputs({})

    def _options(self, *after: pulumi.Resource) -> pulumi.ResourceOptions:
        return provider.options(self._cluster, self, [*self._after, *after])

    def _pods_options(self, setting: str, *after: pulumi.Resource) -> pulumi.ResourceOptions:
        """Returns options that ignore a new default image.

        After the first installation, only the setting upgrades it.
        """
        kept = [] if setting in self._settings.model_fields_set else ["spec.template.spec.containers[0].image"]
        return pulumi.ResourceOptions.merge(self._options(*after), pulumi.ResourceOptions(ignore_changes=kept))

    def _metadata(self, name: str) -> k8s.meta.v1.ObjectMetaArgsDict:
        deadline = {"pulumi.com/timeoutSeconds": str(seconds(self._settings.timeout))}
        return {"name": name, "namespace": _NAMESPACE, "annotations": deadline}

    def _account(self, name: str, rules: _Rules) -> pulumi.Resource:
        account = k8s.core.v1.ServiceAccount(
            name, metadata={"name": name, "namespace": _NAMESPACE}, opts=self._options()
        )
        role = k8s.rbac.v1.ClusterRole(
            name,
            metadata={"name": name},
            rules=[
                {"api_groups": [group], "resources": resources, "verbs": verbs}
                for group, resources, verbs in _SHARED_RULES + rules
            ],
            opts=self._options(),
        )
        return k8s.rbac.v1.ClusterRoleBinding(
            name,
            metadata={"name": name},
            role_ref={"api_group": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            subjects=[{"kind": "ServiceAccount", "name": name, "namespace": _NAMESPACE}],
            opts=self._options(account, role),
        )

    def _bgp(self, group: Group) -> list[Any]:
        """Returns the environment variables that configure BGP.

        The kubelet fills each `$(password_n)` in, so peers show in a preview and passwords do not.
        """
        peers, passwords = [], {}
        for index, session in enumerate(group.sessions):
            peer, reference = session.peer, ""
            if peer.password is not None:
                passwords[f"password_{index}"] = pulumi.Output.secret(peer.password)
                reference = f"$(password_{index})"
            fields = pulumi.Output.all(peer.address, peer.asn, reference, peer.multihop)
            peers.append(fields.apply(lambda it: f"{_host(it[0])}:{int(it[1])}:{it[2]}:{str(bool(it[3])).lower()}"))
        variables: list[Any] = [_field("bgp_routerid", "status.hostIP")]
        if passwords:
            # A new password makes a Secret with a new name, which restarts the pods.
            secret = k8s.core.v1.Secret(
                self._name + group.suffix,
                metadata={"namespace": _NAMESPACE},
                string_data=passwords,
                immutable=True,
                opts=self._options(),
            )
            for key in passwords:
                variables.append(
                    {"name": key, "value_from": {"secret_key_ref": {"name": secret.metadata.name, "key": key}}}
                )
        sources = [session.peer.source_address for session in group.sessions if session.peer.source_address is not None]
        return variables + _variables(
            {
                "bgp_enable": "true",
                "vip_interface": "lo",
                "bgp_as": pulumi.Output.from_input(group.sessions[0].local_asn).apply(lambda asn: str(int(asn))),
                "bgp_peers": pulumi.Output.all(*peers).apply(",".join),
                **({"bgp_sourceip": sources[0]} if sources else {}),
            }
        )

    def _speakers(self, group: Group, variables: list[Any], rbac: pulumi.Resource, name: str = "") -> None:
        name = name or self._name + group.suffix
        shared = _variables({"svc_enable": "true", "cp_enable": "false", "cp_namespace": _NAMESPACE})
        container = {
            "name": "kube-vip",
            "image": self._settings.image,
            # Without a metrics port, a node that changes groups can run two pods for a moment.
            "args": ["manager", "--prometheusHTTPServer="],
            # A host without a default route cannot reach the API's Service.
            "env": [_field("vip_nodename", "spec.nodeName"), *shared, *variables, *direct_api(self._cluster.endpoint)],
            "security_context": {"capabilities": {"add": ["NET_ADMIN", "NET_RAW"], "drop": ["ALL"]}},
        }
        pod = {
            "service_account_name": self._name,
            "host_network": True,
            "priority_class_name": "system-node-critical",
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
        }
        if expressions := [{"key": key, "operator": op, "values": values} for key, op, values in group.requirements]:
            terms = {"node_selector_terms": [{"match_expressions": expressions}]}
            pod["affinity"] = {"node_affinity": {"required_during_scheduling_ignored_during_execution": terms}}
        spec = _workload("kube-vip", name, pod)
        k8s.apps.v1.DaemonSet(name, metadata=self._metadata(name), spec=spec, opts=self._pods_options("image", rbac))

    def _allocator(self, pools: Mapping[str, AddressPool]) -> None:
        """Declares kube-vip's cloud provider, which has one list of addresses for all namespaces.

        A Service gets an address from a pool without `autoAssign` only by asking for that address.
        """
        name = f"{self._name}-cloud-provider"
        blocks = [block for pool in pools.values() if pool.auto_assign for block in pool.addresses]
        ranges = pulumi.Output.all(*blocks).apply(lambda known: ",".join("{}-{}".format(*bounds(b)) for b in known))
        config = k8s.core.v1.ConfigMap(
            name,
            metadata={"name": "kubevip", "namespace": _NAMESPACE},
            data={"range-global": ranges} if blocks else {},
            opts=self._options(),
        )
        container = {
            "name": "cloud-provider",
            "image": self._settings.cloud_provider_image,
            "command": ["/kube-vip-cloud-provider", f"--leader-elect-resource-name={name}"],
        }
        pod = {
            "service_account_name": name,
            "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}],
            "containers": [container],
        }
        k8s.apps.v1.Deployment(
            name,
            metadata=self._metadata(name),
            spec=_workload("kube-vip-cloud-provider", name, pod),
            opts=self._pods_options("cloud_provider_image", config, self._account(name, _ALLOCATOR_RULES)),
        )


def _host(address: str) -> str:
    return f"[{address}]" if is_ipv6(address) else address


def _variables(values: Mapping[str, pulumi.Input[str]]) -> list[Any]:
    return [{"name": name, "value": value} for name, value in values.items()]


def _field(name: str, path: str) -> dict[str, Any]:
    return {"name": name, "value_from": {"field_ref": {"field_path": path}}}


def _workload(program: str, instance: str, pod: Mapping[str, Any]) -> Any:
    labels = {"app.kubernetes.io/name": program, "app.kubernetes.io/instance": instance}
    return {"selector": {"match_labels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
