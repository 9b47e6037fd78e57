"""The settings that cannot be secrets, and the removal of secrets from validation messages."""

import dataclasses
import re
import typing
from collections.abc import Iterator, Mapping
from typing import Any

from slipway import features
from slipway.settings.core import introspection
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.core.secret_marks import Marked

_CHART = "(calico|calico.crds|cilium|loadBalancer.metallb|charts.*)"
_HOST = "(cluster|nodes.*|pools.*)"
_MACHINE = "(nodes|pools).*"
PLAIN = {
    "it becomes part of a resource's name, id or keys, which Pulumi cannot encrypt": (
        f"{_HOST}.(packages|kernelModules)",
        f"{_CHART}.(releaseName|namespace)",
        "manifests.*.namespace",
        "manifests.*.inline(.[0-9]+)?(.items.*)?.(apiVersion|kind|metadata.(name|namespace))",
        "(bgp.peers|calico.ipPools).*.nodeSelector",
        "calico.bgp.peerNames",
        "cilium.etcd.nodes",
        "bootkube.directory",
        "pools.*.exclude",
        "nodes.*.pool",
        "cluster.upgrade.canaries",
        "(charts|manifests).*.dependsOn",
    ),
    "addresses or ports that are not encrypted are worked out from it": (
        "(cluster|kubeconfig|icp|bootkube).(podCidr|serviceCidr)",
        "calico.ipPools",
        "cilium.values.tunnelPort",
        "lab.cidr",
    ),
    "Pulumi or the review needs it in plain text": (
        f"{_CHART}.(version|timeout)",
        "(manifests.*|autoscaler|loadBalancer.kubeVip).timeout",
        "autoscaler.scaleDown*",
        "cluster.upgrade.maxUnavailable",
        f"{_HOST}.hooks.*.timeout",
        "cilium.encryption(.type)?$",
        "cluster.networkPolicy$",
    ),
    "it becomes part of certificates, which are not encrypted": (
        "bootkube.(name|baseDomain|endpoint)",
        "bootkube.certificates.(validity|renewBefore|kubeletValidity)",
    ),
    "the cloud reports it back in plain text": (
        *(pattern for cloud in features.CLOUDS for pattern in cloud.plain_text),
        f"{_MACHINE}.size",
    ),
    "it only says where to find something, and what is found there would not be encrypted": (
        "kubeconfig($|.file|.context)",
        "cilium.serviceMonitorCrd",
        "lab.images",
        "calico.(birdTemplate|birdTemplateSha256)",
    ),
}
"""By reason. `*` is any key, and a pattern also covers all that lies below it."""
_SEPARATOR = "\0"
_RUN = re.compile(r"[^\W_]+")


def is_choice(path: Path) -> bool:
    """A number, a switch, or one of a few words that everybody knows."""
    kind = introspection.type_at(path)
    while typing.get_origin(kind) is list:
        kind = introspection.bare(typing.get_args(kind)[0])
    return kind in (int, float, bool) or typing.get_origin(kind) is typing.Literal or path == ("cluster", "version")


def why_plain(path: Path) -> str | None:
    """Why a secret cannot be kept at this path."""
    if is_choice(path):
        return "it is a number, a switch or a choice, and only text stays encrypted"
    place = _SEPARATOR.join(map(str, path))
    for reason, patterns in PLAIN.items():
        for pattern in patterns:
            expression = pattern.replace(".", _SEPARATOR).replace("*", f"[^{_SEPARATOR}]*")
            if re.match(f"{expression}($|{_SEPARATOR})", place):
                return reason
    return None


def by_path(value: Any, path: Path = ()) -> Iterator[tuple[Path, Marked]]:
    if isinstance(value, Marked):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from by_path(item, (*path, key))


def without_secrets(issue: ValidationIssue, secrets: Mapping[Path, str]) -> ValidationIssue:
    """Masks secrets in an issue. Checks may quote any piece of a value, so words that share one are masked."""

    def is_near(path: Path) -> bool:
        return issue.is_affected_by(path) or issue.is_affected_by(path[: len(issue.path)])

    texts = [text for path, text in secrets.items() if is_near(path)]
    near = {run for text in texts or secrets.values() for run in _runs(text)}
    # A check may also quote a setting that it does not say it reads. Short pieces would only be its own words.
    is_about_one = issue.path in secrets and not issue.depends_on
    far = set() if is_about_one else {run for text in secrets.values() for run in _runs(text) if len(run) >= 8}

    def is_secret(word: str) -> bool:
        own = _runs(word) | _runs(re.sub(r"\\(x..|u....|.)", " ", word))
        if not own:
            return any(word.strip("'\"") in text for text in texts if word.strip("'\""))
        return bool(own & far) or any(_overlap(run, piece) for run in own for piece in near)

    message = re.sub(r"\S+", lambda word: "[secret]" if is_secret(word[0]) else word[0], issue.message)
    # Below a secret, and below a chart's values, a path may be made of what the secret says.
    path = next((path for path in secrets if issue.path[: len(path)] == path), issue.path)
    return dataclasses.replace(issue, path=path, message=re.sub(r"\[secret]( \[secret])+", "[secret]", message))


def _overlap(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) >= 4 and short in long)


def _runs(text: str) -> set[str]:
    return set(_RUN.findall(str(text).casefold()))
