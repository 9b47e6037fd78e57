"""The variables that each host may have of its own: its login, labels, kubelet and containerd."""

import re

from pydantic import SecretStr

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.kubernetes import number
from slipway.cli.importing.tools.kubespray.variables import Variables
from slipway.cli.importing.tools.setting import Setting
from slipway.settings.core.base import Path
from slipway.settings.ssh import split_destination

# Where a variable has several names, Ansible takes the one that comes first here.
_LOGIN = {
    "address": ("ansible_ssh_host", "ansible_host"),
    "user": ("ansible_ssh_user", "ansible_user"),
    "port": ("ansible_ssh_port", "ansible_port"),
    "privateKeyFile": ("ansible_ssh_private_key_file", "ansible_private_key_file"),
}
_SUDO_PASSWORD = ("ansible_sudo_pass", "ansible_become_pass", "ansible_become_password")
_PROXY_JUMP = re.compile(r"""(?:-J *|-o *["']?ProxyJump[= ])["']?([^\s"',]+)["']*(?!\S)""", re.IGNORECASE)
_KUBELET = {
    "kubelet_max_pods": "maxPods",
    "kubelet_pod_pids_limit": "podPidsLimit",
    "kubelet_logfiles_max_nr": "containerLogMaxFiles",
    "kubelet_logfiles_max_size": "containerLogMaxSize",
    "kubelet_status_update_frequency": "nodeStatusUpdateFrequency",
    "kubelet_shutdown_grace_period": "shutdownGracePeriod",
    "kubelet_shutdown_grace_period_critical_pods": "shutdownGracePeriodCriticalPods",
    "kubelet_image_gc_high_threshold": "imageGCHighThresholdPercent",
    "kubelet_image_gc_low_threshold": "imageGCLowThresholdPercent",
    "kubelet_cpu_manager_policy": "cpuManagerPolicy",
    "kubelet_topology_manager_policy": "topologyManagerPolicy",
    "kubelet_event_record_qps": "eventRecordQPS",
    "kube_read_only_port": "readOnlyPort",
    "kube_resolv_conf": "resolvConf",
}
_KUBELET_SWITCHES = {"kubelet_protect_kernel_defaults": "protectKernelDefaults", "kubelet_fail_swap_on": "failSwapOn"}


def convert(draft: Draft, host: Variables, groups: set[str], jump: Variables | None) -> None:
    name = host["kube_override_hostname"]
    is_control_plane = "kube_control_plane" in groups
    node = draft.add_node(name.text or host.host, name, "control-plane" if is_control_plane else "worker")
    _login(draft, node, host, jump)
    if is_control_plane and "kube_node" in groups:
        draft.put((*node, "schedulable"), True)
    draft.copy_entries((*node, "labels"), host["node_labels"], as_text=True)
    for each in host["node_taints"].items:
        if each.text:
            kubernetes.taint(draft, node, each.text, each)
    _kubelet(draft, node, host, is_control_plane)
    for each in host["additional_sysctl"].items:
        if each["name"].text and each["value"].text:
            draft.put((*node, "sysctls", each["name"].text), each["value"].text, each["name"], each["value"])
    draft.copy((*node, "containerd", "dataDir"), host["containerd_storage_dir"])
    for each in host["containerd_additional_runtimes"].items:
        if each["name"].text:
            runtime = (*node, "containerd", "runtimes", each["name"].text)
            draft.put(runtime, {}, each["name"])
            draft.copy((*runtime, "type"), each["type"])
            for option in each["options"].entries:
                draft.copy(
                    (*runtime, "binary") if option.key == "BinaryName" else (*runtime, "options", option.key), option
                )


def _login(draft: Draft, node: Path, host: Variables, jump: Variables | None) -> None:
    address, user, port, key = (host.first(*names) for names in _LOGIN.values())
    draft.put((*node, "address"), address.text or host.host, address)
    private = host["ip"]
    same = [each for each in (host["ip"], host["access_ip"]) if each.text == private.text]
    if private.text and host["ip6"].text and isinstance(draft.get("cluster", "podCidr"), list):
        draft.put((*node, "privateAddress"), [private.text, host["ip6"].text], *same, host["ip6"])
    elif private.text:
        draft.put(
            (*node, "address" if private.text == draft.get(*node, "address") else "privateAddress"), private.text, *same
        )
    kubernetes.login(draft, node, user, port, key)
    draft.convert((*node, "ssh", "sudoPassword"), host.first(*_SUDO_PASSWORD))
    if host.unreadable.intersection(_SUDO_PASSWORD):
        draft.put((*node, "ssh", "sudoPassword"), SecretStr(""))
    if host["ansible_connection"].text == "local":
        draft.note(
            f"Ansible ran on {host.host} itself. Slipway logs in by SSH, so give the node an `address` for that."
        )

    options = host["ansible_ssh_common_args"]
    if match := _PROXY_JUMP.search(options.text):
        rest = options.text.replace(match[0], "").strip()
        parts = draft.parsed(options, {"ProxyJump": match[1]} | ({"others": rest} if rest else {}))
        bastion = {key: value for key, value in split_destination(match[1]).items() if value}
        draft.put((*node, "ssh", "bastion"), bastion, parts["ProxyJump"])
    elif re.search(r"proxy|-J", options.text, re.IGNORECASE):
        draft.note("ansible_ssh_common_args names a proxy. Put it in ~/.ssh/config, or set `ssh.bastion`.")
    elif jump:
        given = {key: jump.first(*names) for key, names in _LOGIN.items()}
        given["address"] = given["address"] or Setting("", (jump.host,), jump.host)
        kubernetes.bastion(draft, node, given)


def _kubelet(draft: Draft, node: Path, host: Variables, is_control_plane: bool) -> None:
    config = (*node, "kubelet", "config")
    for name, field in _KUBELET.items():
        draft.convert((*config, field), host[name], number)
    for name, field in _KUBELET_SWITCHES.items():
        if host[name].on or host[name].off:
            draft.put((*config, field), host[name].on, host[name])
    for scope in ("kube", "system"):
        for resource in ("cpu", "memory", "ephemeral-storage", "pid"):
            name = f"{resource.replace('-', '_')}_reserved"
            amount = host.first(*([f"{scope}_master_{name}"] if is_control_plane else []), f"{scope}_{name}")
            if amount.text:
                draft.extend((*config, f"{scope}Reserved"), {resource: amount.text}, amount)
    eviction = host.first(*(["eviction_hard_control_plane"] if is_control_plane else []), "eviction_hard")
    draft.copy((*config, "evictionHard"), eviction)
    on_workers = [] if is_control_plane else host["kubelet_node_config_extra_args"].entries
    kubernetes.kubelet_config(draft, node, [*host["kubelet_config_extra_args"].entries, *on_workers])
    for gate in (host["kubelet_feature_gates"] or host["kube_feature_gates"]).items:
        name, _, value = gate.text.partition("=")
        kubernetes.feature_gate(draft, node, "kubelet", name, value.lower() == "true", gate)
    for name in ("kubelet_custom_flags", *(() if is_control_plane else ("kubelet_node_custom_flags",))):
        given = kubernetes.parse_flags(each.text for each in host[name].items or [host[name]])
        kubernetes.flags(draft, node, "kubelet", draft.parsed(host[name], given))
