"""The `nodes` section."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from slipway.settings.cloud_options import CloudOptions
from slipway.settings.core.base import Model
from slipway.settings.core.effects import Effect
from slipway.settings.core.ip_families import IpPair, Paired
from slipway.settings.core.scalars import Asn, Listed, SshAddress, Text, Word, is_dns_name, spelled
from slipway.settings.core.short_forms import ShortForm
from slipway.settings.hosts import HostSettings
from slipway.settings.icp import HostGroups
from slipway.settings.ssh import NodeSsh

Role = Annotated[Literal["control-plane", "worker"], spelled("control-plane", "worker")]
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_NAME_RULE = "up to 63 letters, digits, `-`, `_` or `.`, with a letter or digit at each end"
_MAX_ANNOTATION_BYTES = 256 * 1024
_KUBERNETES_OWN = re.compile(r"([^/]*\.)?(kubernetes|k8s)\.io/")
_KUBELET_MAY_SET = re.compile(r"([^/]*\.)?(kubelet|node)\.kubernetes\.io/|topology\.kubernetes\.io/(zone|region)$")


def kubelet_may_set(label: str) -> bool:
    """Beside the labels that it gives its node by itself."""
    return not _KUBERNETES_OWN.match(label) or bool(_KUBELET_MAY_SET.match(label))


def _label_key(key: str) -> str:
    prefix, slash, name = key.rpartition("/")
    if (slash and not is_dns_name(prefix)) or not re.fullmatch(_NAME, name):
        raise ValueError(f"Kubernetes rejects the key {key!r}; use an optional `dns.prefix/` and {_NAME_RULE}")
    return key


def _label_value(value: str) -> str:
    if value and not re.fullmatch(_NAME, value):
        raise ValueError(f"Kubernetes rejects the value {value!r}; use {_NAME_RULE}")
    return value


def _annotation_key(key: str) -> str:
    if key.startswith("slipway/"):
        raise ValueError("Slipway keeps its own records under `slipway/`; use another prefix")
    return _label_key(key)


def _small(annotations: dict[str, str]) -> dict[str, str]:
    if sum(len(text.encode()) for pair in annotations.items() for text in pair) > _MAX_ANNOTATION_BYTES:
        raise ValueError("Kubernetes allows 256 KiB of annotations on a node; move the long values to a ConfigMap")
    return annotations


def parse_taint(text: str) -> dict[str, str]:
    """`key=value:Effect` as the Node API writes it."""
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    effect = {known.lower(): known for known in _EFFECTS}.get(effect.strip().lower(), "")
    if not effect:
        raise ValueError(f"{text!r} is not a taint; write `key=value:Effect`, with {' or '.join(_EFFECTS)}")
    taint = {"key": _label_key(key.strip()), "value": _label_value(value.strip()), "effect": effect}
    return {name: part for name, part in taint.items() if part}


def format_taint(taint: Mapping[str, Any]) -> str:
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint['key']}{value}:{taint['effect']}"


def _taint_from_map(value: Any) -> Any:
    return format_taint(value) if isinstance(value, dict) and {"key", "effect"} <= set(value) else value


def _distinct(taints: list[str]) -> list[str]:
    slots = [(taint["key"], taint["effect"]) for taint in map(parse_taint, taints)]
    for key, effect in slots:
        if slots.count((key, effect)) > 1:
            raise ValueError(f"{key}:{effect} is there twice; Kubernetes allows one value for a key and effect")
    return sorted(taints)


def merged_taints(wide: list[str], narrow: list[str]) -> list[str]:
    """Of two taints with the same key and effect, the narrower one stays."""
    taints = [*wide, *narrow]
    slots = [(taint["key"], taint["effect"]) for taint in map(parse_taint, taints)]
    return sorted(dict(zip(slots, taints, strict=True)).values())


def _size(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise ValueError(f"{name!r} is not the name of a size, such as c3.medium.x86")
    return name


_BareIsEmpty = ShortForm(lambda value: "" if value is None else value, "null")
LabelValue = Annotated[Word, AfterValidator(_label_value), _BareIsEmpty]
Labels = dict[Annotated[Word, AfterValidator(_label_key)], LabelValue]
Annotations = Annotated[
    dict[Annotated[Word, AfterValidator(_annotation_key)], Annotated[Text, _BareIsEmpty]], AfterValidator(_small)
]
Taint = Annotated[
    Word, ShortForm(_taint_from_map, "object"), AfterValidator(lambda text: format_taint(parse_taint(text)))
]
Taints = Annotated[list[Taint], Listed, AfterValidator(_distinct)]
Size = Annotated[Word, AfterValidator(_size)]


class NodeOptions(Model):
    """Settings of a node or a pool that reach the Node resource by themselves, as inputs of the same names.

    One that has its default is left out of the inputs, so a release that adds a setting here updates no node.
    """

    annotations: Annotated[Annotations, Effect.UPDATE_NODE_OBJECT] = Field(
        {}, description="Node annotations. Those of other owners are left alone. An autoscaled pool cannot have any."
    )

    @property
    def options(self) -> "NodeOptions":
        """These settings alone, without those of a subclass."""
        return NodeOptions.model_construct(**{name: getattr(self, name) for name in NodeOptions.model_fields})


class Node(CloudOptions, HostSettings, NodeOptions, Paired):
    """One entry of `nodes`. docs/reference/settings.md lists its fields."""

    PAIRED = ("private_address",)

    pool: Annotated[Word | None, Effect.NONE] = Field(
        None, description="A pool whose settings it shares. The node's own settings override them."
    )
    in_maintenance: Annotated[bool, Effect.DRAIN_NODE] = Field(
        False, description="Drains the node, and then leaves it alone, so that it can be powered off."
    )
    role: Annotated[Role, Effect.REPLACE_NODE] = Field(
        "worker", description="What the node does. Changing it replaces the node."
    )
    host_groups: Annotated[HostGroups, Effect.OTHER_RESOURCE] = Field(
        [], description="With `icp`, in place of `role`: one or more of ICP's groups; by default `worker`."
    )
    address: Annotated[SshAddress | None, Effect.RECONNECT] = Field(
        None, description="How SSH reaches it: an address, a name, or a `Host` of `~/.ssh/config`."
    )
    private_address: Annotated[IpPair | None, Effect.REPLACE_NODE] = Field(
        None,
        description="How the cluster reaches it; by default where SSH does. Changing it replaces the node. "
        "With dual stack it may be a list, with the IPv6 address second.",
    )
    size: Annotated[Size | None, Effect.OTHER_RESOURCE] = Field(
        None, description="In place of `address`, where Slipway makes the machine. Changing it replaces the node."
    )
    ssh: Annotated[NodeSsh, Effect.RECONNECT] = Field(
        default_factory=NodeSsh, description="Overrides the `ssh` section for this node."
    )
    schedulable: Annotated[bool, Effect.UPDATE_NODE_OBJECT] = Field(
        False, description="Lets a control plane run workloads."
    )
    labels: Annotated[Labels, Effect.UPDATE_NODE_OBJECT] = Field(
        {}, description="Node labels. Those of other owners are left alone."
    )
    taints: Annotated[Taints, Effect.UPDATE_NODE_OBJECT] = Field([], description="Node taints, as `key=value:Effect`.")
    asn: Annotated[Asn | None, Effect.RECONFIGURE_BGP] = Field(None, description="Its AS number; by default `bgp.asn`.")

    @property
    def private_address_ipv6(self) -> str | None:
        return self._ipv6.get("private_address")

    def selectors(self, name: str) -> set[str]:
        """The entries of `cluster.upgrade.canaries` that would choose this node."""
        return {name, self.role, self.pool or name}

    def is_held_back(self, name: str, canaries: list[str]) -> bool:
        """Whether there are canaries, and this node is not one of them."""
        return bool(canaries) and self.selectors(name).isdisjoint(canaries)
