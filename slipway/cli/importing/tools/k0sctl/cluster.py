"""The `spec` of k0s's ClusterConfig: the API, networks, flags and Helm charts."""

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.kubernetes import CLUSTER, KUBE_PROXY, number
from slipway.cli.importing.tools.setting import MISSING, Setting, documents
from slipway.errors import SlipwayError
from slipway.maps import merged
from slipway.settings.core.base import Path

_COMPONENTS = {
    "kube-apiserver": "apiServer",
    "kube-controller-manager": "controllerManager",
    "kube-scheduler": "scheduler",
    "kubelet": "kubelet",
    "kube-proxy": "kubeProxy",
}
_CALICO_MODES = {"vxlan": "VXLAN", "ipip": "IPIP", "bird": "IPIP"}
_OVERLAYS = {"Always": "{}", "CrossSubnet": "{}CrossSubnet", "Never": "None"}


def convert(draft: Draft, spec: Setting) -> None:
    api, network = spec["api"], spec["network"]
    kubernetes.endpoint(draft, api["externalAddress"], MISSING if ":" in api["externalAddress"].text else api["port"])
    draft.convert("cluster.apiPort", api["port"], number)
    kubernetes.certificate_names(draft, api["sans"])
    balancing = network["controlPlaneLoadBalancing"]
    for instance in balancing["keepalived.vrrpInstances"].items[:1] if balancing["enabled"].on else ():
        for address in instance["virtualIPs"].items[:1]:
            draft.put(
                "cluster.virtualIp", address.text.partition("/")[0], address, balancing["enabled"], balancing["type"]
            )
            draft.convert("cluster.virtualRouterId", instance["virtualRouterID"], number)
    local = network["nodeLocalLoadBalancing.enabled"]
    if local.on and not (draft.get("cluster", "endpoint") or draft.get("cluster", "virtualIp")):
        draft.put("cluster.localProxy", True, local)
    dual = network["dualStack"]
    for key, name, default in (("podCidr", "podCIDR", "10.244.0.0/16"), ("serviceCidr", "serviceCIDR", "10.96.0.0/12")):
        second = [(dual[f"IPv6{name}"], "")] if dual["enabled"].on else []
        kubernetes.cidr(draft, key, (network[name], default), *second)
        if second:
            draft.put(("cluster", key), draft.get("cluster", key), dual["enabled"])
    draft.convert("cluster.dnsDomain", network["clusterDomain"])
    sections = {"apiServer": api, "etcd": spec["storage.etcd"]} | {
        key: spec[key] for key in ("controllerManager", "scheduler")
    }
    for component, section in sections.items():
        kubernetes.flags(draft, CLUSTER, component, section["extraArgs"])
    _pod_network(draft, network)
    _charts(draft, spec["extensions.helm"])


def _pod_network(draft: Draft, network: Setting) -> None:
    provider, calico, proxy = network["provider"], network["calico"], network["kubeProxy"]
    if provider.text == "custom":
        draft.put("cluster.network", "none", provider)
    elif provider.text == "calico":
        draft.put("calico", {}, provider)
        kind = _CALICO_MODES.get(calico["mode"].text or "vxlan")
        form = _OVERLAYS.get(calico["overlay"].text or "Always")
        if kind and form:
            draft.put("calico.encapsulation", form.format(kind), calico["mode"], calico["overlay"])
        if calico["mtu"].text == "0":
            draft.put("calico", {}, calico["mtu"])
        else:
            draft.convert("calico.mtu", calico["mtu"], number)
        kubernetes.calico_detection(draft, calico["ipAutodetectionMethod"])
        if calico["wireguard"].on:
            draft.note("Calico's WireGuard encryption is not carried over. Turn it on with a FelixConfiguration.")
    else:
        draft.skip(provider, "Slipway does not install kube-router")
        kubernetes.calico_in_place_of(draft, "kube-router")
    if proxy["disabled"].on and provider.text == "custom":
        draft.put("cluster.kubeProxy", False, proxy["disabled"])
        return
    draft.skip(proxy["disabled"], "this pod network runs with kube-proxy")
    for key in ("mode", "metricsBindAddress", "nodePortAddresses"):
        draft.copy((*KUBE_PROXY, key), proxy[key])
    for each in (each for mode in ("iptables", "ipvs", "nftables") for each in proxy[mode].entries):
        if each.text in ("0s", "false"):
            draft.skip(each, "it stands for kube-proxy's default")
        else:
            draft.copy((*KUBE_PROXY, *each.path[-2:]), each)


def feature_gates(draft: Draft, gates: Setting) -> None:
    for gate in gates.items:
        for name in gate["components"].words or _COMPONENTS:
            if gate["name"].text and name in _COMPONENTS:
                sources = gate["name"], gate["enabled"], gate["components"]
                kubernetes.feature_gate(
                    draft, CLUSTER, _COMPONENTS[name], gate["name"].text, gate["enabled"].on, *sources
                )


def _charts(draft: Draft, helm: Setting) -> None:
    placed: list[tuple[int, Path, Setting]] = []
    for chart in helm["charts"].items:
        location, name = chart["chartname"], chart["name"]
        if not (location.text and name.text) or location.text.startswith("/"):
            draft.skip(chart, "it names no chart in a repository; add it to `charts` with a copy on this computer")
            continue
        path = kubernetes.release(draft, name.text, name, location.text, chart["namespace"].text)
        is_url = "://" in location.text
        draft.put((*path, "chart"), location.text if is_url else location.text.rpartition("/")[2], location)
        for repository in helm["repositories"].items:
            url = repository["url"]
            if url.text and location.text.startswith(f"{url.text.rstrip('/') if is_url else repository['name'].text}/"):
                draft.put(
                    (*path, "chart" if is_url else "repository"),
                    location.text if is_url else url.text,
                    repository["name"],
                    url,
                )
                for key in ("username", "password"):
                    draft.convert((*path, key), repository[key])
                for each in repository.entries:
                    draft.skip(each, "Slipway checks a repository's certificate with this computer's CAs")
        draft.convert((*path, "version"), chart["version"])
        draft.convert((*path, "namespace"), chart["namespace"])
        if chart["timeout"].text not in ("0", "0s"):
            draft.convert(
                (*path, "timeout"),
                chart["timeout"],
                lambda text: f"{int(text) // 10**9}s" if isinstance(number(text), int) else text,
            )
        _values(draft, path, chart["values"])
        order = number(chart["order"].text or "0")
        if path[0] == "charts" and isinstance(order, int):
            placed.append((order, path, chart["order"]))
    for order, path, source in placed:
        if earlier := [other for other, _, _ in placed if other < order]:
            draft.put((*path, "dependsOn"), [each[1] for other, each, _ in placed if other == max(earlier)], source)
        else:
            draft.put(path, {}, source)


def _values(draft: Draft, path: Path, values: Setting) -> None:
    try:
        parsed = documents(values.name, values.text) if values.text else [values.value or {}]
    except SlipwayError:
        parsed = [None]
    if not all(isinstance(each, dict) for each in parsed):
        draft.skip(values, "it is not a map in valid YAML")
        draft.note(f"{values.name} cannot be read, so that chart has no values in the file.")
    elif whole := merged(*parsed):
        draft.put((*path, "values"), whole, values)
