"""Creates Hetzner's cloud controller, which ties Nodes to servers and gives Services balancers, and its CSI driver."""

from collections.abc import Mapping

import pulumi
import pulumi_kubernetes as k8s
from pulumi_kubernetes.core import v1 as core

from slipway.components import workloads
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines import csi, daemons
from slipway.components.machines.daemons import EVENTS, LEASES, Daemon
from slipway.components.machines.hetzner.site import HetznerSite
from slipway.components.network import provider
from slipway.components.workloads import READ, Rule
from slipway.settings.core.secret_marks import derived
from slipway.settings.hetzner import HetznerImages, labels

_SECRET = "hcloud"
"""Hetzner's charts and guides use this name, with the keys `token` and `network`."""
_DRIVER = "csi.hetzner.cloud"
_MANAGER_PORT = 10258
_SIDECARS = {
    "csi-provisioner": "v6.2.0",
    "csi-attacher": "v4.11.0",
    "csi-resizer": "v2.1.0",
    "csi-node-driver-registrar": "v2.16.0",
    "livenessprobe": "v2.18.0",
}


class HetznerCloudController(pulumi.ComponentResource):
    """Runs Hetzner's cloud controller manager and CSI driver in a cluster. Only control planes get the token.

    Args:
        name: The Pulumi name of the component.
        cluster: The cluster to run them in.
        site: The stack's shared parts and its settings.
        network_id: The private network, through which load balancers reach the nodes.
        balancer_type: The type of a load balancer whose Service names none.
        opts: Pulumi's resource options.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: ClusterHandle,
        site: HetznerSite,
        network_id: pulumi.Output[int],
        balancer_type: str,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:HetznerCloudController", name, None, opts)
        settings, options = site.settings, provider.options(cluster, self)
        entries = {"token": site.token, "network": network_id.apply(str)}
        secret = workloads.secret(_SECRET, entries, options)
        token = _from_secret("HCLOUD_TOKEN", "token")
        for_services = {"HCLOUD_LOAD_BALANCERS_LOCATION": settings.home, "HCLOUD_LOAD_BALANCERS_TYPE": balancer_type}
        for_volumes: dict[str, pulumi.Input[str]] = {
            "HCLOUD_VOLUME_DEFAULT_LOCATION": settings.home,
            "HCLOUD_VOLUME_EXTRA_LABELS": pulumi.Output.concat(f"{labels.CLUSTER}=", site.identity),
        }
        driver = _driver(settings.images)
        # By default, both of a control plane's drivers would serve metrics on one port, at all of its addresses.
        common = _environment({"CSI_ENDPOINT": f"unix://{csi.SOCKET}", "ENABLE_METRICS": "false"})
        readers = [
            _manager(settings.images.cloud_controller, cluster, [token, *_environment(for_services)]),
            csi.controller(driver, cluster, ["-controller"], env=[*common, token, *_environment(for_volumes)]),
        ]
        running = [daemons.declare(each, cluster, self, [secret], workloads.restarting(entries)) for each in readers]
        # It asks the metadata service for its server's id, which only a pod in the host's network can.
        running.append(daemons.declare(csi.node(driver, cluster, ["-node"], env=common), cluster, self, []))
        _register_volumes(options)
        daemons.await_leaders(name, cluster, self, readers, running, "Hetzner")
        self.register_outputs({})


def _environment(values: Mapping[str, pulumi.Input[str]]) -> list[core.EnvVarArgs]:
    return [core.EnvVarArgs(name=name, value=value) for name, value in values.items()]


def _from_secret(name: str, key: str) -> core.EnvVarArgs:
    source = core.EnvVarSourceArgs(secret_key_ref=core.SecretKeySelectorArgs(name=_SECRET, key=key))
    return core.EnvVarArgs(name=name, value_from=source)


def _manager(image: str, cluster: ClusterHandle, env: list[core.EnvVarArgs]) -> Daemon:
    args = [
        "--cloud-provider=hcloud",
        "--allow-untagged-cloud",
        "--configure-cloud-routes=false",
        "--leader-elect=true",
        "--bind-address=127.0.0.1",
        f"--secure-port={_MANAGER_PORT}",
        "--webhook-secure-port=0",
    ]
    fixed = {
        # The pod network wraps its packets, and so needs no routes.
        "HCLOUD_NETWORK_ROUTES_ENABLED": "false",
        # The nodes' firewall would stop a balancer at their public addresses.
        "HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP": "true",
        # kube-proxy would take a Service's private address for its own, and swallow the balancer's health checks.
        "HCLOUD_LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS": "true",
        "HCLOUD_METRICS_ADDRESS": "127.0.0.1:8233",
    }
    container = daemons.container(
        "manager",
        image,
        args,
        cluster,
        env=[*env, _from_secret("HCLOUD_NETWORK", "network"), *_environment(fixed)],
        liveness_probe=daemons.liveness(_MANAGER_PORT, scheme="HTTPS", period=10, timeout=5, failures=3),
    )
    container.resources = core.ResourceRequirementsArgs(requests={"cpu": "100m", "memory": "50Mi"})
    return Daemon(
        name="hcloud-cloud-controller-manager",
        containers=[container],
        leases=["cloud-controller-manager"],
        cluster_role_rules=[
            Rule("", ["nodes"], [*READ, "update", "patch", "delete"]),
            Rule("", ["nodes/status"], ["patch"]),
            Rule("", ["services"], READ),
            Rule("", ["services/status"], ["update", "patch"]),
            EVENTS,
        ],
        role_rules=[LEASES, Rule("", ["configmaps"], READ, ["extension-apiserver-authentication"])],
        on_control_planes=True,
    )


def _driver(images: HetznerImages) -> csi.Driver:
    folder = images.csi_sidecars
    return csi.Driver(
        name=_DRIVER,
        prefix="hcloud-csi",
        image=images.csi_driver,
        sidecar_images={name: derived(f"{folder}/{name}:{tag}", folder) for name, tag in _SIDECARS.items()},
        sidecars={
            "provisioner": ["--default-fstype=ext4", "--extra-create-metadata", "--strict-topology"],
            "attacher": ["--default-fstype=ext4"],
            "resizer": [],
        },
        host_folders=["/dev"],
        ports=(29808, 29809, 29810),
        controller_rules=[csi.ATTACHMENTS],
    )


def _register_volumes(opts: pulumi.ResourceOptions) -> None:
    storage, meta = k8s.storage.v1, k8s.meta.v1.ObjectMetaArgs
    spec = storage.CSIDriverSpecArgs(
        attach_required=True, fs_group_policy="File", pod_info_on_mount=True, se_linux_mount=True
    )
    storage.CSIDriver(_DRIVER, metadata=meta(name=_DRIVER), spec=spec, opts=opts)
    csi.default_class("hcloud-volumes", _DRIVER, opts)
