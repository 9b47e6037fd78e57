"""Issuing the kubeconfig that a stack exports."""

import base64
import hashlib
import io

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from pydantic import SecretStr
from ruamel.yaml import YAML

from slipway.provider import kubeadm
from slipway.provider.act.api import Api
from slipway.provider.facts import timestamp
from slipway.provider.specs import ClusterState
from slipway.settings.scalars import seconds


async def issue(api: Api, name: str, config: kubeadm.Configuration) -> ClusterState:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.width = False, 1_000_000
    issued = await api.remote.run(
        "admin-credentials",
        config=kubeadm.as_file(*config.init(str(await api.version()))),
        validity=f"{seconds(config.settings.certificates.validity)}s",
    )
    user = yaml.load(issued)["users"][0]["user"]
    certificate = x509.load_pem_x509_certificate(base64.b64decode(user["client-certificate-data"]))
    authority = x509.load_pem_x509_certificate(api.authority.encode())
    public_key = authority.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    yaml.dump(kubeadm.kubeconfig(name, config.url, api.authority, user), text := io.StringIO())
    return ClusterState(
        version=config.settings.version,
        endpoint=config.endpoint,
        url=config.url,
        kubeconfig=SecretStr(text.getvalue()),
        kubeconfig_expires=timestamp(certificate.not_valid_after_utc),
        authority_expires=timestamp(authority.not_valid_after_utc),
        authority_hash=f"sha256:{hashlib.sha256(public_key).hexdigest()}",
    )
