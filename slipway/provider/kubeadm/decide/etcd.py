"""Decides when and in which order etcd's members are defragmented, and words what a full database means."""

from collections.abc import Mapping

from slipway.errors import SlipwayError
from slipway.provider.kubeadm.observe.etcd_facts import NOSPACE, EtcdFacts

FULL = "etcd is full (alarm NOSPACE), so the cluster accepts no change"
RECOVER = "Run `slipway etcd recover`."
QUOTA_SETTING = "`quota-backend-bytes` in cluster.etcd.extraArgs"
_ROOMY_SHARE = 0.9
_ASK_STATUS = "`slipway status` says why, and what to do. Then run this again."


class EtcdFullError(SlipwayError):
    def __init__(self, cause: str = FULL, remedy: str = RECOVER) -> None:
        super().__init__(cause, remedy)


def amount(size: int) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"


def usage(facts: EtcdFacts) -> str:
    quota = f" of {amount(facts.quota)}" if facts.quota else ""
    return f"{amount(facts.size)}{quota}, with {amount(facts.in_use)} in use"


def is_full(members: Mapping[str, EtcdFacts]) -> bool:
    return any(NOSPACE in facts.alarms for facts in members.values())


def crowded(members: Mapping[str, EtcdFacts]) -> list[str]:
    """Returns the members that would raise the alarm again soon."""
    return [name for name, facts in members.items() if facts.fullness > _ROOMY_SHARE]


def next_member(members: Mapping[str, EtcdFacts], left: set[str]) -> str:
    """The leader goes last, since every write waits while it is busy."""
    return min(left, key=lambda name: (members[name].is_leader, name))


def check_quorum(members: Mapping[str, EtcdFacts]) -> None:
    if alarms := {alarm for facts in members.values() for alarm in facts.alarms} - {NOSPACE}:
        raise SlipwayError(f"etcd has raised the alarm {', '.join(sorted(alarms))}", _ASK_STATUS)
    if not members or not all(facts.leader for facts in members.values()):
        cause = "a member of etcd has no leader" if members else "no member of etcd answers"
        raise SlipwayError(cause, _ASK_STATUS)


def check_all_healthy(members: Mapping[str, EtcdFacts]) -> None:
    """A member serves no request while it is defragmented, so the others must be able to carry on."""
    check_quorum(members)
    listed = max((facts.members for facts in members.values()), key=len)
    answering = {facts.id for facts in members.values()}
    unwell = [each.name or each.address for each in listed if not (each.healthy and each.id in answering)]
    if unwell or not listed:
        cause = f"no member is paused while these are unhealthy or out of reach: {', '.join(unwell or members)}"
        raise SlipwayError(cause, _ASK_STATUS)


def too_much_data(facts: EtcdFacts, largest: str) -> EtcdFullError:
    """`largest` is the output of etcd-largest.sh."""
    return EtcdFullError(
        f"etcd still takes {amount(facts.size)} of {amount(facts.quota)} without its history. "
        f"The most numerous objects are: {', '.join(largest.splitlines())}.",
        f"Delete objects, which works under the alarm, or raise {QUOTA_SETTING} in the stack file. "
        "Then run `slipway etcd recover` again.",
    )
