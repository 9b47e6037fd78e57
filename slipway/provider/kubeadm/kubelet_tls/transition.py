"""Begins the hardening of a running cluster. Its Nodes follow, and then the KubeletVerification."""

import contextlib

from slipway.contract.kubeadm import ClusterSpec
from slipway.errors import SlipwayError
from slipway.host.files import kubelet_approver
from slipway.provider.kubeadm.act import hosts
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.inventory import repair
from slipway.provider.kubeadm.kubelet_tls import approver
from slipway.provider.runtime.handler import Operation, gather_all
from slipway.settings.cluster import hardening


async def check(op: Operation, spec: ClusterSpec) -> None:
    """Refuses to harden an adopted cluster unasked, or one in which that would lock pods out of the API."""
    adopted, stale = set[str](), set[str]()

    async def ask(name: str) -> None:
        remote = op.remote(name, spec.roster[name])
        with contextlib.suppress(SlipwayError):  # the Nodes report a host that is down
            if not spec.asks_for_hardening and (await hosts.observe(remote)).marker.kept:
                adopted.add(name)
            elif spec.roster[name].role == "control-plane" and float(await remote.run("stale-tokens", limit=60) or 0):
                stale.add(name)

    # An adopted cluster may have had its control planes replaced since.
    workers = sorted(spec.roster.keys() - spec.control_planes.keys())[:5]
    await gather_all(*(ask(name) for name in [*spec.control_planes, *workers] if not spec.roster[name].in_maintenance))
    if adopted:
        raise SlipwayError(
            "This cluster was adopted, so it gets the defaults of docs/reference/security.md only if you ask for them.",
            "Set cluster.hardened to false to keep it as it is, or to true to harden it in a rolling change.",
        )
    if stale and hardening.EXTEND_TOKENS in hardening.flags(spec.settings, "apiServer"):
        raise SlipwayError(
            f"The API server on {min(stale)} has seen pods that do not reload their service account's token. "
            "Hardening would lock them out an hour after each start.",
            f'Set cluster.apiServer.extraArgs.{hardening.EXTEND_TOKENS} to "true". The audit log then names those '
            "pods, under authentication.k8s.io/stale-token. Remove the flag once they are updated.",
        )


async def begin(op: Operation, spec: ClusterSpec, api: Api) -> None:
    """Starts an approver before any kubelet asks for a certificate."""
    await repair.take_inventories(op, spec)  # the hosts' tables lack the approver's files
    await op.step("starting the approver of kubelets' certificates")
    await approver.create_objects(api)
    entries = {name: kubelet_approver.entry(spec.settings, member) for name, member in spec.roster.items()}
    await approver.record(api, entries)
    await hosts.install(api.remote, kubelet_approver.service(spec.settings))
