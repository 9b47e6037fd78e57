"""The rolling update of one node, for a new version, new settings or new packages."""

import contextlib
from collections.abc import AsyncIterator, Callable, Collection

from slipway.contract.kubeadm import NodeSpec
from slipway.errors import SlipwayError
from slipway.host import files as host_files
from slipway.host.facts import HostFacts
from slipway.host.files import api_files, kubeadm_config
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import containerd, dns, drain, hosts, join, kubelet, maintain
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide import labels_taints, plan, quorum
from slipway.provider.kubeadm.decide.plan import Step
from slipway.provider.kubeadm.inventory import objects
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.provider.runtime.handler import Operation
from slipway.settings.versions import Version


async def wait_until_disruptable(op: Operation, api: Api, name: str | None, etcd_address: str | None) -> None:
    """Waits until the cluster is healthy enough for this node to be taken out of service."""
    await op.step("checking the cluster's health")
    api.require_writable()

    async def check() -> None:
        if etcd_address:
            quorum.check_restart(await apis.members_that_stay(op, api), etcd_address)
        nodes = await api.nodes()
        leaving = nodes.keys() - (op.session.roster or nodes).keys()
        if roster := op.session.roster:
            away = {other for other, identity in roster.items() if identity.in_maintenance}
        else:
            away = {other for other, node in nodes.items() if labels_taints.is_in_maintenance(node)}
        quorum.check_disruption(nodes, name, leaving | away | op.session.rollout.busy)

    await apis.retry_health_check(check)


@contextlib.asynccontextmanager
async def without_virtual_ip(
    op: Operation, api: Api, remote: Remote, config: kubeadm_config.Configuration, facts: HostFacts
) -> AsyncIterator[None]:
    """Moves the API's address to another control plane while this one is disrupted."""
    if not (facts.control_plane and (config.settings.virtual_ip or config.uplink)) or api.remote.name == remote.name:
        yield
        return
    await remote.run("vip-release", leaving=False)
    try:
        yield
    except SlipwayError:
        with contextlib.suppress(SlipwayError):
            await join.hold_virtual_ip(remote, config, facts)
        raise
    await join.hold_virtual_ip(remote, config, facts)


async def control_plane(
    op: Operation,
    api: Api,
    remote: Remote,
    config: kubeadm_config.Configuration,
    facts: HostFacts,
    *,
    first: bool = False,
) -> None:
    """Runs `kubeadm upgrade` on a control plane.

    The `first` of an upgrade also changes the cluster's stored version.
    """
    await op.step(f"updating the control plane of {remote.name}")
    hosts.check_clock(remote, config.settings, facts)
    # Its kubelet reports to its own API server. If that takes long to return, its pods are taken out of Services.
    await dns.spread(api, wait=60)
    init, cluster, *_ = config.init()
    await hosts.install(remote, *host_files.api_server(config.settings))
    async with without_virtual_ip(op, api, remote, config, facts):
        await remote.run(
            "upgrade",
            limit=2400,
            version=config.settings.version,
            action="apply --yes" if first else "node",
            config=kubeadm_config.as_file(config.upgrade()),
            certificate_config=kubeadm_config.as_file(init, {**cluster, "certificatesDir": "/run/slipway/pki"}),
            api_folder=api_files.FOLDER,
            api_files=[file.path for file in api_files.wanted(config.settings)],
        )
    await objects.record_after_upgrade(op, api)


async def update_node(
    op: Operation,
    api: Api,
    remote: Remote,
    spec: NodeSpec,
    config: kubeadm_config.Configuration,
    observed: plan.ObservedState,
    steps: Collection[Step],
) -> None:
    # Check health again now that the node has its slot, since the wait may have been long.
    await wait_until_disruptable(op, api, spec.name, spec.private_address if spec.role == "control-plane" else None)
    works = bool(observed.node and observed.node.alive) and "kubelet" in observed.host.active
    async with kubelet.changing(op, api, remote, config, works=works) as change:
        await _disrupt(op, api, spec, change, observed, steps)


async def _disrupt(
    op: Operation,
    api: Api,
    spec: NodeSpec,
    change: kubelet.Change,
    observed: plan.ObservedState,
    steps: Collection[Step],
) -> None:
    """Carries out the disruptive `steps`. It drains the node at most once, and only if they need it.

    The caller uncordons it once it has its new labels, so that no pod comes back for a runtime that is gone.
    """
    remote, config = change.remote, change.config
    is_control_plane = spec.role == "control-plane"
    version = Version.parse(spec.version)
    restarts = not plan.RESTARTS.isdisjoint(steps)
    loses_containers = containerd.outcome(remote, spec.settings, observed.host).loses_containers
    loses_pods = loses_containers or bool(change.checkpoints)
    if Step.PATCH in steps:
        await maintain.update_packages(op, remote, spec.settings, observed.host, "fetch")
    upgrade = {"version": spec.version, "config": kubeadm_config.as_file(config.upgrade()), "certificate_config": ""}
    if restarts:
        # Until the end, the node counts as not up to date, even if the edit is taken back.
        await hosts.write_marker(remote, applied="unfinished")
    if restarts and is_control_plane:
        if "kubelet" not in observed.host.active or not (observed.node and observed.node.alive):
            # kubeadm needs a working kubelet to restart the static pods.
            await op.step("repairing the kubelet")
            await remote.run("upgrade", limit=900, action="node phase kubelet-config", **upgrade)
            # It removes the flags that the new kubelet no longer takes.
            await remote.run("upgrade", limit=900, action="node phase post-upgrade", **upgrade)
            await join.install_runtime(op, remote, config, drained=False)
            await change.restart()
        await control_plane(op, api, remote, config, observed.host)

    nodes = await api.nodes()
    before = nodes[spec.name]
    running = (before.version, observed.host.kubelet)
    if plan.needs_drain(spec, steps, running, loses_containers=loses_pods):
        reason: drain.Reason = "upgrade" if Step.UPGRADE in steps else "patch" if Step.PATCH in steps else "reconfigure"
        # A lone node has nowhere to drain to.
        await drain.drain(op, api, spec, reason, responsive=before.alive, evicts=len(nodes) > 1)

    async def await_health(is_fresh: Callable[[NodeFacts], bool]) -> None:
        """Waits for a healthy status report from after the restart, since the old Ready condition lingers."""
        await op.step("waiting for the node to be healthy")
        await api.wait_for_node(
            spec.name,
            lambda node: is_fresh(node) and node.version == version and (node.ready if before.ready else node.alive),
        )
        if is_control_plane:
            await remote.run("wait-healthy", limit=400)

    # Before the kubelet, whose new version may need it.
    if Step.SWITCH_CONTAINERD in steps:
        await containerd.switch(op, remote, spec.settings, observed.host)
    if restarts or Step.SWITCH_CONTAINERD in steps or Step.CONFIGURE_CONTAINERD in steps:
        await op.step("configuring containerd")
        if loses_containers and is_control_plane:
            async with without_virtual_ip(op, api, remote, config, observed.host):
                await join.install_runtime(op, remote, config, drained=True)
            await op.step("waiting for its API server")
            await await_serving(op, spec)
        else:
            await join.install_runtime(op, remote, config, drained=loses_containers)
        await op.step("restarting the kubelet")
        if restarts and not is_control_plane:
            await remote.run("upgrade", limit=900, action="node", **upgrade)
        last_report = (await api.node(spec.name) or before).heartbeat
        try:
            await change.restart()
        except kubelet.RolledBackError:
            if not loses_containers:
                await drain.uncordon_after_failure(op, api, spec)
            raise
        await await_health(lambda node: node.heartbeat != last_report)
    if Step.PATCH in steps:
        async with without_virtual_ip(op, api, remote, config, observed.host):
            await maintain.update_packages(op, remote, spec.settings, observed.host, "install")
            boot_id = await maintain.reboot(op, remote)
        if is_control_plane:
            await op.step("waiting for its API server")
            await await_serving(op, spec)
        await await_health(lambda node: node.boot_id == boot_id)
        await hosts.write_marker(remote, maintained=str(spec.maintenance.revision))
    if restarts:
        await hosts.write_marker(
            remote, applied=plan.applied(spec.settings, spec.role, spec.external_endpoint, spec.kubelet)
        )


async def begin_maintenance(op: Operation, api: Api, spec: NodeSpec) -> None:
    """Drains a node for maintenance. This needs only the API, since the host may have failed already."""
    etcd_address = spec.private_address if spec.role == "control-plane" else None
    await wait_until_disruptable(op, api, spec.name, None)
    await op.step("waiting for other nodes to finish")
    async with op.session.rollout.slot(spec.name):
        await wait_until_disruptable(op, api, spec.name, etcd_address)
        if node := await api.node(spec.name):
            await drain.drain(op, api, spec, "maintenance", responsive=node.alive)


async def await_serving(op: Operation, spec: NodeSpec) -> None:
    await apis.retry_health_check(lambda: apis.probe(op, spec.cluster_id, spec.name, spec), seconds=180)
