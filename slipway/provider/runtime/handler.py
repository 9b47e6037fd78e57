"""The base class of resource handlers, and the context that each operation gets."""

import asyncio
import functools
import json
import os
import pathlib
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from slipway.contract.base import PropertyModel
from slipway.contract.kubeadm import RESTORE_VARIABLE, Access
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.host.redact import Redactor
from slipway.host.remote import Remote
from slipway.provider.kubeadm.decide.holds import Versions
from slipway.provider.kubeadm.decide.update_validation import NodeIdentity
from slipway.provider.runtime.coalescing import RequestCoalescer
from slipway.provider.runtime.rollout import Rollout
from slipway.settings.cluster import Cluster
from slipway.settings.ssh import Ssh

# asyncssh is slow to import, and most previews connect to nothing.
if TYPE_CHECKING:
    from slipway.host.ssh import Connections

Spec = TypeVar("Spec", bound=PropertyModel)
State = TypeVar("State", bound=PropertyModel)
Log = Callable[[Literal["status", "info", "warning"], str], Awaitable[None]]


@dataclass
class Session:
    """What the operations of one Pulumi run share."""

    ssh: Ssh | None = None
    """The defaults for every login."""
    redactor: Redactor = field(default_factory=Redactor)
    rollout: Rollout = field(default_factory=Rollout)
    requests: RequestCoalescer = field(default_factory=RequestCoalescer)
    leader: tuple[str, Access] | None = None
    """The control plane that served last."""
    roster: Mapping[str, NodeIdentity] | None = None
    """The nodes that the program wants, if this run has checked the Cluster. Others are about to be removed."""
    former_roster: Properties = field(default_factory=dict)
    """The Cluster's roster as the last run left it, if this run has checked the Cluster."""
    included: set[str] = field(default_factory=set)
    """The resources that the engine has checked so far, as `decide.targets` names them."""
    versions: Versions = field(default_factory=Versions)
    rebuilt: set[str] = field(default_factory=set)
    """The control planes that this preview has found to be replaced where they are."""
    damaged: set[str] = field(default_factory=set)
    """The hosts that an earlier change of host settings has left broken, until this run has updated them."""
    rotates_key: bool = False
    """Whether this run rotates the key for Secrets."""
    hardens: bool = False
    """Whether this run hardens a cluster that exists."""
    ca_failure: SlipwayError | None = None
    """Why the Cluster could not issue the new CAs in this run."""
    has_canary: bool = False
    """Whether this run changes settings that the Cluster tries on one control plane."""
    most_members: int = 0
    """The largest size of etcd that this run has seen at a removal."""
    is_destroyed: bool = False
    """Whether this run has deleted the Cluster."""
    knows_etcd_is_full: bool = False
    """Whether this run has warned of that."""
    checked: set[str] = field(default_factory=set)
    """The hosts that have been through the preflight checks in this run."""
    connected: set[str] = field(default_factory=set)
    """The hosts between which this run has tested the network, with their firewalls as they will stay."""
    configured: set[str] = field(default_factory=set)
    """The hosts that were no nodes yet when this run configured their containerd."""
    unvisited: dict[str, Properties] = field(default_factory=dict)
    """The `Access` of each control plane whose Host has no change, until this run begins to log in there."""

    @functools.cached_property
    def connections(self) -> "Connections":
        from slipway.host.ssh import Connections

        return Connections(self.ssh)

    @property
    def restoring(self) -> pathlib.Path | None:
        """The opened archive, while `slipway restore` drives this run."""
        path = os.environ.get(RESTORE_VARIABLE)
        return pathlib.Path(path) if path else None


@dataclass
class Operation:
    """The context of one call to a handler: the run's session, and the resource's log."""

    session: Session
    log: Log
    current_step: str = ""
    is_ahead: Callable[[], bool] = lambda: False
    """Whether the host has yet to run scripts of earlier steps. Whoever sends those shows each step in its turn."""

    async def step(self, name: str) -> None:
        """Shows what the resource is doing, and names the step if it fails."""
        self.current_step = name
        if not self.is_ahead():
            await self.log("status", name)

    async def warn(self, text: str) -> None:
        await self.log("warning", text)

    def remote(self, name: str, access: Access) -> Remote:
        async def show_wait(text: str) -> None:
            await self.log("status", ": ".join(filter(None, [self.current_step, text and f"{name} is {text}"])))

        return Remote(name, access, self.session.connections, self.session.redactor, show_wait)


async def gather_all(*work: Awaitable[Any]) -> list[Any]:
    """Lets all of the work end before it raises the first failure, so that none is cut off halfway."""
    results = await asyncio.gather(*work, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


class UnfinishedError(Exception):
    """A failure after something changed. The resource stays in state, and the next `up` takes it up again."""

    def __init__(self, error: SlipwayError, state: PropertyModel) -> None:
        self.error, self.state = error, state


@functools.cache
def _cluster(settings: str) -> Cluster:
    return Cluster.model_validate(json.loads(settings))


def cluster_settings(settings: Properties) -> Cluster:
    """Hundreds of nodes have the same cluster's settings, which are parsed and kept once."""
    return _cluster(json.dumps(settings, sort_keys=True))


class Handler(ABC, Generic[Spec, State]):
    """Implements one resource type. `spec` is the model of its inputs, and `state` that of its outputs."""

    spec: type[Spec]
    state: type[State]
    unstored: tuple[str, ...] = ()
    """Inputs that `create` and `update` get, but that are kept out of state, which holds the same elsewhere."""

    def parse(self, inputs: Properties) -> Spec:
        if (own := self.spec.model_fields.get("settings")) and own.annotation is Cluster and "settings" in inputs:
            inputs = inputs | {"settings": cluster_settings(inputs["settings"])}
        return self.spec.model_validate(inputs)

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        """Refuses an edit. `olds` is empty for a new resource, and also under `--replace`."""

    def cautions(self, olds: Properties, news: Properties) -> list[str]:
        """Returns warnings about an edit that `check` allows."""
        return []

    @abstractmethod
    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]: ...

    async def preview_create(self, op: Operation, news: Properties) -> Properties:
        """The outputs that are known beforehand."""
        return {}

    async def preview_update(self, op: Operation, news: Properties) -> None:
        """Refuses an update for reasons that only the hosts or the cluster can show."""

    def preview_outputs(self, state: Properties, olds: Properties, news: Properties) -> Properties:
        """The outputs that an update is known to change."""
        return {}

    @abstractmethod
    async def create(self, op: Operation, spec: Spec) -> State: ...

    async def read(self, op: Operation, spec: Spec, state: State) -> State | None:
        """Returns the refreshed state, or None to drop the resource from state."""
        return state

    async def update(self, op: Operation, spec: Spec, state: State, old: Spec) -> State:
        return state

    async def delete(self, op: Operation, spec: Spec, state: State) -> None:
        """Deletes the resource. `spec` holds the latest inputs, including those that caused no update."""
