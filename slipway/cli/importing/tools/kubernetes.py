"""Converts what every tool says in much the same way: flags, feature gates, logins, networks, OIDC and charts."""

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.setting import Setting
from slipway.settings.cluster import patches
from slipway.settings.cluster.add_ons import CACHE_ADDRESS
from slipway.settings.core.base import Path
from slipway.settings.helm import ChartDefaults

CLUSTER: Path = ("cluster",)
KUBE_PROXY: Path = ("cluster", "kubeadmPatches", "kubeProxyConfiguration")
_AS_SETTINGS = {
    "node-cidr-mask-size": "nodeCidrMaskSize",
    "node-cidr-mask-size-ipv4": "nodeCidrMaskSize",
    "node-cidr-mask-size-ipv6": "nodeCidrMaskSizeIpv6",
}
_OWN_TAINTS = ("node-role.kubernetes.io/control-plane:NoSchedule", "node-role.kubernetes.io/master:NoSchedule")
_DETECTION = {"interface": "interface", "skip-interface": "skipInterface", "can-reach": "canReach", "cidr": "cidrs"}


def number(text: str) -> int | str:
    """What is no whole number stays as it is, for validation to name."""
    return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else text


def pairs(words: Iterable[str]) -> dict[str, str]:
    return {key.strip(): value.strip() for key, _, value in (word.partition("=") for word in words)}


def parse_flags(texts: Iterable[str]) -> dict[str, str]:
    """`--a=b`, `--a b` and `--a`, in one text or several. Empty if they are not flags."""
    flags: dict[str, str] = {}
    open_flag = None
    try:
        words = [word for text in texts for word in shlex.split(text)]
    except ValueError:
        return {}
    for word in words:
        if open_flag and not re.fullmatch(r"--?[A-Za-z][\w.-]*(=\S*)?", word):
            flags[open_flag], open_flag = word, None
        elif word.startswith("-"):
            name, equals, value = word.lstrip("-").partition("=")
            joined = f"{flags[name]},{value}" if name in flags and name in ("labels", "taints") else value
            flags[name], open_flag = (joined, None) if equals else ("true", name)
        else:
            return {}
    return flags


def flag(draft: Draft, holder: Path, component: str, name: str, setting: Setting) -> None:
    """One flag of a component, unless Slipway has a setting for it or sets it by itself."""
    name = name.lstrip("-")
    value = ",".join(setting.words) if setting.items else setting.text
    if setting.value in (None, [], {}) or setting.entries:
        return
    if component == "controllerManager" and name in _AS_SETTINGS:
        draft.put(("cluster", _AS_SETTINGS[name]), number(value), setting)
    elif component == "kubelet" and name == "node-ip" and holder != CLUSTER:
        draft.put((*holder, "privateAddress"), setting.words if "," in value else value, setting)
    elif (name, value) == ("cloud-provider", "external"):
        draft.skip(setting, "nodes would wait for a cloud controller; add its chart, and then this flag")
    elif f"{component}.extraArgs.{name}" in patches.OWNED["clusterConfiguration"] or (
        component == "kubelet" and f"extraArgs.{name}" in patches.OWNED["kubelet"]
    ):
        draft.skip(setting, "Slipway sets this by itself")
    else:
        draft.put((*holder, component, "extraArgs", name), value, setting)


def flags(draft: Draft, holder: Path, component: str, given: Setting) -> None:
    for each in given.entries:
        flag(draft, holder, component, each.key, each)


def kubelet_config(draft: Draft, holder: Path, given: Iterable[Setting]) -> None:
    for each in given:
        if f"config.{each.key}" in patches.OWNED["kubelet"] or each.key in ("apiVersion", "kind", "clusterDNS"):
            draft.skip(each, "Slipway sets this by itself")
        else:
            draft.copy((*holder, "kubelet", "config", each.key), each)


def feature_gate(draft: Draft, holder: Path, component: str, name: str, on: bool, *sources: Setting) -> None:
    if component == "kubeProxy" and not has_kube_proxy(draft):
        return
    if component in ("kubelet", "kubeProxy"):
        document = (*holder, "kubelet", "config") if component == "kubelet" else KUBE_PROXY
        draft.extend((*document, "featureGates"), {name: on}, *sources)
    else:
        path = ("cluster", component, "extraArgs", "feature-gates")
        gates = pairs(filter(None, (draft.get(*path) or "").split(","))) | {name: str(on).lower()}
        draft.put(path, ",".join(map("=".join, gates.items())), *sources, *draft.sources(*path))


def taint(draft: Draft, node: Path, text: str, *sources: Setting) -> None:
    if draft.get(*node, "role") == "control-plane" and text.replace("=:", ":") in _OWN_TAINTS:
        draft.put((*node, "schedulable"), False, *sources)
    else:
        draft.extend((*node, "taints"), [text], *sources)


def login(
    draft: Draft, node: Path, user: Setting, port: Setting, key: Setting, default_user: str | None = None
) -> None:
    draft.copy((*node, "ssh", "user"), user, default_user)
    if port.text != "0":
        draft.convert((*node, "ssh", "port"), port, number)
    if key.text.endswith(".pub"):
        draft.skip(key, "Slipway tries the keys of your SSH agent by itself")
    else:
        draft.convert((*node, "ssh", "privateKeyFile"), key, draft.local_path)


def bastion(draft: Draft, node: Path, given: Mapping[str, Setting], default_user: str | None = None) -> None:
    """`given` has the source of each of a bastion's keys."""
    used = {key: each for key, each in given.items() if each.text not in ("", "0")}
    forms: dict[str, Any] = {"port": number, "privateKeyFile": draft.local_path}
    if "address" in used:
        values = {key: forms.get(key, str)(each.text) for key, each in used.items()}
        user = {"user": default_user} if default_user and "user" not in used else {}
        draft.put((*node, "ssh", "bastion"), values | user, *used.values())


def node_name(address: str, role: str, draft: Draft) -> str:
    """For a host whose name the files do not give."""
    draft.note("Some hosts have no name in the source, so the import chose one. Rename them before the first run.")
    if re.match(r"[A-Za-z][A-Za-z0-9-]*(\.|$)", address):
        return address.partition(".")[0]
    count = sum(draft.get(*node, "role") == role for node in draft.nodes)
    return f"{'cp' if role == 'control-plane' else role}-{count + 1}"


def version(draft: Draft, given: Setting) -> None:
    draft.convert("cluster.version", given, lambda text: re.sub(r"^v|[+-]k[03]s.*", "", text.strip()))
    if not given.text:
        draft.note(f"The files name no version, so {draft.tool} chose one. Write what `kubectl version` shows.")


def endpoint(draft: Draft, host: Setting, port: Setting) -> None:
    if host.text and port.text not in ("", "0"):
        draft.put("cluster.endpoint", f"{host.text}:{port.text}", host, port)
    else:
        draft.convert("cluster.endpoint", host)


def certificate_names(draft: Draft, given: Setting) -> None:
    if given.words:
        draft.extend(("cluster", "apiServer", "certSANs"), given.words, given)


def cidr(draft: Draft, key: str, *families: tuple[Setting, str]) -> None:
    """The pod or service network, from the setting and the default of each family."""
    values = [setting.text or default for setting, default in families]
    draft.put(("cluster", key), values if len(values) > 1 else values[0], *(each for each, _ in families if each.text))


def calico_in_place_of(draft: Draft, name: str) -> None:
    draft.put("calico", {})
    draft.note(
        f"Slipway does not install {name}, so the file has Calico. With `cluster.network: none` you bring your own."
    )


def calico_detection(draft: Draft, given: Setting) -> None:
    method, _, argument = given.text.partition("=")
    if method in _DETECTION or method == "first-found":
        value = (
            {_DETECTION[method]: argument.split(",") if method == "cidr" else argument}
            if method in _DETECTION
            else {"firstFound": True}
        )
        draft.put("calico.nodeAddressAutodetection", value, given)


def oidc(draft: Draft, switch: Setting, given: Mapping[str, Setting], defaults: Mapping[str, str]) -> None:
    """`given` and `defaults` go by the keys of `cluster.oidc`."""
    draft.put("cluster.oidc", {}, switch)
    for key, setting in given.items():
        if value := setting.text or defaults.get(key):
            draft.put(("cluster", "oidc", key), "" if value == "-" else value, setting)
        elif key in defaults:
            draft.put(("cluster", "oidc", key), "")


def add_on(draft: Draft, chart: ChartDefaults, values: dict[str, Any], *sources: Setting) -> Path:
    """An add-on that the tool has built in, as its upstream chart."""
    path = ("charts", chart.release_name)
    if draft.get(*path) is None:
        entry = {"chart": chart.chart, "repository": chart.repository, "version": chart.version}
        draft.put(path, entry | {"namespace": chart.namespace} | ({"values": values} if values else {}), *sources)
    return path


def metrics_server(draft: Draft, *sources: Setting) -> None:
    """Unless the source installs it from a chart of its own."""
    if not any(str(draft.get(*path, "chart")).endswith("metrics-server") for path in draft.paths("charts")):
        draft.put("cluster.metricsServer", True, *sources)


def dns_cache(draft: Draft, switch: Setting) -> None:
    """Call it after kube-proxy and the kubelet are converted. The tool's own cache may have had another address."""
    draft.put("cluster.dns.nodeCache", True, switch)
    asked: Path = ("cluster", "kubelet", "config", "clusterDNS")
    if draft.get(*asked) or draft.get(*KUBE_PROXY, "mode") == "ipvs" or not has_kube_proxy(draft):
        draft.put(asked, [CACHE_ADDRESS], switch)


def release(draft: Draft, name: str, named_by: Setting, chart: str, namespace: str) -> Path:
    """Starts a Helm release, and returns its path. Cilium and Calico have sections, which come before other charts."""
    section = {"cilium": "cilium", "tigera-operator": "calico"}.get(chart.rpartition("/")[2])
    path: Path = ("charts", name if draft.get("charts", name) is None else f"{name}-{namespace}")
    if section and draft.get("cluster", "network") == "none":
        path = (section,)
        draft.put(path, {}, *draft.withdraw("cluster", "network"))
        if draft.get("cluster", "kubeProxy") is False and section == "cilium":
            draft.put("cilium.kubeProxy.replace", True, *draft.withdraw("cluster", "kubeProxy"))
    draft.put(path, {}, named_by)
    if path != ("charts", name):
        draft.put((*path, "releaseName"), name, named_by)
    return path


def has_kube_proxy(draft: Draft) -> bool:
    return not draft.get("cilium", "kubeProxy", "replace") and draft.get("cluster", "kubeProxy") is not False
