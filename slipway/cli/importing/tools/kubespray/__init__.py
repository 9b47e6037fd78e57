"""Converts a Kubespray inventory."""

import pathlib
from collections.abc import Sequence

from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.kubespray import add_ons, cluster, dns_storage, hosts
from slipway.cli.importing.tools.kubespray.inventory import Inventory
from slipway.cli.importing.tools.kubespray.variables import ENCRYPTED, Variables
from slipway.cli.importing.tools.setting import MISSING, Setting
from slipway.errors import SlipwayError

_OLD_GROUPS = {"kube-master": "kube_control_plane", "kube_master": "kube_control_plane", "kube-node": "kube_node"}
_REASONS = {
    r"^ansible_(ssh_)?pass(word)?$": "Slipway logs in with keys; put yours on the hosts",
    r"^ansible_(ssh_)?(common|extra)_args": "put these options in ~/.ssh/config, which Slipway reads",
    r"^ansible_|^(retry_stagger|unsafe_show_logs|ignore_assert_errors|kube(config|ctl)_localhost)$|^download_": (
        "it steers Ansible's run"
    ),
    r"^access_ip": "nodes reach each other at their `privateAddress`",
    r"nodelocaldns": "Slipway's node-local DNS cache has no such setting",
    r"coredns|^(dns_|skydns|ndots|resolvconf_mode|searchdomains|enable_dns)": (
        "`cluster.dns` has no such setting; you can edit CoreDNS's Corefile"
    ),
    r"^loadbalancer_apiserver_": "`cluster.localProxy` is HAProxy on a fixed port, for a cluster without an endpoint",
    r"^(docker|crio)_|^container_manager$": "Slipway runs containerd",
    r"^etcd_": "kubeadm runs etcd on the control planes, and `cluster.etcd.extraArgs` takes its flags",
    r"^(kube_ovn|kube_router|macvlan|flannel|weave|canal|multus)_|^enable_nat_default_gateway$": (
        "Slipway does not install this pod network"
    ),
    r"^(calico|cilium|typha)_": "Slipway installs these networks from their charts, whose `values` take other names",
    r"^kube_vip_": "Slipway shares `virtualIp` by VRRP, and `loadBalancer` serves Services",
    r"^kube_encrypt": "Slipway always encrypts Secrets, with a key of its own",
    r"^auto_renew_certificates": "Slipway always renews certificates",
    r"^kube_oidc_ca": "it names a file on the hosts; put the certificate in `cluster.oidc.caCert`",
    r"^ntp_": "Slipway sets up no time service; use `packages` and `files`",
    r"^metrics_server_kubelet_insecure_tls$": "metrics-server always verifies the kubelets",
    r"^(metrics_server|local_path_provisioner)_": "Slipway's own installation of this add-on has no such setting",
    r"^(argocd|ingress|registry|local_volume|gateway_api|dashboard|cert_manager|metallb)_"
    r"|_csi_|_provisioner_": "set this add-on up in `charts` or `manifests`",
    r"_dir$|^kube_(owner|cert_group)$": "Slipway uses kubeadm's folders and owners",
    r"_ipv6$": "the cluster is not dual-stack",
    r"^(kubeadm_certificate_key|kube_apiserver_ip)$": "Slipway sets this by itself",
}


def convert(files: Sequence[pathlib.Path], project: pathlib.Path) -> Draft:
    inventory = Inventory(files)
    # Ansible looks for a key file from where it is run.
    draft = Draft("Kubespray", pathlib.Path(), project, _REASONS)
    groups = {host: _with_kubesprays_groups(inventory, host) for host in inventory.hosts}
    members = {host: Variables(inventory, host, draft) for host in groups if "k8s_cluster" in groups[host]}
    control_planes = [host for host in members if "kube_control_plane" in groups[host]]
    if not control_planes:
        raise SlipwayError(
            f"No host of {files[0]} is in the group kube_control_plane.", "Name the cluster's inventory."
        )
    shared = Variables(inventory, control_planes[0], draft)
    jump = next((Variables(inventory, host, draft) for host in groups if "bastion" in {host, *groups[host]}), None)

    cluster.convert(draft, shared)
    for host in [*control_planes, *(host for host in members if host not in control_planes)]:
        hosts.convert(draft, members[host], groups[host], jump)
    add_ons.convert(draft, shared)
    dns_storage.convert(draft, shared)
    etcd = {host for host in groups if "etcd" in groups[host]}
    if shared["etcd_deployment_type"].text != "kubeadm" and not shared["etcd_kubeadm_enabled"].on:
        draft.obstacles.lasting.append("its etcd runs outside kubeadm (`etcd_deployment_type` is not `kubeadm`)")
    elif etcd - set(control_planes):
        draft.obstacles.lasting.append("its etcd has hosts of its own")

    for host in sorted(groups.keys() - members.keys() - {jump.host if jump else ""}):
        why = (
            "Slipway runs etcd on the control planes"
            if host in etcd
            else "it is in neither kube_control_plane nor kube_node"
        )
        draft.skip(draft.track(Setting(f"the host {host}", (), None)), why)
    _account_for_the_rest(draft, inventory, shared, [*members.values(), *filter(None, [jump])])
    return draft


def _with_kubesprays_groups(inventory: Inventory, host: str) -> set[str]:
    """Kubespray's first play adds each host to these groups, so that their variables apply too."""
    for old in _OLD_GROUPS.keys() & inventory.groups_of(host):
        inventory.join(host, _OLD_GROUPS[old])
    groups = set(inventory.groups_of(host))
    if groups & {"kube_control_plane", "kube_node"}:
        inventory.join(host, "k8s_cluster")
        return groups | {"k8s_cluster"}
    return groups - {"k8s_cluster"}


def _account_for_the_rest(draft: Draft, inventory: Inventory, shared: Variables, hosts: list[Variables]) -> None:
    in_effect = {each.place for host in hosts for each in host.defined.values()}
    for each in inventory.definitions:
        draft.track(each)
        if each.place not in in_effect:
            draft.skip(each, "it applies to no node, or another definition overrides it")
        elif each.key in shared.asked and each.place != shared.defined.get(each.key, MISSING).place:
            draft.skip(each, f"Slipway has one value for the whole cluster, and takes that of {shared.host}")
        elif each.key in shared.asked and each.value is False:
            draft.skip(each, "switched off")
    for name in inventory.encrypted:
        draft.skip(draft.track(Setting(name, (), None)), ENCRYPTED)
        draft.note(f"{name} is {ENCRYPTED}, and was not read. To include it, import a decrypted copy of the inventory.")
    for name in inventory.unread_files():
        draft.skip(draft.track(Setting(name, (), None)), "Ansible reads this file for none of the nodes")
