"""Cluster-wide operations: `kubeadm init`, upgrading the first control plane, restoring and tearing down."""

import asyncio
import contextlib
import dataclasses
import hashlib
import pathlib

from slipway.contract.kubeadm import ClusterSpec, ClusterState
from slipway.errors import SlipwayError
from slipway.host.facts import HostFacts
from slipway.host.files import kubeadm_config, local_proxy
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import canary, dead_hosts, hosts, join, leave, preflight, rolling_update
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.backup import snapshots
from slipway.provider.kubeadm.decide import holds, labels_taints, quorum, update_validation
from slipway.provider.kubeadm.kubelet_tls import approver
from slipway.provider.runtime.handler import Operation, gather_all
from slipway.settings.versions import Version

_UPLOADED = "/var/lib/slipway/restore.tar.gz"


def configuration(spec: ClusterSpec, name: str) -> kubeadm_config.Configuration:
    addresses = [member.private_address for member in spec.control_planes.values()]
    return kubeadm_config.Configuration(
        settings=spec.settings.model_copy(
            update={"containerd": spec.roster[name].containerd or spec.settings.containerd}
        ),
        endpoint=update_validation.endpoint(spec.settings, spec.endpoint, addresses),
        external_endpoint=spec.external_endpoint,
        name=name,
        address=spec.roster[name].private_address,
        taints=labels_taints.reserved(control_plane=True, schedulable=False).taints,
        provider_id=spec.roster[name].provider_id,
        uplink=spec.roster[name].uplink,
        holds_endpoint=spec.roster[name].holds_endpoint,
        kubelet=spec.roster[name].kubelet,
        pre_join_script=spec.roster[name].pre_join_script,
        address_ipv6=spec.roster[name].private_address_ipv6,
        api_servers=local_proxy.servers_at(addresses, spec.settings),
    )


async def as_running(remote: Remote, config: kubeadm_config.Configuration) -> kubeadm_config.Configuration:
    """Keeps whether the control plane verifies kubelets, because only the KubeletVerification may turn that on."""
    return dataclasses.replace(config, verifies_kubelets=(await hosts.observe(remote)).verifies_kubelets)


async def upload(
    remote: Remote, config: kubeadm_config.Configuration, kube_proxy: str, version: str = "", *, verify: bool = False
) -> None:
    """Stores the settings in the cluster. With `verify`, API servers verify kubelets from their next update on."""
    config = config if verify else await as_running(remote, config)
    await remote.run("upload-config", config=kubeadm_config.as_file(*config.init(version)), kube_proxy=kube_proxy)


async def _observe(op: Operation, spec: ClusterSpec, names: list[str]) -> dict[str, HostFacts]:
    await op.step("looking at the hosts")
    observations = (hosts.observe(op.remote(name, spec.roster[name]), wait=True) for name in names)
    return dict(zip(names, await asyncio.gather(*observations), strict=True))


async def init(op: Operation, spec: ClusterSpec) -> Api:
    facts = await _observe(op, spec, list(spec.roster))
    name = quorum.first_control_plane(facts, spec.control_planes)
    # An empty cluster with the archive's id would also push the good archives out of backup.s3.
    if spec.restored:
        raise SlipwayError(
            "A restore into this stack did not finish, and this would start an empty cluster in its place.",
            "Run `slipway restore` again. To give the restore up, run `pulumi destroy`.",
        )
    remote, config = op.remote(name, spec.roster[name]), configuration(spec, name)
    marker = facts[name].marker
    if (marker.cluster, marker.node) != (spec.cluster_id, name):
        raise remote.error("the host is not prepared for this cluster", "Run `pulumi up --refresh`.")
    hosts.check_clock(remote, spec.settings, facts[name])
    await preflight.before_init(op, spec, facts)
    # No kubeconfig was issued for a cluster that an interrupted run began, and the settings may have changed since, so
    # start again.
    if marker.phase:
        await hosts.reset(remote, spec.cluster_id)
    await join.init(op, remote, config, facts[name])
    api = await apis.find(op, spec.cluster_id, {name: spec.roster[name]})
    if spec.settings.hardened:  # workers may join before this control plane's Node has begun
        await approver.start(op, api, spec.settings, {name: spec.roster[name]})
    return api


async def restore(op: Operation, spec: ClusterSpec, archive: pathlib.Path, old: ClusterSpec | None) -> Api:
    """Rebuilds the cluster from an archive. `old` has the last run's control planes, which may be other machines."""
    former = old.control_planes if old else {}
    facts = await _observe(op, spec, list(spec.control_planes))
    with archive.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    api = None
    with contextlib.suppress(apis.NoApiServerError):
        candidates = {f"the former {name}": member for name, member in former.items()}
        resumed = any(host.marker.restored == digest for host in facts.values())
        asked = {**({} if resumed else candidates), **spec.control_planes}
        # What an interrupted restore brought up may only be rebooting, and may have taken writes since.
        api = await apis.find(op, spec.cluster_id, asked, wait=180 if resumed else 10)
    if api and not resumed:
        raise SlipwayError(
            f"the cluster is serving on {api.remote.name}, and a restore would erase it",
            "To go back in time on purpose, first run `/opt/slipway/bin/forget-host --yes` on every control plane.",
        )
    if api is None:
        name = min(facts)
        remote = op.remote(name, spec.roster[name])
        hosts.check_clock(remote, spec.settings, facts[name])
        await remote.run("can-restore")
        await op.step("clearing the control planes")
        used = [name for name in facts if facts[name].marker.phase or facts[name].remnants]
        await gather_all(*(hosts.reset(op.remote(n, spec.roster[n]), spec.cluster_id, keep_data=True) for n in used))
        await op.step(f"sending the archive to {name}")
        await remote.upload(archive, _UPLOADED)
        # Nodes that outlived a cluster which was not hardened still have self-signed certificates.
        config = dataclasses.replace(configuration(spec, name), verifies_kubelets=bool((old or spec).settings.hardened))
        await join.init(op, remote, config, facts[name], _UPLOADED, digest)
        api = await apis.find(op, spec.cluster_id, {name: spec.roster[name]})

    await op.step("forgetting nodes that are gone")
    for name, node in (await api.nodes()).items():
        if labels_taints.OWNED in node.annotations and name not in spec.roster:
            await api.delete_node(name)
    return api


async def _canary_api(op: Operation, spec: ClusterSpec, api: Api) -> Api:
    """Returns the canary control plane. It is the same in every run, so a setting that fails twice affects only one."""
    name = min(spec.control_planes, key=lambda name: (spec.roster[name].in_maintenance, spec.roster[name].held_back))
    with contextlib.suppress(SlipwayError):
        return await apis.probe(op, spec.cluster_id, name, spec.roster[name])
    return api


async def prepare_upgrade(op: Operation, spec: ClusterSpec, state: ClusterState, api: Api) -> None:
    api.require_writable()
    running = await api.version()
    update_validation.check_version(str(running), spec.version)
    if running != Version.parse(spec.version):
        api = await _canary_api(op, spec, api)
        await _check_before_upgrade(op, spec, api)
        await snapshots.encrypt_plain_copies(op, spec, state)
        await snapshots.save(op, api.remote, spec, state)


async def update(op: Operation, spec: ClusterSpec, api: Api) -> None:
    api = await _canary_api(op, spec, api)
    running, wanted = await api.version(), Version.parse(spec.version)
    if running != wanted and spec.roster[api.remote.name].held_back:
        raise SlipwayError(
            f"the canary control plane does not answer, and {api.remote.name} is held back from {wanted}",
            f"See `slipway status` and repair the canary, or add {api.remote.name} to {holds.CANARIES}.",
        )
    await op.step("storing the settings in the cluster")
    remote, config = api.remote, configuration(spec, api.remote.name)
    kube_proxy = {True: "install", False: "leave", None: "update"}[spec.settings.kube_proxy]
    earlier, interrupted = await canary.begin(api, running)
    await upload(remote, config, kube_proxy, str(running))
    # An unhealthy cluster gets no canary, since the new settings may be what repairs it. Each node's own update checks
    # health too.
    untried = interrupted or await canary.stored(api) != earlier
    if running != wanted or (untried and await canary.is_healthy(op, spec, api)):
        await canary.run(op, spec, remote, config, earlier, running)
    await canary.end(remote)


async def _check_before_upgrade(op: Operation, spec: ClusterSpec, api: Api) -> None:
    nodes = await api.nodes()
    update_validation.check_skew([node for name, node in nodes.items() if name not in spec.roster], spec.version)
    for name, node in sorted(nodes.items()):
        if name in spec.roster and node.version:
            update_validation.check_version(str(min(node.version, Version.parse(spec.version))), spec.version, name)
    await rolling_update.wait_until_disruptable(op, api, None, spec.roster[api.remote.name].private_address)


async def tear_down(op: Operation, spec: ClusterSpec) -> None:
    """Resets every host, without a drain or an API call: everything is being deleted, and the API may be down."""
    await dead_hosts.check_destroy(op, spec.cluster_id, spec.roster)
    op.session.is_destroyed = True
    await op.step("resetting every host")
    await gather_all(*(leave.clean(op, op.remote(*member), spec.cluster_id) for member in spec.roster.items()))
