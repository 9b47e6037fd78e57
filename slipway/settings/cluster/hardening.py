"""What `cluster.hardened` turns on, and which of the user's own settings take its place."""

from collections.abc import Iterable

from slipway.settings.cluster import Cluster
from slipway.settings.cluster.access import Audit
from slipway.settings.hosts import Kubelet

KUBELET_CA = "kubelet-certificate-authority"
EXTEND_TOKENS = "service-account-extend-token-expiration"
FLAGS = {
    "apiServer": {"profiling": "false", EXTEND_TOKENS: "false", KUBELET_CA: "/etc/kubernetes/pki/ca.crt"},
    "controllerManager": {"profiling": "false"},
    "scheduler": {"profiling": "false"},
}
_OTHER_SIGNERS = {"cluster-signing-cert-file", "cluster-signing-kubelet-serving-cert-file"}
_GATE = "RotateKubeletServerCertificate"


def chosen_flags(settings: Cluster, component: str) -> set[str]:
    """The flags that the user gives a component, in its section or by a patch."""
    own = {"apiServer": settings.api_server, "controllerManager": settings.controller_manager}
    patched = (settings.kubeadm_patches.cluster_configuration.get(component) or {}).get("extraArgs") or []
    return {*own.get(component, settings.scheduler).extra_args, *(flag["name"] for flag in patched)}


def flags(settings: Cluster, component: str) -> dict[str, str]:
    """The flags that hardening adds to a component. `settings` must be `resolved`."""
    chosen = chosen_flags(settings, component)
    return {name: value for name, value in FLAGS[component].items() if settings.hardened and name not in chosen}


def audit(settings: Cluster) -> Audit | None:
    """The audit settings in effect. A user who names a policy by a flag has set up auditing, and gets no default."""
    is_default = settings.hardened and "audit-policy-file" not in chosen_flags(settings, "apiServer")
    return settings.audit or (Audit() if is_default else None)


def requests_certificate(kubelet: Kubelet) -> bool:
    """Whether a kubelet with these settings gets its serving certificate from a hardened cluster."""
    if kubelet.switch("enableServer", "enable-server") is False:
        return False
    if (chosen := kubelet.switch("serverTLSBootstrap", "rotate-server-certificates")) is not None:
        return chosen
    is_gated = (kubelet.config.get("featureGates") or {}).get(_GATE) is False
    is_gated |= f"{_GATE}=false".lower() in kubelet.extra_args.get("feature-gates", "").lower()
    return not (is_gated or kubelet.config.get("tlsCertFile") or kubelet.extra_args.get("tls-cert-file"))


def resolved(settings: Cluster, kubelets: Iterable[Kubelet] = ()) -> Cluster:
    """Returns the settings as resources get them, in which `hardened` is true or absent.

    Inputs that an earlier release stored have no `hardened`, so they stand for a cluster that is not hardened yet.
    `kubelets` are the nodes' and pools' own settings. If one has another certificate, the API servers verify none.
    """
    if settings.hardened is False:
        return settings.model_copy(update={"hardened": None})
    is_signed = all(requests_certificate(settings.kubelet.under(own)) for own in [*kubelets] or [Kubelet()])
    is_signed &= _OTHER_SIGNERS.isdisjoint(chosen_flags(settings, "controllerManager"))
    server = settings.api_server
    if not (is_signed or KUBELET_CA in chosen_flags(settings, "apiServer")):
        server = server.model_copy(update={"extra_args": {**server.extra_args, KUBELET_CA: ""}})
    return settings.model_copy(update={"hardened": True, "api_server": server})
