"""Client certificates for named users, which the cluster signs through its API. The key stays on this computer."""

import base64
import contextlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide import admin_access
from slipway.settings.core.scalars import seconds

_SHORTEST, _LONGEST = seconds("10m"), seconds("3650d")
# The signer dates every certificate back for slow clocks. From 8 hours on, it takes that time off the end.
_BACKDATING, _SHORTENED_FROM = seconds("5m"), seconds("8h")
_LONGEST_NAME = 64  # bytes, in X.509
_RESERVED_PREFIXES = ("system:", "kubeadm:", "slipway:")
_RESERVED_USERS = {
    *(admin_access.EXPORTED_USER, admin_access.HOST_USER, admin_access.KUBELET_CLIENT),
    *("kubernetes-super-admin", "kube-apiserver", "front-proxy-client"),
}


def _check_name(kind: str, name: str) -> None:
    if not name or name != name.strip() or not name.isprintable():
        raise SlipwayError(
            f"The {kind} {name!r} is empty, or has a control character or a space at one end.",
            "Write it as your role bindings do.",
        )
    if len(name.encode()) > _LONGEST_NAME:
        raise SlipwayError(f"The {kind} {name!r} is too long for a certificate.", f"Use at most {_LONGEST_NAME} bytes.")
    if name.startswith(_RESERVED_PREFIXES) or (kind == "user" and name in _RESERVED_USERS):
        raise SlipwayError(
            f"The {kind} {name!r} belongs to Kubernetes, kubeadm or Slipway, so its rights could not be taken back.",
            "Choose a name of your own, and bind it to a role such as cluster-admin.",
        )


@dataclass(frozen=True)
class Request:
    """Whom a certificate is for, and how long it lasts. One that must not be issued cannot be constructed."""

    user: str
    groups: Sequence[str]
    lifetime: int
    """In seconds."""

    def __post_init__(self) -> None:
        _check_name("user", self.user)
        for group in self.groups:
            _check_name("group", group)
        if not _SHORTEST <= self.lifetime <= _LONGEST:
            raise SlipwayError("A certificate can last from 10m to 3650d.", "Give another --ttl.")


@dataclass(frozen=True)
class Issued:
    certificate: x509.Certificate
    credentials: dict[str, str]
    """The `user` of a kubeconfig."""
    is_shortened: bool
    """Whether it lasts less long than was asked for."""


def _encoded(pem: bytes) -> str:
    return base64.b64encode(pem).decode()


async def _signed(api: Api, name: str) -> str:
    await api.kubectl("certificate", "approve", name)
    async for _ in retry.poll(60):
        status = json.loads(await api.kubectl("get", "certificatesigningrequest", name, "--output=json"))["status"]
        if certificate := status.get("certificate"):
            return str(certificate)
        if refusal := next((each for each in status["conditions"] if each["type"] != "Approved"), None):
            raise SlipwayError(f"The cluster refused to sign the certificate: {refusal.get('message')}")
    raise SlipwayError("The controller manager has not signed the certificate.", "See `slipway status`.")


async def issue(api: Api, request: Request) -> Issued:
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    groups = (x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in request.groups)
    subject = x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, request.user)])
    asked = request.lifetime + (_BACKDATING if request.lifetime >= _SHORTENED_FROM else 0)
    spec = {
        "request": _encoded(
            x509.CertificateSigningRequestBuilder(subject).sign(key, hashes.SHA256()).public_bytes(pem)
        ),
        "signerName": "kubernetes.io/kube-apiserver-client",
        "expirationSeconds": asked,
        "usages": ["digital signature", "client auth"],
    }
    name = f"slipway-user-{secrets.token_hex(8)}"
    header = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
    await api.apply(json.dumps({**header, "metadata": {"name": name}, "spec": spec}))
    try:
        signed = await _signed(api, name)
    finally:
        with contextlib.suppress(SlipwayError):  # the cluster would delete it within a day
            await api.kubectl("delete", "certificatesigningrequest", name, "--ignore-not-found")
    certificate = x509.load_pem_x509_certificate(base64.b64decode(signed))
    lifetime = (certificate.not_valid_after_utc - certificate.not_valid_before_utc).total_seconds() - _BACKDATING
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    credentials = {"client-certificate-data": signed, "client-key-data": _encoded(private)}
    return Issued(certificate, credentials, is_shortened=lifetime < request.lifetime)
