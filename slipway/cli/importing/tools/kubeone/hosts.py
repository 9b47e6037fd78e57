"""The control planes and static workers, from the manifest and from Terraform's output."""

import base64
import re

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.setting import MISSING, Setting
from slipway.settings.core.base import Path
from slipway.settings.nodes import format_taint

Host = dict[str, Setting]
"""By the manifest's keys."""

_LISTS = {
    "publicAddress": "public_address",
    "privateAddress": "private_address",
    "ipv6Addresses": "ipv6_addresses",
    "hostname": "hostnames",
    "sshHostPublicKey": "ssh_hosts_keys",
}
_SHARED = {
    "sshUsername": "ssh_user",
    "sshPort": "ssh_port",
    "sshPrivateKeyFile": "ssh_private_key_file",
    "bastion": "bastion",
    "bastionPort": "bastion_port",
    "bastionUser": "bastion_user",
    "bastionHostPublicKey": "bastion_host_key",
    "bastionPrivateKeyFile": "bastion_private_key_file",
    "operatingSystem": "operating_system",
    "labels": "labels",
    "annotations": "annotations",
    "kubelet": "kubelet",
    "untaint": "untaint",
}
_KUBELET = {
    name.lower(): name
    for name in (
        *("systemReserved", "kubeReserved", "evictionHard", "maxPods", "podPidsLimit"),
        *("imageGCHighThresholdPercent", "imageGCLowThresholdPercent", "imageMinimumGCAge", "imageMaximumGCAge"),
    )
}


def convert(draft: Draft, manifest: Setting, terraform: Setting) -> None:
    made = _from_terraform(terraform["kubeone_hosts.control_plane"])
    if made:
        draft.skip(manifest["controlPlane.hosts"], "Terraform's output overrides it")
    for host in made or _from_manifest(manifest["controlPlane.hosts"]):
        _node(draft, host, "control-plane")
    groups = sorted(terraform["kubeone_static_workers"].entries, key=lambda each: each.key)
    for host in [
        *_from_manifest(manifest["staticWorkers.hosts"]),
        *(each for group in groups for each in _from_terraform(group)),
    ]:
        _node(draft, host, "worker")
    _kubelet(draft, kubernetes.CLUSTER, manifest["kubeletConfig"])
    if draft.nodes and not draft.get("cluster", "endpoint") and len(made or manifest["controlPlane.hosts"].items) > 1:
        draft.note("KubeOne used the first control plane as the API's address. Here each node gets a local proxy.")


def _from_manifest(hosts: Setting) -> list[Host]:
    return [{key: host[key] for key in (*_LISTS, *_SHARED, "taints")} for host in hosts.items]


def _from_terraform(group: Setting) -> list[Host]:
    """Terraform has a list for what differs between hosts."""
    count = len(group["public_address"].items or group["private_address"].items)
    lists = {key: [*group[name].items, *[MISSING] * count] for key, name in _LISTS.items()}
    shared = {key: group[name] for key, name in _SHARED.items()} | {"taints": MISSING}
    return [shared | {key: values[index] for key, values in lists.items()} for index in range(count)]


def _host_key(setting: Setting) -> Setting:
    """KubeOne has only the base64 of a key. That starts with the key's type, after four bytes of length."""
    try:
        key = base64.b64decode(setting.text)
        kind = key[4 : 4 + int.from_bytes(key[:4])].decode()
    except ValueError:
        return setting
    return Setting(setting.origin, setting.path, f"{kind} {setting.text}") if kind else setting


def _node(draft: Draft, host: Host, role: str) -> None:
    public, private = host["publicAddress"], host["privateAddress"]
    name = host["hostname"].text or kubernetes.node_name((public or private).text, role, draft)
    node = draft.add_node(name, host["hostname"], role)
    draft.convert((*node, "address"), public or private)
    second = host["ipv6Addresses"].items[:1]
    if second and isinstance(draft.get("cluster", "podCidr"), list):
        draft.put((*node, "privateAddress"), [(private or public).text, second[0].text], private, *second)
    elif public:
        draft.convert((*node, "address" if private.text == public.text else "privateAddress"), private)
    kubernetes.login(draft, node, host["sshUsername"], host["sshPort"], host["sshPrivateKeyFile"], "root")
    draft.convert((*node, "ssh", "hostKey"), _host_key(host["sshHostPublicKey"]))
    bastion = {
        "address": host["bastion"],
        "user": host["bastionUser"],
        "port": host["bastionPort"],
        "privateKeyFile": host["bastionPrivateKeyFile"],
        "hostKey": _host_key(host["bastionHostPublicKey"]),
    }
    kubernetes.bastion(draft, node, bastion)
    for key in ("labels", "annotations"):
        for each in host[key].entries:
            if each.key.endswith("-"):
                draft.skip(each, "it removes an entry, which a new node does not have")
            else:
                draft.put((*node, key, each.key), each.text, each)
    taints = host["taints"]
    # A list of taints takes the place of the control plane's own.
    if role == "control-plane" and (isinstance(taints.value, list) or host["untaint"].on):
        draft.put((*node, "schedulable"), True, host["untaint"], *([] if taints else [taints]))
    for each in taints.items:
        if each["key"].text and each["effect"].text:
            kubernetes.taint(draft, node, format_taint(each.value), each["key"], each["value"], each["effect"])
    _kubelet(draft, node, host["kubelet"])
    if host["operatingSystem"].text == "flatcar":
        draft.obstacles.lasting.append("Slipway does not run on Flatcar")


def _kubelet(draft: Draft, holder: Path, given: Setting) -> None:
    for each in given.entries:
        if (field := _KUBELET.get(each.key.replace("_", "").lower())) and each:
            value = kubernetes.number(each.text) if each.text else each.value
            if field in ("systemReserved", "kubeReserved", "evictionHard") and each.text:
                value = kubernetes.pairs(re.sub("<", "=", word, count=1) for word in each.words)
            draft.put((*holder, "kubelet", "config", field), value, each)
