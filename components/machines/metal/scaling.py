"""Metal's part of the autoscaler: its configuration file, and the BGP sessions of the devices that it makes."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import pulumi
import pulumi_kubernetes as k8s

from slipway.components import workloads
from slipway.components.autoscaler import NodeGroup, NodeGroups, deployment
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines.metal import autoscaled_peers
from slipway.components.machines.metal.project import MetalProject
from slipway.components.machines.metal.resources import MetalAutoscaledDevices
from slipway.components.network import provider
from slipway.host import user_data
from slipway.rendering import render
from slipway.settings.cluster import Cluster
from slipway.settings.metal import FIXED_LABEL, METADATA_SERVICE, PRIVATE_NETWORK, PROVIDER_PREFIX, DeviceOptions, Metal
from slipway.settings.pools import AUTOSCALED, Pool

_RESERVATIONS = {"next-available": "require", "prefer": "prefer"}


def _section(metal: Metal, cluster: Cluster, name: str, pool: Pool, known: Mapping[str, Any]) -> dict[str, str]:
    """Returns a pool's section of the autoscaler's cloud config. Sections inherit nothing, so each is complete."""
    bootstrap = user_data.NodeBootstrapConfig(
        settings=cluster,
        authority_hash=known["authority_hash"],
        labels={**pool.own_labels(name), "pool": name},
        taints=pool.taints,
        private_network=PRIVATE_NETWORK,
        provider_prefix=PROVIDER_PREFIX,
        routers=known["routers"],
        api_servers=known["api_servers"],
        metadata_service=METADATA_SERVICE,
        pool=pool,
    )
    script = user_data.script(
        bootstrap, token="{{.BootstrapTokenID}}.{{.BootstrapTokenSecret}}", endpoint="{{.APIServerEndpoint}}"
    )
    options = metal.device(pool.cloud_options(DeviceOptions))
    section = {
        "cluster-name": known["cluster_names"][name],
        "project-id": known["project_id"],
        "api-server-endpoint": known["endpoint"],
        "metro": metal.metro,
        "plan": (pool.size or metal.size).lower(),
        "os": options.operating_system,
        "billing": options.billing_cycle,
        "reservation": _RESERVATIONS.get(options.hardware_reservation_id or ""),
        "hostname-pattern": "{{.NodeGroup}}-{{.RandString8}}",
        "cloudinit": base64.b64encode(script.encode()).decode(),
    }
    return {key: value for key, value in section.items() if value}


def _grant_apply(cluster: ClusterHandle, parent: pulumi.Resource, template: autoscaled_peers.Template) -> None:
    name, options = "cluster-autoscaler-bgp", provider.options(cluster, parent)
    verbs = ["create", "patch"] if template.group else ["patch"]
    rule: k8s.rbac.v1.PolicyRuleArgsDict = {
        "api_groups": [template.group],
        "resources": [template.resource],
        "verbs": verbs,
    }
    k8s.rbac.v1.ClusterRole(name, metadata={"name": name}, rules=[rule], opts=options)
    k8s.rbac.v1.ClusterRoleBinding(
        name,
        metadata={"name": name},
        role_ref={"api_group": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
        subjects=[{"kind": "ServiceAccount", "name": "cluster-autoscaler", "namespace": workloads.NAMESPACE}],
        opts=options,
    )


def node_groups(
    *,
    cluster: ClusterHandle,
    settings: Cluster,
    project: MetalProject,
    pools: Mapping[str, Pool],
    owners: Mapping[str, MetalAutoscaledDevices],
    routers: pulumi.Input[Sequence[str]],
    open_sessions: bool,
    own_peer: autoscaled_peers.Template | None = None,
) -> NodeGroups:
    """Describes the autoscaled pools to the autoscaler.

    `routers` are those that a new device needs a route to, and `own_peer` is applied for its Node.
    """

    def config(known: Mapping[str, Any]) -> str:
        sections = {name: _section(project.settings, settings, name, pool, known) for name, pool in pools.items()}
        # The project and the endpoint are read from `default` alone, which need not be a pool.
        shared = {
            key: next(iter(sections.values()))[key] for key in ("cluster-name", "project-id", "api-server-endpoint")
        }
        return render("metal/cloud-config", sections={"default": shared} | sections)

    facts = pulumi.Output.all(
        authority_hash=cluster.authority_hash,
        endpoint=cluster.endpoint,
        api_servers=cluster.api_servers,
        project_id=project.id,
        routers=routers,
        cluster_names={name: owner.cluster_name for name, owner in owners.items()},
    )
    if own_peer:
        _grant_apply(cluster, project, own_peer)
    peering = autoscaled_peers.environment(next(iter(AUTOSCALED)), [own_peer] if own_peer else [])
    sidecar = deployment.container("bgp-sessions", project.settings.curl_image, autoscaled_peers.command())
    return NodeGroups(
        provider="equinixmetal",
        groups={
            name: NodeGroup(id=name, min=pool.min or 0, max=pool.max or 0, owner=owners[name])
            for name, pool in pools.items()
        },
        cloud_config=facts.apply(config),
        environment={
            "METAL_AUTH_TOKEN": project.auth_token,
            # The autoscaler ignores nodes with this label, and fails on any other node that has no pool.
            "METAL_CONTROLLER_NODE_IDENTIFIER_LABEL": FIXED_LABEL,
            **(peering if open_sessions else {}),
        },
        sidecars=[sidecar] if open_sessions else [],
        ignore_label=FIXED_LABEL,
        token_in_environment=True,
        blocks_metadata=True,
    )
