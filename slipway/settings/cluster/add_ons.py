"""The add-ons that come with a kubeadm cluster: DNS, NetworkPolicy, metrics-server and local storage."""

import ipaddress
import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from slipway.settings.core import scalars
from slipway.settings.core.base import Model
from slipway.settings.core.scalars import Count, Listed, Word
from slipway.settings.core.short_forms import ShortForm, Switch, switched

CACHE_ADDRESS = "169.254.20.10"
"""Where the node-local DNS cache listens on every node."""
VOLUMES_FOLDER = "/opt/local-path-provisioner"
# A reset empties these, or a reboot does.
_NOT_LASTING = (
    *("/dev", "/etc", "/proc", "/run", "/sys", "/tmp", "/var/run", "/var/tmp", "/opt/slipway"),
    *(f"/var/lib/{name}" for name in ("cni", "containerd", "etcd", "kubelet", "slipway")),
)

PolicyMode = Literal["enforce", "warn", "external"]
ReclaimPolicy = Literal["Delete", "Retain"]


def server_address(server: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """The address of a DNS server, without its port."""
    with_port = re.fullmatch(r"(?:\[(.+)\]|([^:]+)):([1-9][0-9]{0,4})", server)
    if with_port and int(with_port[3]) < 65536:
        return ipaddress.IPv6Address(with_port[1]) if with_port[1] else ipaddress.IPv4Address(with_port[2])
    return ipaddress.ip_address(server)


def _server(value: str) -> str:
    try:
        address = server_address(value)
    except ValueError:
        address = None
    if address is None or "%" in value:
        raise ValueError(f"{value!r} is not one address with an optional port, such as 192.0.2.53 or 192.0.2.53:5353")
    if address.is_loopback or address.is_unspecified:
        raise ValueError(f"{value} would be the DNS pod itself, and not its host; give an address that pods can reach")
    return value


def _domain(value: str) -> str:
    name = value.lower().removesuffix(".")
    if not name:
        raise ValueError("the servers for all other names go in `upstreams`")
    if not scalars.is_dns_name(name.replace("_", "x")) or scalars.as_ip(name):
        raise ValueError(f"{value!r} is not a domain such as corp.example.net; a domain covers all names below it")
    return name


def _each_domain_once(domains: Any) -> Any:
    names = [str(key).strip().lower().removesuffix(".") for key in domains] if isinstance(domains, dict) else []
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"{twice[0]} is there twice, in different spellings; keep one")
    return domains


def _image(value: str) -> str:
    is_only_tag = re.fullmatch(r"v?[\d.]+", value)
    if not re.fullmatch(r"[A-Za-z0-9]([\w.:/@-]*\w)?", value, re.ASCII) or "://" in value or is_only_tag:
        raise ValueError(f"{value!r} is not an image such as registry.example.net/name:tag")
    return value


def _folder(value: str) -> str:
    path = re.sub("/+", "/", value).rstrip("/")
    if not path.startswith("/") or {".", ".."} & {*path.split("/")}:
        raise ValueError(f"{value!r} is not the absolute path of a folder, such as /srv/volumes")
    if "$" in path:
        raise ValueError("Kubernetes would take the `$` in it for a variable; choose a folder without one")
    if lost := next((each for each in _NOT_LASTING if f"{path}/".startswith(f"{each}/")), None):
        raise ValueError(f"data below {lost} may not outlive a reboot or a repair; choose one such as /srv/volumes")
    return path


def _mode(value: Any) -> Any:
    if not isinstance(value, bool | str) or value == "":
        return value
    if (mode := switched(value)) is None:
        raise ValueError("write `warn` to enforce no policy, or `external` if something else enforces them")
    return {"mode": mode or "enforce"}


Image = Annotated[Word, AfterValidator(_image)]
# CoreDNS refuses more.
Servers = Annotated[list[Annotated[Word, AfterValidator(_server)]], Field(max_length=15), Listed]
StubDomains = dict[Annotated[Word, AfterValidator(_domain)], Annotated[Servers, Field(min_length=1)]]


class NodeCache(Model):
    image: Image = Field("registry.k8s.io/dns/k8s-dns-node-cache:1.26.7", description="NodeLocal DNSCache.")


class Dns(Model):
    replicas: Annotated[Count, Field(ge=1, le=1000)] | None = Field(
        None, description="The number of CoreDNS pods. Unless it is set, kubeadm's 2 stay until you scale them."
    )
    upstreams: Servers = Field(
        [], description="The servers for names outside the cluster, as `ADDRESS[:PORT]`; by default each host's."
    )
    stub_domains: Annotated[StubDomains, BeforeValidator(_each_domain_once)] = Field(
        {}, description="The servers of single domains, as in `corp.example.net: 192.0.2.53`."
    )
    node_cache: Annotated[NodeCache | None, Switch] = Field(None, description="`true` runs a cache on every node.")


class NetworkPolicy(Model):
    mode: Annotated[PolicyMode, scalars.spelled(*get_args(PolicyMode))] | None = Field(
        None,
        description="`enforce` runs kube-network-policies, and is the default on the routed network outside the lab. "
        "With `warn`, the API server tells whoever applies a policy that it has no effect. `external` does neither, "
        "and is the default with Calico and Cilium.",
    )
    image: Image = Field("registry.k8s.io/networking/kube-network-policies:v1.1.1", description="The enforcer.")


class MetricsServer(Model):
    image: Image = Field("registry.k8s.io/metrics-server/metrics-server:v0.8.1", description="metrics-server.")


class LocalStorage(Model):
    path: Annotated[Word, AfterValidator(_folder)] = Field(
        VOLUMES_FOLDER, description="The folder on each node that holds new volumes."
    )
    default_class: bool | None = Field(
        None, description="Whether claims that name no class get this one; by default, unless another class does that."
    )
    reclaim_policy: Annotated[ReclaimPolicy, scalars.spelled(*get_args(ReclaimPolicy))] = Field(
        "Delete", description="What becomes of a new volume and its data when its claim is deleted."
    )
    image: Image = Field("docker.io/rancher/local-path-provisioner:v0.0.37", description="The provisioner.")
    helper_image: Image = Field(
        "docker.io/library/busybox:1.37.0", description="An image with a shell, which makes and removes the folders."
    )


NetworkPolicySection = Annotated[NetworkPolicy, ShortForm(_mode, "boolean", key="mode")]
