"""Reconciles one node with its settings. Creating, updating, repairing and resuming all take this path."""

import asyncio
import contextlib
import functools

from slipway.contract.kubeadm import NodeSpec, NodeState
from slipway.errors import SlipwayError
from slipway.host import files as host_files
from slipway.host import retry
from slipway.host.files import kubeadm_config, kubelet_approver
from slipway.host.remote import Remote, ScriptError
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import (
    batch,
    check_pods,
    containerd,
    dns,
    drain,
    hosts,
    join,
    kubelet,
    leave,
    pod_routes,
    preflight,
    rolling_update,
)
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.authority import missed
from slipway.provider.kubeadm.decide import labels_taints, plan, quorum, targets
from slipway.provider.kubeadm.decide.plan import Step
from slipway.provider.kubeadm.kubelet_tls import approver, certificates
from slipway.provider.kubeadm.local_proxy import act as local_proxy
from slipway.provider.kubeadm.observe.cluster_facts import EtcdMember, NodeFacts
from slipway.provider.runtime.handler import Operation, gather_all
from slipway.settings.cluster import batch_size, hardening


async def observe(op: Operation, remote: Remote, spec: NodeSpec) -> tuple[Api, plan.ObservedState]:
    """The cluster is read after the host, where a script of an interrupted run may still be changing both."""
    finding = apis.find(op, spec.cluster_id, spec.control_planes, avoid=spec.name)
    members: tuple[EtcdMember, ...] = ()
    if spec.role == "control-plane":  # its own state may change while no API server answers
        api, host = await finding, await hosts.observe(remote, wait=True)
        members, node = await gather_all(api.members(), api.node(spec.name))
    else:
        api, host = await asyncio.gather(finding, hosts.observe(remote, wait=True))
        node = await api.node(spec.name)
    return api, plan.ObservedState(
        host, node, members, serves_alone=api.remote.name == spec.name, authority=api.ca_cert
    )


class UnannouncedResetError(SlipwayError):
    """The node needs a reset, which erases local data, and the preview did not show that."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"{reason}, so it must be reset and join again, which this run's preview did not show",
            "Preview again, and run `pulumi up` to reset it. That erases the data that pods keep on this host.",
        )
        self.reason = reason


class NodeReconciler:
    """Observes one node, gets its steps from `plan.steps`, and carries them out."""

    def __init__(self, op: Operation, spec: NodeSpec, old: NodeSpec, *, may_reset: bool) -> None:
        self.op, self.spec, self._old, self._may_reset = op, spec, old, may_reset
        self.remote = op.remote(spec.name, spec)
        self.metadata = labels_taints.wanted(spec)
        self.config = kubeadm_config.Configuration(
            settings=spec.settings,
            endpoint=spec.endpoint,
            external_endpoint=spec.external_endpoint,
            name=spec.name,
            address=spec.private_address,
            taints=self.metadata.taints,
            provider_id=spec.provider_id,
            uplink=spec.uplink,
            holds_endpoint=spec.holds_endpoint,
            kubelet=spec.kubelet,
            pre_join_script=spec.pre_join_script,
            address_ipv6=spec.private_address_ipv6,
            api_servers=spec.api_servers,
        )
        self.began = False
        """Whether anything may have changed."""
        self.joined = False
        """Whether it has begun a join."""
        self._only_joins = False

    async def run(self) -> NodeState:
        api, observed, steps = await self._observe()
        # Before anything changes, so that state keeps the earlier settings and the next run fails in the same way.
        if self._old.bgp and not self.spec.bgp:
            await pod_routes.check_without_routers(self.op, self.spec.name, self.spec, self.spec.settings)
        if self._has_new_storage(observed):
            await self._check_storage()
        async with check_pods.starting(api, self.spec.settings) if Step.JOIN in steps else contextlib.nullcontext():
            return await self._act_in_turn(api, observed, steps)

    async def _act_in_turn(self, api: Api, observed: plan.ObservedState, steps: list[Step]) -> NodeState:
        """Takes a rollout slot first, if the steps disrupt the node or change a control plane."""
        rolls = not (plan.RESTARTS | plan.MAINTAINS | {Step.POST_JOIN, Step.DRAIN}).isdisjoint(steps)
        rolls = rolls or bool(observed.node and labels_taints.NEXT_HOOK in observed.node.annotations)
        if not (rolls or (steps and self.spec.role == "control-plane")):
            return await self._act(api, observed, steps)
        at_once = 1
        if drain.goes_in_batches(self.spec) and not plan.IN_BATCHES.isdisjoint(steps):
            workers = sum(not node.is_control_plane for node in (await api.nodes()).values())
            at_once = batch_size(self.spec.settings.upgrade.max_unavailable, workers)
        if rolls:
            # Waiting before taking a slot lets an unhealthy node go first and be repaired.
            await rolling_update.wait_until_disruptable(self.op, api, self.spec.name, None)
        await self.op.step("waiting for other nodes to finish")
        # etcd takes new members one at a time. What follows a join disturbs nothing, so the next need not wait for it.
        self._only_joins = steps == [Step.JOIN] and not self.spec.post_join_script
        if self._only_joins:
            at_once = len(self.spec.control_planes)
        async with self.op.session.rollout.slot(self.spec.name, at_once, begins_alone=self._only_joins):
            if self.spec.role == "control-plane":
                await apis.wait_for_running_scripts(self.op, self.spec.control_planes)
            return await self._act(*await self._observe())

    async def _observe(self) -> tuple[Api, plan.ObservedState, list[Step]]:
        await self.op.step("looking at the node")
        await self.remote.expect_scripts(wait=20)
        # Another control plane's API server may be away only for a reboot, or for what an interrupted run began.
        async for _ in retry.poll(120, pause=3):
            api, observed = await observe(self.op, self.remote, self.spec)
            try:
                steps = plan.steps(self.spec, observed)
            except quorum.LastServerError as error:
                failure = error
                continue
            self._check_allowed(observed, steps)
            return api, observed, steps
        raise failure

    def _check_allowed(self, observed: plan.ObservedState, steps: list[Step]) -> None:
        op, spec = self.op, self.spec
        if plan.loses_data(spec, observed) and not self._may_reset:
            raise UnannouncedResetError(plan.why_not_a_member(spec, observed) or "")
        # These take the configuration that the Cluster has stored, whatever this resource's inputs say.
        if not (plan.RESTARTS | {Step.JOIN}).isdisjoint(steps):
            targets.require("The work that it needs", [targets.CLUSTER], op.session.included)
            if spec.held_back:
                raise SlipwayError(
                    "it needs a repair that would give it the cluster's new settings, and it is held back from those",
                    "Add it to cluster.upgrade.canaries, or give it `inMaintenance: true` to leave it as it is.",
                )

    async def _begin(self, api: Api) -> None:
        if self.spec.settings.hardened:  # before its kubelet asks for a certificate
            await approver.record(api, {self.spec.name: kubelet_approver.entry(self.spec.settings, self.spec)})
        self.began = True

    async def _act(self, api: Api, observed: plan.ObservedState, steps: list[Step]) -> NodeState:
        op, spec, remote = self.op, self.spec, self.remote
        test_network = functools.partial(preflight.before_join, op, api, spec, observed.host)
        if joins_at_once := steps[:1] == [Step.JOIN]:
            await gather_all(self._begin(api), test_network())
        else:
            await self._begin(api)
        if spec.settings.local_proxy and Step.JOIN not in steps:
            await local_proxy.reconcile(remote, spec, observed.host)
        for step in steps:
            match step:
                case Step.DRAIN:
                    await drain.drain(op, api, spec, "repair")
                case Step.LEAVE_ETCD:
                    await op.step("removing its old etcd member")
                    member = quorum.member_at(observed.members, spec.private_address)
                    assert member
                    quorum.check_removal(observed.members, member)
                    await api.remove_member(member)
                case Step.FORGET_NODE:
                    await api.delete_node(spec.name)
                case Step.RESET:
                    await op.step("clearing what an earlier join left")
                    await hosts.reset(remote, spec.cluster_id)
                    await leave.delete_late_node(api, spec)
                case Step.JOIN:
                    if not joins_at_once:
                        await test_network()
                    await self._join(api, observed)
                case Step.BOOTSTRAP_KUBELET:
                    if observed.has_missed_rotation:
                        await missed.replace_authority(op, api, remote)
                    await join.bootstrap_kubelet(op, api, remote, self.config)
                case Step.REGISTER:
                    await self._register(api)
        if not (plan.RESTARTS | plan.MAINTAINS).isdisjoint(steps):
            await self._roll(api, observed, steps)
        elif self._only_joins and steps == [Step.JOIN]:
            await op.session.rollout.widen(spec.name, len(spec.control_planes))
        if Step.DRAIN in steps:  # the Node that recorded it has been deleted
            await drain.expect_uncordon(api, spec, "repair")
        state = await self._finalize(api, observed)
        if steps:  # the node is new or back from a drain, or kubeadm has replaced the DNS pods
            await dns.spread(api)
        if Step.POST_JOIN in steps or (Step.JOIN in steps and spec.post_join_script):
            await op.step("running postJoinScript")
            await join.run_hook(remote, self.config, spec.role, "postJoinScript", spec.post_join_script)
            await hosts.write_marker(remote, post_join=plan.script_digest(spec.post_join_script))
        if Step.REGISTER in steps:
            # The new Node has a new part of the pod network, and pods that outlived the old one have old addresses.
            stranded = f"--field-selector=spec.nodeName={spec.name},spec.hostNetwork=false"
            await api.kubectl("delete", "pods", "--all-namespaces", stranded, "--wait=false")
        return state

    async def _roll(self, api: Api, observed: plan.ObservedState, steps: list[Step]) -> None:
        spec, old, marker = self.spec, self._old, observed.host.marker
        try:
            await rolling_update.update_node(self.op, api, self.remote, spec, self.config, observed, steps)
        except kubelet.RolledBackError:
            # If only the kubelet's settings were new, the node is as it was, and so must its record in state be.
            settings = spec.settings.model_copy(update={"kubelet": old.settings.kubelet})
            earlier = plan.applied(settings, spec.role, spec.external_endpoint, old.kubelet)
            if steps == [Step.RECONFIGURE] and marker.applied == earlier:
                await hosts.write_marker(self.remote, applied=earlier)
                self.began = False
            raise

    async def _join(self, api: Api, observed: plan.ObservedState) -> None:
        async def etcd_has_room() -> None:
            quorum.check_join(await apis.members_that_stay(self.op, api))

        self.joined = True
        if self.spec.role == "control-plane":
            await self.op.step("checking etcd's health")
            await apis.retry_health_check(etcd_has_room)
        if plan.has_other_containerd(self.spec.settings, observed.host):
            await containerd.switch(self.op, self.remote, self.spec.settings, observed.host)
        if revision := self.spec.maintenance.revision:
            await hosts.write_marker(self.remote, maintained=str(revision))
        await join.join(self.op, api, self.remote, self.config, observed.host, self.spec.role)

    async def _register(self, api: Api) -> None:
        await self.op.step("registering its Node again")
        await self.remote.run("kubelet", version=self.spec.version)
        await api.wait_for_node(self.spec.name, bool)
        # kubeadm 1.33 finds the runtime through this annotation.
        socket = {"metadata": {"annotations": {"kubeadm.alpha.kubernetes.io/cri-socket": kubeadm_config.CRI_SOCKET}}}
        await api.edit_node(self.spec.name, lambda _: socket)
        await api.edit_node(self.spec.name, lambda node: labels_taints.patch(node, self.metadata))

    async def _finalize(self, api: Api, observed: plan.ObservedState) -> NodeState:
        """Applies labels, taints and host services. This disrupts nothing, so it needs no rollout slot."""
        op, spec, remote = self.op, self.spec, self.remote
        routed = spec.settings.network == "routed"
        await op.step("applying labels, taints and services")
        _, node = await gather_all(self._harden_control_plane(), self._label(api))
        protocol = None
        async with batch.together(op, remote) as host:
            if routed:
                protocol = await pod_routes.install(op, host, spec, observed.host, node.pod_cidr, node.pod_cidr_ipv6)
            if spec.role == "control-plane":
                await join.hold_virtual_ip(host, self.config, observed.host)
            await hosts.install(host, host_files.renewal(spec.settings))
        expiry = ""
        if spec.role == "control-plane":
            await self._schedule_backups(observed)
            _, facts = await gather_all(rolling_update.await_serving(op, spec), hosts.observe(remote))
            expiry = facts.certificates_expire

        await op.step("waiting for the node to be Ready")
        node = await self._await_ready(api)
        await drain.uncordon(op, api, spec, node)
        # Also a lower one, so that raising it again patches again.
        if int(observed.host.marker.maintained or 0) != spec.maintenance.revision:
            await hosts.write_marker(remote, maintained=str(spec.maintenance.revision))
        if observed.host.marker.phase == "founded":
            await hosts.write_marker(remote, phase="joined", unrecorded="")
        elif observed.host.marker.unrecorded or (self.joined and spec.role == "control-plane"):
            await hosts.write_marker(remote, unrecorded="")
        return NodeState(
            version=spec.version, pod_cidr=node.pod_cidr, certificates_expire=expiry, ipv6_protocol=protocol
        )

    async def _harden_control_plane(self) -> None:
        if self.spec.settings.hardened and self.spec.role == "control-plane":
            async with batch.together(self.op, self.remote) as host:
                await hosts.install(host, kubelet_approver.service(self.spec.settings))
                await batch.submit(host, "own-etcd-folder")

    async def _label(self, api: Api) -> NodeFacts:
        """Returns the Node, once it has what its routes need."""
        routed = self.spec.settings.network == "routed"
        node = await api.wait_for_node(self.spec.name, lambda node: node.pod_cidr or not routed)
        await api.edit_node(self.spec.name, lambda node: labels_taints.patch(node, self.metadata), just_read=node)
        return node

    async def _await_ready(self, api: Api) -> NodeFacts:
        spec, settings = self.spec, self.spec.settings
        ready = api.wait_for_node(spec.name, lambda node: node.ready if settings.network == "routed" else node.alive)
        if not (settings.hardened and hardening.requests_certificate(settings.kubelet.under(spec.kubelet))):
            return await ready
        node, is_served = await asyncio.gather(ready, certificates.is_served(api, spec.name))
        if not is_served:
            await self.op.step("waiting for its kubelet's certificate")
            await certificates.wait_until_served(api, spec.name)
        return node

    def _has_new_storage(self, observed: plan.ObservedState) -> bool:
        now, before = (each.backup and each.backup.s3 for each in (self.spec, self._old))
        return (
            bool(now) and not self.op.session.restoring and (now != before or observed.host.marker.phase == "founded")
        )

    async def _check_storage(self) -> None:
        spec = self.spec
        if spec.backup and spec.backup.s3:
            await self.op.step("checking the backup storage")
            storage = host_files.storage_values(spec.backup.s3, spec.cluster_id, spec.settings)
            await self.remote.run("check-storage", limit=300, name=spec.name, **storage)

    async def _schedule_backups(self, observed: plan.ObservedState) -> None:
        spec = self.spec
        if spec.backup and spec.backup.s3:
            try:
                if not self._has_new_storage(observed):
                    await self._check_storage()
            except ScriptError as error:  # an outage of the storage must not stand in the way of a repair
                await self.op.warn(f"{spec.name} cannot use the backup storage: {error.cause}\n{error.remedy}")
            await hosts.install(self.remote, host_files.scheduled_backup(spec))
        else:
            await self.remote.run(
                "remove-unit", unit="slipway-scheduled-backup.timer", paths=host_files.job_paths("scheduled-backup")
            )
