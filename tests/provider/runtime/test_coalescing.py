"""Many operations at once: what they share, and the bounds that they keep."""

import asyncio
import collections
import json
import random

import asyncssh
import pytest

from slipway.errors import BastionError, SlipwayError
from slipway.host.remote import Remote
from slipway.host.ssh import LoginRefusedError
from slipway.provider.kubeadm.act import tokens
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.runtime.coalescing import RequestCoalescer
from tests.support import simulator


@pytest.mark.parametrize("seed", range(5))
def test_no_answer_is_older_than_its_question_and_each_item_is_served_once(seed):
    chance, sharing, batches = random.Random(seed), RequestCoalescer(), []

    async def dawdle(most):
        for _ in range(chance.randrange(most)):
            await asyncio.sleep(0)

    async def work(items):
        batches.append(list(items))
        number = len(batches)
        await dawdle(20)
        assert number == len(batches), "two requests of a kind were under way"
        return number

    async def caller(item):
        await dawdle(100)
        begun = len(batches)
        number = await sharing.add("kind", item, work)
        assert number > begun
        assert item in batches[number - 1]

    async def main():
        await asyncio.gather(*map(caller, range(200)))

    asyncio.run(main())
    assert sorted(item for batch in batches for item in batch) == list(range(200))
    assert len(batches) < 30


def test_each_caller_gets_a_failure_of_its_own():
    async def fail():
        raise BastionError("cause", "remedy", host="cp-1")

    async def main():
        sharing = RequestCoalescer()
        return await asyncio.gather(sharing.run("kind", fail), sharing.run("kind", fail), return_exceptions=True)

    first, second = asyncio.run(main())
    first.step = "joining"
    assert (type(second), second.remedy, second.host, second.step) == (BastionError, "remedy", "cp-1", "")


def test_a_request_ends_with_its_last_caller_and_not_before():
    async def main():
        sharing = RequestCoalescer()
        leaves, stays = (asyncio.create_task(sharing.run("kind", lambda: asyncio.sleep(0.02, "a"))) for _ in "12")
        await asyncio.sleep(0.01)
        leaves.cancel()
        assert await stays == "a"
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(sharing.run("kind", lambda: asyncio.sleep(60)), 0.01)
        assert await asyncio.wait_for(sharing.run("kind", lambda: asyncio.sleep(0, "b")), 5) == "b"

    asyncio.run(main())


def test_logins_and_sessions_stay_below_the_default_limits_of_sshd(world, together, monkeypatch):
    host, jump, now, most = world["h"], world["jump"], collections.Counter(), collections.Counter()
    admit = simulator._Server.validate_public_key

    async def busy(key):
        now[key] += 1
        most[key] = max(most[key], now[key])
        await asyncio.sleep(0.2)
        now[key] -= 1

    async def slow_login(server, *arguments):
        await busy(server.host.name)
        return admit(server, *arguments)

    monkeypatch.setattr(simulator._Server, "validate_public_key", slow_login)
    # Each user needs a connection of its own, to the bastion as well.
    logins = [{"port": host.port, "user": f"user-{number}"} for number in range(20)]
    links = together(Remote.connect, logins, bastion=f"127.0.0.1:{jump.port}")
    assert not [link for link in links if isinstance(link, Exception)]
    monkeypatch.setattr(world, "perform", lambda *_: busy("sessions"))
    assert together(lambda remote: remote.run("clock"), [{"port": host.port}] * 20) == [""] * 20
    assert most.keys() == {"jump", "h", "sessions"}
    assert all(1 < count < 10 for count in most.values()), most


def test_a_bastion_that_refuses_is_asked_once_for_all_hosts(world, together):
    jump, stranger = world["jump"], asyncssh.generate_private_key("ssh-ed25519").export_private_key().decode()
    logins = [{"port": world[f"h-{number}"].port} for number in range(10)]
    failures = together(
        lambda remote: remote.connect(wait=20), logins, privateKey=stranger, bastion=f"127.0.0.1:{jump.port}"
    )
    assert {type(failure) for failure in failures} == {LoginRefusedError}
    assert len(jump.connections) == 1


def test_the_quick_cipher_is_chosen_unless_the_users_ssh_config_names_others(world, together, tmp_path):
    async def cipher(remote):
        return (await remote.connect()).connection.get_extra_info("send_cipher")

    assert together(cipher, [{"port": world["h"].port}]) == ["aes128-gcm@openssh.com"]
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/config").write_text("Ciphers aes256-ctr\n")
    assert together(cipher, [{"port": world["h"].port}]) == ["aes256-ctr"]


def test_nodes_that_join_together_share_requests_but_not_tokens(world, together):
    host, sharing, names, requests = world["cp"], RequestCoalescer(), iter(range(30)), []
    world.nodes = {f"w-{n}": {"metadata": {"name": f"w-{n}", "resourceVersion": "1"}} for n in range(20)}
    usual = host.do_kubectl
    host.do_kubectl = lambda arguments, input: requests.append(input) or usual(arguments, input)

    async def join(remote):
        api, name = Api(remote, "", sharing), f"w-{next(names)}"
        async with tokens.for_join(api, name, await tokens.clock_offset(api)) as token:
            assert token in world.tokens
            node = await api.node(name)
        return token, node and node.name

    results = together(join, [{"port": host.port}] * 30)
    assert not [result for result in results if isinstance(result, AssertionError | SlipwayError)]
    assert len({token for token, _ in results}) == len(json.loads(requests[0])["items"]) == 30
    assert [name for _, name in results] == [*world.nodes, *[None] * 10]
    assert (len(requests), world.tokens) == (3, set())
