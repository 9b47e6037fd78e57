"""Decides which pods restart next. A pod reads the CA only when it starts, so each that mounts it restarts once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from slipway.maps import lookup
from slipway.settings.cluster import batch_size

ROOT_CA = "kube-root-ca.crt"


def _mounts_credentials(pod: Mapping[str, Any], token_secrets: Collection[tuple[str, str]]) -> bool:
    volumes = pod["spec"].get("volumes") or []
    sources = [*volumes, *(source for volume in volumes for source in lookup(volume, "projected.sources") or ())]
    containers = (*pod["spec"].get("initContainers", ()), *pod["spec"].get("containers", ()))
    secrets = {lookup(source, f"secret.{key}") for source in sources for key in ("name", "secretName")} | {
        lookup(variable, "valueFrom.secretKeyRef.name") for each in containers for variable in each.get("env") or ()
    }
    return any((pod["metadata"]["namespace"], name) in token_secrets for name in secrets) or any(
        "serviceAccountToken" in source or lookup(source, "configMap.name") == ROOT_CA for source in sources
    )


@dataclass(frozen=True)
class Pod:
    namespace: str
    name: str
    uid: str
    owner: str
    """The uid of the controller that would replace it. A Job's pod has none, since it would lose its work."""
    is_early: bool
    """It was created before every new pod got the new CA and a new token."""
    must_restart: bool
    is_ready: bool
    is_ending: bool

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @classmethod
    def parse_all(
        cls,
        pods: Iterable[Mapping[str, Any]],
        since: str,
        nodes: Collection[str],
        token_secrets: Collection[tuple[str, str]],
    ) -> Iterator["Pod"]:
        """Yields the pods that have not ended. Only early ones on the given `nodes` must restart."""
        for pod in pods:
            metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
            if status.get("phase") in ("Succeeded", "Failed"):
                continue
            owners = [each["uid"] for each in metadata.get("ownerReferences", ()) if each.get("controller")]
            conditions = {each["type"]: each["status"] for each in status.get("conditions", ())}
            is_early, is_ending = metadata["creationTimestamp"] <= since, "deletionTimestamp" in metadata
            yield cls(
                namespace=metadata["namespace"],
                name=metadata["name"],
                uid=metadata["uid"],
                owner=owners[0] if owners and spec.get("restartPolicy", "Always") == "Always" else "",
                is_early=is_early,
                must_restart=is_early and spec.get("nodeName") in nodes and _mounts_credentials(pod, token_secrets),
                is_ready=conditions.get("Ready") == "True" and not is_ending,
                is_ending=is_ending,
            )


@dataclass(frozen=True)
class Turn:
    candidates: list[Pod]
    """Each of these may be evicted now, as far as its workload goes."""
    away: int
    """How many pods the workloads lack."""
    awaited: list[Pod]
    """The pods that have yet to go, or to become ready."""

    @property
    def is_done(self) -> bool:
        return not (self.away or self.awaited)


@dataclass
class Schedule:
    """Lets only `max_unavailable` of a workload's pods be away, whether or not it has a disruption budget."""

    max_unavailable: str
    _first_seen: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each owner with pods to restart: how many it had, and how many of them were not ready anyway."""

    def next(self, pods: Iterable[Pod], replicas: Mapping[str, int]) -> Turn:
        """`replicas` has the wanted number of pods for the owners that are Kubernetes' own kinds."""
        by_owner: dict[str, list[Pod]] = defaultdict(list)
        for pod in pods:
            by_owner[pod.owner].append(pod)
        for owner, own in by_owner.items():
            if owner and any(pod.must_restart for pod in own):
                broken = sum(pod.is_early and not (pod.is_ready or pod.is_ending) for pod in own)
                self._first_seen.setdefault(owner, (len(own), broken))
        candidates, awaited, away = [], [], 0
        for owner, (had, broken) in self._first_seen.items():
            own = by_owner[owner]
            wanted = replicas.get(owner, had if own else 0)
            missing = max(0, wanted - broken - sum(pod.is_ready for pod in own))
            staying = [pod for pod in own if pod.must_restart and not pod.is_ending]
            room = max(0, batch_size(self.max_unavailable, wanted) - missing)
            candidates += [pod for pod in staying if not pod.is_ready] + [pod for pod in staying if pod.is_ready][:room]
            awaited += [pod for pod in own if pod.must_restart or (missing and not pod.is_ready)]
            away += missing
        return Turn(candidates, away, awaited)
