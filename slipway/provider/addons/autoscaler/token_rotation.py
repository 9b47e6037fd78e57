"""The TokenRotation resource: a timer on each control plane that issues the join tokens of autoscaled nodes.

The timer uses the host's own credentials, so no pod needs a right over Secrets, and no token is in Pulumi's state.
"""

import base64
import json
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from slipway.contract import properties
from slipway.contract.autoscaler import TOKEN_SECRET, TokenRotationSpec, TokenRotationState
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError, UnreachableError
from slipway.host import files as host_files
from slipway.host.files import join_token
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import hosts
from slipway.provider.runtime.handler import Handler, Operation, UnfinishedError, gather_all
from slipway.settings.autoscaler import TOKEN_LIFETIME

_OURS = ("secrets", "--namespace=kube-system", f"--selector={join_token.LABEL}")
_SEE = f"See `slipway logs NODE slipway-{join_token.SCRIPT}` for a control plane."


async def _on_control_planes(
    op: Operation, spec: TokenRotationSpec, work: Callable[[Remote], Awaitable[object]]
) -> list[str]:
    """Returns the control planes that cannot be reached. One timer is enough, so they stop nothing."""
    missed = []

    async def attempt(name: str) -> None:
        try:
            await work(op.remote(name, spec.control_planes[name]))
        except UnreachableError:
            missed.append(name)

    await gather_all(*map(attempt, spec.control_planes))
    return sorted(missed)


async def _lapse(api: apis.Api) -> str | None:
    """Says why new machines could not join, or soon cannot."""
    listed = json.loads(await api.kubectl("get", *_OURS, "--output=json"))["items"]
    secrets = {each["metadata"]["name"]: each for each in listed}
    current = secrets.get(TOKEN_SECRET)
    token = current and secrets.get(f"bootstrap-token-{current['metadata']['labels'][join_token.LABEL]}")
    if not (current and token):
        return "there is no join token"
    expires = datetime.fromisoformat(base64.b64decode(token["data"]["expiration"]).decode())
    if (expires - datetime.now(UTC)).total_seconds() < TOKEN_LIFETIME / 2 - 3600:
        return "the join token is overdue for rotation"
    published = current["metadata"].get("annotations", {}).get("slipway/published", "")
    is_published = published.startswith(f"{token['metadata']['labels'][join_token.LABEL]}-")
    return None if is_published else "the current join token has not reached the cloud"


class TokenRotation(Handler[TokenRotationSpec, TokenRotationState]):
    spec, state = TokenRotationSpec, TokenRotationState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        changes = properties.changes(olds, news, ["revision", "restart", "publish", "config"])
        # A control plane that leaves takes its timer along, and its removal should preview as that alone.
        if not news["joins"].items() <= olds["joins"].items():
            changes += properties.changes(olds, news, ["joins"])
        # An archive holds the tokens of its own day.
        restored = [Change(("revision",))] if op.session.restoring else []
        return (changes or restored) + properties.drift(state)

    async def create(self, op: Operation, spec: TokenRotationSpec) -> TokenRotationState:
        try:
            return await self._start(op, spec, "start")
        except SlipwayError as error:
            # In state, so that removing the autoscaler removes the timers and the token.
            raise UnfinishedError(error, TokenRotationState()) from None

    async def update(
        self, op: Operation, spec: TokenRotationSpec, state: TokenRotationState, old: TokenRotationSpec
    ) -> TokenRotationState:
        revokes = spec.revision != old.revision or op.session.restoring
        return await self._start(op, spec, "revoke" if revokes else "start")

    async def _start(self, op: Operation, spec: TokenRotationSpec, mode: str) -> TokenRotationState:
        await op.step("installing the timer that rotates the join token")
        missed = await _on_control_planes(op, spec, lambda remote: hosts.install(remote, join_token.job(spec)))
        await op.step("issuing and publishing the join token")
        api = await apis.find(op, spec.cluster_id, spec.control_planes)
        await api.remote.run(join_token.SCRIPT, limit=1200, **join_token.values(spec, mode))
        if not missed:
            return TokenRotationState()
        lack = f"{', '.join(missed)} could not be given the timer that rotates the join token"
        await op.warn(f"{lack}. The next `pulumi up` tries again.")
        return TokenRotationState(drift=lack)

    async def read(self, op: Operation, spec: TokenRotationSpec, state: TokenRotationState) -> TokenRotationState:
        try:
            lapse = await _lapse(await apis.find(op, spec.cluster_id, spec.control_planes, wait=0))
        except SlipwayError as error:
            await op.warn(f"Cannot read the join token: {error.cause}")
            return state
        if lapse:
            await op.warn(f"Autoscaled machines may fail to join: {lapse}. {_SEE} The next `pulumi up` repairs it.")
        return TokenRotationState(drift=lapse or state.drift)

    async def delete(self, op: Operation, spec: TokenRotationSpec, state: TokenRotationState) -> None:
        await op.step("removing the timer and the join tokens")
        unit, paths = join_token.job(spec).unit, host_files.job_paths(join_token.SCRIPT)
        await _on_control_planes(op, spec, lambda remote: remote.run("remove-unit", unit=unit, paths=paths))
        await (await apis.find(op, spec.cluster_id, spec.control_planes)).kubectl("delete", *_OURS)
