"""Fakes for a cluster that runs already: what its hosts would tell a survey, and simulated hosts that tell it."""

import base64
import functools
import ipaddress
import json
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from slipway.host.files.audit_oidc import BINDING_LABEL

PKI = "/etc/kubernetes/pki"
STORED = {
    "apiVersion": "kubeadm.k8s.io/v1beta4",
    "kind": "ClusterConfiguration",
    "kubernetesVersion": "v1.33.4",
    "controlPlaneEndpoint": "api.example.test:6443",
    "certificateValidityPeriod": "8760h0m0s",
    "certificatesDir": PKI,
    "clusterName": "kubernetes",
    "imageRepository": "registry.k8s.io",
    "etcd": {"local": {"dataDir": "/var/lib/etcd"}},
    "networking": {"podSubnet": "10.244.0.0/16", "serviceSubnet": "10.96.0.0/12", "dnsDomain": "cluster.local"},
}
KUBELET = {
    "kind": "KubeletConfiguration",
    "cgroupDriver": "systemd",
    "clusterDNS": ["10.96.0.10"],
    "syncFrequency": "0s",
}


def certificate(*names):
    key, subject, now = ed25519.Ed25519PrivateKey.generate(), x509.Name([]), datetime.now(UTC)
    typed = [x509.DNSName(n) if n[-1].isalpha() or "-" in n else x509.IPAddress(ipaddress.ip_address(n)) for n in names]
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now, now + timedelta(300))
    builder = builder.add_extension(x509.SubjectAlternativeName(typed), critical=True)
    return builder.sign(key, None).public_bytes(serialization.Encoding.PEM).decode()


def manifest(flags, mounts=None):
    """`mounts` gives a host's path and the container's, by name. A flag of None is left out."""
    words = [f"--{name}={value}" for name, value in flags.items() if value is not None]
    inside = [{"name": name, "mountPath": paths[-1]} for name, paths in (mounts or {}).items()]
    volumes = [{"name": name, "hostPath": {"path": paths[0]}} for name, paths in (mounts or {}).items()]
    return json.dumps(
        {"spec": {"containers": [{"command": ["program", *words], "volumeMounts": inside}], "volumes": volumes}}
    )


def worker(*flags, **config):
    command = ["/usr/bin/kubelet", "--config", "/var/lib/kubelet/config.yaml", *flags]
    return {
        "pki": PKI,
        "authority": "the authority",
        "programs": "kubeadm\nkubectl",
        "kubelet/command": "".join(f"{word}\0" for word in command),
        "kubelet/config": json.dumps(KUBELET | config),
    }


def control_plane(name, address, *, server=None, manager=None, etcd=None, mounts=None, pki=PKI, names=()):
    own = {"advertise-address": address, "secure-port": 6443, "tls-cert-file": f"{pki}/apiserver.crt"}
    own |= {"etcd-servers": "https://127.0.0.1:2379", "service-cluster-ip-range": "10.96.0.0/12"}
    store = {"name": name, "data-dir": "/var/lib/etcd", "initial-advertise-peer-urls": f"https://{address}:2380"}
    allocation = {"allocate-node-cidrs": "true", "cluster-cidr": "10.244.0.0/16"}
    return worker() | {
        "pki": pki,
        "certificate": certificate(name, address, "kubernetes", "10.96.0.1", "api.example.test", *names),
        "manifest/kube-apiserver": manifest(own | (server or {}), {"k8s-certs": [pki], **(mounts or {})}),
        "manifest/kube-controller-manager": manifest(allocation | (manager or {})),
        "manifest/kube-scheduler": manifest({"leader-elect": "true"}),
        "manifest/etcd": manifest(store | (etcd or {}), {"etcd-data": [(etcd or {}).get("data-dir", "/var/lib/etcd")]}),
    }


def objects(stored=None, *, proxy=None, dns=True):
    def named(kind, name, **data):
        return {"kind": kind, "metadata": {"name": name}, "data": data}

    return [
        named("ConfigMap", "kubeadm-config", ClusterConfiguration=json.dumps(STORED | (stored or {}))),
        named("ConfigMap", "kube-proxy", **{"config.conf": json.dumps(proxy or {"mode": ""})}),
        named("DaemonSet", "kube-proxy"),
        *([named("Service", "kube-dns")] if dns else []),
    ]


def _discover(host, **_):
    if not host.kubelet:
        return ""
    usual = control_plane(host.name, host.address) if host.control_plane else worker()
    texts = {name: text for name, text in (usual | host.tells).items() if text is not None}
    return "\n".join(f"{name}={base64.b64encode(text.encode()).decode()}" for name, text in texts.items())


def _unmanage(host, claim):
    if host.stamp.get("claim") == claim and "foreign" in host.stamp:
        host.stamp = {}
    return "" if host.kubelet else "blank"


def _release(host, usual, claim):
    return _unmanage(host, claim) if host.stamp.get("phase") == "found" else usual(claim)


def _kubectl(host, usual, arguments, input):
    bindings = host.world.bindings
    match [word for word in arguments if not word.startswith("--")]:
        case ["get", "configmap/kubeadm-config", _, *_]:
            return json.dumps({"items": objects({"kubernetesVersion": f"v{host.world.version}"})})
        case ["get", "clusterrolebindings,rolebindings"]:
            return json.dumps({"items": list(bindings.values())})
        case ["get", "clusterroles,namespaces"]:
            return json.dumps({"items": [{"kind": k, "metadata": {"name": n}} for k, n in host.world.known]})
        case ["apply"] if BINDING_LABEL in input:
            bindings |= {each["metadata"]["name"]: each for each in json.loads(input)["items"]}
        case ["delete", "ClusterRoleBinding" | "RoleBinding", name]:
            del bindings[name]
        case _:
            return usual(arguments, input)
    return None


def teach(world, *names):
    """These hosts answer `discover`, with `tells` in place of what is usual, and keep `world.bindings`."""
    world.bindings, world.known = {}, [("ClusterRole", "view"), ("ClusterRole", "edit")]
    for host in map(world.__getitem__, names):
        host.tells = {}
        host.do_discover, host.do_unmanage = functools.partial(_discover, host), functools.partial(_unmanage, host)
        host.do_release = functools.partial(_release, host, host.do_release)
        host.do_kubectl = functools.partial(_kubectl, host, host.do_kubectl)


def run_already(world, *names):
    """A cluster of 1.33.4 that no stack has touched."""
    teach(world, *names)
    world.version = "1.33.4"
    for host in map(world.__getitem__, names):
        host.stamp = {"node": host.name}
        registration = {"name": host.name, "taints": [], "kubeletExtraArgs": []}
        host._register("1.33.4", {"nodeRegistration": registration}, host.name.startswith("cp-"))
        host.stamp = {}
        observe = host.do_observe
        host.do_observe = lambda observe=observe, **values: observe(**values) + "\nactive=containerd"
