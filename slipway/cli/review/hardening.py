"""What a preview means for a running cluster that gains or loses `cluster.hardened`."""

from collections.abc import Iterator, Sequence

from slipway.cli.review import words
from slipway.cli.review.model import Finding
from slipway.cli.review.steps import Step
from slipway.contract import tokens
from slipway.maps import lookup
from slipway.settings.cluster import hardening

_AGAIN = (
    "Each API server that does not verify kubelets yet restarts once more, after every kubelet has its certificate."
)


def _verifies(step: Step) -> bool:
    flags = lookup(step.new, "settings.apiServer.extraArgs")
    return not (isinstance(flags, dict) and hardening.KUBELET_CA in flags)


def _of_cluster(cluster: Step, steps: Sequence[Step]) -> Iterator[Finding]:
    if not lookup(cluster.new, "settings.hardened"):
        yield Finding(
            "Turns hardening off: kubelets sign their own certificates again, and no API server verifies them."
        )
        return
    yield Finding(
        "Hardens the cluster: it turns profiling off, writes an audit log, tightens file modes, and gives each kubelet "
        "a certificate from the cluster's CA. To keep the cluster as it is, set cluster.hardened to false.",
        "Service accounts' tokens expire after an hour, which locks out a pod that never reloads its token."
        if lookup(cluster.new, f"settings.apiServer.extraArgs.{hardening.EXTEND_TOKENS}") is None
        else "",
    )
    if _verifies(cluster):
        yield Finding("Has the API servers verify kubelets last, so that logs and exec keep working.", _AGAIN)
        if any(step.type == tokens.NODE_POOL for step in steps):
            yield Finding(disruptive="A privileged pod restarts the kubelet of each autoscaled node that runs now.")


def findings(steps: Sequence[Step]) -> Iterator[Finding]:
    updates = [step for step in steps if step.action == "update"]
    switched = [step for step in updates if step.type == tokens.CLUSTER and "settings.hardened" in step.paths]
    for cluster in switched:
        yield from _of_cluster(cluster, steps)
    for step in (step for step in updates if step.type == tokens.KUBELET_VERIFICATION and not switched):
        drift = str(step.outputs.get("drift") or "")
        if waiting := step.outputs.get("waitsFor"):
            sentence = f"Has the API servers verify kubelets, unless that still waits for {words.line(str(waiting))}."
            yield Finding(sentence, _AGAIN)
        elif not drift or "does not verify" in drift:
            yield Finding("Has the API servers verify kubelets.", _AGAIN)
        else:
            yield Finding("Restores the objects of the approver of kubelets' certificates.")
