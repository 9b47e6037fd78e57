"""Everything that `slipway status` has read from a kubeadm cluster."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from slipway.errors import SlipwayError
from slipway.provider.kubeadm.observe.cluster_facts import EtcdMember, NodeFacts
from slipway.provider.kubeadm.observe.kubelet_facts import Served
from slipway.provider.kubeadm.status.api_facts import NODES, ApiFacts
from slipway.provider.kubeadm.status.host_facts import HostHealth


@dataclass(frozen=True)
class Observed:
    now: datetime
    api: ApiFacts = field(default_factory=ApiFacts)
    api_failures: Mapping[str, str] = field(default_factory=dict)
    """Why each control plane could not read from its API server, if none could."""
    hosts: Mapping[str, HostHealth] = field(default_factory=dict)
    unreachable: Mapping[str, SlipwayError] = field(default_factory=dict)
    tested_traffic: bool = True
    """Whether the hosts were told of the DNS pods in time to call them."""
    archives: Sequence[str] | SlipwayError | None = None
    """Those in `backup.s3`, if there is one and a control plane could be asked."""
    kubelets: Mapping[str, Served] = field(default_factory=dict)
    """What a control plane got from the kubelet of each Ready node."""

    @property
    def nodes(self) -> Mapping[str, NodeFacts] | None:
        """None if the API did not list them."""
        return self.api.nodes if NODES in self.api.objects else None

    @functools.cached_property
    def members(self) -> Sequence[EtcdMember]:
        """etcd's members, as seen from the one that reaches most."""
        views = [host.etcd.members for host in self.hosts.values() if host.etcd]
        return max(views, key=lambda view: (sum(each.healthy for each in view), len(view)), default=())
