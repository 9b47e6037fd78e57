"""A self-signed certificate, with which a fake answers for a cloud's host names inside its lab."""

import pathlib
from collections.abc import Sequence

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from slipway.lab.fakes.plugins import certificates


def write(file: pathlib.Path, names: Sequence[str]) -> None:
    """The key goes beside it, with the suffix `.key`."""
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    text = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
    spec = certificates.RequestSpec(private_key_pem=text, subject={"commonName": "Slipway's lab"}, dns_names=[*names])
    terms = certificates.Terms(allowed_uses=["server_auth"], validity_period_hours=87600)
    file.with_suffix(".key").write_text(text)
    file.write_bytes(certificates.sign(certificates.request(spec), terms, key).public_bytes(pem))
