"""What a KubeOne manifest says about the whole cluster: the API, networks, features and registries."""

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.kubernetes import CLUSTER, KUBE_PROXY, number
from slipway.cli.importing.tools.setting import Setting

_OIDC = ("issuerUrl", "clientId", "usernameClaim", "usernamePrefix", "groupsClaim", "groupsPrefix")
_ETCD = {
    "quotaBackendBytes": "quota-backend-bytes",
    "autoCompactionRetention": "auto-compaction-retention",
    "autoCompactionMode": "auto-compaction-mode",
}


def convert(draft: Draft, manifest: Setting, terraform: Setting) -> None:
    def chosen(first: Setting, second: Setting) -> Setting:
        if first:
            draft.skip(second, "another setting overrides it")
        return first or second

    api = manifest["apiEndpoint"]
    draft.convert(
        "cluster.name", chosen(terraform["kubeone_hosts.control_plane.cluster_name"], manifest["name"]), str.lower
    )
    kubernetes.endpoint(draft, chosen(terraform["kubeone_api.endpoint"], api["host"]), api["port"])
    kubernetes.certificate_names(
        draft, chosen(terraform["kubeone_api.apiserver_alternative_names"], api["alternativeNames"])
    )
    for key in ("http", "https"):
        draft.convert(("cluster", "proxy", key), chosen(manifest["proxy"][key], terraform["proxy"][key]))
    if (direct := chosen(manifest["proxy.noProxy"], terraform["proxy.noProxy"])).words:
        draft.put("cluster.proxy.noProxy", direct.words, direct)
    _networks(draft, manifest["clusterNetwork"])
    _pod_network(draft, manifest["clusterNetwork"])
    _components(draft, manifest)
    _features(draft, manifest["features"])
    _registries(draft, manifest)
    if manifest["containerRuntime.docker"].value is not None:
        draft.obstacles.steps.append("move its nodes to containerd")


def _networks(draft: Draft, network: Setting) -> None:
    family = network["ipFamily"]
    if family.text.startswith("IPv6"):
        draft.obstacles.lasting.append("IPv6 is its first family")
        draft.skip(family, "Slipway has IPv4 as the first family")
    for key, name, first, second in (
        ("podCidr", "podSubnet", "10.244.0.0/16", "fd01::/48"),
        ("serviceCidr", "serviceSubnet", "10.96.0.0/12", "fd02::/120"),
    ):
        kubernetes.cidr(
            draft, key, (network[name], first), *([(network[f"{name}IPv6"], second)] if "IPv6" in family.text else [])
        )
        if family.text.startswith("IPv4"):
            draft.put(("cluster", key), draft.get("cluster", key), family)
    draft.convert("cluster.dnsDomain", network["serviceDomainName"])
    draft.convert("cluster.nodeCidrMaskSize", network["nodeCIDRMaskSizeIPv4"], number)
    if "IPv6" in family.text:
        draft.convert("cluster.nodeCidrMaskSizeIpv6", network["nodeCIDRMaskSizeIPv6"], number)
    if network["nodePortRange"]:
        kubernetes.flag(draft, CLUSTER, "apiServer", "service-node-port-range", network["nodePortRange"])


def _pod_network(draft: Draft, network: Setting) -> None:
    cni, proxy = network["cni"], network["kubeProxy"]
    skipped = proxy["skipInstallation"]
    if (cilium := cni["cilium"]).value is not None:
        draft.put("cilium", {}, *([] if cilium else [cilium]))
        for each in (cilium["kubeProxyReplacement"], skipped):
            if each.on or each.text == "strict":
                draft.put("cilium.kubeProxy.replace", True, each)
        if cilium["enableHubble"].on:
            hubble = {"relay": {"enabled": True}, "ui": {"enabled": True}}
            draft.put("cilium.values.hubble", hubble, cilium["enableHubble"])
    elif cni["external"].value is not None:
        draft.put("cluster.network", "none", cni["external"])
        if skipped.on:
            draft.put("cluster.kubeProxy", False, skipped)
    else:
        kubernetes.calico_in_place_of(draft, "Canal" if cni["weaveNet"].value is None else "Weave Net")
        draft.put("calico.encapsulation", "VXLAN")
        draft.convert("calico.mtu", cni["canal.mtu"], number)
        if cni["weaveNet.encrypted"].on:
            draft.note("Weave Net encrypted the pods' traffic, and Calico does not. `cilium.encryption` would.")
    for mode in ("iptables", "ipvs"):
        if proxy[mode].value is not None and not skipped.on:
            draft.put((*KUBE_PROXY, "mode"), mode, *([] if proxy[mode] else [proxy[mode]]))
            for each in proxy[mode].entries:
                if each.text not in ("0", "0s"):
                    draft.copy((*KUBE_PROXY, mode, each.key), each)


def _components(draft: Draft, manifest: Setting) -> None:
    components, suites = manifest["controlPlaneComponents"], manifest["tlsCipherSuites"]
    for name in ("apiServer", "controllerManager", "scheduler"):
        kubernetes.flags(draft, CLUSTER, name, components[name]["flags"])
        for gate in components[name]["featureGates"].entries:
            kubernetes.feature_gate(draft, CLUSTER, name, gate.key, gate.on, gate)
    for key, flag in _ETCD.items():
        kubernetes.flag(draft, CLUSTER, "etcd", flag, components["etcd"][key])
    kubernetes.flag(draft, CLUSTER, "apiServer", "tls-cipher-suites", suites["apiServer"])
    kubernetes.flag(draft, CLUSTER, "etcd", "cipher-suites", suites["etcd"])
    draft.copy("cluster.kubelet.config.tlsCipherSuites", suites["kubelet"])
    for key in ("containerLogMaxSize", "containerLogMaxFiles"):
        draft.copy(("cluster", "kubelet", "config", key), manifest["loggingConfig"][key])
    draft.convert("cluster.certificates.validity", manifest["certificateAuthority.certificateValidityPeriod"])


def _features(draft: Draft, features: Setting) -> None:
    audit, login = features["staticAuditLog"], features["openidConnect"]
    if audit["enable"].on:
        draft.put("cluster.audit", {}, audit["enable"])
        draft.convert("cluster.audit.policyFile", audit["config.policyFilePath"], draft.local_path)
        draft.convert("cluster.audit.maxAge", audit["config.logMaxAge"], "{}d".format)
        draft.convert("cluster.audit.maxBackups", audit["config.logMaxBackup"], number)
        draft.convert("cluster.audit.maxSize", audit["config.logMaxSize"], number)
    if login["enable"].on:
        kubernetes.oidc(
            draft, login["enable"], {key: login["config"][key] for key in _OIDC}, {"clientId": "kubernetes"}
        )
        if (claims := login["config.requiredClaim"]).words:
            draft.put("cluster.oidc.requiredClaims", kubernetes.pairs(claims.words), claims)
        draft.skip(login["config.signingAlgs"], "`cluster.oidc` accepts every algorithm that the API server knows")
    if (pull := features["alwaysPullImages.enable"]).on:
        path = ("cluster", "apiServer", "extraArgs", "enable-admission-plugins")
        draft.put(path, f"{draft.get(*path) or 'NodeRestriction'},AlwaysPullImages", pull, *draft.sources(*path))


def _registries(draft: Draft, manifest: Setting) -> None:
    for registry in manifest["containerRuntime.containerd.registries"].entries:
        if registry.key == "*":
            draft.skip(registry, "Slipway takes a mirror for each registry by name")
            continue
        mirrors = registry["mirrors"].items
        path = ("cluster", *(("mirrors", "registries") if mirrors else ("registries",)), registry.key)
        for each in mirrors[:1]:
            draft.convert((*path, "url"), each, lambda url: url if "://" in url else f"https://{url}")
        for each in mirrors[1:]:
            draft.skip(each, "Slipway takes one mirror for each registry")
        for key in ("username", "password"):
            draft.convert((*path, key), registry["auth"][key])
    overwrite = manifest["registryConfiguration.overwriteRegistry"]
    draft.convert("cluster.kubeadmPatches.clusterConfiguration.imageRepository", overwrite)
