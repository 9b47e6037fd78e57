"""Declares the add-ons that come with a kubeadm cluster."""

import pulumi

from slipway.components import resources
from slipway.components.cluster.inputs import ClusterInputs
from slipway.components.plugin import Args
from slipway.components.values import as_input
from slipway.contract import add_ons as specs
from slipway.host.files.kubeadm_config import image_settings
from slipway.settings.cluster import Cluster, add_ons_validation
from slipway.settings.cluster.add_ons import Dns, PolicyMode
from slipway.settings.nodes import parse_taint


def declare(
    name: str,
    inputs: ClusterInputs,
    shared: Args[specs.AddOnSpec],
    opts: pulumi.ResourceOptions,
    *,
    autoscales: bool,
    network_enforces: bool,
) -> list[pulumi.Resource]:
    settings = inputs.settings
    declared: list[pulumi.Resource] = []
    dns = settings.dns
    if add_ons_validation.has_coredns(settings) and (settings.hardened is not False or dns != Dns()):
        taints = ([parse_taint(each) for each in node.taints] for node in inputs.nodes.values())
        open_nodes = sum(all(taint["effect"] == "PreferNoSchedule" for taint in own) for own in taints)
        dns_args = Args(
            specs.ClusterDnsSpec,
            **shared,
            settings=as_input(dns) | {"nodeCache": dns.node_cache and dns.node_cache.model_dump()},
            budget=open_nodes > 1 or None,
            cache_addresses=add_ons_validation.cache_addresses(settings) if dns.node_cache else None,
        )
        declared.append(resources.ClusterDns(name, dns_args, opts))
    if (mode := _policy_mode(settings, network_enforces=network_enforces)) != "external":
        enforcer = Args(
            specs.Enforcer,
            image=settings.network_policy.image,
            images=image_settings(settings) or None,
            has_dns_cache=bool(dns.node_cache) or None,
        )
        policy_args = Args(
            specs.PolicyEnforcementSpec,
            **shared,
            version=settings.version,
            enforcer=enforcer if mode == "enforce" else None,
        )
        # A new version restarts the enforcer on every node.
        held = pulumi.ResourceOptions(ignore_changes=["version"] if settings.upgrade.canaries else None)
        declared.append(resources.PolicyEnforcement(name, policy_args, pulumi.ResourceOptions.merge(opts, held)))
    if metrics := settings.metrics_server:
        declared.append(
            resources.MetricsServer(name, Args(specs.MetricsServerSpec, **shared, image=metrics.image), opts)
        )
    if storage := settings.local_storage:
        storage_args = Args(
            specs.LocalStorageSpec,
            **shared,
            # With the images, so that a release with newer ones shows them as a change.
            settings=storage.model_dump(),
            nodes={key: "" if machine.id is None else machine.id for key, machine in inputs.machines.items()},
            autoscales=autoscales or None,
        )
        declared.append(resources.LocalStorage(name, storage_args, opts))
    return declared


def _policy_mode(settings: Cluster, *, network_enforces: bool) -> PolicyMode:
    if settings.network_policy.mode:
        return settings.network_policy.mode
    if network_enforces or settings.hardened is False:
        return "external"
    return "enforce" if settings.network in (None, "routed") else "warn"
