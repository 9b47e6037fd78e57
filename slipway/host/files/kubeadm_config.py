"""Builds kubeadm's configuration as data. Every supported Kubernetes version accepts v1beta4."""

import base64
import json
import secrets
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from slipway.contract.kubeadm import Uplink
from slipway.host import timeouts
from slipway.host.files import api_files, audit_oidc
from slipway.settings.cluster import Cluster, hardening
from slipway.settings.cluster.patches import merge
from slipway.settings.core.scalars import seconds
from slipway.settings.hosts import Kubelet
from slipway.settings.nodes import parse_taint
from slipway.settings.versions import Version

Document = dict[str, Any]
CRI_SOCKET = "unix:///run/containerd/containerd.sock"
ENCRYPTION_FOLDER = "/etc/kubernetes/encryption"
DISCOVERY_FILE = "/run/slipway/discovery.conf"
TOKEN_GROUP = "system:bootstrappers:kubeadm:default-node-token"
# During a rotation ca.crt has two certificates, and the controller manager signs only with a file of one.
SEPARATE_SIGNER = {"cluster-signing-cert-file": "/etc/kubernetes/pki/ca-signer.crt"}
# Without it, an API server that is told to stop waits for its watches until the kubelet kills it, 30 s later.
# Their clients hear nothing from another server meanwhile.
PROMPT_SHUTDOWN = {"shutdown-send-retry-after": "true"}
# kubeadm's defaults, in seconds.
_TIMEOUTS = {
    "controlPlaneComponentHealthCheck": 240,
    "kubeletHealthCheck": 240,
    "kubernetesAPICall": 60,
    "etcdAPICall": 120,
    "tlsBootstrap": 300,
    "discovery": 300,
    "upgradeManifests": 300,
}


def with_port(host: str, settings: Cluster) -> str:
    return host if ":" in host else f"{host}:{settings.api_port}"


def new_token() -> tuple[str, str]:
    """A bootstrap token's id and secret."""
    public, private = (
        "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(n)) for n in (6, 16)
    )
    return public, private


def as_file(*documents: Document) -> str:
    return "\n---\n".join(json.dumps(document, indent=1, ensure_ascii=False) for document in documents) + "\n"


def _document(kind: str, **fields: Any) -> Document:
    return {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": kind, **fields}


def _with_timeouts(document: Document) -> Document:
    """Multiplies kubeadm's timeouts by SLIPWAY_TIMEOUT_SCALE, except those that the user's patch sets."""
    if timeouts.scale() <= 1:
        return document
    longer = {name: f"{timeouts.stretched(usual)}s" for name, usual in _TIMEOUTS.items()}
    return document | {"timeouts": longer | (document.get("timeouts") or {})}


def _flags(flags: Mapping[str, str]) -> list[Document]:
    return [{"name": name, "value": value} for name, value in sorted(flags.items())]


def image_settings(settings: Cluster) -> Document:
    """The users' patches that decide which images run."""

    def naming(part: Any) -> Document:
        if not isinstance(part, dict):
            return {}
        kept = {key: part[key] if key.startswith("image") else naming(part[key]) for key in part}
        return {key: value for key, value in kept.items() if value}

    return naming(settings.kubeadm_patches.cluster_configuration)


def images_configuration(version: str, images: Document) -> Document:
    return _document("ClusterConfiguration", kubernetesVersion=f"v{version}", **images)


@dataclass(frozen=True)
class Configuration:
    """Builds kubeadm's configuration documents for one node."""

    settings: Cluster
    endpoint: str
    external_endpoint: str | None
    name: str
    address: str
    taints: Sequence[str] = ()
    provider_id: str | None = None
    uplink: Uplink | None = None
    holds_endpoint: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    """Labels that the kubelet sets when it registers. Only autoscaled nodes use them."""
    kubelet: Kubelet = field(default_factory=Kubelet)
    """This node's overrides of the cluster's kubelet settings."""
    pre_join_script: str = field(default="", repr=False)
    address_ipv6: str | None = None
    verifies_kubelets: bool = True
    """False while a cluster that is being hardened may still have kubelets with self-signed certificates."""
    api_servers: Sequence[str] = ()
    """With `localProxy`, those that it leads to."""

    def cluster(self, version: str | None = None) -> Document:
        settings = self.settings
        external = (self.external_endpoint or "").partition(":")[0]
        names = {
            *settings.api_server.cert_sans,
            settings.virtual_ip or "",
            external,
            "127.0.0.1",
            "localhost",
        }
        encryption = {"encryption-provider-config": f"{ENCRYPTION_FOLDER}/config.json"}
        own = {flag: file.path for flag, file in api_files.by_flag(settings).items()}
        usual = (
            PROMPT_SHUTDOWN | audit_oidc.log_flags(hardening.audit(settings)) | hardening.flags(settings, "apiServer")
        )
        left_out = hardening.chosen_flags(settings, "apiServer")
        left_out |= set() if self.verifies_kubelets else {hardening.KUBELET_CA}
        own |= {flag: value for flag, value in usual.items() if flag not in left_out}
        volume = {"name": "encryption", "hostPath": ENCRYPTION_FOLDER, "mountPath": ENCRYPTION_FOLDER}
        mask = {"node-cidr-mask-size": str(settings.node_cidr_mask_size)}
        if settings.pod_cidr_ipv6:
            sizes = {"ipv4": settings.node_cidr_mask_size, "ipv6": settings.ipv6_node_mask}
            mask = {f"node-cidr-mask-size-{family}": str(size) for family, size in sizes.items()}
        manager, scheduler = (hardening.flags(settings, each) for each in ("controllerManager", "scheduler"))
        if settings.ca.revision > 1 and SEPARATE_SIGNER.keys().isdisjoint(
            hardening.chosen_flags(settings, "controllerManager")
        ):
            manager = manager | SEPARATE_SIGNER
        ours = _document(
            "ClusterConfiguration",
            kubernetesVersion=f"v{version or settings.version}",
            controlPlaneEndpoint=self.endpoint,
            certificateValidityPeriod=f"{seconds(settings.certificates.validity)}s",
            networking={
                "podSubnet": settings.both("pod_cidr"),
                "serviceSubnet": settings.both("service_cidr"),
                "dnsDomain": settings.dns_domain,
            },
            apiServer={
                "certSANs": sorted(names - {""}),
                "extraArgs": _flags(merge(encryption | own, settings.api_server.extra_args)),
                "extraVolumes": [
                    {**volume, "readOnly": True, "pathType": "Directory"},
                    *([api_files.VOLUME] if api_files.wanted(settings) else []),
                    *audit_oidc.log_volumes(settings),
                ],
            },
            controllerManager={"extraArgs": _flags(merge(manager | mask, settings.controller_manager.extra_args))},
            scheduler={"extraArgs": _flags(scheduler | settings.scheduler.extra_args)},
            etcd={"local": {"extraArgs": _flags(settings.etcd.extra_args)}},
            **({"proxy": {"disabled": True}} if settings.kube_proxy is False else {}),
        )
        return dict(merge(ours, settings.kubeadm_patches.cluster_configuration))

    def init(self, version: str | None = None) -> list[Document]:
        ours = _document(
            "InitConfiguration",
            # kubeadm always makes a token, and by default it lasts a day. Each join gets its own instead.
            bootstrapTokens=[{"ttl": "1s"}],
            localAPIEndpoint=self._local_endpoint(),
            nodeRegistration=self._registration(),
        )
        kubelet = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
        if self.settings.hardened and hardening.requests_certificate(self.settings.kubelet):
            kubelet |= {"serverTLSBootstrap": self.settings.kubelet.config.get("serverTLSBootstrap", True)}
        proxy = {"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration"}
        return [
            _with_timeouts(merge(ours, self.settings.kubeadm_patches.init_configuration)),
            self.cluster(version),
            merge({**kubelet, "cgroupDriver": "systemd"}, self.settings.kubelet.config),
            merge(proxy, self.settings.kubeadm_patches.kube_proxy_configuration),
        ]

    def join(self, token: str, *, control_plane: bool) -> Document:
        return _with_timeouts(self._join(token, control_plane=control_plane))

    def _join(self, token: str, *, control_plane: bool) -> Document:
        ours = _document(
            "JoinConfiguration",
            discovery={"file": {"kubeConfigPath": DISCOVERY_FILE}, "tlsBootstrapToken": token},
            nodeRegistration=self._registration(),
            **({"controlPlane": {"localAPIEndpoint": self._local_endpoint()}} if control_plane else {}),
        )
        return dict(merge(ours, self.settings.kubeadm_patches.join_configuration))

    def unattended_join(self, token: str, authority_hash: str) -> Document:
        """Returns the JoinConfiguration of a worker that joins by itself, and verifies the CA by its hash."""
        source = {"apiServerEndpoint": self.endpoint, "token": token, "caCertHashes": [authority_hash]}
        return self._join(token, control_plane=False) | {"discovery": {"bootstrapToken": source}}

    def upgrade(self) -> Document:
        # Hosts renew their own certificates. Renewing here would restart etcd on every change.
        shared = {"certificateRenewal": False, "ignorePreflightErrors": self._ignored_preflight_errors()}
        ours = _document(
            "UpgradeConfiguration",
            apply={"kubernetesVersion": f"v{self.settings.version}", **shared},
            node=shared,
        )
        document = dict(merge(ours, self.settings.kubeadm_patches.upgrade_configuration))
        if self.settings.kube_proxy is False:
            for action in ("apply", "node"):
                skipped = {*document[action].get("skipPhases", []), "addon/kube-proxy"}
                document[action] = {**document[action], "skipPhases": sorted(skipped)}
        return _with_timeouts(document)

    def discovery(self, ca_cert: str, token: str) -> Document:
        """Returns the discovery kubeconfig, which pins the CA certificate that was read from a control plane."""
        return kubeconfig("slipway", f"https://{self.endpoint}", ca_cert, {"token": token})

    @property
    def url(self) -> str:
        """Where people reach the API. They have no local proxy, and get this control plane in its place."""
        inner = self.address if self.settings.local_proxy else self.endpoint
        return f"https://{with_port(self.external_endpoint or inner, self.settings)}"

    def _ignored_preflight_errors(self) -> list[str]:
        """Returns the preflight errors for kubeadm to ignore.

        From 1.35 on, kubeadm refuses cgroup v1 by itself. It allows no check to be named together with `all`.
        """
        ignored = self.settings.ignore_preflight_errors
        allows_v1 = self.settings.kubelet.under(self.kubelet).switch("failCgroupV1", "fail-cgroupv1") is False
        covered = {"all", "systemverification"} & {name.lower() for name in ignored}
        needed = allows_v1 and Version.parse(self.settings.version).minor >= 35 and not covered
        return [*ignored, "SystemVerification"] if needed else ignored

    def _local_endpoint(self) -> Document:
        return {"advertiseAddress": self.address, "bindPort": self.settings.api_port}

    def _registration(self) -> Document:
        labels = ",".join(f"{key}={value}" for key, value in sorted(self.labels.items()))
        addresses = ",".join(filter(None, [self.address, self.address_ipv6]))
        flags = {"node-ip": addresses, "provider-id": self.provider_id, "node-labels": labels}
        # kubeadm leaves it out if it equals the host name, which DHCP or cloud-init may change later.
        flags["hostname-override"] = self.name
        return {
            "name": self.name,
            "criSocket": CRI_SOCKET,
            "taints": [parse_taint(taint) for taint in self.taints],
            "kubeletExtraArgs": _flags({name: value for name, value in flags.items() if value}),
            "ignorePreflightErrors": self._ignored_preflight_errors(),
        }


def kubeconfig(name: str, url: str, ca_cert: str, user: Document) -> Document:
    cluster = {"server": url, "certificate-authority-data": base64.b64encode(ca_cert.encode()).decode()}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": f"{name}-admin", "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": f"{name}-admin"}}],
        "current-context": name,
    }


def new_encryption_key(settings: Cluster) -> tuple[str, str]:
    """Returns the name and the secret of a new key for encrypting Secrets."""
    return f"key-{settings.encryption.key_revision}", base64.b64encode(secrets.token_bytes(32)).decode()


def encryption_configuration(name: str, key: str) -> Document:
    # secretbox needs no rotation by count of writes, unlike aesgcm, and is authenticated, unlike aescbc.
    provider = {"secretbox": {"keys": [{"name": name, "secret": key}]}}
    return {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": [provider]}],
    }
