"""Scalar types such as durations and networks, parsed leniently and stored in one canonical form."""

import ipaddress
import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from slipway.settings import versions
from slipway.settings.core.short_forms import ShortForm, written_as

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_BYTE = r"(25[0-5]|2[0-4]\d|1?\d?\d)"
IP_PATTERN = rf"{_BYTE}(\.{_BYTE}){{3}}"
CIDR_PATTERN = rf"{IP_PATTERN}/(3[0-2]|[12]?\d)"
_MINORS = "|".join(map(str, range(versions.OLDEST_MINOR, versions.NEWEST_MINOR + 1)))
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        raise ValueError(f"YAML read this as the number {value}, which may have dropped a zero; quote it")
    return str(value) if isinstance(value, int) else value


def _trimmed(value: Any) -> Any:
    return value.strip() if isinstance(value := _text(value), str) else value


def _whole_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a whole number, not true or false")
    return value


def _one_line(value: str) -> str:
    if re.search(r"[\x00-\x1f\x7f]", value):
        raise ValueError("must be one line, without control characters")
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def is_dns_name(name: str) -> bool:
    return len(name) <= 253 and re.fullmatch(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*", name) is not None


def as_ip(text: str | None) -> ipaddress.IPv4Address | None:
    try:
        return ipaddress.IPv4Address(text)
    except ValueError:
        return None


def ip(value: str) -> str:
    if as_ip(value) is None:
        raise ValueError(f"{value!r} is not an IPv4 address such as 192.0.2.11")
    return value


def cidr(value: str) -> str:
    try:
        network = ipaddress.IPv4Network(value, strict=False)
    except ValueError:
        network = None
    if network is None or "/" not in value:
        raise ValueError(f"{value!r} is not an IPv4 network such as 10.244.0.0/16")
    if str(network.network_address) != value.partition("/")[0]:
        raise ValueError(f"{value} is not the start of its network; did you mean {network}?")
    return str(network)


def _dns_name(value: str) -> str:
    name = value.lower().removesuffix(".")
    if re.fullmatch(r"[\d.]+", name):
        return ip(name)
    if not is_dns_name(name):
        raise ValueError(f"{value!r} is neither an IPv4 address nor a DNS name such as api.example.net")
    return name


def _certificate_name(value: str) -> str:
    return "*." + _dns_name(value[2:]) if value.startswith("*.") else _dns_name(value)


def _ssh_address(value: str) -> str:
    if re.fullmatch(r"[\d.]+", value):
        return ip(value)
    if value.count(":") > 1 and re.fullmatch(r"[\da-fA-F:]+", value):
        return str(ipaddress.IPv6Address(value))
    if not re.fullmatch(r"\w[\w.-]*", value):
        raise ValueError(f"{value!r} is not a host name or address; `user` and `port` are keys of their own")
    return value


def _endpoint(value: str) -> str:
    host, colon, port = value.removeprefix("https://").removesuffix("/").partition(":")
    if colon and not (port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError(f"{value!r} is not a name or IPv4 address with an optional port, as in api.example.net:6443")
    return _dns_name(host) + colon + port


def _url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", value):
        raise ValueError("must be a URL that starts with http:// or https://")
    return value.rstrip("/")


def _public_url(value: str) -> str:
    if "@" in urlsplit(_url(value)).netloc:
        raise ValueError("must not hold a user or password, which would end up in plain state")
    return _url(value)


def _secret_url(value: SecretStr) -> SecretStr:
    return SecretStr(_url(value.get_secret_value().strip()))


def _version(value: Any) -> str:
    if isinstance(value, float):
        raise ValueError(
            f"YAML reads an unquoted version as a number (1.30 becomes 1.3), and this one arrived as {value}; "
            f'write all three parts, as in "{versions.LAB_VERSION}"'
        )
    text = str(value).strip().removeprefix("v").removeprefix("V")
    if not re.fullmatch(r"\d+\.\d+\.\d+", text):
        raise ValueError(f'{value!r} is not a full version; write all three parts, as in "{versions.LAB_VERSION}"')
    version = versions.Version.parse(text)
    if version.major != 1 or not versions.OLDEST_MINOR <= version.minor <= versions.NEWEST_MINOR:
        supported = f"1.{versions.OLDEST_MINOR} to 1.{versions.NEWEST_MINOR}"
        raise ValueError(f"Kubernetes {version} is not supported; choose from {supported}")
    return str(version)


def seconds(duration: str) -> int:
    return sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)([dhms])", duration))


def _duration(value: str) -> str:
    if re.search(r"\d *M(?![A-Za-z])", value):
        raise ValueError(f"the M of {value!r} could be minutes or months; write minutes as in 10m, or days as in 90d")
    text = value.replace(" ", "").lower()
    if not re.fullmatch(r"(\d+[dhms])+", text) or not seconds(text):
        raise ValueError(f"{value!r} is not a duration; give it a unit, as in 90s, 10m, 1h30m or 30d")
    return text


def _share(value: str) -> str:
    text = value.replace(" ", "")
    if not re.fullmatch(r"[1-9]\d*|([1-9]\d?|100)%", text):
        raise ValueError(f"{value!r} is neither a count of at least 1 nor a share from 1% to 100%")
    return text


def _sha256(value: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", digest := value.lower().removeprefix("sha256:")):
        raise ValueError("must be the 64 hexadecimal digits that `sha256sum` prints")
    return digest


def spelled(*choices: str) -> BeforeValidator:
    """Accepts a choice in any case and with any separators: `ControlPlane` for `control-plane`."""

    def squash(word: object) -> str:
        return re.sub(r"[-_\s]", "", str(word)).lower()

    return BeforeValidator(lambda value: {squash(choice): choice for choice in choices}.get(squash(value), value))


def short_for(key: str) -> ShortForm:
    """Lets a lone value stand for a section in which only `key` is set."""
    return ShortForm(lambda value: {key: value} if isinstance(value, str) and value else value, key=key)


Listed = ShortForm(_listed, item=True)
Text = Annotated[str, ShortForm(_text, "integer", "boolean")]
Line = Annotated[Text, AfterValidator(_one_line)]
Word = Annotated[str, ShortForm(_trimmed, "integer", "boolean"), AfterValidator(_one_line)]
Secret = Annotated[SecretStr, ShortForm(_text, "integer", "boolean")]
Count = Annotated[int, BeforeValidator(_whole_number)]
Port = Annotated[Count, Field(ge=1, le=65535)]
Asn = Annotated[Count, Field(ge=1, le=4294967294)]
Ip = Annotated[Word, AfterValidator(ip), written_as(IP_PATTERN)]
Cidr = Annotated[Word, AfterValidator(cidr), written_as(CIDR_PATTERN)]
DnsName = Annotated[Word, AfterValidator(_dns_name)]
CertificateName = Annotated[Word, AfterValidator(_certificate_name)]
SshAddress = Annotated[Word, AfterValidator(_ssh_address)]
Endpoint = Annotated[Word, AfterValidator(_endpoint)]
Url = Annotated[Word, AfterValidator(_public_url)]
SecretUrl = Annotated[SecretStr, AfterValidator(_secret_url)]
KubernetesVersion = Annotated[str, BeforeValidator(_version), written_as(rf"[vV]?1\.({_MINORS})\.\d+")]
Duration = Annotated[Word, AfterValidator(_duration), written_as(r"(\d+ *[dhmsDHS] *)+")]
Share = Annotated[Word, AfterValidator(_share)]
Sha256 = Annotated[Word, AfterValidator(_sha256)]
