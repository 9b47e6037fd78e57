"""Converts a KubeOne manifest of v1beta1 to v1beta3, with the output of the Terraform that made its machines."""

import pathlib
from collections.abc import Sequence

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.kubeone import add_ons, cluster, hosts
from slipway.cli.importing.tools.setting import MISSING, Setting, documents, read_text
from slipway.errors import SlipwayError

_OUTPUTS = ("kubeone_api", "kubeone_hosts", "kubeone_static_workers", "proxy")
_REASONS = {
    r"^(apiVersion|kind)$": "it only describes the file",
    r"^(dynamicWorkers|machineController|operatingSystemManager|kubeone_workers)|nodeSets": (
        "Slipway does not run machine-controller; list such machines in `nodes`"
    ),
    r"^cloudProvider|\.(cloud_provider|network_id|vapp_name|storage_profile)$": (
        "add the cloud's controller and storage driver to `charts`, and keep the Terraform that makes the machines"
    ),
    r"\.(isLeader|leader_ip)$": "no control plane is special",
    r"\.(sshAgentSocket|ssh_agent_socket)$": "Slipway uses the agent at SSH_AUTH_SOCK",
    r"\.(sshCertFile|ssh_cert_file)$": "name it as `CertificateFile` in ~/.ssh/config, which Slipway reads",
    r"\.(operatingSystem|operating_system)$": "Slipway detects the system",
    r"\.cni\.": "Slipway installs Calico or Cilium from their charts",
    r"\.deployPodDisruptionBudget$": "CoreDNS always has a disruption budget",
    r"\.(nodeLocalDNS|coreDNS)": "`cluster.dns` has no such setting",
    r"\.encryptionProviders": "Slipway always encrypts Secrets, with a key of its own",
    r"\.(podSecurityPolicy|dynamicAuditLog|podPresets)": "Kubernetes has removed this feature",
    r"\.logPath$": "the audit log is in /var/log/kubernetes/audit",
    r"\.caFile$": "it names a file on the hosts; put the certificate in `cluster.oidc.caCert`",
    r"^containerRuntime\.docker": "Slipway runs containerd",
    r"^systemPackages": "Slipway adds no package repositories",
    r"^addons": "KubeOne's add-ons are templates; put what they render in `manifests`, or use `charts`",
}


def convert(files: Sequence[pathlib.Path], project: pathlib.Path) -> Draft:
    parts = [(file, Setting(file.name, (), each)) for file in files for each in documents(str(file), read_text(file))]
    manifests = [(file, each) for file, each in parts if each["kind"].text == "KubeOneCluster"]
    outputs = [each for _, each in parts if any(entry.key.startswith("kubeone_") for entry in each.entries)]
    if len(manifests) != 1 or len(outputs) > 1 or max(len(parts), len(files)) > 1 + len(outputs):
        raise SlipwayError(
            "KubeOne's import takes one KubeOneCluster, and may take one file of Terraform's output.",
            "Write that file with `terraform output -json > tf.json`, and name nothing else.",
        )
    file, manifest = manifests[0]
    draft = Draft("KubeOne", file.parent, project, _REASONS)
    draft.track(manifest)
    terraform = _values(draft, outputs[0]) if outputs else MISSING
    kubernetes.version(draft, manifest["versions.kubernetes"])
    cluster.convert(draft, manifest, terraform)
    hosts.convert(draft, manifest, terraform)
    add_ons.convert(draft, manifest)
    if manifest["cloudProvider.none"].value is not None:
        draft.skip(manifest["cloudProvider"], "there is no cloud to set up")
    if not draft.nodes:
        draft.note(
            "The manifest lists no hosts. Run `terraform output -json > tf.json`, and import again with --force, "
            "naming that file after the manifest."
        )
    if manifest["dynamicWorkers"] or terraform["kubeone_workers"]:
        draft.note(
            "The workers of MachineDeployments are not in the file. An adoption leaves them to machine-controller."
        )
    return draft


def _values(draft: Draft, output: Setting) -> Setting:
    """Terraform wraps each value in a map with its type."""
    values = draft.track(Setting(output.origin, (), {each.key: each["value"].value for each in output.entries}))
    for each in values.entries:
        if each.key not in (*_OUTPUTS, "kubeone_workers"):
            draft.skip(each, "KubeOne does not read this output")
    return values
