"""What a preview means for the cluster's CAs, and for the kubeconfigs that they have signed."""

from collections.abc import Iterator, Sequence

from slipway.cli.review import words
from slipway.cli.review.model import Finding
from slipway.cli.review.steps import Step
from slipway.contract import effects, tokens
from slipway.settings.core.effects import Effect

PATHS = [*effects.CLUSTER.paths(Effect.ROTATE_CA), "caRevision"]
_REFUSED = (
    "Afterwards, the cluster refuses every earlier kubeconfig, client certificate and service-account token. "
    "The stack exports a new kubeconfig."
)
_PODS = (
    "Every pod that mounts a service-account token is evicted once, within its disruption budget, and loses its "
    "emptyDir. Jobs' pods and pods without a controller keep running."
)


def _acts(step: Step) -> bool:
    """With `removals`, the last step of a rotation or a revocation waits for the next run."""
    return step.action in ("create", "update") and not step.new.get("removals")


def ends_kubeconfig(steps: Sequence[Step]) -> bool:
    return any(step.type in (tokens.REVOCATION, tokens.CA_ROTATION) and _acts(step) for step in steps)


def late_revocation(steps: Sequence[Step]) -> Iterator[Finding]:
    """An earlier run has issued the new kubeconfig, so the Cluster's step says nothing of it."""
    clusters = [step for step in steps if step.type == tokens.CLUSTER]
    is_told = any(step.action == "create" or "settings.kubeconfigRevision" in step.paths for step in clusters)
    if not is_told and any(step.type == tokens.REVOCATION and _acts(step) for step in steps):
        yield Finding("Revokes the earlier admin kubeconfigs.", irreversible="A revoked kubeconfig stays revoked.")


def findings(steps: Sequence[Step], control_planes: int) -> Iterator[Finding]:
    """`steps` are those of one KubeadmCluster that exists already."""
    paths = [path for step in steps if step.type == tokens.CLUSTER for path in step.paths]
    outage = "" if control_planes > 2 else " The API is down meanwhile."
    if any(words.is_under(path, *PATHS) for path in paths):
        yield Finding(
            "Rotates the CAs and the service-account key.",
            f"Each control plane and each kubelet restarts three times, in turn.{outage}",
            irreversible=_REFUSED,
        )
        yield Finding(disruptive=_PODS)
        if any(step.type == tokens.NODE_POOL for step in steps):
            yield Finding("Gives the new CA to autoscaled nodes through a privileged pod, and to the pools' user data.")
    elif any(step.type == tokens.CA_ROTATION and _acts(step) for step in steps):
        restarts = f"Control planes and kubelets restart in turn.{outage}"
        yield Finding("Finishes the rotation of the CAs.", restarts, irreversible=_REFUSED)
