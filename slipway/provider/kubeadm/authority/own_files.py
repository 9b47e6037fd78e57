"""Refuses to rotate a cluster whose components read their CAs or keys from other files than kubeadm's."""

from collections.abc import Iterator

from slipway.errors import SlipwayError
from slipway.host.files import kubeadm_config
from slipway.maps import lookup
from slipway.provider.kubeadm.adoption.control_plane import DEFAULTS, SECTIONS
from slipway.provider.kubeadm.adoption.documents import PKI
from slipway.provider.kubeadm.authority.progress import SETTING
from slipway.settings.cluster import Cluster


def _moved(settings: Cluster) -> Iterator[str]:
    document = kubeadm_config.Configuration(settings, "", None, "", "").cluster()
    for component, section in SECTIONS.items():
        usual = {flag: value for flag, value in DEFAULTS[component].items() if value.startswith("/etc/kubernetes/")}
        usual |= kubeadm_config.SEPARATE_SIGNER | {"kubelet-certificate-authority": f"{PKI}/ca.crt"}
        for flag in lookup(document, f"{section}{'.local' if section == 'etcd' else ''}.extraArgs") or ():
            if flag["value"] not in ("", usual.get(flag["name"], flag["value"])):
                yield f"{flag['name']} of {component}"
    own = settings.kubelet.extra_args.get("client-ca-file")
    if (own or lookup(settings.kubelet.config, "authentication.x509.clientCAFile")) not in (None, f"{PKI}/ca.crt"):
        yield "the kubelet's client CA file"


def check(settings: Cluster) -> None:
    """Such a component would never learn of the new CAs, and would refuse the others once they use them."""
    if moved := list(_moved(settings)):
        raise SlipwayError(
            f"A rotation of the CAs changes only kubeadm's files, and the settings name others: {', '.join(moved)}.",
            f"Remove those settings in one run, and raise {SETTING} in the next.",
        )
