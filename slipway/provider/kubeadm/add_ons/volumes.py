"""The volumes whose data lies on a single node, and which that node must not leave unnoticed."""

import json

from slipway.errors import SlipwayError
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.runtime.handler import Operation
from slipway.provider.words import some

PROVISIONER = "rancher.io/local-path"
_ABANDONED = "slipway/abandon"
REMEDY = (
    "Move the data that you need, cordon the node, and delete those claims and volumes. "
    f"To give a volume up as it is, run `kubectl annotate pv NAME {_ABANDONED}=true`."
)


async def by_node(api: Api) -> dict[str, list[str]]:
    """Describes each volume that the user has not given up."""
    held: dict[str, list[str]] = {}
    for volume in json.loads(await api.kubectl("get", "persistentvolumes", "--output=json"))["items"]:
        spec, annotations = volume["spec"], volume["metadata"].get("annotations", {})
        is_going = volume["status"].get("phase") != "Bound" and spec["persistentVolumeReclaimPolicy"] == "Delete"
        is_local = annotations.get("pv.kubernetes.io/provisioned-by") == PROVISIONER
        if not is_local or is_going or annotations.get(_ABANDONED) == "true":
            continue
        claim = " (claim {namespace}/{name})".format(**spec["claimRef"]) if "claimRef" in spec else ""
        terms = spec.get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", ())
        for match in (match for term in terms for match in term.get("matchExpressions", ())):
            for node in match.get("values", ()):
                held.setdefault(node, []).append(volume["metadata"]["name"] + claim)
    return held


def summary(node: str, held: list[str]) -> str:
    return f"{node} holds the only copy of the local volumes {some(held, 10)}"


async def check_leaving(op: Operation, api: Api, node: str, *, is_running: bool) -> None:
    """Refuses the removal of a node that holds volumes. From a host that is gone, nothing can be saved any more."""
    if not (held := (await by_node(api)).get(node)):
        return
    if is_running:
        raise SlipwayError(summary(node, held), REMEDY)
    await op.warn(
        f"{summary(node, held)}.\nTheir pods cannot start until you delete those claims, and restore the data."
    )
