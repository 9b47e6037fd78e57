"""The CAs and the service-account key of one revision. They pass through this process, and never reach Pulumi's state.

The subject of a CA that Slipway made has its revision and its lineage, so a certificate alone tells both.
"""

import base64
import contextlib
import hashlib
import io
import pathlib
import re
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import NameOID

from slipway.errors import SlipwayError
from slipway.provider.kubeadm.authority.progress import SETTING

Files = Mapping[str, str]
"""PEM texts, by their paths in /etc/kubernetes/pki."""
Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey
CROSS_SIGNED = "cross-signed.crt"
"""The new cluster CA, signed by the old one."""
_COMMON_NAMES = {"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd/ca": "etcd-ca"}
_BUNDLES = (*(f"{name}.crt" for name in _COMMON_NAMES), "sa.pub")
_LIFE = timedelta(days=3650)
_CLOCK_ALLOWANCE = timedelta(hours=1)


def certificates(pem: str) -> list[x509.Certificate]:
    """Returns the certificates of a bundle, or none if it is damaged."""
    with contextlib.suppress(ValueError):
        return x509.load_pem_x509_certificates(pem.encode())
    return []


def _pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def _in_subject(certificate: x509.Certificate, oid: x509.ObjectIdentifier) -> str:
    return "".join(str(each.value) for each in certificate.subject.get_attributes_for_oid(oid))


def _revision(certificate: x509.Certificate) -> int:
    labelled = re.fullmatch(r"Slipway revision (\d+)", _in_subject(certificate, NameOID.ORGANIZATIONAL_UNIT_NAME))
    return int(labelled[1]) if labelled else 1


def newest_revision(bundle: str) -> int:
    return max(map(_revision, certificates(bundle)), default=1)


def oldest_revision(bundle: str) -> int:
    return min(map(_revision, certificates(bundle)), default=1)


def _fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()[:16]


def lineage(bundle: str) -> str:
    """Returns a text that all CAs of one cluster share, through any number of rotations."""
    if not (found := certificates(bundle)):
        return hashlib.sha256(bundle.encode()).hexdigest()[:16]
    return _in_subject(found[0], NameOID.SERIAL_NUMBER) if _revision(found[0]) > 1 else _fingerprint(found[0])


def for_kubeconfig(bundle: str) -> str:
    """Leaves out the old CA once the new one signs. So a kubeconfig needs no change when the old one is dropped."""
    found = certificates(bundle)
    return _pem(found[0]) if found and _revision(found[0]) > 1 else bundle


def has_missed_rotation(trusted: str, bundle: str) -> bool:
    """Whether a host that has `trusted` in its ca.crt does not know the CA that signs for the cluster."""
    own, current = certificates(trusted), certificates(bundle)
    return bool(own and current) and current[0].public_key() not in [each.public_key() for each in own]


def _private(pem: str) -> Key:
    return cast(Key, serialization.load_pem_private_key(pem.encode(), None))


def _new_key(earlier: str | None) -> Key:
    """Returns a key of the earlier one's kind. The default is kubeadm's."""
    model = _private(earlier) if earlier else None
    if isinstance(model, ec.EllipticCurvePrivateKey):
        return ec.generate_private_key(model.curve)
    return rsa.generate_private_key(65537, max(2048, model.key_size if model else 0))


def _key_pem(key: Key) -> str:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def _authority(subject: x509.Name, key: Key, signer: tuple[x509.Certificate, Key] | None = None) -> str:
    now = datetime.now(UTC)
    issuer = signer[0].subject if signer else subject
    usage = x509.KeyUsage(True, False, False, False, False, True, False, False, False)  # signatures and certificates
    builder = (
        x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - _CLOCK_ALLOWANCE, now + _LIFE
        )
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    for extension in signer[0].extensions if signer else ():
        if isinstance(extension.value, x509.SubjectKeyIdentifier):
            parent = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(extension.value)
            builder = builder.add_extension(parent, critical=False)
    return _pem(builder.sign(signer[1] if signer else key, hashes.SHA256()))


@dataclass(frozen=True)
class Keys:
    files: Files = field(repr=False)

    @classmethod
    def generate(cls, revision: int, earlier: Files) -> "Keys":
        """Makes the successors of the `earlier` keys, which a new cluster does not have."""
        files: dict[str, str] = {}
        origin = lineage(earlier.get("ca.crt") or str(x509.random_serial_number()))
        for name, common_name in _COMMON_NAMES.items():
            parts = {
                NameOID.ORGANIZATIONAL_UNIT_NAME: f"Slipway revision {revision}",
                NameOID.SERIAL_NUMBER: origin,
                NameOID.COMMON_NAME: common_name,
            }
            subject = x509.Name([x509.NameAttribute(*part) for part in parts.items()])
            key = _new_key(earlier.get(f"{name}.key"))
            files |= {f"{name}.crt": _authority(subject, key), f"{name}.key": _key_pem(key)}
            if name == "ca" and earlier:
                signer = certificates(earlier["ca.crt"])[0], _private(earlier["ca.key"])
                files[CROSS_SIGNED] = _authority(subject, key, signer)
        key = _new_key(earlier.get("sa.key"))
        public = key.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        return cls({**files, "sa.key": _key_pem(key), "sa.pub": public.decode()})

    @classmethod
    def parse(cls, output: str) -> "Keys":
        """Parses the output of read-next-keys.sh."""
        pairs = (line.partition("=")[::2] for line in output.split())
        return cls({name: base64.b64decode(text).decode() for name, text in pairs})

    @classmethod
    def signing(cls, files: Files) -> "Keys":
        """Takes the keys in use from a control plane's files, in whose bundles they come first."""
        first = {name: re.split(r"(?<=-----\n)(?=-----BEGIN )", files[name])[0] for name in _BUNDLES}
        private = {name: files[name] for name in (*(f"{each}.key" for each in _COMMON_NAMES), "sa.key")}
        return cls({**first, **private, CROSS_SIGNED: ""})

    @property
    def authority(self) -> str:
        """The cluster CA's certificate."""
        return self.files["ca.crt"]

    @property
    def revision(self) -> int:
        return newest_revision(self.authority)

    @property
    def id(self) -> str:
        return _fingerprint(certificates(self.authority)[0])

    @property
    def private(self) -> list[str]:
        return [text for name, text in self.files.items() if name.endswith(".key")]

    def packed(self) -> str:
        """Returns them in the form of read-pki.sh."""
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for name in sorted(self.files.keys() - {CROSS_SIGNED}):
                member, text = tarfile.TarInfo(f"pki/{name}"), self.files[name].encode()
                member.size, member.mode, member.mtime = len(text), 0o600, int(datetime.now(UTC).timestamp())
                tar.addfile(member, io.BytesIO(text))
        return base64.b64encode(buffer.getvalue()).decode()


def _in_tar(tar: tarfile.TarFile) -> Files:
    wanted = ((member.name, tar.extractfile(member)) for member in tar if member.name.startswith("pki/"))
    return {name.removeprefix("pki/"): file.read().decode() for name, file in wanted if file}


def unpacked(output: str) -> Files:
    """Parses the output of read-pki.sh."""
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(output))) as tar:
        return _in_tar(tar)


def archived(archive: pathlib.Path) -> Files:
    with tarfile.open(archive, "r|gz") as tar:
        return _in_tar(tar)


def check_own(files: Files) -> None:
    """Refuses to put a CA of Slipway's in the place of one that belongs to a larger PKI."""
    for name in _COMMON_NAMES:
        if (current := certificates(files[f"{name}.crt"])[0]).issuer != current.subject:
            raise SlipwayError(
                f"{name}.crt was issued by {current.issuer.rfc4514_string()}, and Slipway makes only root CAs",
                f"Take {SETTING} back, and rotate the CAs with that issuer.",
            )


def check_unused(files: Files, revision: int) -> None:
    """A second CA of one revision would let a restore take the first for the current one, and bring it back."""
    if (present := newest_revision(files["ca.crt"])) >= revision:
        raise SlipwayError(
            f"the cluster has had CAs of revision {present} already, which this stack's state does not know",
            f"Set {SETTING} to {present + 1}.",
        )


def check_not_abandoned(bundle: str, revision: int) -> None:
    """A killed run leaves nothing in state. With the lower revision, the controller manager would refuse its ca.crt."""
    if len(certificates(bundle)) > 1 and (begun := newest_revision(bundle)) > revision:
        raise SlipwayError(f"a rotation of the CAs has begun, and {SETTING} is {revision}", f"Set it to {begun} again.")


def are_current(files: Files, revision: int) -> bool:
    """Whether an archive's keys are those of this revision, with none from before it."""
    if revision == 1:
        return True
    is_single = all(files[name].count("-----BEGIN ") == 1 for name in _BUNDLES)
    return is_single and newest_revision(files["ca.crt"]) == revision


def check_restorable(files: Files, revision: int) -> None:
    if (saved := newest_revision(files["ca.crt"])) > revision:
        raise SlipwayError(f"This archive's {SETTING} is {saved}.", "Set it to that.")


def to_start_with(revision: int, archive: pathlib.Path | None) -> Keys | None:
    """Returns the keys for `kubeadm init`, unless it makes its own or takes the archive's.

    A restore never brings back a CA that was rotated out.
    """
    earlier = archived(archive) if archive and revision > 1 else {}
    if revision == 1 or (earlier and are_current(earlier, revision)):
        return None
    return Keys.generate(revision, earlier)
