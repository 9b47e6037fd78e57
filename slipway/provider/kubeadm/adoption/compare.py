"""Compares a stack's settings with what runs. An adoption restarts nothing, so the two must be equal."""

from collections.abc import Iterator

from slipway.contract import effects
from slipway.contract.kubeadm import Adoption
from slipway.errors import SlipwayError
from slipway.host.files import kubeadm_config
from slipway.maps import lookup
from slipway.provider.kubeadm.adoption import describe, host_features, kubelet
from slipway.provider.kubeadm.adoption.discovery import DiscoveredCluster, DiscoveredHost, Document
from slipway.provider.kubeadm.adoption.documents import compact, differing
from slipway.provider.kubeadm.decide import plan, update_validation
from slipway.settings.cluster import Cluster, hardening
from slipway.settings.core.effects import Effect

_AS_IT_RUNS = "Adopt the cluster as `slipway import --from-cluster` describes it, and make changes in a later run."
# The network has a message of its own, and the IPv6 mask is compared as a flag of the controller manager.
_EXACT = [
    "version",
    "ca.revision",
    *effects.SETTINGS.without(["network", "nodeCidrMaskSizeIpv6"]).paths(Effect.IMMUTABLE, Effect.NEEDS_RESTORE),
]
_ADD_ON = (
    "Slipway takes over no Helm release. Remove the section and set `network: none`; the network goes on as it is."
)


def _applied(adoption: Adoption, name: str) -> str:
    node = adoption.nodes[name]
    return plan.applied(adoption.settings, node.role, adoption.external_endpoint, node.kubelet)


def _is_its_own_file(adoption: Adoption, discovered: DiscoveredCluster) -> bool:
    """Whether the cluster was built from this same stack file, and only the state was lost. A rollout then resumes."""
    return any(
        host.facts.marker.applied == _applied(adoption, name) for name, host in discovered.control_planes.items()
    )


def _address(adoption: Adoption, name: str, host: DiscoveredHost) -> str:
    return adoption.nodes[name].private_address or host.facts.ssh_address


def _endpoint(adoption: Adoption, discovered: DiscoveredCluster) -> str:
    addresses = [_address(adoption, name, host) for name, host in discovered.control_planes.items()]
    return update_validation.endpoint(adoption.settings, adoption.endpoint, addresses)


def of_nodes(adoption: Adoption, discovered: DiscoveredCluster) -> Iterator[SlipwayError]:
    for name, host in sorted(discovered.hosts.items()):
        wanted, node = adoption.nodes[name], discovered.nodes.get(name)
        if host.is_blank:
            if node and not host.facts.marker.cluster:
                cause = f"the host given for {name} is blank, and the cluster has that node at {node.address}"
                yield SlipwayError(cause, "Check the address. If the node is gone for good, delete its Node.")
            continue
        if node and (role := "control-plane" if host.is_control_plane else "worker") != wanted.role:
            yield SlipwayError(f"nodes.{name}.role is {wanted.role}, and the node's is {role}", _AS_IT_RUNS)
        if node and (address := _address(adoption, name, host)) != node.address:
            yield SlipwayError(
                f"nodes.{name}.privateAddress is {address}, and the node's is {node.address}", _AS_IT_RUNS
            )
        own = adoption.settings.model_copy(update={"containerd": wanted.containerd or adoption.settings.containerd})
        if node and plan.configured(own) != host.facts.runtime.configured:
            yield SlipwayError(
                f"the containerd of {name} runs with other `containerd` settings or registry logins than the file's",
                "Give those that Slipway wrote there, if any, and make changes after the adoption.",
            )
        if not host.is_slipways and node:
            running = kubelet.settings(host, describe.networks(discovered)[1])
            given = compact(adoption.settings.kubelet.under(wanted.kubelet).model_dump())
            if paths := list(differing(given, running, "kubelet")):
                yield SlipwayError(f"{name} runs with another {', '.join(paths)}", _AS_IT_RUNS)
            if plan.has_other_containerd(adoption.settings, host.facts):
                yield SlipwayError(f"{name} has containerd {host.facts.containerd}", _AS_IT_RUNS)


def of_cluster(adoption: Adoption, discovered: DiscoveredCluster) -> Iterator[SlipwayError]:
    description, given = describe.describe(discovered), adoption.settings
    actual = hardening.resolved(Cluster.model_validate(description.cluster))
    for key in _EXACT:
        ours, theirs = (lookup(settings.model_dump(), key) for settings in (given, actual))
        if ours != theirs:
            yield SlipwayError(
                f"cluster.{key} is {ours or 'unset'}, and the cluster's is {theirs or 'unset'}", _AS_IT_RUNS
            )
    if given.network != actual.network:
        cause = f"the stack would install the {given.network} network beside the one that runs"
        if actual.network == "routed":
            cause = f"cluster.network is {given.network}, and the cluster's is routed"
        yield SlipwayError(cause, _ADD_ON if given.network in ("calico", "cilium") else _AS_IT_RUNS)
    if (place := _endpoint(adoption, discovered)) != describe.endpoint(discovered):
        yield SlipwayError(
            f"the endpoint is {place}, and the cluster's is {describe.endpoint(discovered)}", _AS_IT_RUNS
        )
    for name, host in sorted(discovered.hosts.items()):
        for setting, what in host_features.beyond_the_cluster(host).items():
            if setting not in adoption.nodes[name].has:
                remedy = "Put them back in the stack's file. To be rid of them, remove them in a later run."
                yield SlipwayError(f"{name} has {what}, which this stack would remove", remedy)
    if _is_its_own_file(adoption, discovered):
        return
    if bool(given.hardened) != bool(actual.hardened):
        remedy = "Remove cluster.hardened." if actual.hardened else "Set cluster.hardened to false, and to true later."
        cause = "cluster.hardened is false, and the cluster is hardened"
        yield SlipwayError(
            cause if actual.hardened else "the cluster is not hardened, and adoption restarts nothing", remedy
        )
        return
    if paths := list(differing(_in_effect(given, adoption, discovered), _in_effect(actual, adoption, discovered))):
        yield SlipwayError(f"the cluster runs with another {', '.join(paths)}", _AS_IT_RUNS)
    yield from _of_names(adoption, discovered, actual)
    for name, described in description.nodes.items():
        host, wanted = discovered.hosts[name], adoption.nodes[name].kubelet
        if host.is_slipways and host.kubelet_flags:
            runs = actual.kubelet.under(type(wanted).model_validate(described.get("kubelet", {})))
            written, running = (compact(each.model_dump()) for each in (given.kubelet.under(wanted), runs))
            if paths := list(differing(written, running, "kubelet")):
                yield SlipwayError(f"{name} runs with another {', '.join(paths)}", _AS_IT_RUNS)


def _document(settings: Cluster, external: str | None, discovered: DiscoveredCluster) -> Document:
    return kubeadm_config.Configuration(
        settings=settings, endpoint=describe.endpoint(discovered), external_endpoint=external, name="", address=""
    ).cluster()


def _in_effect(settings: Cluster, adoption: Adoption, discovered: DiscoveredCluster) -> Document:
    """Returns the configuration that the settings result in, so that equivalent spellings compare equal."""
    document = _document(settings, None, discovered)
    told_apart = {
        "kubernetesVersion": None,
        "networking": None,
        "apiServer": document["apiServer"] | {"certSANs": None},
    }
    patches = settings.kubeadm_patches
    return {
        **document,
        **told_apart,
        "kubeProxyConfiguration": compact(patches.kube_proxy_configuration),
        "patches": {
            action: patches.upgrade_configuration.get(action, {}).get("patches") for action in ("apply", "node")
        },
        "encryption": settings.encryption.model_dump(),
        "proxy": {"disabled": settings.kube_proxy is False},
    }


def _of_names(adoption: Adoption, discovered: DiscoveredCluster, actual: Cluster) -> Iterator[SlipwayError]:
    given = set(_document(adoption.settings, adoption.external_endpoint, discovered)["apiServer"]["certSANs"])
    had = set(_document(actual, None, discovered)["apiServer"]["certSANs"])
    certified = set().union(*(host.certificate_names for host in discovered.control_planes.values()))
    external = {(adoption.external_endpoint or "").partition(":")[0]} - {""}
    if lacking := sorted((given - had | external) - certified):
        yield SlipwayError(f"the API's certificate is not made out to {', '.join(lacking)}", _AS_IT_RUNS)
    if lost := sorted(had - given):
        yield SlipwayError(f"cluster.apiServer.certSANs lacks {', '.join(lost)}", _AS_IT_RUNS)


def host_markers(adoption: Adoption, discovered: DiscoveredCluster) -> dict[str, dict[str, str]]:
    """Returns the marker entries, in order, that record each host as a node with these settings."""
    entries, keeps = {}, _is_its_own_file(adoption, discovered)
    for name, host in discovered.hosts.items():
        node = adoption.nodes[name]
        if host.facts.marker.phase == "found":
            entries[name] = {
                "place": plan.place(node.role, _address(adoption, name, host), _endpoint(adoption, discovered)),
                "applied": _applied(adoption, name),
                "maintained": str(adoption.maintenance_revision),
                "post_join": plan.script_digest(node.post_join_script),
                "phase": "joined",
            }
        elif host.is_slipways and not keeps and host.facts.marker.applied != "unfinished":
            entries[name] = {"applied": _applied(adoption, name)}
    return entries
