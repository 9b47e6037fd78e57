"""The `cilium` section."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, SecretStr

from slipway.settings.cilium.ipsec import Key
from slipway.settings.cilium.service_monitor_crd import SHA256
from slipway.settings.core.base import Model
from slipway.settings.core.scalars import (
    Count,
    DnsName,
    Duration,
    Endpoint,
    Listed,
    Secret,
    Sha256,
    Text,
    Url,
    Word,
    short_for,
    spelled,
)
from slipway.settings.core.short_forms import ShortForm, Switch, switched
from slipway.settings.helm import Blank, Chart, ChartDefaults, Namespace
from slipway.text import normalize

_LABEL = r"[\w./-]+"
_REQUIREMENT = rf"\s*(!\s*{_LABEL}|{_LABEL}(\s*(==?|!=)\s*[\w.-]*|\s+(in|notin)\s*\([\w.,\s-]+\))?)\s*"


def _key(key: SecretStr) -> SecretStr:
    return SecretStr(Key.parse(key.get_secret_value()).text)


def _selector(text: str) -> str:
    if not re.fullmatch(rf"{_REQUIREMENT}(,{_REQUIREMENT})*", text, re.ASCII):
        raise ValueError(f"{text!r} is not a label selector; write it as for kubectl, as in `role=master,!spot`")
    return text


def _tag(text: str) -> str:
    if not re.fullmatch(r"[vV]?\d+\.\d+\.\d+", text):
        raise ValueError(f"{text!r} is not a release of kube-prometheus, such as v0.13.0")
    return "v" + text.lstrip("vV")


def _size(text: str) -> str:
    if not re.fullmatch(r"[1-9]\d*[MGT]i?", text := text.replace(" ", "")):
        raise ValueError(f"{text!r} is not a size such as 2Gi")
    return text


def _absolute(path: str) -> str:
    if not path.startswith("/") or not path.strip("/") or ".." in path.split("/"):
        raise ValueError(f"{path!r} is not the absolute path of a folder, such as /var/lib/cilium-etcd")
    return path.rstrip("/")


def _script(text: str) -> str:
    if "\0" in text:
        raise ValueError("must be the text of a script")
    return normalize(text)


def _count_alone(value: Any) -> Any:
    return {"count": value} if type(value) is int or (isinstance(value, str) and value.isdecimal()) else value


def _no_encryption(value: Any) -> Any:
    return None if isinstance(value, str) and value.strip().lower() in ("none", "off") else switched(value)


Script = Annotated[Annotated[Text, AfterValidator(_script)] | None, Blank]


class Encryption(Model):
    type: Annotated[Literal["ipsec", "wireguard"], spelled("ipsec", "wireguard")] = Field(
        "ipsec", description="How traffic between pods on different nodes is encrypted."
    )
    key: Annotated[Annotated[Secret, AfterValidator(_key)] | None, Blank] = Field(
        None, description="The IPsec key, as `3+ rfc4106(gcm(aes)) HEX 128`; by default Slipway generates one."
    )
    key_revision: Annotated[Count, Field(ge=1)] = Field(1, description="Raise it to rotate the generated key.")
    node_encryption: bool = Field(False, description="WireGuard also encrypts the nodes' own traffic.")


class ControlPlanes(Model):
    count: Annotated[Count, Field(ge=1)] = Field(3, description="How many must have registered, Ready or not.")
    selector: Annotated[Word, AfterValidator(_selector)] = Field(
        "node-role.kubernetes.io/control-plane", description="The label selector that finds them."
    )
    timeout: Duration = Field("10m", description="The deadline.")


class ServiceMonitorCrd(Model):
    version: Annotated[Word, AfterValidator(_tag)] = Field(
        "v0.13.0", description="The release of kube-prometheus to download it from."
    )
    url: Url | None = Field(None, description="Downloads it from here instead.")
    file: Word | None = Field(None, description="Reads it from this file instead.")
    sha256: Sha256 | None = Field(
        None, description="The download's checksum. Needed for `url`, and for a release that Slipway does not know."
    )

    @property
    def checksum(self) -> str | None:
        return self.sha256 or (None if self.url else SHA256.get(self.version))

    @property
    def location(self) -> str:
        upstream = f"https://raw.githubusercontent.com/prometheus-operator/kube-prometheus/{self.version}"
        return self.url or f"{upstream}/manifests/setup/0servicemonitorCustomResourceDefinition.yaml"


class Etcd(Model):
    nodes: Annotated[list[DnsName], Listed] = Field(
        [], description="The entries of `nodes` that each run a member; by default the control planes."
    )
    image: Word = Field("registry.k8s.io/etcd:3.6.5-0", description="etcd 3.5.11 or newer.")
    host_path: Annotated[Word, AfterValidator(_absolute)] = Field(
        "/var/lib/cilium-etcd", description="The folder on each node that holds its member's data."
    )
    storage_class: DnsName | None = Field(
        None, description="Claims volumes of this class instead. They must attach without a pod network."
    )
    size: Annotated[Word, AfterValidator(_size)] = Field("4Gi", description="The size of each claim.")


class KubeProxy(Model):
    replace: bool = Field(False, description="Cilium does its work. It is not installed, or goes once Cilium is ready.")
    namespace: Namespace = Field("kube-system", description="Where an existing cluster runs it.")
    api_endpoint: Endpoint | None = Field(
        None, description="Where nodes reach the API without a Service; by default the endpoint of `cluster`."
    )


class Cilium(Chart):
    """The `cilium` section. docs/reference/settings.md lists its fields."""

    DEFAULTS = ChartDefaults(
        chart="cilium",
        repository="https://helm.cilium.io",
        version="1.20.0",
        release_name="cilium",
        namespace="kube-system",
    )

    adopt: bool = Field(
        False, description="For one run: takes a running release into the stack, and leaves it as it is."
    )
    unchecked_keys: Annotated[list[Word], Listed] = Field(
        [], description="Values, as `a.b.c`, whose name and type are not checked: for a chart newer than Slipway."
    )
    allow_unsafe_change: bool = Field(
        False, description="For one run: lets an edit through that changes pods' addresses or leaves no Service proxy."
    )
    encryption: Annotated[
        Encryption | None, short_for("type"), ShortForm(_no_encryption, "boolean", words=("none", "off"))
    ] = Field(None, description="Transparent encryption. `ipsec` or `wireguard` alone is enough.")
    kube_proxy: KubeProxy = Field(default_factory=KubeProxy, description="Running without kube-proxy.")
    wait_for_control_planes: Annotated[ControlPlanes | None, ShortForm(_count_alone, key="count"), Switch] = Field(
        None, description="Changes nothing until they have registered. Their number alone is enough."
    )
    service_monitor_crd: Annotated[ServiceMonitorCrd | None, short_for("version"), Switch] = Field(
        None, description="Installs Prometheus's ServiceMonitor CRD first. `true` or a version alone is enough."
    )
    etcd: Annotated[Etcd | None, Switch] = Field(
        None, description="Runs an etcd cluster as Cilium's key-value store. `true` is enough."
    )
    pre_install_script: Script = Field(
        None, description="Bash that runs on this computer before the release, with `KUBECONFIG` and `environment`."
    )
    post_install_script: Script = Field(None, description="The same, once Cilium is ready.")

    @property
    def uses_ipsec(self) -> bool:
        return self.encryption is not None and self.encryption.type == "ipsec"
