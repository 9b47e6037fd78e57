"""Creates the autoscaler: its RBAC objects, its Secrets, its Deployment, and a record of each pool's Nodes."""

from collections.abc import Sequence

import pulumi
import pulumi_kubernetes as k8s
from pulumi_kubernetes.core import v1 as core

from slipway.components import resources, workloads
from slipway.components.autoscaler import rbac
from slipway.components.autoscaler.groups import NodeGroups
from slipway.components.cluster import api_resource
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.network import provider, waits
from slipway.components.plugin import Args
from slipway.components.workloads import CONTROL_PLANE, NAMESPACE
from slipway.contract.autoscaler import CONFIG_KEY, TOKEN_SECRET, NodePoolSpec, PoolRosterSpec
from slipway.contract.cluster_api import ReportedGroup
from slipway.settings.autoscaler import Autoscaler
from slipway.settings.core.scalars import seconds

CONFIG_FILE = f"/config/{CONFIG_KEY}"
_NAME = "cluster-autoscaler"
_CONFIG, _ENVIRONMENT = f"{_NAME}-cloud-config", f"{_NAME}-environment"


class ClusterAutoscaler(pulumi.ComponentResource):
    """Runs Kubernetes' cluster autoscaler for the node groups of a cloud.

    It runs on a control plane, so it never removes its own node. The component is complete once the autoscaler
    reports every node group.

    Args:
        name: The Pulumi name of the component.
        cluster: The cluster to scale.
        version: The cluster's Kubernetes version, which selects the autoscaler's image.
        cloud: The node groups, and the configuration of the autoscaler's cloud provider.
        settings: The `autoscaler` section. Without it, the defaults apply.
        drain_timeout: How long a node may take to drain when its pool is removed.
        after: Resources to wait for: the cloud controller, the pod network and the join token's rotation.
        opts: Pulumi's resource options.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: ClusterHandle,
        version: str,
        cloud: NodeGroups,
        settings: Autoscaler | None = None,
        drain_timeout: str = "10m",
        after: Sequence[pulumi.Resource] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:ClusterAutoscaler", name, None, opts)
        settings, options = settings or Autoscaler(), provider.options(cluster, self, after)
        first = workloads.account(
            _NAME, cluster_role_rules=rbac.CLUSTER_ROLE_RULES, role_rules=rbac.ROLE_RULES, opts=options
        )
        files = {} if cloud.cloud_config is None else {CONFIG_KEY: cloud.cloud_config}
        # The API stores no empty map, so a Secret without entries would differ in every preview.
        secrets = {_CONFIG: {} if cloud.token_in_config else files, _ENVIRONMENT: cloud.environment}
        first += [workloads.secret(secret, entries, options) for secret, entries in secrets.items() if entries]
        # When a pool is removed, the roster marks its Nodes, then the autoscaler restarts without it, then its Nodes
        # are drained, and then its machines are deleted.
        access = api_resource.access(cluster)
        for pool, groups in cloud.pools.items():
            args = Args(
                NodePoolSpec,
                **access,
                name=pool,
                version=version,
                drain_timeout=drain_timeout,
                ignore_label=cloud.ignore_label,
            )
            owners = api_resource.options(cluster, self, [*(group.owner for group in groups), *after])
            first.append(resources.NodePool(f"{name}-{pool}", args, owners))
        roster = Args(
            PoolRosterSpec,
            **access,
            pools=sorted(cloud.pools),
            ignore_label=cloud.ignore_label,
            blocks_metadata=cloud.blocks_metadata,
        )
        first.append(resources.PoolRoster(name, roster, api_resource.options(cluster, self, [*after, *first])))

        source = core.SecretVolumeSourceArgs(secret_name=TOKEN_SECRET if cloud.token_in_config else _CONFIG)
        config = core.VolumeArgs(name="config", secret=source)
        labels = {"app.kubernetes.io/name": _NAME}
        main, digest = _container(settings, version, cloud), workloads.restarting(files, cloud.environment)
        pod = core.PodTemplateSpecArgs(
            metadata=k8s.meta.v1.ObjectMetaArgs(labels=labels, annotations=digest),
            spec=core.PodSpecArgs(
                service_account_name=_NAME,
                host_network=cloud.host_network or None,
                priority_class_name="system-cluster-critical",
                node_selector={CONTROL_PLANE: ""},
                tolerations=[core.TolerationArgs(operator="Exists", effect="NoSchedule")],
                security_context=core.PodSecurityContextArgs(
                    run_as_non_root=True,
                    run_as_user=65534,
                    seccomp_profile=core.SeccompProfileArgs(type="RuntimeDefault"),
                ),
                containers=[main, *cloud.sidecars],
                volumes=[config] if files else None,
            ),
        )
        deadline = {"pulumi.com/timeoutSeconds": str(seconds(settings.timeout))}
        deployment = k8s.apps.v1.Deployment(
            name,
            metadata=k8s.meta.v1.ObjectMetaArgs(name=_NAME, namespace=NAMESPACE, annotations=deadline),
            spec=k8s.apps.v1.DeploymentSpecArgs(
                replicas=1,
                # With Recreate, no pod with the old token or the old pools is left when the run continues.
                strategy=k8s.apps.v1.DeploymentStrategyArgs(type="Recreate"),
                selector=k8s.meta.v1.LabelSelectorArgs(match_labels=labels),
                template=pod,
            ),
            opts=provider.options(cluster, self, [*after, *first]),
        )
        program = {"command": pulumi.Output.json_dumps([main.image, main.command])}
        # Its pod is ready at once, even if the cloud refuses every request.
        waits.Wait(
            name,
            cluster,
            parent=self,
            depends_on=[deployment],
            workloads=[waits.workload("Deployment", NAMESPACE, _NAME)],
            node_groups=[
                Args(ReportedGroup, id=group.id, min=group.min, max=group.max)
                for _, group in sorted(cloud.groups.items())
            ],
            triggers=[workloads.restarting(program), digest, settings.token_revision],
            timeout=settings.timeout,
            hint=f"See `kubectl --namespace {NAMESPACE} logs deployment/{_NAME}`.",
        )
        self.register_outputs({})


def _from_secret(name: str) -> core.EnvFromSourceArgs:
    return core.EnvFromSourceArgs(secret_ref=core.SecretEnvSourceArgs(name=name))


def container(name: str, image: str, command: Sequence[pulumi.Input[str]]) -> core.ContainerArgs:
    """Returns an unprivileged container for the autoscaler's pod, with the cloud's environment variables."""
    return core.ContainerArgs(
        name=name,
        image=image,
        # The kubelet would take `$(NAME)` for a variable, and `$$` for one dollar sign.
        command=[word.replace("$", "$$") if isinstance(word, str) else word for word in command],
        env_from=[_from_secret(_ENVIRONMENT)],
        security_context=core.SecurityContextArgs(
            allow_privilege_escalation=False, capabilities=core.CapabilitiesArgs(drop=["ALL"])
        ),
    )


def _container(settings: Autoscaler, version: str, cloud: NodeGroups) -> core.ContainerArgs:
    # Without enforce-node-group-min-size, `min` would only stop a pool from shrinking.
    flags = {"cloud-provider": cloud.provider, "enforce-node-group-min-size": "true"}
    flags |= dict(cloud.flags) | settings.flags | settings.extra_args
    flags |= {} if cloud.cloud_config is None else {"cloud-config": CONFIG_FILE}
    groups = [
        pulumi.Output.format("--nodes={}:{}:{}", group.min, group.max, group.id)
        for _, group in sorted(cloud.groups.items())
    ]
    command: list[pulumi.Input[str]] = [
        f"./{_NAME}",
        *(f"--{flag}=" + value for flag, value in sorted(flags.items())),
        *groups,
    ]
    main = container("autoscaler", settings.image_for(version), command)
    main.resources = core.ResourceRequirementsArgs(requests={"cpu": "100m", "memory": "300Mi"})
    sources = {_ENVIRONMENT: cloud.environment, TOKEN_SECRET: cloud.token_in_environment}
    main.env_from = [_from_secret(secret) for secret, is_used in sources.items() if is_used] or None
    if cloud.cloud_config is not None:
        main.volume_mounts = [core.VolumeMountArgs(name="config", mount_path="/config", read_only=True)]
    port = pulumi.Output.from_input(flags.get("address", ":8085")).apply(lambda at: int(at.rpartition(":")[2]))
    main.liveness_probe = core.ProbeArgs(
        http_get=core.HTTPGetActionArgs(path="/health-check", port=port), initial_delay_seconds=30, timeout_seconds=5
    )
    return main
