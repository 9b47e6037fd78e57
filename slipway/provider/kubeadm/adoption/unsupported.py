"""The features of a running cluster that Slipway cannot manage. Each is refused by name."""

from collections.abc import Iterable, Iterator, Mapping

from slipway.errors import SlipwayError
from slipway.provider.kubeadm.adoption import control_plane, describe, kubelet
from slipway.provider.kubeadm.adoption.discovery import DiscoveredCluster, DiscoveredHost
from slipway.provider.kubeadm.adoption.documents import PKI, differing
from slipway.provider.kubeadm.decide.preflight import requirements
from slipway.settings import versions

_MOVE = "Build a new cluster with Slipway and move the workloads; see docs/how-to/migrate-from-other-tools.md."
_FIRST = "with the tool that manages the cluster now"
_DISTRIBUTIONS = {"k0s": "k0s", "k3s": "k3s", "rke2": "RKE2", "microk8s": "MicroK8s"}
_SOCKET = "/run/containerd/containerd.sock"
ENCRYPTION_FLAG = "encryption-provider-config"


def refuse(errors: Iterable[SlipwayError], lead: str = "Slipway cannot take this cluster over") -> None:
    """Raises one error that lists all of the given errors, grouped by remedy."""
    causes: dict[str, list[str]] = {}
    for error in errors:
        causes.setdefault(error.remedy, []).append(error.cause)
    if causes:
        lines = [line for remedy, each in causes.items() for line in (*(f"- {c}" for c in each), f"  {remedy}")]
        raise SlipwayError("\n".join([f"{lead}, and has changed nothing that runs:", *lines]))


def of_hosts(hosts: Mapping[str, DiscoveredHost]) -> Iterator[SlipwayError]:
    """Yields the unsupported features that show on the hosts, before the API is queried."""
    others = False
    for name, host in sorted(hosts.items()):
        try:
            requirements.platform(host.facts)
        except SlipwayError as error:
            yield SlipwayError(f"{name}: {error.cause}", error.remedy)
        paths = "\n".join(host.lines("distributions"))
        for word, title in _DISTRIBUTIONS.items():
            if f"/{word}/" in paths and not host.facts.has_credentials:
                others = True
                yield SlipwayError(f"{name} runs {title}, which is not kubeadm", _MOVE)
    leaders = {name: host for name, host in sorted(hosts.items()) if host.is_control_plane}
    if not (leaders or others):
        yield SlipwayError(
            f"no kubeadm control plane runs on {', '.join(sorted(hosts))}",
            "Name a host that runs kube-apiserver as a static pod. A new cluster needs no `cluster.adopt`.",
        )
    for name, host in leaders.items():
        yield from _of_control_plane(name, host)
    ca_certs = {host.texts["authority"].strip(): name for name, host in hosts.items() if "authority" in host.texts}
    markers = {host.facts.marker.cluster: name for name, host in hosts.items() if host.facts.marker.cluster}
    if mixed := next((by_identity for by_identity in (ca_certs, markers) if len(by_identity) > 1), None):
        yield SlipwayError(
            f"{' and '.join(sorted(mixed.values()))} belong to different clusters", "Check the addresses."
        )


def _of_control_plane(name: str, host: DiscoveredHost) -> Iterator[SlipwayError]:
    server, etcd = host.pods["kube-apiserver"], host.pods.get("etcd")
    if etcd is None or server.flag("etcd-servers-overrides"):
        where = server.flag("etcd-servers-overrides") or server.flag("etcd-servers")
        yield SlipwayError(f"{name} uses an external etcd, outside kubeadm ({where})", _MOVE)
        return
    if (folder := etcd.host_path(etcd.flag("data-dir"))) != "/var/lib/etcd":
        yield SlipwayError(
            f"{name} keeps etcd's data in {folder}", "Move it to /var/lib/etcd, or mount its disk there."
        )
    if absent := sorted(control_plane.SECTIONS.keys() - host.pods.keys()):
        yield SlipwayError(f"{name} has no static pod for {', '.join(absent)}", f"Repair it {_FIRST}.")
    folder = (server.host_path(server.flag("tls-cert-file")) or "").rpartition("/")[0]
    missing = host.lines("missing")
    if folder not in (PKI, *host.lines("pki")):
        yield SlipwayError(f"{name} keeps its certificates in {folder}", f"Make {PKI} a link to that folder.")
    elif f"{PKI}/ca.key" in missing:
        yield SlipwayError(
            f"{name} has an external certificate authority: {PKI}/ca.key is missing",
            "Slipway issues and renews certificates, so put the CAs' keys on every control plane.",
        )
    elif missing:
        yield SlipwayError(f"{name} lacks {', '.join(missing)}", "`kubeadm init phase` makes these again.")
    if lacking := sorted({"kubeadm", "kubectl"} - set(host.lines("programs"))):
        yield SlipwayError(f"{name} has no {' or '.join(lacking)}", "Install it in /usr/bin or /usr/local/bin.")
    resources = host.document(f"flag/{ENCRYPTION_FLAG}").get("resources", [])
    if any("kms" in provider for entry in resources for provider in entry.get("providers", [])):
        yield SlipwayError(
            f"{name} encrypts Secrets with a KMS plugin, which Slipway can neither install nor back up",
            f"Move to a key in the encryption configuration {_FIRST}.",
        )


def of_cluster(discovered: DiscoveredCluster) -> Iterator[SlipwayError]:
    if not discovered.stored.get("kubernetesVersion"):
        yield SlipwayError(
            "kube-system has no ConfigMap kubeadm-config", "Store it with `kubeadm init phase upload-config all`."
        )
        return
    version = describe.version(discovered)
    if not versions.OLDEST_MINOR <= versions.Version.parse(version).minor <= versions.NEWEST_MINOR:
        supported = f"1.{versions.OLDEST_MINOR} to 1.{versions.NEWEST_MINOR}"
        yield SlipwayError(f"it runs Kubernetes {version}", f"Slipway manages {supported}; get there {_FIRST}.")
        return
    yield from _of_addresses(discovered)
    for name, node in sorted(discovered.nodes.items()):
        if node.is_control_plane and node.alive and name not in discovered.control_planes:
            yield SlipwayError(
                f"the control plane {name} ({node.address}) is not among the hosts", "Every one that runs must be."
            )
    for name, host in sorted(discovered.hosts.items()):
        if not (host.is_blank or host.is_slipways):
            yield from _of_node(name, host, discovered, version)
    yield from _between_control_planes(discovered)


def _of_addresses(discovered: DiscoveredCluster) -> Iterator[SlipwayError]:
    pods, services = describe.networks(discovered)
    if not pods:
        yield SlipwayError(
            "kubeadm has no record of the pod network",
            "Add `networking.podSubnet` to the ConfigMap kubeadm-config in kube-system, which restarts nothing.",
        )
    if ":" in services.partition(",")[0]:
        yield SlipwayError(f"its first address family is IPv6 ({services})", _MOVE)
    own = {control_plane.address(host) for host in discovered.control_planes.values()}
    if len(own) > 1 and (host := describe.endpoint(discovered).rpartition(":")[0]) in own:
        yield SlipwayError(
            f"its controlPlaneEndpoint is unset or is one of several control planes ({host})",
            f"Give it a load balancer or a DNS name {_FIRST}. Slipway takes over no other tool's proxy on each node, "
            "such as Kubespray's on localhost.",
        )


def _of_node(name: str, host: DiscoveredHost, discovered: DiscoveredCluster, version: str) -> Iterator[SlipwayError]:
    node, facts = discovered.nodes.get(name), host.facts
    if node is None or node.address not in facts.interfaces:
        actual = next((each.name for each in discovered.nodes.values() if each.address in facts.interfaces), None)
        cause = (
            f"{name} is the node {actual}" if actual else f"{name} has been in a cluster, but is no node of this one"
        )
        yield SlipwayError(
            cause, "Give each node its name in the cluster. Reset a host that is no node with its own tool."
        )
        return
    if not (host.kubelet_flags and facts.has_credentials and "kubelet/config" in host.texts):
        yield SlipwayError(
            f"{name} runs no kubelet.service with a --config and /etc/kubernetes/kubelet.conf",
            "Repair it, or leave it out.",
        )
        return
    runtime = kubelet.field(host, "container-runtime-endpoint", "containerRuntimeEndpoint", _SOCKET)
    if not runtime.endswith(_SOCKET) or "containerd" not in facts.active:
        yield SlipwayError(f"the container runtime of {name} is {runtime}", f"Move it to containerd.service {_FIRST}.")
    if (driver := kubelet.field(host, "cgroup-driver", "cgroupDriver", "cgroupfs")) != "systemd":
        yield SlipwayError(f"the cgroup driver of {name} is {driver}", f"Move it to systemd {_FIRST}.")
    running = {facts.kubelet, node.version, *([facts.control_plane] if host.is_control_plane else [])}
    if others := sorted(str(each or "an unknown version") for each in running if str(each) != version):
        yield SlipwayError(
            f"{name} has {' and '.join(others)}, and the cluster {version}", f"Finish the upgrade {_FIRST}."
        )
    if host.is_control_plane:
        peer = host.pods["etcd"].flag("initial-advertise-peer-urls")
        if control_plane.address(host) != node.address or peer != f"https://{node.address}:2380":
            yield SlipwayError(
                f"{name} is at {node.address}, its API server is at {control_plane.address(host)}, its etcd at {peer}",
                "Slipway gives a node one address; make them agree, for the kubelet with --node-ip.",
            )
        if (extras := control_plane.beyond_kubeadm(host)) and not host.lines("patches"):
            yield SlipwayError(
                f"an upgrade would drop {', '.join(extras)} on {name}",
                f"Write it as a kubeadm patch in {describe.PATCHES}.",
            )


def _between_control_planes(discovered: DiscoveredCluster) -> Iterator[SlipwayError]:
    """Yields differences between control planes. Those that Slipway manages may differ during a rollout."""
    (first, leader), *others = discovered.control_planes.items()
    for name, host in others:
        if host.is_slipways and leader.is_slipways:
            continue
        ours, theirs = (control_plane.components(each, discovered.stored) for each in (leader, host))
        paths = list(differing(ours, theirs))
        if leader.document(f"flag/{ENCRYPTION_FLAG}") != host.document(f"flag/{ENCRYPTION_FLAG}"):
            paths.append("their encryption configuration")
        if bool(leader.lines("patches")) != bool(host.lines("patches")):
            paths.append(describe.PATCHES)
        if paths:
            yield SlipwayError(f"{first} and {name} differ in {', '.join(paths)}", "Give every control plane the same.")
