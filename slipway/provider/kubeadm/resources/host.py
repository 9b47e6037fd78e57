"""The Host resource: a machine that the cluster has claimed and prepared."""

import secrets
from contextlib import AbstractAsyncContextManager, nullcontext

from slipway.contract import effects, properties
from slipway.contract.kubeadm import Access, HostSpec, HostState
from slipway.contract.properties import Change, Properties, is_known
from slipway.errors import SlipwayError, UnreachableError
from slipway.host.facts import HostFacts
from slipway.host.remote import Remote
from slipway.maps import lookup
from slipway.provider.kubeadm.act import (
    batch,
    dead_hosts,
    firewall,
    host_settings,
    hosts,
    ipv6,
    leave,
    preflight,
    prepare,
)
from slipway.provider.kubeadm.adoption import adopt
from slipway.provider.kubeadm.decide import drift, host_drift, targets, update_validation
from slipway.provider.kubeadm.decide.drift import Drift
from slipway.provider.kubeadm.decide.ipv6 import check_unchanged
from slipway.provider.kubeadm.decide.preflight import clock, requirements
from slipway.provider.kubeadm.inventory import refresh, repair
from slipway.provider.runtime.handler import Handler, Operation, UnfinishedError
from slipway.settings.core.effects import Effect
from slipway.settings.versions import Version

_WATCHED = effects.HOST.paths(Effect.RECONNECT, Effect.FETCH_SOFTWARE, Effect.PREPARE_HOST, Effect.CONFIGURE_HOST)
_FIREWALL = effects.HOST.paths(Effect.UPDATE_FIREWALL)
_LEFT_OUT: Properties = {"images": {}}
"""The program leaves out an input that has this value. Release 0.1.0 stored it."""


def _remote(op: Operation, spec: HostSpec, state: HostState | None) -> Remote:
    return op.remote(spec.name, Access(login=spec.login, host_keys=state.host_keys if state else {}))


async def _observe(remote: Remote) -> HostFacts:
    return await hosts.observe(remote, wait=True, with_inventory=True)


def _log_in_to_control_planes(op: Operation) -> None:
    """A new host's Node will need one of them, and the logins can take place while the host is prepared."""
    while op.session.unvisited:
        name, access = op.session.unvisited.popitem()
        op.remote(name, Access.model_validate(access)).log_in_early()


def _with_drift(state: HostState, found: list[Drift]) -> HostState:
    return state.model_copy(update={"drift": drift.summary(found), "restarts": drift.restarts(found)})


class Host(Handler[HostSpec, HostState]):
    spec, state = HostSpec, HostState
    unstored = ("batch",)

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        op.session.included.add(targets.host(news["name"]))

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        if is_known(olds.get("clusterId")) and olds["clusterId"] != news["clusterId"]:
            raise SlipwayError("A cluster's Identity cannot be replaced.", "To start again, run `pulumi destroy`.")
        olds, news = _LEFT_OUT | olds, _LEFT_OUT | news
        changes = properties.changes(olds, news, ["machineId"], replaces=True)
        # Other providers make an address unknown whenever they update the machine that has it.
        address = news.get("privateAddress")
        if is_known(address) and address != state["privateAddress"]:
            changes.append(Change(("privateAddress",), replaces=True, of_input=False))
        if not changes and is_known(wanted := news.get("privateAddressIpv6")):
            check_unchanged(news["name"], state.get("privateAddressIpv6"), wanted)
        if news.get("inMaintenance"):
            return changes
        changes += properties.changes(olds, news, ["inMaintenance"])  # it may come back with a new system
        if lookup(news, "settings.firewall.manage"):
            changes += properties.changes(olds, news, _FIREWALL)
        if state.get("damage"):
            op.session.damaged.add(news["name"])
            changes.append(Change(("damage",), "delete", of_input=False))
        changes += properties.changes(olds, news, _WATCHED) + properties.drift(state)
        if news.get("role") == "control-plane" and not changes:
            op.session.unvisited[news["name"]] = {"login": news["login"], "hostKeys": state["hostKeys"]}
        return changes

    async def preview_create(self, op: Operation, news: Properties) -> Properties:
        return {"privateAddress": news["privateAddress"]} if is_known(news.get("privateAddress")) else {}

    async def create(self, op: Operation, spec: HostSpec) -> HostState:
        await op.step("connecting")
        new_machine = spec.machine_id is not None
        _log_in_to_control_planes(op)
        link = await _remote(op, spec, None).expect_scripts(wait=300 if new_machine else 20, booting=new_machine)
        _log_in_to_control_planes(op)  # those that the engine has got to meanwhile
        remote = op.remote(spec.name, Access(login=spec.login, host_keys=link.host_keys))
        await op.step("checking the host")
        return await self._prepare(op, remote, spec, await _observe(remote), None, None)

    async def update(self, op: Operation, spec: HostSpec, state: HostState, old: HostSpec) -> HostState:
        if spec.in_maintenance:
            return state
        try:
            return await self._update(op, spec, state, old)
        except BaseException:
            if state.damage:
                op.session.rollout.stop(f"{spec.name} is still broken")
            raise
        finally:
            op.session.damaged.discard(spec.name)

    async def _update(self, op: Operation, spec: HostSpec, state: HostState, old: HostSpec) -> HostState:
        await op.step("checking the host")
        remote = _remote(op, spec, state)
        await remote.expect_scripts(wait=20)
        facts = await _observe(remote)
        moved = (spec.login.address, spec.login.port) != (old.login.address, old.login.port)
        if moved and facts.marker.claim != state.claim:
            raise remote.error(
                f"this is not the machine that {old.login.address} led to",
                "Check the address. To move the node to another machine, change its `privateAddress` too.",
            )
        # A repair may restart services, so it waits until a preview has shown the drift.
        if not state.drift or op.session.restoring or facts.marker.claim != state.claim:
            return await self._prepare(op, remote, spec, facts, state, old)
        found = host_drift.find(facts, spec.settings)
        await repair.restore(op, remote, spec, facts, found)
        state = await self._prepare(op, remote, spec, await _observe(remote), state, old)
        if repair.needs_preparation(found):
            facts = await _observe(remote)
            await repair.restore(op, remote, spec, facts, host_drift.find(facts, spec.settings))
        # To fail would keep the Cluster and the Nodes from an edit or a removal that may be the cure.
        left = host_drift.find(await _observe(remote), spec.settings)
        for each in left:
            remedy = each.remedy or f"Look for the cause with `slipway logs {spec.name}` and `slipway ssh {spec.name}`."
            await op.warn(f"Slipway cannot repair {spec.name}: {each.text}. {remedy}")
        return _with_drift(state, left)

    async def _prepare(
        self,
        op: Operation,
        remote: Remote,
        spec: HostSpec,
        facts: HostFacts,
        earlier: HostState | None,
        old: HostSpec | None,
    ) -> HostState:
        address = requirements.private_address(spec, facts, earlier.private_address if earlier else None)
        if unmet := requirements.unmet(spec, facts, address):
            raise remote.error("\n".join(each.cause for each in unmet), "\n".join(each.remedy for each in unmet))
        if earlier is None:
            await preflight.before_claim(op, remote, spec, facts, address)
        if facts.kubelet and facts.marker.phase == "joined" and earlier and not op.session.restoring:
            update_validation.check_version(
                str(min(facts.kubelet, Version.parse(spec.version))), spec.version, spec.name
            )
        claimed = earlier is not None and facts.marker.claim == earlier.claim
        claim = facts.marker.claim if claimed else secrets.token_hex(8)
        second, keys = await ipv6.address(remote, spec, facts, address, earlier), (await remote.connect()).host_keys
        state = HostState(private_address=address, private_address_ipv6=second, host_keys=keys, claim=claim)
        differs = host_settings.differs(spec, facts)
        is_running = facts.marker.phase == "joined" and not op.session.restoring
        rolling: AbstractAsyncContextManager[None] = nullcontext()
        if old and earlier and differs and is_running:
            rolling = host_settings.rolling_change(op, remote, spec, old, facts, state, set(earlier.damage or ()))
        async with rolling:
            try:
                if spec.settings.adopt:
                    facts = await adopt.claim(remote, facts)
                async with batch.together(op, remote) as host:
                    if not claimed:
                        await hosts.write_marker(host, claim=claim, node=spec.name, cluster=spec.cluster_id)
                    await firewall.open_ports(op, host, spec, facts, address)
                    if differs:
                        await host_settings.begin(op, host, spec)
                    if prepare.what_is_missing(spec, facts):
                        await ipv6.forward(host, facts, state)
                        await prepare.prepare(op, host, spec, facts)
                    if differs:
                        await host_settings.finish(op, host, spec, facts)
                    await repair.take_inventory(host, facts, spec.needs)
            except SlipwayError as error:
                # In state, so that `destroy` can give up the claim and `up` tries again.
                raise UnfinishedError(error, state) from None
        return state

    async def read(self, op: Operation, spec: HostSpec, state: HostState) -> HostState:
        if spec.in_maintenance:
            return state
        remote = _remote(op, spec, state)
        try:
            facts = await refresh.facts(op, remote)
            keys = (await remote.connect()).host_keys
        except SlipwayError as error:
            await op.warn(f"{spec.name} is unreachable, and stays in state as it was: {error.cause}\n{error.remedy}")
            return state
        if skew := clock.skew_error(spec.settings, facts):
            await op.warn(f"{spec.name}: {skew.cause}\n{skew.remedy}")
        found = refresh.host_differences(spec, state, facts)
        for text in drift.warnings(spec.name, found):
            await op.warn(text)
        return _with_drift(state, found).model_copy(update={"host_keys": keys})

    async def delete(self, op: Operation, spec: HostSpec, state: HostState) -> None:
        """Releases the claim on the host.

        The Node or the Cluster has already reset it, or reported that it could not.
        """
        await op.step("giving up the host")
        try:
            remote = _remote(op, spec, state)
            if spec.settings.adopt and (await remote.run("unmanage", claim=state.claim)).strip() != "blank":
                return
            verdict = await remote.run("release", claim=state.claim)
            # A run that was targeted or interrupted can leave a node that the Cluster no longer lists.
            if verdict.strip() == "member" and op.session.is_destroyed:
                await hosts.reset(remote, spec.cluster_id)
                verdict = await remote.run("release", claim=state.claim)
        except UnreachableError as error:
            if not (spec.machine_id or op.session.included):
                await dead_hosts.check_any_answers(op, error)
            return
        except SlipwayError as error:
            raise leave.with_power_off_advice(error) from None
        if verdict.strip() == "member":
            await op.warn(
                f"{spec.name} still runs as a node, so its host was not cleaned. "
                "Drain and delete the Node, then run `/opt/slipway/bin/forget-host --yes` there."
            )
