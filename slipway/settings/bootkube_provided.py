"""Faults in the certificates and keys that the user brings."""

import datetime
from collections.abc import Callable, Iterator
from typing import TypeVar

from cryptography import x509

from slipway.settings import bootkube_pem as pem
from slipway.settings import bootkube_tree
from slipway.settings.base import Fault, Path
from slipway.settings.bootkube import Bootkube
from slipway.settings.bootkube_inputs import Given
from slipway.settings.bootkube_tree import KUBELET, OIDC, SERVICE_ACCOUNT, TREE
from slipway.settings.scalars import seconds

_PROVIDED: Path = ("bootkube", "certificates", "provided")
Loaded = TypeVar("Loaded")


def given(section: Bootkube, name: str) -> tuple[Given, Given]:
    """A provided entry's certificate and key."""
    entry, at = section.certificates.provided[name], (*_PROVIDED, name)
    return Given(entry, "cert", at), Given(entry, "key", at)


def faults(section: Bootkube) -> Iterator[Fault]:
    for name in section.certificates.provided:
        cert, key = given(section, name)
        found = list(_parts(section, name, cert, key))
        chain = None if name == SERVICE_ACCOUNT else _load(cert, pem.certificates, found)
        private = None if name == OIDC else _load(key, pem.key, found)
        yield from found
        if chain and private and chain[0].public_key() != private.public_key():
            message = f"does not match the certificate of {chain[0].subject.rfc4514_string()}; give the two as a pair"
            yield Fault(key.path, message, (cert.path,))
        if chain and name in TREE:
            yield from _dates(section, name, chain[0], cert.path)
            yield from (_authority if TREE[name].is_authority else _leaf)(section, name, chain[0], cert.path)


def _load(source: Given, parse: Callable[[str], Loaded], found: list[Fault]) -> Loaded | None:
    try:
        return parse(source.document()) if source.is_set else None
    except ValueError as error:
        found.append(Fault(source.path, str(error)))
        return None


def _issued_by(section: Bootkube, signer: str) -> list[str]:
    provided = section.certificates.provided
    return [name for name, entry in TREE.items() if entry.signer == signer and name not in provided]


def _parts(section: Bootkube, name: str, cert: Given, key: Given) -> Iterator[Fault]:
    if name == SERVICE_ACCOUNT and cert.is_set:
        yield Fault(cert.path, "the service account has only a key; remove this")
    if name != SERVICE_ACCOUNT and not cert.is_set:
        yield Fault(cert.path, "is missing; add it or `certFile`", cert.paths)
    if name == OIDC:
        yield from [Fault(key.path, "only this authority's certificate is used; remove this")] * key.is_set
    elif not key.is_set:
        if (
            name == SERVICE_ACCOUNT
            or not TREE[name].is_authority
            or name in bootkube_tree.delivered_keys(section.dialect)
        ):
            yield Fault(key.path, "is missing, and the cluster needs it; add it or `keyFile`", key.paths)
        elif signed := _issued_by(section, name):
            message = f"is missing; add it or `keyFile`, or also provide what it would sign: {', '.join(signed)}"
            yield Fault(key.path, message, key.paths)


def _dates(section: Bootkube, name: str, certificate: x509.Certificate, path: Path) -> Iterator[Fault]:
    now, start, end = (
        datetime.datetime.now(datetime.UTC),
        certificate.not_valid_before_utc,
        certificate.not_valid_after_utc,
    )
    remedy = "Slipway does not renew what you provide; replace it"
    if end <= now:
        # The kubelet's is meant to run out once the machines have booted.
        yield Fault(path, f"expired on {end:%Y-%m-%d}. {remedy}", warning=name == KUBELET)
    elif start > now:
        yield Fault(path, f"is not valid before {start:%Y-%m-%d %H:%M} UTC; boot no machine until then", warning=True)
    elif name != KUBELET and (end - now).total_seconds() <= seconds(section.certificates.renew_before):
        yield Fault(path, f"expires on {end:%Y-%m-%d}. {remedy}", warning=True)


def _levels_below(section: Bootkube, name: str) -> int:
    below = [child for child in _issued_by(section, name) if TREE[child].is_authority]
    return max((1 + _levels_below(section, child) for child in below), default=0)


def _authority(section: Bootkube, name: str, certificate: x509.Certificate, path: Path) -> Iterator[Fault]:
    values = [extension.value for extension in certificate.extensions]
    limits = next((each for each in values if isinstance(each, x509.BasicConstraints)), None)
    if (
        not limits
        or not limits.ca
        or any(isinstance(each, x509.KeyUsage) and not each.key_cert_sign for each in values)
    ):
        yield Fault(path, "is not an authority's; it needs CA:TRUE, and keyCertSign among its key usages")
    elif limits.path_length is not None and limits.path_length < (needed := _levels_below(section, name)):
        yield Fault(path, f"has pathlen:{limits.path_length}, and the authorities below it need at least {needed}")


def _leaf(section: Bootkube, name: str, certificate: x509.Certificate, path: Path) -> Iterator[Fault]:
    if name != "apiserver":
        return
    alternatives = [
        each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName)
    ]
    hosts = {str(host.value).lower() for names in alternatives for host in names}
    for role, users in {"endpoint": "the kubeconfigs", "service": "pods"}.items():
        if hosts.isdisjoint({host := section.hosts[role], f"*.{host.partition('.')[2]}"}):
            reads = tuple(("bootkube", key) for key in ("name", "baseDomain", "endpoint", "serviceCidr"))
            yield Fault(path, f"is not valid for {host}, at which {users} reach the API", reads, warning=True)
