"""Checks whether a rotation of the CAs is due, or unfinished."""

from collections.abc import Iterator

from slipway.provider.kubeadm.authority import progress
from slipway.provider.kubeadm.status.api_facts import UNWIPED
from slipway.provider.kubeadm.status.checks.finding import Finding, warning
from slipway.provider.kubeadm.status.expected import Expected
from slipway.provider.kubeadm.status.facts import Observed


def rotation(expected: Expected, observed: Observed) -> Iterator[Finding]:
    issued, wanted = expected.state.ca_revision or 1, expected.spec.settings.ca.revision
    is_under_way = any(progress.ANNOTATION in node.annotations for node in (observed.nodes or {}).values())
    if is_under_way or issued < wanted:
        cause = "a rotation of the CAs has not finished, so the old ones may still be trusted"
        yield warning(
            "certificates",
            "cluster",
            cause,
            f"Unless a run is at work, run `pulumi up` with the raised {progress.SETTING}.",
        )
    held = {
        name: int(text)
        for name, text in (observed.api.objects.get(UNWIPED, {}).get("data") or {}).items()
        if text.isdecimal()
    }
    if exposed := {name: revision for name, revision in held.items() if revision >= issued}:
        cause, remedy = progress.unwiped_warning(exposed, max(exposed.values()))
        dismiss = f"If the disk is destroyed, run `kubectl -n kube-system delete configmap {progress.EXPOSED}` instead."
        yield warning("certificates", "cluster", cause, f"{remedy} {dismiss}")
