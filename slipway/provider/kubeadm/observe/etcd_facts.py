"""Frozen facts about one etcd member as it reports itself, parsed from the output of etcd-status.sh."""

import json
import re
from dataclasses import dataclass

from slipway.provider.kubeadm.observe.cluster_facts import EtcdMember

NOSPACE = "NOSPACE"


@dataclass(frozen=True)
class EtcdFacts:
    id: int
    version: str
    leader: int
    """The id of the member that it follows, or 0 if it has no quorum."""
    size: int
    """The bytes of its database file, which is what the quota limits."""
    in_use: int
    quota: int
    """0 if it has none."""
    revision: int = 0
    alarms: frozenset[str] = frozenset()
    members: tuple[EtcdMember, ...] = ()
    """All members, with their health as seen from this one. Empty if it cannot tell."""

    @property
    def is_leader(self) -> bool:
        return self.leader == self.id

    @property
    def fullness(self) -> float:
        return self.size / self.quota if self.quota else 0

    @classmethod
    def parse(cls, output: str) -> "EtcdFacts | None":
        """Returns None if the member did not answer."""
        values = dict(re.findall(r"^etcd\.(\w+)=(.+)$", output, re.MULTILINE))
        if not (answers := json.loads(values.get("status", "null"))):
            return None
        status = answers[0]["Status"]
        lists_members = "members" in values and "health" in values
        return cls(
            id=status["header"]["member_id"],
            version=status["version"],
            leader=status.get("leader", 0),
            size=status["dbSize"],
            in_use=status["dbSizeInUse"],
            quota=max(0, int(float(values.get("quota", 0)))),
            revision=status["header"]["revision"],
            alarms=frozenset(re.findall(r"alarm: ?(\w+)", " ".join(status.get("errors", [])))),
            members=EtcdMember.parse_all(f"{values['members']}\n{values['health']}") if lists_members else (),
        )
