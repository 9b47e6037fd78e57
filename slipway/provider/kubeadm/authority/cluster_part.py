"""The Cluster resource's part of a rotation: all but dropping the old CAs."""

from __future__ import annotations

from slipway.contract.kubeadm import ClusterSpec, ClusterState
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.maps import lookup
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.authority import keys, missed, objects, own_files, progress
from slipway.provider.kubeadm.authority import rotation as rotations
from slipway.provider.kubeadm.decide.update_validation import NodeIdentity
from slipway.provider.runtime.handler import Operation
from slipway.settings.cluster import Cluster


def changes(state: Properties, olds: Properties, news: Properties) -> list[Change]:
    """Refuses a bad edit, and returns the change that resumes a rotation."""
    stored, wanted = (int(lookup(each, "settings.ca.revision") or 1) for each in (olds, news))
    issued = int(state.get("caRevision") or 1)
    before, after = (NodeIdentity.parse_all(each["roster"]) for each in (olds, news))
    progress.check_edit(max(issued, int(state.get("caBegun") or 1)), wanted, before, after, is_new=wanted > stored)
    if issued < wanted:
        own_files.check(Cluster.model_validate(news["settings"]))
    return [Change(("caRevision",), of_input=False)] if issued != wanted == stored else []


def is_due(spec: ClusterSpec, state: ClusterState) -> bool:
    return (state.ca_revision or 1) < spec.settings.ca.revision


async def issue(op: Operation, spec: ClusterSpec, state: ClusterState) -> ClusterState:
    """Leaves a failure for the CaRotation to report, so that the Nodes can first repair what it waits for."""
    rotation, revision = rotations.Rotation(op, spec), spec.settings.ca.revision
    try:
        await rotation.issue()
    except SlipwayError as error:
        error.step = error.step or op.current_step
        op.session.ca_failure = error
        await op.warn(f"The rotation of the CAs has to wait: {error.cause}")
        return state.model_copy(update={"ca_begun": revision}) if rotation.has_begun else state
    return state.model_copy(update={"ca_revision": revision, "ca_begun": None})


def recorded(op: Operation, spec: ClusterSpec, api: apis.Api, earlier: ClusterState | None) -> dict[str, int | None]:
    """Returns these outputs for a state with a new kubeconfig. An adopted cluster comes with CAs of its own."""
    if earlier and not op.session.restoring:
        return {"ca_revision": earlier.ca_revision, "ca_begun": earlier.ca_begun}
    revision = keys.oldest_revision(api.ca_cert) if spec.adoption else spec.settings.ca.revision
    return {"ca_revision": revision if revision > 1 else None}


async def after_restore(op: Operation, spec: ClusterSpec, api: apis.Api) -> None:
    """Has the restored objects follow the CAs. An archive from a rotation's last step has old ones only in those."""
    archive, revision = op.session.restoring, spec.settings.ca.revision
    if not archive or revision == 1:
        return
    if are_new := not keys.are_current(keys.archived(archive), revision):
        await op.warn(
            "This archive has CAs that were rotated out, so the cluster has got new ones. "
            "Hand out kubeconfigs again, and delete any autoscaled machine that has survived."
        )
    try:
        await objects.drop_for_extensions(api, keys.Keys(keys.unpacked(await api.remote.run("read-pki"))))
        await objects.forget_progress(api)
        if are_new:
            await objects.renew_token_secrets(op, api)
            # This node's kubelet has started its pods before the controller manager could give them the new CA.
            await objects.wait_until_pods_get(api, api.ca_cert)
            await missed.replace_pods(op, api, api.remote.name)
    except SlipwayError as error:  # such as a webhook, whose pods wait for the nodes to join
        await op.warn(
            f"Some objects still have the archive's CAs, so raise {progress.SETTING} once more: {error.cause}"
        )
