"""The variables that hold for the whole cluster: networks, the control plane, kube-proxy and registries."""

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.kubernetes import CLUSTER, KUBE_PROXY, number
from slipway.cli.importing.tools.kubespray.inventory import load_yaml
from slipway.cli.importing.tools.kubespray.variables import Variables
from slipway.errors import SlipwayError

_FLAGS = {
    "apiServer": {
        "kube_apiserver_node_port_range": "service-node-port-range",
        "kube_apiserver_enable_admission_plugins": "enable-admission-plugins",
        "kube_apiserver_disable_admission_plugins": "disable-admission-plugins",
        "kube_apiserver_request_timeout": "request-timeout",
        "kube_apiserver_pod_eviction_not_ready_timeout_seconds": "default-not-ready-toleration-seconds",
        "kube_apiserver_pod_eviction_unreachable_timeout_seconds": "default-unreachable-toleration-seconds",
        "kube_api_anonymous_auth": "anonymous-auth",
        "kube_api_runtime_config": "runtime-config",
        "kube_api_aggregator_routing": "enable-aggregator-routing",
        "authorization_modes": "authorization-mode",
        "event_ttl_duration": "event-ttl",
    },
    "controllerManager": {
        "kube_controller_manager_bind_address": "bind-address",
        "kube_controller_node_monitor_grace_period": "node-monitor-grace-period",
        "kube_controller_node_monitor_period": "node-monitor-period",
        "kube_controller_terminated_pod_gc_threshold": "terminated-pod-gc-threshold",
    },
    "scheduler": {"kube_scheduler_bind_address": "bind-address"},
    "etcd": {
        "etcd_quota_backend_bytes": "quota-backend-bytes",
        "etcd_heartbeat_interval": "heartbeat-interval",
        "etcd_election_timeout": "election-timeout",
        "etcd_snapshot_count": "snapshot-count",
        "etcd_compaction_retention": "auto-compaction-retention",
    },
}
_OF_EVERY_COMPONENT = {
    "kube_profiling": "profiling",
    "tls_min_version": "tls-min-version",
    "tls_cipher_suites": "tls-cipher-suites",
}
_SHORT_NAMES = {
    "apiServer": "apiserver",
    "controllerManager": "controller",
    "scheduler": "scheduler",
    "kubeProxy": "proxy",
}
_OIDC = {
    "issuerUrl": "url",
    "clientId": "client_id",
    "usernameClaim": "username_claim",
    "usernamePrefix": "username_prefix",
    "groupsClaim": "groups_claim",
    "groupsPrefix": "groups_prefix",
}


def convert(draft: Draft, given: Variables) -> None:
    kubernetes.version(draft, given["kube_version"])
    _endpoint(draft, given)
    _networks(draft, given)
    _pod_network(draft, given)
    _components(draft, given)
    _access(draft, given)
    _downloads(draft, given)
    if given["container_manager"].text not in ("", "containerd"):
        draft.obstacles.steps.append("move its nodes to containerd")
    if given["kube_external_ca_mode"].on:
        draft.obstacles.steps.append("put the CA's keys on the control planes")
    if given["etcd_data_dir"].text.rstrip("/") not in ("", "/var/lib/etcd"):
        draft.obstacles.steps.append("move or link etcd's data to /var/lib/etcd")


def _endpoint(draft: Draft, given: Variables) -> None:
    balancer, name = given["loadbalancer_apiserver"], given["apiserver_loadbalancer_domain_name"]
    switches = given["kube_vip_enabled"], given["kube_vip_controlplane_enabled"]
    address = given["kube_vip_address"]
    if all(each.on for each in switches) and address.text:
        draft.put("cluster.virtualIp", address.text, address, *switches)
    if balancer:
        port = balancer["port"] or given["kube_apiserver_port"]
        kubernetes.endpoint(draft, name or balancer["address"], port)
        if name:
            kubernetes.certificate_names(draft, balancer["address"])
    local = given["loadbalancer_apiserver_localhost"]
    if not (balancer or draft.get("cluster", "virtualIp") or local.off):
        draft.put("cluster.localProxy", True, local)
    draft.convert("cluster.apiPort", given["kube_apiserver_port"], number)
    kubernetes.certificate_names(draft, given["supplementary_addresses_in_ssl_keys"])


def _networks(draft: Draft, given: Variables) -> None:
    dual = given.first("ipv6_stack", "enable_dual_stack_networks")
    if given["ipv4_stack"].off:
        draft.obstacles.lasting.append("it has IPv6 alone")
    for key, name, first, second in (
        ("podCidr", "kube_pods_subnet", "10.233.64.0/18", "fd85:ee78:d8a6:8607::1:0000/112"),
        ("serviceCidr", "kube_service_addresses", "10.233.0.0/18", "fd85:ee78:d8a6:8607::1000/116"),
    ):
        kubernetes.cidr(draft, key, (given[name], first), *([(given[f"{name}_ipv6"], second)] if dual.on else []))
    draft.convert("cluster.nodeCidrMaskSize", given["kube_network_node_prefix"], number)
    if dual.on:
        mask = given["kube_network_node_prefix_ipv6"]
        draft.put("cluster.nodeCidrMaskSizeIpv6", number(mask.text or "120"), mask, dual)
    # Kubespray's name of a cluster is also its DNS domain, unless that is given.
    domain, title = given["dns_domain"], given["cluster_name"]
    draft.convert("cluster.dnsDomain", domain or title)
    is_default = title.text == "cluster.local" == draft.get("cluster", "dnsDomain")
    draft.convert("cluster.dnsDomain" if is_default else "cluster.name", title)


def _pod_network(draft: Draft, given: Variables) -> None:
    plugin, replaced = given["kube_network_plugin"], given["cilium_kube_proxy_replacement"]
    if plugin.text in ("", "calico"):
        draft.put("calico", {}, plugin)
        ipip, vxlan = given["calico_ipip_mode"], given["calico_vxlan_mode"]
        kind, mode = ("IPIP", ipip.text) if ipip.text not in ("", "Never") else ("VXLAN", vxlan.text or "Always")
        encapsulation = {"Always": kind, "CrossSubnet": f"{kind}CrossSubnet", "Never": "None"}.get(mode, mode)
        draft.put("calico.encapsulation", encapsulation, ipip, vxlan)
        draft.convert("calico.mtu", given["calico_mtu"], number)
        kubernetes.calico_detection(draft, given["calico_ip_auto_method"])
    elif plugin.text == "cilium":
        draft.put("cilium", {}, plugin)
        draft.convert("cilium.version", given["cilium_version"], lambda text: text.removeprefix("v"))
        if given["cilium_encryption_enabled"].on:
            cipher = given["cilium_encryption_type"]
            draft.put("cilium.encryption", cipher.text or "ipsec", cipher, given["cilium_encryption_enabled"])
        draft.copy("cilium.values", given["cilium_extra_values"])
        if (hubble := given["cilium_enable_hubble"]).on:
            values = draft.get("cilium", "values")
            if not isinstance(values, dict) or "hubble" not in values:
                draft.extend(("cilium", "values"), {"hubble": {"enabled": True, "relay": {"enabled": True}}}, hubble)
        for each in (replaced, given["kube_proxy_remove"]):
            if each.on or each.text == "strict":
                draft.put("cilium.kubeProxy.replace", True, each)
    elif plugin.text in ("cni", "none", "custom_cni", "cloud"):
        draft.put("cluster.network", "none", plugin)
        if given["kube_proxy_remove"].on:
            draft.put("cluster.kubeProxy", False, given["kube_proxy_remove"])
    else:
        draft.skip(plugin, "Slipway does not install this pod network")
        kubernetes.calico_in_place_of(draft, plugin.text)


def _components(draft: Draft, given: Variables) -> None:
    for component, names in _FLAGS.items():
        for name, flag in (names if component == "etcd" else names | _OF_EVERY_COMPONENT).items():
            kubernetes.flag(draft, CLUSTER, component, flag, given[name])
    for component, short in _SHORT_NAMES.items():
        if component != "kubeProxy":
            kubernetes.flags(draft, CLUSTER, component, given[f"kube_kubeadm_{short}_extra_args"])
        for gate in (given[f"kube_{short}_feature_gates"] or given["kube_feature_gates"]).items:
            name, _, value = gate.text.partition("=")
            kubernetes.feature_gate(draft, CLUSTER, component, name, value.lower() == "true", gate)
    mode, strict = given["kube_proxy_mode"], given["kube_proxy_strict_arp"]
    if not kubernetes.has_kube_proxy(draft):
        for each in (mode, strict):
            draft.skip(each, "the cluster has no kube-proxy")
        return
    draft.copy((*KUBE_PROXY, "mode"), mode)
    draft.copy((*KUBE_PROXY, "metricsBindAddress"), given["kube_proxy_metrics_bind_address"])
    if mode.text == "ipvs":
        draft.copy((*KUBE_PROXY, "ipvs", "scheduler"), given["kube_proxy_scheduler"])
        if strict.on:
            draft.put((*KUBE_PROXY, "ipvs", "strictARP"), True, strict)


def _access(draft: Draft, given: Variables) -> None:
    if given["kube_oidc_auth"].on:
        settings = {key: given[f"kube_oidc_{name}"] for key, name in _OIDC.items()}
        # These are the API server's own defaults, so that users and groups keep the names that bindings have.
        issuer = "" if settings["usernameClaim"].text == "email" else f"{settings['issuerUrl'].text}#"
        defaults = {"usernamePrefix": issuer} | ({"groupsPrefix": ""} if settings["groupsClaim"] else {})
        kubernetes.oidc(draft, given["kube_oidc_auth"], settings, defaults)
    if given["kubernetes_audit"].on:
        draft.put("cluster.audit", {}, given["kubernetes_audit"])
        draft.convert("cluster.audit.maxAge", given["audit_log_maxage"], "{}d".format)
        draft.convert("cluster.audit.maxBackups", given["audit_log_maxbackups"], number)
        draft.convert("cluster.audit.maxSize", given["audit_log_maxsize"], number)
        rules = given["audit_policy_custom_rules"]
        try:
            if parsed := load_yaml(rules.name, rules.text):
                draft.put("cluster.audit.policy", {"rules": parsed}, rules)
        except SlipwayError:
            draft.skip(rules, "it is not valid YAML")


def _downloads(draft: Draft, given: Variables) -> None:
    draft.convert("cluster.proxy.http", given["http_proxy"])
    draft.convert("cluster.proxy.https", given["https_proxy"])
    for each in (given["no_proxy"], given["additional_no_proxy"]):
        if each.words:
            draft.extend(("cluster", "proxy", "noProxy"), each.words, each)
    for entry in given["containerd_registries_mirrors"].items:
        for mirror in entry["mirrors"].items[:1]:
            if entry["prefix"].text and mirror["host"].text:
                place = ("cluster", "mirrors", "registries", entry["prefix"].text)
                draft.put(place, mirror["host"].text, entry["prefix"], mirror["host"])
        for mirror in entry["mirrors"].items[1:]:
            draft.skip(mirror, "Slipway takes one mirror for each registry")
    for entry in given["containerd_registry_auth"].items:
        if entry["registry"].text:
            path = ("cluster", "registries", entry["registry"].text)
            draft.put(path, {}, entry["registry"])
            for key in ("username", "password"):
                draft.convert((*path, key), entry[key])
