"""Restarts one kubelet with new settings, and rolls them back on the node and in the cluster if it fails.

Every node that joins, also an autoscaled one, reads the ConfigMap `kubelet-config`. After a failure it has the earlier
configuration again, and an annotation keeps the withdrawn one for the next try. Storing new settings drops that.
"""

import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass

from slipway.errors import SlipwayError
from slipway.host import files as host_files
from slipway.host.files import kubeadm_config
from slipway.host.remote import Remote, ScriptError
from slipway.provider.kubeadm.act import hosts
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide import kubelet, plan
from slipway.provider.kubeadm.decide.object_drift import WITHDRAWN
from slipway.provider.runtime.handler import Operation, gather_all

_CONFIG_MAP = ("configmap/kubelet-config", "--namespace=kube-system")
_LIMIT = 1500
Stored = tuple[str, str | None]
"""The kubelet configuration that a joining node would get, and the withdrawn one, if any."""


class RolledBackError(ScriptError):
    """The kubelet runs with its earlier settings again."""


def _patch(live: str, withdrawn: str | None) -> str:
    return json.dumps({"metadata": {"annotations": {WITHDRAWN: withdrawn}}, "data": {"kubelet": live}})


async def _apply(api: Api, patch: str) -> None:
    await api.kubectl("patch", *_CONFIG_MAP, "--type=merge", "--patch-file=/dev/stdin", stdin=patch)


async def stored(api: Api) -> Stored:
    text = await api.requests.run(api.kind("kubelet-config"), lambda: api.kubectl("get", *_CONFIG_MAP, "--output=json"))
    config_map = json.loads(text)
    return config_map["data"]["kubelet"], config_map["metadata"].get("annotations", {}).get(WITHDRAWN)


def _check_not_withdrawn(op: Operation) -> None:
    if failed := op.session.rollout.withdrawn_by:
        raise SlipwayError(
            f"the new cluster.kubelet.config was withdrawn, because {failed} failed with it",
            "Fix the settings or take them back, and run `pulumi up` again.",
        )


async def _reinstate(op: Operation, api: Api, found: Stored) -> tuple[str, str | None]:
    """Stores a withdrawn configuration again. Returns the stack's configuration, and the one that had replaced it."""
    live, withdrawn = found
    _check_not_withdrawn(op)
    if not withdrawn:
        return live, None
    await _apply(api, _patch(withdrawn, None))
    return withdrawn, live


async def _withdraw(op: Operation, api: Api, name: str, patch: str) -> None:
    op.session.rollout.withdrawn_by = op.session.rollout.withdrawn_by or name
    try:
        await _apply(api, patch)
    except SlipwayError as error:
        await op.warn(f"Nodes that join may still get the new cluster.kubelet.config: {error.cause}")


async def _running(remote: Remote) -> kubelet.Running:
    return kubelet.Running.parse(await remote.run("kubelet-settings"))


async def withdraw_untried(op: Operation, api: Api, failed: str) -> None:
    """After a failure that ends the run, withdraws a configuration that the serving control plane does not run yet."""
    with contextlib.suppress(SlipwayError):
        (live, withdrawn), serving = await stored(api), await _running(api.remote)
        if not (withdrawn or serving.is_foreign) and (earlier := kubelet.earlier_configuration(live, serving, ())):
            await _withdraw(op, api, failed, _patch(earlier, live))


@contextlib.asynccontextmanager
async def joining(op: Operation, api: Api, remote: Remote, found: Stored) -> AsyncIterator[None]:
    """Lets a node join with the stack's kubelet configuration, even if an earlier run withdrew that."""
    wanted, earlier = await _reinstate(op, api, found)
    try:
        yield
    except SlipwayError:
        if earlier:
            await _withdraw(op, api, remote.name, _patch(earlier, wanted))
        else:  # a control plane that joins may be the first node to try a new configuration
            await withdraw_untried(op, api, remote.name)
        raise
    if op.session.rollout.withdrawn_by:  # it may have read either configuration
        await hosts.write_marker(remote, applied=plan.UNFINISHED)
    _check_not_withdrawn(op)


@dataclass
class Change:
    """A pending restart of one kubelet with new settings."""

    op: Operation
    remote: Remote
    config: kubeadm_config.Configuration
    checkpoints: list[str]
    """The kubelet's checkpoint files that must be deleted, which requires a drain."""
    withdrawal: str
    """The patch that puts the earlier configuration back in the cluster, or an empty string."""

    async def restart(self) -> None:
        """Restarts the kubelet. The `upgrade` script must already have fetched the cluster's new configuration."""
        _check_not_withdrawn(self.op)
        files = host_files.kubelet(self.config.settings, self.config.kubelet).values
        try:
            await self.remote.run(
                "kubelet",
                limit=_LIMIT,
                version=self.config.settings.version,
                checkpoints=self.checkpoints,
                withdrawal=self.withdrawal,
                **{name: files[name] for name in ("paths", "modes", "contents")},
            )
        except ScriptError as error:
            if "it was rolled back, and runs again" in error.cause:
                raise RolledBackError(error.cause, error.remedy, host=error.host) from None
            raise


@contextlib.asynccontextmanager
async def changing(
    op: Operation, api: Api, remote: Remote, config: kubeadm_config.Configuration, *, works: bool
) -> AsyncIterator[Change]:
    """Wraps a node's update. If that fails, the cluster gets this kubelet's configuration back, provided it `works`."""
    running, found = await gather_all(_running(remote), stored(api))
    wanted, earlier = await _reinstate(op, api, found)
    if works and not earlier:
        earlier = kubelet.earlier_configuration(wanted, running, config.kubelet.config)
    checkpoints = kubelet.stale_checkpoints(running.settings, config.settings.kubelet.under(config.kubelet))
    change = Change(op, remote, config, checkpoints, _patch(earlier, wanted) if earlier else "")
    try:
        yield change
    except SlipwayError:
        if change.withdrawal:
            await _withdraw(op, api, remote.name, change.withdrawal)
        raise
