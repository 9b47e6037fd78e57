"""Requests for kubelets' serving certificates, well-formed or not."""

import base64
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

_KEY = ec.generate_private_key(ec.SECP256R1())


def _general_name(name):
    if not isinstance(name, str):
        return name
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def pem(node, *names, group="system:nodes"):
    parts = {NameOID.ORGANIZATION_NAME: group, NameOID.COMMON_NAME: f"system:node:{node}"}
    subject = x509.Name([x509.NameAttribute(*part) for part in parts.items()])
    builder = x509.CertificateSigningRequestBuilder(subject)
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_general_name, names)), critical=False)
    return builder.sign(_KEY, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def encoded(text):
    return base64.b64encode(text).decode()
