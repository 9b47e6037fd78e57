"""Defragments etcd, and recovers it from a full database. Every step can run twice."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.host.remote import Remote
from slipway.provider.kubeadm.decide import etcd
from slipway.provider.kubeadm.observe.etcd_facts import EtcdFacts

_SPARE_BYTES = 64 * 2**20


@dataclass
class Etcd:
    """The members on a cluster's control planes. `say` reports progress."""

    remotes: Mapping[str, Remote]
    say: Callable[[str], None]

    async def observe(self) -> tuple[dict[str, EtcdFacts], dict[str, str]]:
        """Returns the facts of the members that answer, and why each of the others does not."""

        async def ask(remote: Remote) -> EtcdFacts | str:
            try:
                return EtcdFacts.parse(await remote.run("etcd-status", limit=8)) or "its etcd member does not answer"
            except SlipwayError as error:
                return error.cause

        answers = dict(zip(self.remotes, await asyncio.gather(*map(ask, self.remotes.values())), strict=True))
        facts = {name: each for name, each in answers.items() if isinstance(each, EtcdFacts)}
        return facts, {name: each for name, each in answers.items() if isinstance(each, str)}

    async def _settled(self, check: Callable[[Mapping[str, EtcdFacts]], None], seconds: float) -> dict[str, EtcdFacts]:
        async for _ in retry.poll(seconds):
            members, _ = await self.observe()
            try:
                check(members)
                return members
            except SlipwayError as error:
                failure = error
        raise failure

    async def _defragment(
        self, names: set[str], check: Callable[[Mapping[str, EtcdFacts]], None], *, compact: bool = False
    ) -> dict[str, EtcdFacts]:
        members = await self._settled(check, 0)
        while left := names & members.keys():
            name = etcd.next_member(members, left)
            before = members[name]
            needed = before.in_use + _SPARE_BYTES
            await self.remotes[name].run("etcd-defrag", limit=1600, compact=compact, needed_bytes=needed)
            members, names, compact = await self._settled(check, 60), names - {name}, False
            after = members.get(name, before)
            role = ", the leader," if before.is_leader else ""
            self.say(f"Defragmented {name}{role} from {etcd.amount(before.size)} to {etcd.amount(after.size)}.")
        return members

    async def defragment(self) -> dict[str, EtcdFacts]:
        return await self._defragment(set(self.remotes), etcd.check_all_healthy)

    async def recover(self, wanted_quota: Callable[[], int]) -> bool:
        """Frees space and clears the alarm. Returns whether it had to raise the quota to `wanted_quota()`."""
        members = await self._settled(etcd.check_quorum, 0)
        # Under the alarm there are no writes to protect, and a member that is down cannot be repaired until it is over.
        check = etcd.check_quorum if etcd.is_full(members) else etcd.check_all_healthy
        members = await self._defragment(set(members), check, compact=True)
        # A member may not have finished dropping its history when its turn came.
        members = await self._defragment(set(etcd.crowded(members)), check) if etcd.crowded(members) else members
        raised = set[str]()
        if etcd.crowded(members):
            quota = wanted_quota()
            while left := {name for name, facts in members.items() if 0 < facts.quota < quota} - raised:
                raised.add(name := etcd.next_member(members, left))
                await self.remotes[name].run("etcd-quota", bytes=quota)
                self.say(f"Restarted the member of {name} with a quota of {etcd.amount(quota)}.")
                members = await self._settled(check, 60)
        remote = self.remotes[min(members)]
        if crowded := etcd.crowded(members):
            raise etcd.too_much_data(members[crowded[0]], await remote.run("etcd-largest"))
        await remote.run("etcdctl", arguments=["alarm", "disarm"])
        if etcd.is_full(await self._settled(check, 60)):
            raise etcd.EtcdFullError(
                "etcd has raised its alarm again", "See `slipway etcd status` for the member that is full."
            )
        return bool(raised)
