"""The DaemonSets of a cloud's CSI driver, with Kubernetes' sidecars around the driver's own container."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pulumi
import pulumi_kubernetes as k8s
from pulumi_kubernetes.core import v1 as core

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines import daemons
from slipway.components.machines.daemons import EVENTS, LEASES, Daemon
from slipway.components.workloads import NAMESPACE, READ, Rule

SOCKET, STORAGE = "/csi/csi.sock", "storage.k8s.io"
ATTACHMENTS = Rule(STORAGE, ["volumeattachments", "volumeattachments/status"], [*READ, "update", "patch"])
_KUBELET = "/var/lib/kubelet"
_LEASE_PREFIXES = {"provisioner": "", "attacher": "external-attacher-leader-", "resizer": "external-resizer-"}
_CONTROLLER = [
    Rule("", ["persistentvolumes"], [*READ, "create", "update", "patch", "delete"]),
    Rule("", ["persistentvolumeclaims"], [*READ, "update"]),
    Rule("", ["persistentvolumeclaims/status"], ["update", "patch"]),
    Rule("", ["nodes", "pods"], READ),
    Rule(STORAGE, ["storageclasses", "csinodes", "volumeattributesclasses"], READ),
    EVENTS,
]


@dataclass(frozen=True, kw_only=True)
class Driver:
    name: str
    """That of its CSIDriver."""
    prefix: str
    """Begins the names of its DaemonSets."""
    image: str
    sidecar_images: Mapping[str, str]
    """By upstream's names, such as `csi-attacher` and `livenessprobe`."""
    sidecars: dict[str, list[str]]
    """The controller's, with their own flags."""
    host_folders: list[str]
    ports: tuple[int, int, int]
    """For the probes of the controller, the node's driver and the registrar."""
    controller_rules: Sequence[Rule] = ()
    node_rules: Sequence[Rule] = ()
    role_rules: Sequence[Rule] = ()
    """What both DaemonSets may do in their own namespace."""


def _mount(name: str, path: str, propagation: str | None = None) -> core.VolumeMountArgs:
    return core.VolumeMountArgs(name=name, mount_path=path, mount_propagation=propagation)


def _sidecar(
    driver: Driver, name: str, args: list[str], cluster: ClusterHandle, *mounts: core.VolumeMountArgs
) -> core.ContainerArgs:
    image, args = driver.sidecar_images[f"csi-{name}"], [f"--csi-address={SOCKET}", *args]
    return daemons.container(name, image, args, cluster, volume_mounts=[_mount("socket", "/csi"), *mounts])


def _prober(driver: Driver, port: int, cluster: ClusterHandle) -> core.ContainerArgs:
    """The sidecar that answers the driver's liveness probe by calling its socket."""
    args = [f"--csi-address={SOCKET}", "--probe-timeout=10s", f"--http-endpoint=127.0.0.1:{port}"]
    image = driver.sidecar_images["livenessprobe"]
    return daemons.container("liveness-probe", image, args, cluster, volume_mounts=[_mount("socket", "/csi")])


def _own(driver: Driver, port: int, args: Sequence[str], cluster: ClusterHandle, **more: Any) -> core.ContainerArgs:
    probe = daemons.liveness(port, period=30, timeout=30, failures=5)
    return daemons.container("driver", driver.image, args, cluster, liveness_probe=probe, **more)


def controller(driver: Driver, cluster: ClusterHandle, args: Sequence[str], **more: Any) -> Daemon:
    """`args` and `more` are for the driver's own container."""
    election = ["--leader-election", f"--leader-election-namespace={NAMESPACE}"]
    port = driver.ports[0]
    return Daemon(
        name=f"{driver.prefix}-controller",
        containers=[
            _own(driver, port, args, cluster, volume_mounts=[_mount("socket", "/csi")], **more),
            _prober(driver, port, cluster),
            *(_sidecar(driver, name, [*election, *flags], cluster) for name, flags in driver.sidecars.items()),
        ],
        volumes=[core.VolumeArgs(name="socket", empty_dir=core.EmptyDirVolumeSourceArgs())],
        cluster_role_rules=[*_CONTROLLER, *driver.controller_rules],
        role_rules=[LEASES, *driver.role_rules],
        # A sidecar stands for election only once the driver answers.
        leases=[_LEASE_PREFIXES[name] + driver.name.replace(".", "-") for name in driver.sidecars],
        on_control_planes=True,
    )


def node(driver: Driver, cluster: ClusterHandle, args: Sequence[str], **more: Any) -> Daemon:
    """`args` and `more` are for the driver's own container."""
    _, port, registrar_port = driver.ports
    own = f"{_KUBELET}/plugins/{driver.name}"
    devices = {path.strip("/").replace("/", "-"): path for path in driver.host_folders}
    folders = {"socket": own, "kubelet": _KUBELET, "registration": f"{_KUBELET}/plugins_registry", **devices}
    mounts = [_mount("socket", "/csi"), _mount("kubelet", _KUBELET, "Bidirectional")]
    mounts += [_mount(name, path) for name, path in devices.items()]
    privileged = core.SecurityContextArgs(privileged=True)
    plugin = _own(driver, port, args, cluster, security_context=privileged, volume_mounts=mounts, **more)
    flags = [f"--kubelet-registration-path={own}/csi.sock", f"--http-endpoint=127.0.0.1:{registrar_port}"]
    registrar = _sidecar(driver, "node-driver-registrar", flags, cluster, _mount("registration", "/registration"))
    registrar.liveness_probe = daemons.liveness(registrar_port, period=20, timeout=10, failures=2)
    return Daemon(
        name=f"{driver.prefix}-node",
        containers=[plugin, _prober(driver, port, cluster), registrar],
        volumes=[
            core.VolumeArgs(name=name, host_path=core.HostPathVolumeSourceArgs(path=path, type="DirectoryOrCreate"))
            for name, path in folders.items()
        ],
        cluster_role_rules=driver.node_rules,
        role_rules=driver.role_rules,
    )


def default_class(
    name: str, driver: str, opts: pulumi.ResourceOptions, parameters: Mapping[str, str] | None = None
) -> None:
    """Declares the default StorageClass, for disks."""
    annotations = {"storageclass.kubernetes.io/is-default-class": "true"}
    k8s.storage.v1.StorageClass(
        name,
        metadata=k8s.meta.v1.ObjectMetaArgs(name=name, annotations=annotations),
        provisioner=driver,
        parameters=parameters,
        allow_volume_expansion=True,
        # A disk is in one zone, which must be its pod's.
        volume_binding_mode="WaitForFirstConsumer",
        opts=opts,
    )
