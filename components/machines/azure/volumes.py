"""The CSI drivers for Azure's disks and shares, and a storage class for each."""

from collections.abc import Sequence
from typing import Any

import pulumi
import pulumi_kubernetes as k8s
from pulumi_kubernetes.core import v1 as core

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines import csi
from slipway.components.machines.daemons import Daemon
from slipway.components.workloads import NAMESPACE, READ, Rule
from slipway.contract.azure import SHARE_KEYS_NAMESPACE

CONFIG_SECRET, CONFIG_KEY = "azure-cloud-provider", "cloud-config"
"""Where the CSI drivers look by default."""
_DISK, _FILE = "disk.csi.azure.com", "file.csi.azure.com"
_SIDECARS = {
    "csi-provisioner": "v6.3.0",
    "csi-attacher": "v4.12.0",
    "csi-resizer": "v2.2.0",
    "csi-node-driver-registrar": "v2.17.0",
    "livenessprobe": "v2.19.0",
}
_IMAGES = {name: f"mcr.microsoft.com/oss/v2/kubernetes-csi/{name}:{tag}" for name, tag in _SIDECARS.items()}
_CONFIG = Rule("", ["secrets"], ["get"], [CONFIG_SECRET])


def _daemons(driver: csi.Driver, cluster: ClusterHandle, node_flags: Sequence[str] = (), **more: Any) -> list[Daemon]:
    endpoint = f"--endpoint=unix://{csi.SOCKET}"
    return [
        csi.controller(driver, cluster, [endpoint, "--allow-empty-cloud-config=false", "--v=2"]),
        csi.node(driver, cluster, [endpoint, "--nodeid=$(KUBE_NODE_NAME)", *node_flags, "--v=2"], **more),
    ]


def disk_driver(image: str, reserved_slots: int, cluster: ClusterHandle) -> list[Daemon]:
    driver = csi.Driver(
        name=_DISK,
        prefix="csi-azuredisk",
        image=image,
        sidecar_images=_IMAGES,
        sidecars={
            "provisioner": ["--timeout=30s", "--extra-create-metadata", "--strict-topology"],
            "attacher": ["--timeout=1200s", "--worker-threads=100"],
            "resizer": ["--timeout=240s", "--handle-volume-inuse-error=false"],
        },
        host_folders=["/dev", "/sys/bus/scsi/devices", "/sys/class"],
        ports=(29602, 29603, 29607),
        controller_rules=[csi.ATTACHMENTS],
        node_rules=[
            Rule("", ["nodes"], ["get", "patch"]),
            Rule(csi.STORAGE, ["csinodes"], ["get"]),
            Rule(csi.STORAGE, ["volumeattachments"], READ),
        ],
        role_rules=[_CONFIG],
    )
    # The hook keeps the driver of a drained node alive until its disks are detached.
    hook = core.LifecycleHandlerArgs(exec_=core.ExecActionArgs(command=["/azurediskplugin", "--pre-stop-hook=true"]))
    flags = [f"--reserved-data-disk-slot-num={reserved_slots}"]
    return _daemons(driver, cluster, flags, lifecycle=core.LifecycleArgs(pre_stop=hook))


def file_driver(image: str, cluster: ClusterHandle) -> list[Daemon]:
    driver = csi.Driver(
        name=_FILE,
        prefix="csi-azurefile",
        image=image,
        sidecar_images=_IMAGES,
        sidecars={
            "provisioner": ["--timeout=1200s", "--extra-create-metadata"],
            "resizer": ["--timeout=120s", "--handle-volume-inuse-error=false"],
        },
        host_folders=["/dev"],
        ports=(29612, 29613, 29617),
        node_rules=[Rule("", ["nodes"], ["get"])],
        role_rules=[_CONFIG],
    )
    return _daemons(driver, cluster)


def register_disks(opts: pulumi.ResourceOptions) -> None:
    spec = k8s.storage.v1.CSIDriverSpecArgs(attach_required=True, fs_group_policy="File")
    k8s.storage.v1.CSIDriver(_DISK, metadata=k8s.meta.v1.ObjectMetaArgs(name=_DISK), spec=spec, opts=opts)
    csi.default_class("azure-disk", _DISK, opts, {"skuName": "StandardSSD_LRS"})


def register_shares(namespaces: Sequence[str], opts: pulumi.ResourceOptions) -> list[pulumi.Resource]:
    """Also lets the driver use the Secrets of `namespaces`, and of no other. Returns the bindings for that."""
    storage, rbac, meta = k8s.storage.v1, k8s.rbac.v1, k8s.meta.v1.ObjectMetaArgs

    def with_options(**more: Any) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(**more))

    # An inline volume would let any pod's author choose what the privileged driver mounts.
    spec = storage.CSIDriverSpecArgs(
        attach_required=False, pod_info_on_mount=True, volume_lifecycle_modes=["Persistent"]
    )
    immutable = with_options(replace_on_changes=["spec.volumeLifecycleModes"], delete_before_replace=True)
    storage.CSIDriver(_FILE, metadata=meta(name=_FILE), spec=spec, opts=immutable)
    storage.StorageClass(
        "azure-file",
        metadata=meta(name="azure-file"),
        provisioner=_FILE,
        parameters={"skuName": "Standard_LRS", "secretNamespace": SHARE_KEYS_NAMESPACE},
        allow_volume_expansion=True,
        mount_options=["mfsymlinks", "cache=strict", "actimeo=30"],
        opts=opts,
    )
    own = k8s.core.v1.Namespace(SHARE_KEYS_NAMESPACE, metadata=meta(name=SHARE_KEYS_NAMESPACE), opts=opts)
    bindings: list[pulumi.Resource] = []
    for part, verbs in {"controller": ["get", "create"], "node": ["get"]}.items():
        account = f"csi-azurefile-{part}"
        name, rule = f"{account}-keys", rbac.PolicyRuleArgs(api_groups=[""], resources=["secrets"], verbs=verbs)
        role = rbac.ClusterRole(name, metadata=meta(name=name), rules=[rule], opts=opts)
        bindings += [
            rbac.RoleBinding(
                f"{name}-{namespace}",
                metadata=meta(name=name, namespace=namespace),
                role_ref=rbac.RoleRefArgs(api_group="rbac.authorization.k8s.io", kind="ClusterRole", name=name),
                subjects=[rbac.SubjectArgs(kind="ServiceAccount", name=account, namespace=NAMESPACE)],
                opts=with_options(depends_on=[own, role]),
            )
            for namespace in namespaces
        ]
    return bindings
