"""The CSI drivers for Azure's disks and shares, and a storage class for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pulumi
import pulumi_kubernetes as k8s
from pulumi_kubernetes.core import v1 as core

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines.azure import daemons
from slipway.components.machines.azure.daemons import CONFIG_SECRET, EVENTS, LEASES, Daemon
from slipway.components.workloads import NAMESPACE, READ, Rule
from slipway.contract.azure import SHARE_KEYS_NAMESPACE

_REGISTRY = "mcr.microsoft.com/oss/v2/kubernetes-csi"
_SIDECARS = {
    "provisioner": "v6.3.0",
    "attacher": "v4.12.0",
    "resizer": "v2.2.0",
    "node-driver-registrar": "v2.17.0",
}
_PROBE_IMAGE = f"{_REGISTRY}/livenessprobe:v2.19.0"
_LEASE_PREFIXES = {"provisioner": "", "attacher": "external-attacher-leader-", "resizer": "external-resizer-"}
_KUBELET, _SOCKET = "/var/lib/kubelet", "/csi/csi.sock"
_STORAGE = "storage.k8s.io"
_CONFIG = Rule("", ["secrets"], ["get"], [CONFIG_SECRET])
_CONTROLLER = [
    Rule("", ["persistentvolumes"], [*READ, "create", "update", "patch", "delete"]),
    Rule("", ["persistentvolumeclaims"], [*READ, "update"]),
    Rule("", ["persistentvolumeclaims/status"], ["update", "patch"]),
    Rule("", ["nodes", "pods"], READ),
    Rule(_STORAGE, ["storageclasses", "csinodes", "volumeattributesclasses"], READ),
    EVENTS,
]


@dataclass(frozen=True, kw_only=True)
class _Driver:
    kind: str
    sidecars: dict[str, list[str]]
    """The controller's, with their own flags."""
    host_folders: list[str]
    ports: tuple[int, int, int]
    """Upstream's ports for the probes of the controller, the node's driver and the registrar."""
    controller_rules: Sequence[Rule] = ()
    node_rules: Sequence[Rule] = ()

    @property
    def name(self) -> str:
        return f"{self.kind}.csi.azure.com"


_DISK = _Driver(
    kind="disk",
    sidecars={
        "provisioner": ["--timeout=30s", "--extra-create-metadata", "--strict-topology"],
        "attacher": ["--timeout=1200s", "--worker-threads=100"],
        "resizer": ["--timeout=240s", "--handle-volume-inuse-error=false"],
    },
    host_folders=["/dev", "/sys/bus/scsi/devices", "/sys/class"],
    ports=(29602, 29603, 29607),
    controller_rules=[Rule(_STORAGE, ["volumeattachments", "volumeattachments/status"], [*READ, "update", "patch"])],
    node_rules=[
        Rule("", ["nodes"], ["get", "patch"]),
        Rule(_STORAGE, ["csinodes"], ["get"]),
        Rule(_STORAGE, ["volumeattachments"], READ),
    ],
)
_FILE = _Driver(
    kind="file",
    sidecars={
        "provisioner": ["--timeout=1200s", "--extra-create-metadata"],
        "resizer": ["--timeout=120s", "--handle-volume-inuse-error=false"],
    },
    host_folders=["/dev"],
    ports=(29612, 29613, 29617),
    node_rules=[Rule("", ["nodes"], ["get"])],
)


def disk_driver(image: str, reserved_slots: int, cluster: ClusterHandle) -> list[Daemon]:
    # The hook keeps the driver of a drained node alive until its disks are detached.
    hook = core.LifecycleHandlerArgs(exec_=core.ExecActionArgs(command=["/azurediskplugin", "--pre-stop-hook=true"]))
    flags = [f"--reserved-data-disk-slot-num={reserved_slots}"]
    return [_controller(_DISK, image, cluster), _node(_DISK, image, cluster, flags, core.LifecycleArgs(pre_stop=hook))]


def file_driver(image: str, cluster: ClusterHandle) -> list[Daemon]:
    return [_controller(_FILE, image, cluster), _node(_FILE, image, cluster)]


def _mount(name: str, path: str, propagation: str | None = None) -> core.VolumeMountArgs:
    return core.VolumeMountArgs(name=name, mount_path=path, mount_propagation=propagation)


def _sidecar(name: str, args: list[str], cluster: ClusterHandle, *mounts: core.VolumeMountArgs) -> core.ContainerArgs:
    image, args = f"{_REGISTRY}/csi-{name}:{_SIDECARS[name]}", [f"--csi-address={_SOCKET}", *args]
    return daemons.container(name, image, args, cluster, volume_mounts=[_mount("socket", "/csi"), *mounts])


def _prober(port: int, cluster: ClusterHandle) -> core.ContainerArgs:
    """The sidecar that answers the driver's liveness probe by calling its socket."""
    args = [f"--csi-address={_SOCKET}", "--probe-timeout=10s", f"--http-endpoint=127.0.0.1:{port}"]
    return daemons.container("liveness-probe", _PROBE_IMAGE, args, cluster, volume_mounts=[_mount("socket", "/csi")])


def _driver_probe(port: int) -> core.ProbeArgs:
    return daemons.liveness(port, period=30, timeout=30, failures=5)


def _controller(driver: _Driver, image: str, cluster: ClusterHandle) -> Daemon:
    election = ["--leader-election", f"--leader-election-namespace={NAMESPACE}"]
    args = [f"--endpoint=unix://{_SOCKET}", "--allow-empty-cloud-config=false", "--v=2"]
    port, mounts = driver.ports[0], [_mount("socket", "/csi")]
    return Daemon(
        name=f"csi-azure{driver.kind}-controller",
        containers=[
            daemons.container("driver", image, args, cluster, volume_mounts=mounts, liveness_probe=_driver_probe(port)),
            _prober(port, cluster),
            *(_sidecar(name, [*election, *flags], cluster) for name, flags in driver.sidecars.items()),
        ],
        volumes=[core.VolumeArgs(name="socket", empty_dir=core.EmptyDirVolumeSourceArgs())],
        cluster_role_rules=[*_CONTROLLER, *driver.controller_rules],
        role_rules=[LEASES, _CONFIG],
        # A sidecar stands for election only once the driver answers.
        leases=[_LEASE_PREFIXES[name] + driver.name.replace(".", "-") for name in driver.sidecars],
        on_control_planes=True,
    )


def _node(
    driver: _Driver,
    image: str,
    cluster: ClusterHandle,
    flags: Sequence[str] = (),
    lifecycle: core.LifecycleArgs | None = None,
) -> Daemon:
    _, port, registrar_port = driver.ports
    own = f"{_KUBELET}/plugins/{driver.name}"
    devices = {path.strip("/").replace("/", "-"): path for path in driver.host_folders}
    folders = {"socket": own, "kubelet": _KUBELET, "registration": f"{_KUBELET}/plugins_registry", **devices}
    mounts = [_mount("socket", "/csi"), _mount("kubelet", _KUBELET, "Bidirectional")]
    plugin = daemons.container(
        "driver",
        image,
        [f"--endpoint=unix://{_SOCKET}", "--nodeid=$(KUBE_NODE_NAME)", *flags, "--v=2"],
        cluster,
        liveness_probe=_driver_probe(port),
        lifecycle=lifecycle,
        security_context=core.SecurityContextArgs(privileged=True),
        volume_mounts=[*mounts, *(_mount(name, path) for name, path in devices.items())],
    )
    registration = [f"--kubelet-registration-path={own}/csi.sock", f"--http-endpoint=127.0.0.1:{registrar_port}"]
    registrar = _sidecar("node-driver-registrar", registration, cluster, _mount("registration", "/registration"))
    registrar.liveness_probe = daemons.liveness(registrar_port, period=20, timeout=10, failures=2)
    return Daemon(
        name=f"csi-azure{driver.kind}-node",
        containers=[plugin, _prober(port, cluster), registrar],
        volumes=[
            core.VolumeArgs(name=name, host_path=core.HostPathVolumeSourceArgs(path=path, type="DirectoryOrCreate"))
            for name, path in folders.items()
        ],
        cluster_role_rules=driver.node_rules,
        role_rules=[_CONFIG],
    )


def register_disks(opts: pulumi.ResourceOptions) -> None:
    storage, meta = k8s.storage.v1, k8s.meta.v1.ObjectMetaArgs
    spec = storage.CSIDriverSpecArgs(attach_required=True, fs_group_policy="File")
    storage.CSIDriver(_DISK.name, metadata=meta(name=_DISK.name), spec=spec, opts=opts)
    storage.StorageClass(
        "azure-disk",
        metadata=meta(name="azure-disk", annotations={"storageclass.kubernetes.io/is-default-class": "true"}),
        provisioner=_DISK.name,
        parameters={"skuName": "StandardSSD_LRS"},
        allow_volume_expansion=True,
        # A disk is in one zone, which must be its pod's.
        volume_binding_mode="WaitForFirstConsumer",
        opts=opts,
    )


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
    storage.CSIDriver(_FILE.name, metadata=meta(name=_FILE.name), spec=spec, opts=immutable)
    storage.StorageClass(
        "azure-file",
        metadata=meta(name="azure-file"),
        provisioner=_FILE.name,
        parameters={"skuName": "Standard_LRS", "secretNamespace": SHARE_KEYS_NAMESPACE},
        allow_volume_expansion=True,
        mount_options=["mfsymlinks", "cache=strict", "actimeo=30"],
        opts=opts,
    )
    own = k8s.core.v1.Namespace(SHARE_KEYS_NAMESPACE, metadata=meta(name=SHARE_KEYS_NAMESPACE), opts=opts)
    bindings: list[pulumi.Resource] = []
    for part, verbs in {"controller": ["get", "create"], "node": ["get"]}.items():
        account = f"csi-azure{_FILE.kind}-{part}"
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
