"""Issuing the kubeconfig that a stack exports."""

import base64
import hashlib

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from pydantic import SecretStr

from slipway import yamlio
from slipway.contract.kubeadm import ClusterState
from slipway.host.facts import timestamp
from slipway.host.files import kubeadm_config
from slipway.provider.kubeadm.access import admins
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.authority import keys
from slipway.provider.kubeadm.decide import admin_access
from slipway.settings.core.scalars import seconds


async def issue(
    api: Api, name: str, config: kubeadm_config.Configuration, earlier: ClusterState | None
) -> ClusterState:
    """The kubeconfig has the group of the `earlier` one, unless `cluster.kubeconfigRevision` has been raised."""
    revision = config.settings.kubeconfig_revision
    group = await admins.admit(api, revision, earlier)
    issued = await api.remote.run(
        "admin-credentials",
        config=kubeadm_config.as_file(*config.init(str(await api.version()))),
        user=admin_access.EXPORTED_USER,
        group=group,
        validity=f"{seconds(config.settings.certificates.validity)}s",
    )
    user = yamlio.load(issued)["users"][0]["user"]
    certificate = x509.load_pem_x509_certificate(base64.b64decode(user["client-certificate-data"]))
    ca_cert = x509.load_pem_x509_certificate(api.ca_cert.encode())
    public_key = ca_cert.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    kubeconfig = yamlio.dump(kubeadm_config.kubeconfig(name, config.url, keys.for_kubeconfig(api.ca_cert), user))
    return ClusterState(
        version=config.settings.version,
        endpoint=config.endpoint,
        url=config.url,
        kubeconfig=SecretStr(kubeconfig),
        kubeconfig_expires=timestamp(certificate.not_valid_after_utc),
        kubeconfig_revision=revision if revision > 1 else None,
        admin_group=None if group == admin_access.GROUP else group,
        authority_expires=timestamp(ca_cert.not_valid_after_utc),
        authority_hash=f"sha256:{hashlib.sha256(public_key).hexdigest()}",
    )
