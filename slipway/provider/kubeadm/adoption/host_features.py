"""Recognises what Slipway itself set up on a host, and any host's registry mirrors and proxy."""

import json
import re
import tomllib
from collections.abc import Iterable

from slipway.host.files import api_files, audit_oidc, kubeadm_config, kubelet_approver
from slipway.provider.kubeadm.adoption.discovery import DiscoveredCluster, DiscoveredHost, Document
from slipway.provider.kubeadm.adoption.documents import compact
from slipway.provider.kubeadm.authority import keys as ca_keys
from slipway.settings.cluster import audit_policy, hardening
from slipway.settings.cluster.access import AUDIT_VOLUME, Audit, Oidc
from slipway.settings.hosts import containerd_keys as keys

_MIRRORS = "/etc/containerd/certs.d"


def network(host: DiscoveredHost) -> str:
    return "routed" if "slipway-routes" in host.lines("units") else "none"


def virtual_ip(host: DiscoveredHost) -> Document:
    match = re.search(
        r"virtual_router_id (\d+).*?virtual_ipaddress \{\s*([\d.]+)", host.texts.get("keepalived", ""), re.S
    )
    if match is None:
        return {}
    usual = int(match[2].rpartition(".")[2]) or 255
    return {"virtualIp": match[2]} | ({} if int(match[1]) == usual else {"virtualRouterId": int(match[1])})


def key_revision(host: DiscoveredHost) -> int:
    revisions = re.findall(r'"name": "key-(\d+)"', host.texts.get("flag/encryption-provider-config", ""))
    return int(revisions[0]) if revisions and host.is_slipways else 1


def beyond_the_cluster(host: DiscoveredHost) -> dict[str, str]:
    """Returns the host's features that only its stack file can describe, by the setting that would keep each."""
    has = {
        "backup": ("scheduled backups", "slipway-scheduled-backup.timer" in host.lines("units")),
        "bgp": ("sessions with BGP routers", host.lines("bgp")),
        "files": ("files, packages, sysctls or modules", host.facts.marker.customised),
    }
    return {setting: what for setting, (what, present) in has.items() if present}


def _audit(flags: dict[str, str], text: str) -> Document:
    policy = json.loads(text)
    values: Document = {"maxAge": f"{flags['audit-log-maxage']}d", "maxBackups": flags["audit-log-maxbackup"]}
    values |= {"maxSize": flags["audit-log-maxsize"], "policy": None if policy == audit_policy.DEFAULT else policy}
    return Audit.model_validate(values).model_dump(exclude_defaults=True)


def _oidc(text: str, discovered: DiscoveredCluster) -> Document:
    authenticator = json.loads(text)["jwt"][0]
    issuer, user, groups = authenticator["issuer"], *(authenticator["claimMappings"][k] for k in ("username", "groups"))
    grants: dict[str, list[Document]] = {}
    for binding in (each for each in discovered.objects if each["kind"].endswith("RoleBinding")):
        grant = compact({"role": binding["roleRef"]["name"], "namespaces": binding["metadata"].get("namespace")})
        for subject in binding.get("subjects") or []:
            grants.setdefault(subject["name"].removeprefix(groups["prefix"]), []).append(grant)
    values = {
        "issuerUrl": issuer["url"],
        "clientId": issuer["audiences"][0],
        "caCert": issuer.get("certificateAuthority"),
        "usernameClaim": user["claim"],
        "usernamePrefix": user["prefix"],
        "groupsClaim": groups["claim"],
        "groupsPrefix": groups["prefix"],
        "requiredClaims": {rule["claim"]: rule["requiredValue"] for rule in authenticator["claimValidationRules"]},
        "groups": grants,
    }
    return Oidc.model_validate(values).model_dump(exclude_defaults=True)


def take_access(section: Document, host: DiscoveredHost, discovered: DiscoveredCluster) -> Document:
    """Returns `audit` and `oidc`, and removes their flags and volumes from `section`. Another tool's stay as flags."""
    flags = section.get("apiServer", {}).get("extraArgs", {})
    sections: Document = {}
    if text := host.texts.get("flag/audit-policy-file"):
        sections["audit"] = _audit(flags, text)
        for flag in ("audit-policy-file", *audit_oidc.log_flags(Audit())):
            del flags[flag]
    if text := host.texts.get("flag/authentication-config"):
        sections["oidc"] = _oidc(text, discovered)
        del flags["authentication-config"]
    patch = section.get("kubeadmPatches", {}).get("clusterConfiguration", {}).get("apiServer", {})
    patch["extraVolumes"] = [
        volume
        for volume in patch.get("extraVolumes", [])
        if volume["name"] != AUDIT_VOLUME and volume["hostPath"] != api_files.FOLDER
    ]
    return sections


def take_hardening(section: Document, kubelets: Iterable[Document], host: DiscoveredHost) -> bool:
    """Returns whether the cluster is hardened. If so, it removes what follows from that from the sections."""
    if kubelet_approver.UNIT not in host.lines("units"):
        return False
    for component, flags in hardening.FLAGS.items():
        given = section.get(component, {}).get("extraArgs", {})
        for name in [name for name, value in flags.items() if given.get(name) == value]:
            del given[name]
    for kubelet in kubelets:
        if not kubelet.setdefault("config", {}).pop("serverTLSBootstrap", False):
            kubelet["config"]["serverTLSBootstrap"] = False
    return True


def take_ca_revision(section: Document, host: DiscoveredHost) -> int | None:
    """Returns the revision of CAs that Slipway has rotated, and removes the flag that follows from it."""
    if (revision := ca_keys.newest_revision(host.texts.get("authority", ""))) == 1:
        return None
    given = section.get("controllerManager", {}).get("extraArgs", {})
    for name in [name for name, value in kubeadm_config.SEPARATE_SIGNER.items() if given.get(name) == value]:
        del given[name]
    return revision


def registries(host: DiscoveredHost) -> Document:
    """The first mirror of each registry. Logins and the like stay in the host's own files."""
    by_registry = {}
    for path, text in sorted(host.files.items()):
        name = path.split("/")[-2]
        try:
            mirrors = tomllib.loads(text).get("host", {}) if path.endswith("/hosts.toml") else {}
        except tomllib.TOMLDecodeError:
            continue
        url = next(iter(mirrors), "")
        is_itself = mirrors.get(url, {}).get("ca") == f"{_MIRRORS}/{name}/registry-ca.crt"
        if re.match(r"https?://[^@]*$", url) and not name.startswith("_") and not is_itself:
            ca_cert = host.files.get(f"{_MIRRORS}/{name}/ca.crt")
            by_registry[name] = {"url": url, "caCert": ca_cert} if ca_cert else url
    return by_registry


def registry_access(host: DiscoveredHost) -> list[str]:
    """Returns the registries for which Slipway gave the host a login, or a CA that is not a mirror's."""
    written = keys.leaves(tomllib.loads(host.facts.runtime.written).get("ours", {}))
    logins = [key[4] for key in written if keys.is_below(key, (*keys.REGISTRY, "configs"))]
    return logins + [path.split("/")[-2] for path, text in host.files.items() if "/registry-ca.crt" in text]


def containerd(host: DiscoveredHost) -> Document:
    """The `containerd` settings that Slipway gave it."""
    return dict(json.loads(host.facts.runtime.settings or "{}"))


def proxy(host: DiscoveredHost) -> Document:
    """Returns the `proxy` settings that containerd runs with."""
    variables = {
        name.lower(): value for name, _, value in (line.partition("=") for line in host.lines("proxy")) if value
    }
    urls = (variables.get(name) for name in ("http_proxy", "https_proxy"))
    http, https = (url if url is None or "://" in url else f"http://{url}" for url in urls)
    bypass = [
        name
        for name in re.split(r"[,\s]+", variables.get("no_proxy", ""))
        if name not in ("", "localhost", "127.0.0.1")
    ]
    return (
        compact({"http": http, "https": None if https == http else https, "noProxy": bypass}) if http or https else {}
    )
