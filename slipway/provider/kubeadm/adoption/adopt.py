"""Adopts a running cluster. Nothing is restarted, and nothing is written until every check has passed."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Mapping

from pydantic import ValidationError

from slipway.contract.kubeadm import Access, Adoption, ClusterSpec
from slipway.errors import SlipwayError
from slipway.host.facts import HostFacts
from slipway.host.files import api_files, audit_oidc
from slipway.host.files import kubeadm_config as files_kubeadm_config
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import cluster, hosts
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.adoption import compare, kubelet, unsupported
from slipway.provider.kubeadm.adoption.discovery import DiscoveredCluster, DiscoveredHost
from slipway.provider.kubeadm.adoption.unsupported import ENCRYPTION_FLAG
from slipway.provider.kubeadm.decide import quorum
from slipway.provider.runtime.handler import Operation, gather_all

_CONTAINERD_CONFIG = "/etc/containerd/config.toml"
_ENCRYPTION_FILE = f"{files_kubeadm_config.ENCRYPTION_FOLDER}/config.json"
_CONFIG_MAPS = ("kubeadm-config", "kubelet-config")
_SETUP_OBJECTS = (
    *(f"configmap/{name}" for name in (*_CONFIG_MAPS, "kube-proxy")),
    "daemonset/kube-proxy",
    "service/kube-dns",
)
_NO_ENCRYPTION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "EncryptionConfiguration",
    "resources": [{"resources": ["secrets"], "providers": [{"identity": {}}]}],
}


async def discover_host(remote: Remote) -> DiscoveredHost:
    host = DiscoveredHost.parse(await hosts.observe(remote, wait=True), await remote.run("discover", limit=120))
    remote.redactor.learn([line.partition("=")[2] for line in host.lines("proxy") if "@" in line])
    texts, server = dict(host.texts), host.pods.get("kube-apiserver")
    for flag, path in server.flags if server else ():
        if server and (flag == ENCRYPTION_FLAG or path.startswith(f"{api_files.FOLDER}/")):
            texts[f"flag/{flag}"] = await remote.run("read-file", path=server.host_path(path) or path)
    return DiscoveredHost(host.facts, texts)


async def discover_cluster(api: Api, discovered_hosts: Mapping[str, DiscoveredHost]) -> DiscoveredCluster:
    lists = [
        (*_SETUP_OBJECTS, "--namespace=kube-system", "--ignore-not-found"),
        ("clusterrolebindings,rolebindings", "--all-namespaces", f"--selector={audit_oidc.BINDING_LABEL}"),
    ]
    answers = [await api.kubectl("get", *arguments, "--output=json") for arguments in lists]
    objects = [each for answer in answers if answer.strip() for each in json.loads(answer)["items"]]
    return DiscoveredCluster(discovered_hosts, await api.nodes(), objects)


async def _discover(op: Operation, logins: Mapping[str, Access]) -> DiscoveredCluster:
    await op.step("looking at the cluster that runs")
    results = await asyncio.gather(
        *(discover_host(op.remote(*each)) for each in logins.items()), return_exceptions=True
    )
    discovered_hosts = {}
    for name, result in zip(logins, results, strict=True):
        if isinstance(result, SlipwayError):
            result.remedy += "\nIf the node is dead, leave it out of the file."
        if isinstance(result, BaseException):
            raise result
        discovered_hosts[name] = result
    unsupported.refuse(unsupported.of_hosts(discovered_hosts))
    *others, last = (
        Api(op.remote(name, logins[name]), "") for name in DiscoveredCluster(discovered_hosts, {}, []).control_planes
    )
    for api in others:
        with contextlib.suppress(SlipwayError):
            return await discover_cluster(api, discovered_hosts)
    return await discover_cluster(last, discovered_hosts)


async def examine(
    op: Operation, adoption: Adoption, is_ours: Callable[[str], bool] = lambda _: False
) -> DiscoveredCluster:
    """Discovers the cluster, and refuses what cannot be adopted.

    If it `is_ours` already, only new nodes are checked.
    """
    discovered = await _discover(op, adoption.nodes)
    unsupported.refuse(unsupported.of_cluster(discovered))
    if is_ours(discovered.cluster_id) and any(host.is_slipways for host in discovered.control_planes.values()):
        newcomers = {
            name: host for name, host in discovered.hosts.items() if not host.is_slipways or host.is_control_plane
        }
        unsupported.refuse(
            compare.of_nodes(adoption, DiscoveredCluster(newcomers, discovered.nodes, discovered.objects))
        )
        return discovered
    try:
        unsupported.refuse([*compare.of_nodes(adoption, discovered), *compare.of_cluster(adoption, discovered)])
    except ValidationError as error:
        raise SlipwayError(
            f"No stack file can describe this cluster: {error.errors()[0]['msg']}",
            "`slipway import --from-cluster` shows the setting.",
        ) from None
    return discovered


async def claim(remote: Remote, facts: HostFacts) -> HostFacts:
    """Marks a host that already runs as a node, before anything else is written, so that no step resets it."""
    if facts.marker.phase or not facts.remnants:
        return facts
    host = await discover_host(remote)
    kept = " ".join([_CONTAINERD_CONFIG, *sorted(host.files)])
    await hosts.write_marker(remote, foreign=" ".join(kubelet.own_flags(host)) or "-", kept=kept, phase="found")
    return await hosts.observe(remote)


async def adopt_cluster(op: Operation, spec: ClusterSpec, adoption: Adoption) -> Api:
    discovered = await examine(op, adoption)
    if absent := sorted(discovered.nodes.keys() - adoption.nodes.keys()):
        await op.warn(
            f"The stack does not list {', '.join(absent)}. They stay as they are, and Slipway never upgrades them."
        )
    remotes = {name: op.remote(name, member) for name, member in spec.roster.items()}
    first = next(iter(discovered.control_planes))
    members = await Api(remotes[first], "").members()
    unsupported.refuse(
        SlipwayError(f"{name} is no member of etcd", "Repair it, or leave it out.")
        for name, host in discovered.control_planes.items()
        if not host.is_slipways and not quorum.member_at(members, spec.roster[name].private_address)
    )
    await op.step("taking the cluster over")
    await _mark_adopted(remotes, adoption, discovered, keeper=first)
    api = await apis.find(op, spec.cluster_id, {name: spec.roster[name] for name in discovered.control_planes})
    # Nodes that join or update are configured from the stored settings, which lack what was edited on the hosts.
    await op.step("storing the settings in the cluster")
    config = cluster.configuration(spec, api.remote.name)
    await cluster.upload(api.remote, config, "leave")
    await remotes[first].run("adopted")
    return api


async def adopt_new_nodes(op: Operation, spec: ClusterSpec, adoption: Adoption) -> None:
    """Adopts nodes that are already in the cluster and have just been added to the stack."""
    discovered = await examine(op, adoption, spec.cluster_id.__eq__)
    pending = {name for name, host in discovered.hosts.items() if host.facts.marker.phase == "found"}
    await _mark_adopted({name: op.remote(name, spec.roster[name]) for name in pending}, adoption, discovered)


async def unmanage(op: Operation, spec: ClusterSpec) -> None:
    await op.warn("The cluster goes on without this stack, since cluster.adopt was set.")
    remotes = [op.remote(*each) for each in spec.control_planes.items()]
    try:
        servers = [(await discover_host(remote)).pods.get("kube-apiserver") for remote in remotes]
        # Once one reads Slipway's file, it may have keys that the earlier configuration does not lead to.
        if not any(server and server.flag(ENCRYPTION_FLAG) == _ENCRYPTION_FILE for server in servers):
            for remote in remotes:
                await remote.run("restore-stored")
    except SlipwayError as error:
        await op.warn(f"kubeadm-config and kubelet-config keep the stack's settings: {error.cause}")


async def _mark_adopted(
    remotes: Mapping[str, Remote], adoption: Adoption, discovered: DiscoveredCluster, keeper: str = ""
) -> None:
    """Writes the host markers. The `keeper` saves kubeadm's ConfigMaps, to restore if the adoption is given up."""
    markers = compare.host_markers(adoption, discovered)

    async def enrol(name: str, remote: Remote) -> None:
        host = discovered.hosts[name]
        if host.is_control_plane and not host.is_slipways:
            # Backups and new control planes get the keys from this file. With none, it says that nothing is encrypted.
            keys = host.document(f"flag/{ENCRYPTION_FLAG}") or _NO_ENCRYPTION
            in_use = host.pods["kube-apiserver"].flag(ENCRYPTION_FLAG) == _ENCRYPTION_FILE
            stored = [
                json.dumps({"data": discovered.of_kind("ConfigMap", each).get("data", {})}) for each in _CONFIG_MAPS
            ]
            await remote.run(
                "adopt",
                encryption="" if in_use else files_kubeadm_config.as_file(keys),
                kubeadm_config=stored[0] if name == keeper else "",
                kubelet_config=stored[1],
            )
        if name in markers:
            await hosts.write_marker(remote, **markers[name])

    await gather_all(*(enrol(*each) for each in remotes.items()))
