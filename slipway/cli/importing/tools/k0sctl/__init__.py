"""Converts a k0sctl.yaml, with the k0s configuration in it or beside it."""

import os
import pathlib
import re
from collections.abc import Sequence

from slipway.cli.importing import secret_patterns
from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.k0sctl import cluster, hosts
from slipway.cli.importing.tools.setting import Setting, documents, read_text
from slipway.errors import SlipwayError

_VARIABLE = re.compile(r"^[ \t]*#.*|\$(?:(\$)|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?:(:?)([-=+])([^}\n]*))?\})", re.M | re.A)
_REASONS = {
    r"(^|config\.)(apiVersion|kind|metadata)\b": "it only describes the file",
    r"\.(uploadBinary|useExistingK0s|k0s[A-Z]\w+|dataDir|kubeletRootDir|installConfig|telemetry|dynamicConfig|"
    r"versionChannel|images|installFlags)\b": "it concerns k0s itself, which Slipway does not install",
    r"\.konnectivity": "there is no Konnectivity, so control planes must reach kubelets and pods",
    r"\.storage\b": "kubeadm runs etcd on the control planes",
    r"\.kuberouter": "Slipway does not install kube-router",
    r"\.nodeLocalLoadBalancing": "`cluster.localProxy` is HAProxy on a fixed port, for a cluster without an endpoint",
    r"\.podSecurityPolicy": "Kubernetes has removed PodSecurityPolicy",
    r"\.privateInterface$": "Slipway goes by addresses; check the node's `privateAddress`",
    r"\.api\.address$": "each API server uses its node's `privateAddress`",
    r"\.os$": "Slipway detects the system",
    r"\.openSSH\.": "put these options in ~/.ssh/config, which Slipway reads",
    r"\.hooks\.": "Slipway has no hook at this point",
    r"\.repositories": "no chart needs it",
    r"\.workerProfiles": "no host uses this profile",
    r"^spec\.options|concurrencyLevel$|forceUpgrade$": "Slipway has its own way to drain, wait and upgrade",
}


def convert(files: Sequence[pathlib.Path], project: pathlib.Path) -> Draft:
    draft = Draft("k0sctl", files[0].parent, project, _REASONS)
    draft.obstacles.lasting.append("k0s does not use kubeadm")
    parts = [
        draft.track(Setting(f"document {number} of {file.name}", (), document))
        for file in files
        for number, document in enumerate(documents(str(file), _substituted(read_text(file), draft)), 1)
    ]
    mains = [each for each in parts if each["apiVersion"].text.startswith("k0sctl.k0sproject.io/")]
    if len(mains) != 1:
        raise SlipwayError(
            f"{files[0]} must hold one Cluster of k0sctl.k0sproject.io, and has {len(mains)}.",
            "Import one cluster at a time.",
        )
    main = mains[0]
    beside = (each for each in parts if each["apiVersion"].text.startswith("k0s.k0sproject.io/"))
    config = next(beside, main["spec.k0s.config"])
    kubernetes.version(draft, main["spec.k0s.version"])
    draft.convert("cluster.name", main["metadata.name"], str.lower)
    cluster.convert(draft, config["spec"])
    disabled = [
        name for host in main["spec.hosts"].items for name in hosts.convert(draft, host, config["spec.workerProfiles"])
    ]
    cluster.feature_gates(draft, config["spec.featureGates"])
    if "metrics-server" not in disabled:
        kubernetes.metrics_server(draft)
    draft.convert("cluster.upgrade.drainTimeout", main["spec.options.drain.timeout"])
    draft.convert(
        "cluster.upgrade.maxUnavailable", main["spec.options.concurrency.workerDisruptionPercent"], "{}%".format
    )
    for each in parts:
        if each["kind"] and "k0sproject.io/" not in each["apiVersion"].text:
            draft.extend(("manifests", "k0sctl", "inline"), [each.value], each)
    return draft


def _substituted(text: str, draft: Draft) -> str:
    """k0sctl fills in environment variables before it parses a file."""

    def value(match: re.Match[str]) -> str:
        dollar, bare, braced, colon, operator, word = match.groups()
        if not (name := bare or braced):
            return dollar or match[0]
        found = os.environ.get(name)
        is_set = bool(found) if colon else found is not None
        if operator == "+":
            return word if is_set else ""
        if operator and not is_set:
            return word
        if found is None:
            # What follows the dollar sign in a password must not be repeated.
            line = text.count("\n", 0, match.start()) + 1
            subject = f"${name}" if braced else f"The variable after a $ in line {line}"
            draft.note(f"{subject} is not set, so it is empty, as for k0sctl. If it matters, set it and import again.")
        elif found and secret_patterns.in_name(name) and not found.startswith(("/", "~/", "./")):
            draft.secret_texts.add(found)
        elif len(found) > 5:
            draft.environment_texts.add(found)
        return found or ""

    return _VARIABLE.sub(value, text)
