"""Creates Metal's cloud controller, which ties Nodes to devices, and may reserve an address for each Service."""

import json

import pulumi
import pulumi_kubernetes as k8s
from pulumi_kubernetes.core import v1 as core

from slipway.components import workloads
from slipway.components.cluster import api_resource
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines.metal import autoscaled_peers
from slipway.components.machines.metal.project import MetalProject
from slipway.components.machines.metal.resources import MetalControllerAddresses
from slipway.components.network import provider
from slipway.components.plugin import Args
from slipway.components.workloads import CONTROL_PLANE, NAMESPACE, READ, Rule
from slipway.contract.metal import AddressesSpec
from slipway.settings.metal import Metal

_NAME = "cloud-provider-equinix-metal"
_SECRET = "metal-cloud-config"
_WRITE = (*READ, "create", "update", "patch")
_CLUSTER_ROLE_RULES = [
    Rule("", ["namespaces"], ["get"]),
    Rule("", ["nodes"], [*READ, "update", "patch", "delete"]),
    Rule("", ["nodes/status"], ["patch"]),
    Rule("", ["services", "services/status"], [*READ, "update", "patch"]),
    Rule("", ["events"], ["create", "update", "patch"]),
]
_ROLE_RULES = [
    Rule("coordination.k8s.io", ["leases"], _WRITE),
    Rule("", ["configmaps"], READ, ["extension-apiserver-authentication"]),
]
_FOR_METALLB = [
    Rule("", ["configmaps"], ["get", "patch"]),
    Rule("metallb.io", ["ipaddresspools", "bgppeers", "bgpadvertisements"], [*_WRITE, "delete"]),
]


class MetalCloudController(pulumi.ComponentResource):
    """Runs Metal's cloud controller manager, which links Nodes to devices and can reserve addresses for Services.

    Args:
        name: The Pulumi name of the component.
        cluster: The cluster to run it in.
        project: The project that holds the devices.
        load_balancer: The controller's `loadbalancer` setting, such as `kube-vip://`. With it, the controller reserves
            and releases Services' addresses and configures that speaker. Without it, Services are left alone.
        speakers: A label selector for the nodes on which it configures the speaker.
        opts: Pulumi's resource options.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: ClusterHandle,
        project: MetalProject,
        load_balancer: str = "",
        speakers: str = "",
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:MetalCloudController", name, None, opts)
        options = provider.options(cluster, self)
        config = {
            "apiKey": project.auth_token,
            "projectId": project.id,
            "metro": project.settings.metro,
            "localASN": project.asn,
            "loadbalancer": load_balancer,
            "bgpNodeSelector": speakers,
        }
        entries = {"cloud-sa.json": pulumi.Output.from_input(config).apply(json.dumps)}
        rules = _CLUSTER_ROLE_RULES + (_FOR_METALLB if load_balancer.startswith("metallb:") else [])
        after = workloads.account(_NAME, cluster_role_rules=rules, role_rules=_ROLE_RULES, opts=options)
        after.append(workloads.secret(_SECRET, entries, options))
        if load_balancer:
            args = Args(AddressesSpec, **project.access(), **api_resource.access(cluster))
            after.append(MetalControllerAddresses(name, args, project.plugin_options(self, cluster.nodes)))

        labels = {"app.kubernetes.io/name": _NAME}
        pod = core.PodTemplateSpecArgs(
            metadata=k8s.meta.v1.ObjectMetaArgs(labels=labels, annotations=workloads.restarting(entries)),
            spec=_pod(project.settings, cluster.endpoint, speakers if load_balancer == "kube-vip://" else None),
        )
        k8s.apps.v1.DaemonSet(
            name,
            metadata=k8s.meta.v1.ObjectMetaArgs(name=_NAME, namespace=NAMESPACE),
            spec=k8s.apps.v1.DaemonSetSpecArgs(
                selector=k8s.meta.v1.LabelSelectorArgs(match_labels=labels), template=pod
            ),
            opts=provider.options(cluster, self, after),
        )
        self.register_outputs({})


def _multihop(image: str, nodes: str, variables: list[core.EnvVarArgs]) -> core.ContainerArgs:
    """Returns a sidecar that adds kube-vip's multihop annotation to Nodes, which the controller leaves out.

    Without it, kube-vip reaches no router beyond the gateway.
    """
    own = autoscaled_peers.environment(nodes, [autoscaled_peers.for_kube_vip({"peer-multi-hop": "true"})])
    return core.ContainerArgs(
        name="multihop",
        image=image,
        command=[word.replace("$", "$$") for word in autoscaled_peers.command()],
        env=[*variables, *(core.EnvVarArgs(name=name, value=value) for name, value in own.items())],
    )


def _pod(settings: Metal, endpoint: pulumi.Input[str] | None, kube_vip_nodes: str | None) -> core.PodSpecArgs:
    """Returns the controller's pod, which needs neither the pod network nor Services, since those may wait for it."""
    variables = workloads.direct_api(endpoint)
    container = core.ContainerArgs(
        name="controller",
        image=settings.cloud_controller.image,
        command=[
            f"./{_NAME}",
            "--cloud-provider=equinixmetal",
            "--cloud-config=/etc/cloud-sa/cloud-sa.json",
            "--authentication-skip-lookup=true",
            "--bind-address=127.0.0.1",
        ],
        env=variables,
        resources=core.ResourceRequirementsArgs(requests={"cpu": "100m", "memory": "64Mi"}),
        volume_mounts=[core.VolumeMountArgs(name="config", mount_path="/etc/cloud-sa", read_only=True)],
    )
    helpers = [] if kube_vip_nodes is None else [_multihop(settings.curl_image, kube_vip_nodes, variables)]
    return core.PodSpecArgs(
        service_account_name=_NAME,
        host_network=True,
        dns_policy="Default",
        priority_class_name="system-cluster-critical",
        node_selector={CONTROL_PLANE: ""},
        tolerations=[core.TolerationArgs(operator="Exists")],
        containers=[container, *helpers],
        volumes=[core.VolumeArgs(name="config", secret=core.SecretVolumeSourceArgs(secret_name=_SECRET))],
    )
