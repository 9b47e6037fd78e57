"""Hetzner's part of the autoscaler: its node groups, its configuration, and the user data of its servers."""

import json
from collections.abc import Mapping
from typing import Any

import pulumi

from slipway.components.autoscaler import NodeGroup, NodeGroups, deployment
from slipway.components.cluster import api_resource
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines.hetzner.network import HetznerNetwork
from slipway.components.machines.hetzner.resources import AutoscaledServers
from slipway.components.machines.hetzner.server import PROVIDER_PREFIX
from slipway.components.machines.hetzner.site import HetznerSite
from slipway.components.plugin import Args
from slipway.contract.autoscaler import TOKEN_PLACEHOLDER
from slipway.contract.hetzner import AutoscaledServersSpec
from slipway.host import user_data
from slipway.host.files import hetzner as host_files
from slipway.settings.cluster import Cluster
from slipway.settings.hetzner import METADATA_SERVICE, Hetzner
from slipway.settings.hetzner.groups import Group
from slipway.settings.nodes import parse_taint
from slipway.settings.pools import POOL_LABEL, Pool

USER_DATA_LIMIT = 32 * 1024
_SECRET_LIMIT = 1_000_000
# They take as much room as the real ones, which a first preview does not know.
_EXAMPLES = {"authority_hash": "sha256:" + bytes(range(0, 256, 8)).hex(), "endpoint": "10.100.100.254:6443"}


def _join_script(hetzner: Hetzner, cluster: Cluster, name: str, pool: Pool, known: Mapping[str, Any]) -> str:
    bootstrap = user_data.NodeBootstrapConfig(
        settings=cluster,
        authority_hash=known["authority_hash"],
        labels=pool.own_labels(name),
        taints=pool.taints,
        private_network=str(hetzner.subnet),
        provider_prefix=PROVIDER_PREFIX,
        metadata_service=METADATA_SERVICE,
        pool=pool,
    )
    first = host_files.private_network(hetzner, public=hetzner.public_addresses)
    script = user_data.packed_script(bootstrap, token=TOKEN_PLACEHOLDER, endpoint=known["endpoint"], first=first)
    if len(script) > USER_DATA_LIMIT:
        raise pulumi.RunError(
            f"This edit is refused: a server of the pool {name} needs {len(script):,} bytes of user data to join, "
            f"compressed, and Hetzner takes {USER_DATA_LIMIT:,}.\n"
            "Make the `files` and the scripts of the pool and of the cluster smaller: let a `preJoinScript` download "
            "the large ones, or put them into a snapshot and use that as the pool's image."
        )
    return script


def _config(
    hetzner: Hetzner, cluster: Cluster, pools: Mapping[str, Pool], groups: Mapping[str, Group], known: Mapping[str, Any]
) -> str:
    """Returns the autoscaler's configuration. Its labels and taints only tell it what a new node would be like."""
    scripts = {name: _join_script(hetzner, cluster, name, pool, known) for name, pool in pools.items()}

    def node_config(key: str, group: Group) -> dict[str, Any]:
        pool = pools[group.pool]
        runtimes = cluster.on_host(pool.containerd).containerd.labels
        return {
            "cloudInit": scripts[group.pool],
            "labels": {"kubernetes.io/os": "linux", **pool.own_labels(group.pool), **runtimes},
            "taints": list(map(parse_taint, pool.taints)),
            "placementGroup": known["placement_groups"][key],
            "imagesForArch": {group.architecture: group.image},
        }

    config = {
        # Release 1.33 reads only these images, and validation sees to it that they are right for every pool.
        "imagesForArch": {group.architecture: group.image for group in groups.values()},
        "nodeConfigs": {f"{key}-{known['identity']}": node_config(key, group) for key, group in groups.items()},
    }
    if len(text := json.dumps(config)) > _SECRET_LIMIT:
        raise pulumi.RunError(
            f"This edit is refused: the autoscaler's configuration for {len(groups)} node groups takes {len(text):,} "
            f"bytes, and a Secret holds about {_SECRET_LIMIT:,}.\nUse fewer autoscaled pools, or fewer locations."
        )
    return text


def placement_groups(site: HetznerSite, groups: Mapping[str, Group]) -> dict[str, pulumi.CustomResource]:
    return {key: site.placement_group(f"autoscaled-{key}") for key in groups}


def node_groups(
    *,
    cluster: ClusterHandle,
    settings: Cluster,
    site: HetznerSite,
    network: HetznerNetwork,
    pools: Mapping[str, Pool],
    groups: Mapping[str, Group],
) -> NodeGroups:
    """Describes the autoscaled pools to the autoscaler."""
    hetzner, placed = site.settings, placement_groups(site, groups)
    # This refuses what is too large before any server is made.
    _config(hetzner, settings, pools, groups, {**_EXAMPLES, "identity": "", "placement_groups": dict.fromkeys(groups)})
    facts = pulumi.Output.all(
        authority_hash=cluster.authority_hash,
        endpoint=cluster.endpoint,
        identity=site.identity,
        placement_groups={key: each.id for key, each in placed.items()},
    )

    def declare(key: str, group: Group) -> NodeGroup:
        # The autoscaler claims every server of the project that has this name in a label.
        name = pulumi.Output.concat(key, "-", site.identity)
        args = Args(
            AutoscaledServersSpec,
            **api_resource.access(cluster),
            token=site.token,
            identity=site.identity,
            group=name,
            name=group.pool,
            name_prefix=pulumi.Output.concat(name, "-"),
            version=settings.version,
            drain_timeout=settings.upgrade.drain_timeout,
        )
        owner = AutoscaledServers(f"hetzner-{key}", args, api_resource.options(cluster, None, [placed[key]]))
        spec = pulumi.Output.concat(f"{group.size}:{group.location}:", name)
        return NodeGroup(id=spec, min=group.min, max=group.max, owner=owner, pool=group.pool)

    environment: dict[str, pulumi.Input[str] | None] = {
        "HCLOUD_TOKEN": site.token,
        "HCLOUD_CLUSTER_CONFIG_FILE": deployment.CONFIG_FILE,
        "HCLOUD_NETWORK": network.id.apply(str),
        # Without a key, Hetzner would mail a password for root.
        "HCLOUD_SSH_KEY": site.ssh_key.id,
        "HCLOUD_PUBLIC_IPV4": str(hetzner.public_addresses).lower(),
        "HCLOUD_PUBLIC_IPV6": "false",
        # The API refuses a firewall for a server without a public interface.
        "HCLOUD_FIREWALL": network.firewall.id if hetzner.public_addresses else None,
    }
    return NodeGroups(
        provider="hetzner",
        groups={key: declare(key, group) for key, group in groups.items()},
        cloud_config=facts.apply(lambda known: _config(hetzner, settings, pools, groups, known)),
        environment={key: value for key, value in environment.items() if value is not None},
        flags={"balance-similar-node-groups": "true", "balancing-label": POOL_LABEL},
        token_in_config=True,
        blocks_metadata=True,
    )
