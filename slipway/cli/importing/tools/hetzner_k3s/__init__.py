"""Converts the configuration file of hetzner-k3s. Where its version 1 had another key, that is read too."""

import pathlib
from collections.abc import Sequence

from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.hetzner_k3s import cluster, networking, pools
from slipway.cli.importing.tools.setting import Setting, documents, read_text
from slipway.errors import SlipwayError

_REASONS = {
    r"^config_format_version": "it only describes the file",
    r"^kubeconfig_path": "the kubeconfig is a stack output, which `slipway kubeconfig` writes to a file",
    r"^networking\.ssh\b|ssh_key_path$|^(use_ssh_agent|ssh_port|verify_host_key)$": (
        "Slipway makes its own key and a bastion; log in with `slipway ssh`"
    ),
    r"^create_load_balancer": "the API always has a load balancer",
    r"\.(csi_driver|cloud_controller_manager|servicelb)\b|^kube_cloud_controller": (
        "Slipway always installs Hetzner's cloud controller and CSI driver, in its own way"
    ),
    r"\.(system_upgrade_controller|embedded_registry_mirror)\b|^kube_proxy_args|^snapshot_os|manifest_(url|path)$": (
        "it concerns k3s or the way in which hetzner-k3s installs it"
    ),
    r"\.traefik": "add Traefik's chart to `charts`",
    r"\.container_image_tag$": "the autoscaler's version follows `cluster.version`",
    r"^datastore\.(mode|external)": "kubeadm runs etcd on the control planes",
    r"\.snapshot_schedule_cron$": "write the time between archives in `backup.interval`",
    r"cluster_dns$": "the DNS Service gets the tenth address of `serviceCidr`",
    r"(existing_network(_name)?|private_network\.enabled)$": "Slipway always makes its own private network",
    r"\.public_network\.": "Slipway's servers have no IPv6 address, and always use Hetzner's firewall",
    r"\.k8s_service_": "Slipway sets this by itself",
    r"legacy_instance_type|in_instance_name$|name_as_prefix$": "Slipway names servers after their stack and node",
    r"grow_root_partition": "the root partition always fills the disk",
}


def convert(files: Sequence[pathlib.Path], project: pathlib.Path) -> Draft:
    found = [document for file in files for document in documents(str(file), read_text(file))]
    if len(found) != 1 or not isinstance(found[0], dict):
        raise SlipwayError(
            f"The import of hetzner-k3s takes one map of settings, and {files[0]} is not that.",
            "Import one cluster at a time.",
        )
    draft = Draft("hetzner-k3s", files[0].parent, project, _REASONS)
    draft.obstacles.lasting.append("k3s does not use kubeadm")
    given = draft.track(Setting(files[0].name, (), found[0]))
    cluster.convert(draft, given)
    pools.convert(draft, given)
    networking.convert(draft, given)
    return draft
