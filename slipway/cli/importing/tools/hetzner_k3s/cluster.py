"""The token, the version, the components' flags, the add-ons and the backups."""

import os

from pydantic import SecretStr

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.setting import Setting

_COMPONENTS = {
    "kube_api_server_args": "apiServer",
    "kube_controller_manager_args": "controllerManager",
    "kube_scheduler_args": "scheduler",
    "kubelet_args": "kubelet",
}
_S3 = {"bucket": "bucket", "folder": "prefix", "region": "region"}
_S3_SECRETS = {"access_key": "accessKeyId", "secret_key": "secretAccessKey"}


def convert(draft: Draft, given: Setting) -> None:
    draft.put(
        "hetzner.token", SecretStr(_or_environment(given["hetzner_token"], "HCLOUD_TOKEN")), given["hetzner_token"]
    )
    kubernetes.version(draft, given["k3s_version"])
    draft.convert("cluster.name", given["cluster_name"], str.lower)
    draft.copy("cluster.protect", given["protect_against_deletion"])
    draft.convert("cluster.upgrade.maxUnavailable", given["k3s_upgrade_concurrency"])
    if (name := given["api_server_hostname"]).text:
        kubernetes.certificate_names(draft, name)
        draft.note(f"Once {name.text} leads to the new cluster, put it in `cluster.externalEndpoint`.")
    for key, component in _COMPONENTS.items():
        for flag in flags(draft, given[key]):
            kubernetes.flag(draft, kubernetes.CLUSTER, component, flag.key, flag)
    if (switch := given["addons.metrics_server.enabled"]).on:
        kubernetes.metrics_server(draft, switch)
    if (switch := given["addons.local_path_storage_class.enabled"] or given["local_path_storage_class.enabled"]).on:
        draft.put("cluster.localStorage", {}, switch)
    _backups(draft, given["datastore.etcd"])


def flags(draft: Draft, given: Setting) -> list[Setting]:
    """k3s takes each as `name=value` or `name`, with or without dashes. A name may be repeated."""
    found = []
    for each in given.items:
        name, equals, value = each.text.lstrip("-").partition("=")
        found += draft.parsed(each, {name: value if equals else "true"}).entries if name else []
    return found


def _or_environment(setting: Setting, variable: str) -> str:
    return setting.text or os.environ.get(variable, "")


def _backups(draft: Draft, etcd: Setting) -> None:
    if not etcd["s3_enabled"].on:
        draft.skip(etcd, "Slipway schedules backups only to S3, and takes a local snapshot before each risky step")
        return

    def text(key: str) -> str:
        return _or_environment(etcd[f"s3_{key}"], f"ETCD_S3_{key.upper()}")

    draft.put("backup.s3", {}, etcd["s3_enabled"])
    if endpoint := text("endpoint"):
        draft.put("backup.s3.endpoint", endpoint if "://" in endpoint else f"https://{endpoint}", etcd["s3_endpoint"])
    for key, own in _S3.items():
        if text(key):
            draft.put(("backup", "s3", own), text(key), etcd[f"s3_{key}"])
    for key, own in _S3_SECRETS.items():
        draft.put(("backup", "s3", own), SecretStr(text(key)), etcd[f"s3_{key}"])
    draft.copy("backup.keep", etcd["snapshot_retention"])
