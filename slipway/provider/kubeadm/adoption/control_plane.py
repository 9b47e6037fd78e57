"""The flags, volumes and variables of a control plane that kubeadm would not give it by itself.

They are read from its manifests, not from what the cluster stores: people edit manifests, and an upgrade
writes them anew.
"""

from collections import Counter

from slipway.host.files import kubeadm_config
from slipway.provider.kubeadm.adoption.discovery import DiscoveredHost, Document, Flags, StaticPod
from slipway.provider.kubeadm.adoption.documents import PKI, compact, in_pki

SECTIONS = {
    "kube-apiserver": "apiServer",
    "kube-controller-manager": "controllerManager",
    "kube-scheduler": "scheduler",
    "etcd": "etcd",
}


def _kubeconfig_flags(name: str) -> dict[str, str]:
    paths = dict.fromkeys(["kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig"])
    return {"bind-address": "127.0.0.1", "leader-elect": "true"} | dict.fromkeys(paths, f"/etc/kubernetes/{name}.conf")


# What the supported versions of kubeadm write, and what Slipway adds by itself.
DEFAULTS = {
    "kube-apiserver": {
        **kubeadm_config.PROMPT_SHUTDOWN,
        "allow-privileged": "true",
        "authorization-mode": "Node,RBAC",
        "client-ca-file": f"{PKI}/ca.crt",
        "enable-admission-plugins": "NodeRestriction",
        "enable-bootstrap-token-auth": "true",
        "etcd-cafile": f"{PKI}/etcd/ca.crt",
        "etcd-certfile": f"{PKI}/apiserver-etcd-client.crt",
        "etcd-keyfile": f"{PKI}/apiserver-etcd-client.key",
        "etcd-servers": "https://127.0.0.1:2379",
        "kubelet-client-certificate": f"{PKI}/apiserver-kubelet-client.crt",
        "kubelet-client-key": f"{PKI}/apiserver-kubelet-client.key",
        "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
        "proxy-client-cert-file": f"{PKI}/front-proxy-client.crt",
        "proxy-client-key-file": f"{PKI}/front-proxy-client.key",
        "requestheader-allowed-names": "front-proxy-client",
        "requestheader-client-ca-file": f"{PKI}/front-proxy-ca.crt",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-username-headers": "X-Remote-User",
        "service-account-key-file": f"{PKI}/sa.pub",
        "service-account-signing-key-file": f"{PKI}/sa.key",
        "tls-cert-file": f"{PKI}/apiserver.crt",
        "tls-private-key-file": f"{PKI}/apiserver.key",
    },
    "kube-controller-manager": {
        **_kubeconfig_flags("controller-manager"),
        "allocate-node-cidrs": "true",
        "client-ca-file": f"{PKI}/ca.crt",
        "cluster-signing-cert-file": f"{PKI}/ca.crt",
        "cluster-signing-key-file": f"{PKI}/ca.key",
        "controllers": "*,bootstrapsigner,tokencleaner",
        "requestheader-client-ca-file": f"{PKI}/front-proxy-ca.crt",
        "root-ca-file": f"{PKI}/ca.crt",
        "service-account-private-key-file": f"{PKI}/sa.key",
        "use-service-account-credentials": "true",
    },
    "kube-scheduler": _kubeconfig_flags("scheduler"),
    "etcd": {
        "cert-file": f"{PKI}/etcd/server.crt",
        "client-cert-auth": "true",
        "experimental-initial-corrupt-check": "true",
        "experimental-watch-progress-notify-interval": "5s",
        "feature-gates": "InitialCorruptCheck=true",
        "key-file": f"{PKI}/etcd/server.key",
        "listen-metrics-urls": "http://127.0.0.1:2381",
        "peer-cert-file": f"{PKI}/etcd/peer.crt",
        "peer-client-cert-auth": "true",
        "peer-key-file": f"{PKI}/etcd/peer.key",
        "peer-trusted-ca-file": f"{PKI}/etcd/ca.crt",
        "snapshot-count": "10000",
        "trusted-ca-file": f"{PKI}/etcd/ca.crt",
        "watch-progress-notify-interval": "5s",
    },
}
# What follows from the node, or from a setting of its own.
_DERIVED = {
    "kube-apiserver": "advertise-address secure-port service-cluster-ip-range encryption-provider-config",
    "kube-controller-manager": "cluster-cidr service-cluster-ip-range "
    "node-cidr-mask-size node-cidr-mask-size-ipv4 node-cidr-mask-size-ipv6",
    "kube-scheduler": "",
    "etcd": "name data-dir initial-cluster initial-cluster-state advertise-client-urls initial-advertise-peer-urls",
}
_KUBEADMS_VOLUMES = {"k8s-certs", "ca-certs", "kubeconfig", "flexvolume-dir", "etcd-certs", "etcd-data"} | {
    *("etc-ca-certificates", "etc-pki", "etc-pki-ca-trust", "etc-pki-tls-certs"),
    *("usr-share-ca-certificates", "usr-local-share-ca-certificates"),
}


def address(host: DiscoveredHost) -> str:
    return host.pods["kube-apiserver"].flag("advertise-address")


def extra_flags(component: str, host: DiscoveredHost, stored: Document) -> Flags:
    own, domain = address(host), stored.get("networking", {}).get("dnsDomain", "cluster.local")
    defaults = DEFAULTS[component] | {
        "service-account-issuer": f"https://kubernetes.default.svc.{domain}",
        "cluster-name": stored.get("clusterName", "kubernetes"),
        "listen-client-urls": f"https://127.0.0.1:2379,https://{own}:2379",
        "listen-peer-urls": f"https://{own}:2380",
    }
    flags = list(dict.fromkeys((name, in_pki(value, host)) for name, value in host.pods[component].flags))
    if component == "kube-controller-manager" and "allocate-node-cidrs" not in dict(flags):
        flags.append(("allocate-node-cidrs", "false"))
    # An extra flag takes the place of kubeadm's, so a default that is given beside another value stays.
    counts = Counter(name for name, _ in flags)
    return [
        (name, value)
        for name, value in flags
        if name not in _DERIVED[component].split() and (counts[name] > 1 or defaults.get(name) != value)
    ]


def _volumes(pod: StaticPod) -> list[Document]:
    sources = {volume["name"]: volume.get("hostPath") for volume in pod.manifest["spec"].get("volumes", [])}
    return [
        compact(
            {
                "name": "encryption-as-found" if mount["name"] == "encryption" else mount["name"],
                "hostPath": source["path"],
                "mountPath": mount["mountPath"],
                "readOnly": mount.get("readOnly") or None,
                "pathType": source.get("type") or None,
            }
        )
        for mount in pod.container.get("volumeMounts", [])
        if (source := sources.get(mount["name"]))
        and mount["name"] not in _KUBEADMS_VOLUMES
        and mount["mountPath"].rstrip("/") != kubeadm_config.ENCRYPTION_FOLDER
    ]


def components(host: DiscoveredHost, stored: Document) -> Document:
    """Returns the control plane components' part of a `cluster` section.

    A flag that is given twice needs kubeadm's list form, and so becomes a patch.
    """
    section: Document = {}
    patch: Document = {}
    for component, key in SECTIONS.items():
        pod, flags = host.pods[component], extra_flags(component, host, stored)
        counts = Counter(name for name, _ in flags)
        section[key] = {"extraArgs": {name: value for name, value in sorted(flags) if counts[name] == 1}}
        lists = {
            "extraArgs": [{"name": name, "value": value} for name, value in flags if counts[name] > 1],
            "extraVolumes": sorted(_volumes(pod), key=lambda volume: volume["name"]) if key != "etcd" else [],
            "extraEnvs": pod.container.get("env", []),
        }
        patch[key] = {"local": lists} if key == "etcd" else lists
    return compact(section | {"kubeadmPatches": {"clusterConfiguration": patch}})


def beyond_kubeadm(host: DiscoveredHost) -> list[str]:
    """Lists the containers and volumes in the manifests that no ClusterConfiguration can express."""
    extras = []
    for component, pod in host.pods.items():
        spec = pod.manifest["spec"]
        others = [*spec["containers"][1:], *spec.get("initContainers", [])]
        extras += [f"the container {each['name']} of {component}" for each in others]
        extras += [
            f"the volume {each['name']} of {component}"
            for each in spec.get("volumes", [])
            if "hostPath" not in each or (component == "etcd" and each["name"] not in _KUBEADMS_VOLUMES)
        ]
    return extras
