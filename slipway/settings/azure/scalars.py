"""Scalar types for Azure's names, ids, sizes and images."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from slipway.settings.core.scalars import Line, Word, cidr

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_GROUP = rf"/subscriptions/({_UUID})/resourceGroups/([^/\s]+)/providers"
_SUBNET = re.compile(rf"{_GROUP}/Microsoft\.Network/virtualNetworks/([^/\s]+)/subnets/([^/\s]+)", re.IGNORECASE)
_RESERVED_USERS = (
    "a actuser adm admin admin1 admin2 administrator aspnet backup console david guest john owner root server sql "
    "support support_388945a0 sys test test1 test2 test3 user user1 user2 user3 user4 user5 video"
)
_SYSTEM_FOLDERS = "bin|boot|dev|etc|lib|lib64|proc|run|sbin|sys|usr|var/lib/(apt|cloud|dpkg|rpm|waagent)"
MOST_TAGS = 50


class SubnetParts(NamedTuple):
    subscription: str
    group: str
    network: str
    name: str


def is_id(text: str | None) -> bool:
    return text is not None and text.startswith("/")


def subnet_parts(subnet_id: str) -> SubnetParts:
    if not (match := _SUBNET.fullmatch(subnet_id)):
        raise ValueError(f"{subnet_id!r} is not a subnet's id; `az network vnet subnet show --query id` prints it")
    return SubnetParts(*match.groups())


def _subnet_id(value: str) -> str:
    subnet_parts(value := value.rstrip("/"))
    return value


def _subnet(value: str) -> str:
    return cidr(value) if value[:1].isdigit() else _subnet_id(value)


def _route_table_id(value: str) -> str:
    if not re.fullmatch(rf"{_GROUP}/Microsoft\.Network/routeTables/[^/\s]+", value, re.IGNORECASE):
        raise ValueError(f"{value!r} is not a route table's id; `az network route-table show --query id` prints it")
    return value


def _location(value: str) -> str:
    if not re.fullmatch(r"[a-z]+\d?[a-z]*", code := value.replace(" ", "").lower()):
        raise ValueError(f"{value!r} is not a region, such as westeurope")
    if code.startswith(("china", "usgov", "usdod")):
        raise ValueError(f"{code} is not in Azure's public cloud, the only one that is supported; choose another")
    return code


def distinct(zones: list[str]) -> list[str]:
    return sorted(set(zones))


def _zone(value: str) -> str:
    if not re.fullmatch(r"[1-9]", value):
        raise ValueError(f"{value!r} is not a zone's number, such as 1")
    return value


def _name(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,62}\w", value, re.ASCII):
        raise ValueError("use 2 to 64 letters, digits, `_`, `.` or `-`, with a letter or digit at each end")
    return value


def size_error(value: str) -> str | None:
    if re.fullmatch(r"standard_[a-z]+\d[\w-]*", value, re.ASCII | re.IGNORECASE):
        return None
    return f"{value!r} is not one of Azure's sizes, such as Standard_D4s_v5"


def size_traits(size: str) -> str:
    """The letters that say what a size has: `p` is an Arm processor, and `s` premium storage, as in Standard_DS2_v2."""
    match = re.match(r"standard_[a-z]+?(s?)\d[\d-]*([a-z]*)", size.lower())
    return "".join(match.groups()) if match else ""


def _size(value: str) -> str:
    if message := size_error(value):
        raise ValueError(message)
    return value


def _image(value: str) -> str:
    if re.fullmatch(rf"{_GROUP}/Microsoft\.Compute/(images|galleries)/\S+", value, re.IGNORECASE):
        return value
    if not re.fullmatch(r"[\w.-]+(:[\w.-]+){2,3}", value, re.ASCII):
        raise ValueError(f"{value!r} is neither `publisher:offer:sku:version` nor the id of an image")
    return value if value.count(":") == 3 else f"{value}:latest"


def _plan(value: str) -> str:
    if not re.fullmatch(r"[\w.-]+(:[\w.-]+){2}", value, re.ASCII):
        raise ValueError(f"{value!r} is not `publisher:product:name`; `slipway check` prints the image's plan")
    return value


def _user(value: str) -> str:
    if not re.fullmatch(r"[a-z_][a-z0-9_-]{0,31}", value):
        raise ValueError(f"{value!r} is not a user's name; use up to 32 lower-case letters, digits, `_` or `-`")
    if value in _RESERVED_USERS.split():
        raise ValueError(f"Azure reserves the name {value}; choose another")
    return value


def _public_key(value: str) -> str:
    if not (match := re.match(r"(ssh-rsa|ssh-ed25519) +(AAAA[\w+/]+=*)(\s|$)", value)):
        raise ValueError("must be the text of an RSA or Ed25519 public key: `ssh-ed25519 AAAA...`")
    return f"{match[1]} {match[2]}"


def _mount_point(value: str) -> str:
    path = value.rstrip("/")
    if not re.fullmatch(r"(/\w[\w.-]*)+", path, re.ASCII):
        raise ValueError(f"{value!r} is not a mount point, such as /var/lib/containerd")
    if re.fullmatch(rf"/({_SYSTEM_FOLDERS})(/.*)?|/(home(/[^/]+)?|mnt|tmp|var|var/lib|var/tmp)", path):
        raise ValueError(f"an empty disk at {path} would hide files of the system; choose a folder of its own")
    return path


def _uuid(value: str) -> str:
    if not re.fullmatch(_UUID, value.lower()):
        raise ValueError(f"{value!r} is not an id; copy the UUID, and not the name")
    return value.lower()


def tags(given: dict[str, str]) -> dict[str, str]:
    for key, value in given.items():
        if not re.fullmatch(r"[^<>%&\\?/]{1,128}", key):
            raise ValueError(f"Azure rejects the tag {key!r}; use up to 128 characters, and none of < > % & \\ ? /")
        if len(value) > 256:
            raise ValueError(f"the value of {key} is too long; Azure takes 256 characters")
        if sum(other.lower() == key.lower() for other in given) > 1:
            raise ValueError(f"{key} is there twice, since Azure ignores the case of a tag's name; keep one")
    if len(given) > MOST_TAGS:
        raise ValueError(f"Azure takes at most {MOST_TAGS} tags")
    return given


Location = Annotated[Word, AfterValidator(_location)]
Zone = Annotated[Word, AfterValidator(_zone)]
ResourceName = Annotated[Word, AfterValidator(_name)]
Subnet = Annotated[Word, AfterValidator(_subnet)]
SubnetId = Annotated[Word, AfterValidator(_subnet_id)]
RouteTableId = Annotated[Word, AfterValidator(_route_table_id)]
VmSize = Annotated[Word, AfterValidator(_size)]
VmImage = Annotated[Word, AfterValidator(_image)]
Plan = Annotated[Word, AfterValidator(_plan)]
UserName = Annotated[Word, AfterValidator(_user)]
PublicKey = Annotated[Word, AfterValidator(_public_key)]
MountPoint = Annotated[Word, AfterValidator(_mount_point)]
Uuid = Annotated[Word, AfterValidator(_uuid)]
TagValue = Line
