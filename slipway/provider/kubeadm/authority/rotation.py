"""The order of a rotation. It may stop anywhere: each run goes through all steps, and skips what is done."""

import functools

from slipway.contract.kubeadm import ClusterSpec
from slipway.errors import SlipwayError
from slipway.host.files import kubeadm_config
from slipway.host.remote import Remote
from slipway.provider.kubeadm import host_pod
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import canary, cluster, dns, hosts, rolling_update
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.authority import keys, objects, pods, progress
from slipway.provider.kubeadm.authority.evictions import Pod
from slipway.provider.kubeadm.authority.keys import Keys
from slipway.provider.kubeadm.authority.progress import Step
from slipway.provider.kubeadm.decide import quorum
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.provider.runtime.handler import Operation, gather_all
from slipway.provider.words import some
from slipway.settings.cluster import batch_size

_DOING = {
    Step.TRUST: "trusting both CAs",
    Step.SIGN: "signing tokens with the new key",
    Step.ISSUE: "issuing certificates from the new CAs",
    Step.RENEW: "renewing the kubelet's certificates",
    Step.DROP: "dropping the old CAs",
}


class Rotation:
    def __init__(self, op: Operation, spec: ClusterSpec) -> None:
        self._op, self._spec = op, spec
        self._servers: list[str] = []
        """The control planes that have joined. One that joins later copies the keys, and catches up."""
        self.has_begun = False
        """Whether a host may have the new keys."""

    async def issue(self) -> None:
        """Has every node trust the new CAs, and get its certificates from them. The old ones still work afterwards."""
        new = await self._pending()
        self.has_begun = bool(new)
        await self._check_health(is_new=not new)
        if not new:
            await self._op.step("making the new CAs")
            api = await self._api()
            hosts.check_clock(api.remote, self._spec.settings, await hosts.observe(api.remote))
            keys.check_own(earlier := keys.unpacked(await api.remote.run("read-pki")))
            keys.check_unused(earlier, self._spec.settings.ca.revision)
            new = Keys.generate(self._spec.settings.ca.revision, earlier)
        self.has_begun = True
        await pods.warn_of_kept(self._op, await self._issue(new))

    async def drop(self) -> None:
        """Ends the trust in the old CAs. Nodes that have joined since `issue` catch up first."""
        if new := await self._pending() or await self._inherited():
            await self._check_health(is_new=False)
            await self._issue(new)
            await objects.publish(await self._api(), new.authority)
            await self._everywhere(new, Step.DROP)
            await objects.drop_for_extensions(await self._api(), new)
            for name in self._servers:
                await self._remote(name).run("forget-next-keys")
        api = await self._api()
        await objects.forget_progress(api)
        others = [node for node in (await api.nodes()).values() if not progress.is_fixed(self._spec, node)]
        if new and (missed := [node.name for node in others if not node.alive]):
            await self._op.warn(
                f"These nodes are down, and cannot return if they have missed the new CA: {some(missed, 10)}. "
                "Delete their machines, unless the autoscaler does."
            )

    async def _issue(self, new: Keys) -> list[Pod]:
        """Returns the pods that still have the old CA."""
        op = self._op
        op.session.redactor.learn(new.private)
        await self._everywhere(new, Step.TRUST)
        await op.step("waiting until new pods get both CAs")
        await objects.wait_until_pods_get(await self._api(), new.authority)
        await self._everywhere(new, Step.SIGN)
        api = await self._api()
        since = await objects.restart_pods_since(op, api, new.id)
        kept = await pods.restart(op, api, self._spec, since, await objects.token_secrets(api))
        await self._everywhere(new, Step.ISSUE)
        await self._everywhere(new, Step.RENEW)
        return kept

    def _remote(self, name: str) -> Remote:
        return self._op.remote(name, self._spec.roster[name])

    async def _api(self, avoid: str = "") -> Api:
        return await apis.find(self._op, self._spec.cluster_id, self._spec.control_planes, avoid=avoid, wait=120)

    async def _pending(self) -> Keys | None:
        """Returns the keys of this revision that an earlier run has left on the control planes."""
        await self._op.step("looking for an unfinished rotation of the CAs")
        self._servers = sorted((await (await self._api()).nodes()).keys() & self._spec.control_planes.keys())
        outputs = [await self._remote(name).run("read-next-keys") for name in self._servers]
        found = (Keys.parse(output) for output in outputs if output.strip())
        return next((each for each in found if each.revision == self._spec.settings.ca.revision), None)

    async def _inherited(self) -> Keys | None:
        """Returns the new keys if the old CAs are still trusted, but all control planes have joined since `issue`."""
        api = await self._api()
        if len(keys.certificates(api.ca_cert)) < 2:
            return None
        return Keys.signing(keys.unpacked(await api.remote.run("read-pki")))

    async def _check_health(self, *, is_new: bool) -> None:
        """A rotation that has begun may go on with a control plane that is down, whose own step may repair it."""
        await self._op.step("checking the cluster's health")
        api = await self._api()
        api.require_writable()
        addresses = {self._spec.roster[name].private_address for name in self._servers}

        async def check() -> None:
            progress.check_workers(self._spec, await api.nodes())
            for member in await apis.members_that_stay(self._op, api):
                if member.address not in addresses or (is_new and not member.healthy):
                    raise SlipwayError(
                        f"every control plane needs the new CAs, and {member.name} is unhealthy or has no Node",
                        "Repair or remove it, and run `pulumi up` again.",
                    )
            await canary.all_serve(self._op, self._spec, self._servers if is_new else [])

        await apis.retry_health_check(check, seconds=30)

    async def _everywhere(self, new: Keys, step: Step) -> None:
        """Takes each node through a step: control planes one at a time, then workers in batches, as in an upgrade."""
        while True:
            api = await self._api()
            everyone = await api.nodes()
            behind = progress.behind(self._spec, everyone, new.id, step)
            servers = [node for node in behind if node.name in self._servers]
            if step == Step.TRUST and not servers:
                # Before the workers' turn, so that none is left to join with the old CA alone.
                await objects.publish(api, api.ca_cert)
            if not behind:
                return
            workers = len(everyone) - len(self._servers)
            batch = servers[:1] or behind[: batch_size(self._spec.settings.upgrade.max_unavailable, workers)]
            await self._op.step(f"{_DOING[step]} on {some((node.name for node in batch), 10)}")
            await gather_all(*(self._catch_up(node, new, step) for node in batch))

    async def _catch_up(self, node: NodeFacts, new: Keys, last: Step) -> None:
        """Takes a node through a step, and through any before it that the node has missed."""
        steps, is_server = list(Step), node.name in self._servers
        for step in steps[: steps.index(last) + 1]:
            if progress.has_finished(node, new.id, step) or (step in (Step.SIGN, Step.ISSUE) and not is_server):
                continue
            if is_server and step != Step.RENEW:
                await self._on_control_plane(node.name, new, step)
            elif not await self._on_kubelet(node, new, step):
                return
            await objects.record_step(await self._api(), node.name, new.id, step)

    async def _on_kubelet(self, node: NodeFacts, new: Keys, step: Step) -> bool:
        values = {"step": step.value, "node_name": node.name, "authority": new.authority}
        if progress.is_fixed(self._spec, node):
            await self._remote(node.name).run("rotate-kubelet", limit=1200, **values)
            return True
        return await host_pod.run(await self._api(), self._spec.settings, node, "rotate-kubelet", **values)

    async def _on_control_plane(self, name: str, new: Keys, step: Step) -> None:
        op, spec, remote = self._op, self._spec, self._remote(name)
        api, config = await self._api(avoid=name), cluster.configuration(spec, name)
        run = functools.partial(
            remote.run,
            "rotate-control-plane",
            limit=1200,
            step=step.value,
            names=list(new.files),
            contents=list(new.files.values()),
            config=kubeadm_config.as_file(*config.init(str(await api.version()))[:2]),
        )
        if step == Step.ISSUE:  # it restarts nothing
            await run()
            return

        async def others_are_healthy() -> None:
            quorum.check_restart(await api.members(), spec.roster[name].private_address)
            await canary.all_serve(op, spec, [other for other in self._servers if other != name])

        await apis.retry_health_check(others_are_healthy)
        await dns.spread(api, wait=60)
        async with rolling_update.without_virtual_ip(op, api, remote, config, await hosts.observe(remote)):
            await run()
