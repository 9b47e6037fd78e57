"""The LocalStorage resource: a StorageClass whose volumes are folders on the nodes, made by local-path-provisioner."""

import hashlib
import json

from slipway.contract.add_ons import AddOnState, LocalStorageSpec
from slipway.contract.properties import UNKNOWN
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.add_ons import base, manifests, volumes
from slipway.provider.kubeadm.add_ons.base import Live
from slipway.provider.kubeadm.add_ons.manifests import READ, Object
from slipway.provider.runtime.handler import Operation
from slipway.settings.cluster.add_ons import VOLUMES_FOLDER, LocalStorage

NAME, NAMESPACE, CLASS = "local-path-provisioner", "local-path-storage", "local-path"
_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"


def _configuration(settings: LocalStorage) -> dict[str, str]:
    paths = {"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": [settings.path]}]}
    helper = {
        "priorityClassName": "system-node-critical",
        "automountServiceAccountToken": False,
        "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": "helper", "image": settings.helper_image, "imagePullPolicy": "IfNotPresent"}],
    }
    # A pod of any user must be able to write to its volume, so only the folder above can keep the host's users out.
    # One that the user has named may serve other purposes too.
    private = ' && chmod 700 "$VOL_DIR/.."' if settings.path == VOLUMES_FOLDER else ""
    return {
        "config.json": json.dumps(paths),
        "helperPod.yaml": json.dumps(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "helper"}, "spec": helper}
        ),
        "setup": f'mkdir -p -m 777 "$VOL_DIR"{private}\n',
        "teardown": 'rm -rf "$VOL_DIR"\n',
    }


def _provisioner(settings: LocalStorage) -> list[Object]:
    rules = [
        manifests.rule("", "nodes persistentvolumeclaims", READ),
        manifests.rule("", "persistentvolumes", f"{READ} create patch update delete"),
        manifests.rule("", "events", "create patch"),
        manifests.rule("storage.k8s.io", "storageclasses", READ),
    ]
    own_rules = [
        manifests.rule("", "pods", f"{READ} create delete"),
        manifests.rule("", "configmaps pods/log", "get list"),
    ]
    account, *wide = manifests.account(NAME, rules, NAMESPACE)
    configuration = _configuration(settings)
    container = {
        "name": NAME,
        "image": settings.image,
        "command": ["local-path-provisioner", "start", "--config=/etc/config/config.json"],
        "env": [
            manifests.from_field("POD_NAMESPACE", "metadata.namespace"),
            manifests.from_field("SERVICE_ACCOUNT_NAME", "spec.serviceAccountName"),
        ],
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
        "securityContext": manifests.UNPRIVILEGED,
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 5},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/config"}],
    }
    pod = {"containers": [container], "volumes": [{"name": "config", "configMap": {"name": "local-path-config"}}]}
    restarts = {"slipway/configuration": hashlib.sha256(json.dumps(configuration).encode()).hexdigest()}
    # The helper pods mount a folder of their host.
    admits = {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}
    return [
        manifests.new("v1", "Namespace", NAMESPACE, metadata=admits),
        account,
        *wide,
        manifests.role(NAME, own_rules, NAMESPACE),
        manifests.binding(NAME, NAME, account, NAMESPACE),
        manifests.new("v1", "ConfigMap", "local-path-config", NAMESPACE, data=configuration),
        manifests.deployment(NAME, NAMESPACE, pod, restarts),
    ]


def _storage_class(spec: LocalStorageSpec, *, is_default: bool) -> Object:
    # The autoscaler deletes an idle node with all that is on its disk.
    fixed = [{"matchLabelExpressions": [{"key": "kubernetes.io/hostname", "values": sorted(spec.nodes)}]}]
    return manifests.new(
        "storage.k8s.io/v1",
        "StorageClass",
        CLASS,
        metadata={"annotations": {_IS_DEFAULT: str(is_default).lower()}},
        provisioner=volumes.PROVISIONER,
        volumeBindingMode="WaitForFirstConsumer",
        reclaimPolicy=spec.settings.reclaim_policy,
        **({"allowedTopologies": fixed} if spec.autoscales else {}),
    )


class LocalStorageClass(base.AddOn[LocalStorageSpec, AddOnState]):
    spec, state = LocalStorageSpec, AddOnState
    title, setting, watched = "the local StorageClass", "cluster.localStorage", ("settings", "nodes", "autoscales")

    def objects(self, spec: LocalStorageSpec) -> list[Object]:
        return [*_provisioner(spec.settings), _storage_class(spec, is_default=False)]

    async def wanted(self, api: Api, spec: LocalStorageSpec, live: Live) -> list[Object]:
        # Of two default classes the newer wins, which would move claims from durable disks to local ones.
        others = [each["metadata"] for each in await base.items(api, "storageclasses") if not manifests.is_ours(each)]
        is_free = not any(each.get("annotations", {}).get(_IS_DEFAULT) == "true" for each in others)
        chosen = spec.settings.default_class
        *provisioner, _ = self.objects(spec)
        if not manifests.is_ours(live.get(manifests.title(provisioner[0]), provisioner[0])):
            del provisioner[0]  # an earlier installation has left its namespace
        return [*provisioner, _storage_class(spec, is_default=is_free if chosen is None else chosen)]

    def replaced(self, wanted: Live, live: Live) -> list[Object]:
        title = f"the StorageClass {CLASS}"
        return [live[title]] if title in live and live[title]["reclaimPolicy"] != wanted[title]["reclaimPolicy"] else []

    async def preview(self, op: Operation, api: Api, spec: LocalStorageSpec) -> None:
        """Pulumi asks no resource about its deletion in a preview, so this one speaks for the nodes."""
        await super().preview(op, api, spec)
        for node, held in sorted((await volumes.by_node(api)).items()):
            former = op.session.former_roster.get(node)
            if former and spec.nodes.get(node, UNKNOWN) != (former.get("machineId") or ""):
                await op.warn(f"{volumes.summary(node, held)}, so it cannot leave while it runs.\n{volumes.REMEDY}")

    async def removed(self, op: Operation, api: Api, spec: LocalStorageSpec, state: AddOnState) -> None:
        if held := await volumes.by_node(api):
            await op.warn(
                f"The local volumes on {', '.join(sorted(held))} keep working, and keep their data. "
                "Without cluster.localStorage, deleting a claim no longer removes its folder."
            )
