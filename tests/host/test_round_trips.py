"""Spare sessions and scripts that travel together, with a real bash behind SSH."""

import asyncio
import re
import subprocess

import pytest

from bench import round_trips
from slipway.errors import SlipwayError
from slipway.host import shell, ssh
from slipway.host.sequence import Call, ScriptSequence
from slipway.provider.kubeadm.act import batch

pytestmark = pytest.mark.host


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def calls(*names):
    return [Call(name, {}, 30) for name in names]


def test_the_round_trips_of_adding_a_worker(tmp_path, monkeypatch):
    """docs/reference/performance.md gives these figures."""
    monkeypatch.setenv("HOME", str(tmp_path))
    assert round_trips.count() == (40, 51)


def test_each_script_gets_its_own_values_and_output(bash_server, bash_scripts):
    bash_scripts["say"] = 'printf %s "$text"'
    texts, outputs = ['it\'s "$(one)"\n#\n', "", "slipway-output-begins\n" + "ä" * 200_000], []

    async def ended(output):
        outputs.append(output)

    last = bash_server.run(lambda remote: remote.run_in_turn([Call("say", {"text": each}) for each in texts], ended))
    assert [*outputs, last] == texts
    assert len(bash_server.inputs) == 1


def test_a_failure_ends_the_sequence_and_has_only_its_own_messages(bash_server, bash_scripts, tmp_path):
    bash_scripts.update(first="echo 'error: harmless' >&2", second="exclusive; fail why how", third="touch third")
    with pytest.raises(SlipwayError) as failure:
        bash_server.run(lambda remote: remote.run_in_turn(calls("first", "second", "third")))
    assert (failure.value.cause, failure.value.remedy) == ("why", "how")
    assert not (tmp_path / "third").exists()


def test_each_script_has_its_own_time(bash_server, bash_scripts, tmp_path):
    bash_scripts.update(slow="sleep 1.2", images="sleep 20", last="touch last")
    sequence = [Call("first", {}, 30), Call("slow", {}, 30), Call("images", {}, 1), Call("last", {})]
    with pytest.raises(SlipwayError, match="its downloads did not finish in 1 s"):
        bash_server.run(lambda remote: remote.run_in_turn(sequence))
    bash_scripts["slow"] = "sleep 2"
    with pytest.raises(SlipwayError, match="no result after 1 s"):
        bash_server.run(lambda remote: remote.run_in_turn([*calls("first"), Call("slow", {}, 1), *calls("last")]))
    assert not (tmp_path / "last").exists()


@pytest.mark.parametrize("how", ["dropped", "cancelled"])
def test_the_script_that_runs_ends_after_an_interruption_and_no_other_begins(bash_server, bash_scripts, tmp_path, how):
    bash_scripts.update(first="exclusive; touch began; within 30 test -e over; touch ended", second="touch second")

    async def work(remote):
        running = asyncio.create_task(remote.run_in_turn(calls("first", "second")))
        await until((tmp_path / "began").exists)
        if how == "dropped":
            (await remote.connect()).connection.abort()
        else:
            running.cancel()
        await asyncio.gather(running, return_exceptions=True)
        await remote.run("any")  # by whose answer the server has noticed
        (tmp_path / "over").touch()
        await until((tmp_path / "ended").exists)

    bash_server.run(work)
    assert not (tmp_path / "second").exists()


def test_no_other_run_gets_the_lock_between_two_scripts(bash_server, bash_scripts, tmp_path):
    bash_scripts.update(change="exclusive", look="flock --nonblock lock echo free || echo held")
    seen = []

    async def ended(output):
        seen.append(output)

    bash_server.run(lambda remote: remote.run_in_turn(calls("look", "change", "look", "change"), ended))
    assert seen == ["free\n", "", "held\n"]
    assert bash_server.run(lambda remote: remote.run("look")) == "free\n"


def test_one_script_starts_no_spare_session_and_later_ones_use_them(bash_server, bash_scripts):
    async def work(remote):
        await remote.run("any")
        assert not bash_server.open_sessions
        await remote.expect_scripts()
        await until(lambda: len(bash_server.idle) == 4)
        bash_server.max_sessions = 0
        await remote.run("any")

    bash_server.run(work)


def test_a_host_that_is_one_of_many_gets_no_spare_session(bash_server, bash_scripts, monkeypatch):
    monkeypatch.setattr(ssh, "_MANY", 0)

    async def work(remote):
        await remote.expect_scripts()
        for _ in range(2):
            await remote.run("any")
        assert not bash_server.open_sessions

    bash_server.run(work)


def test_spare_sessions_that_the_server_has_ended_are_replaced(bash_server, bash_scripts):
    bash_scripts["say"] = "echo yes"

    async def work(remote):
        await remote.expect_scripts()
        await until(lambda: len(bash_server.idle) == 4)
        for process in list(bash_server.idle):
            process.close()
        await until(lambda: not bash_server.idle)
        return await remote.run("say")

    assert bash_server.run(work) == "yes\n"


@pytest.mark.parametrize("most", [1, 2, 4])
def test_spare_sessions_give_way_where_the_server_allows_few(bash_server, bash_scripts, tmp_path, most):
    bash_server.max_sessions, bash_scripts["say"] = most, "echo yes"
    (tmp_path / "source").write_text("content")

    async def work(remote):
        await remote.expect_scripts()
        await remote.upload(tmp_path / "source", str(tmp_path / "copy"))
        return [await asyncio.gather(*(remote.run("say") for _ in range(most))) for _ in range(2)]

    assert bash_server.run(work) == [["yes\n"] * most] * 2
    assert (tmp_path / "copy").read_text() == "content"


def test_a_session_that_is_refused_for_a_moment_is_asked_for_again(bash_server, bash_scripts):
    bash_server.refusals, bash_scripts["say"] = 2, "echo yes"
    assert bash_server.run(lambda remote: remote.run("say")) == "yes\n"


@pytest.mark.parametrize("with_password", [False, True])
def test_a_spare_session_that_is_never_needed_does_not_try_sudo(tmp_path, monkeypatch, with_password):
    monkeypatch.setattr(shell, "_IS_ROOT", "false")
    (tmp_path / "sudo").write_text("#!/bin/sh\necho tried\n")
    (tmp_path / "sudo").chmod(0o755)
    command = shell.as_root("true", with_password=with_password, on_cue=True)
    options = {"shell": True, "env": {"PATH": f"{tmp_path}:/usr/bin:/bin"}}
    assert subprocess.check_output(command, input=b"", **options) == b""
    assert subprocess.check_output(command, input=b"\nword\n", **options) == b"tried\n"


def test_a_step_that_was_held_back_shows_and_fails_under_its_own_name(bash_server, bash_scripts, op):
    bash_scripts.update(one="echo note", two="fail why")

    async def work(remote):
        async with batch.together(op, remote) as host:
            for name in ("one", "two", "three"):
                await op.step(name)
                await batch.submit(host, name, op.warn)
            assert not bash_server.inputs

    with pytest.raises(SlipwayError, match="why"):
        bash_server.run(work)
    assert (op.said, op.current_step) == (["one", "note\n", "two"], "two")


def test_a_wait_shows_under_its_own_step_however_late_the_output_before_it_is_taken(bash_server, bash_scripts, op):
    bash_scripts["two"] = "waiting 'for the lock'"

    async def slowly(_):
        await asyncio.sleep(0.3)

    async def work(remote):
        op.session.connections = remote.connections
        async with batch.together(op, op.remote("host", remote.access)) as host:
            for name in ("one", "two"):
                await op.step(name)
                await batch.submit(host, name, slowly)

    bash_server.run(work)
    assert op.said == ["one", "two", "two: host is waiting for the lock", "two"]


def test_standard_error_is_not_held_back_once_standard_output_has_been_cut_off():
    async def nothing(_):
        return b""

    async def work():
        scripts = ScriptSequence("host", calls("kernel", "kernel", "kernel", "kernel"), nothing)
        separator = re.search(rb"separator=(\S+)", scripts.text)[1] + b"\n"
        output = await scripts.follow(nothing, print)
        async with asyncio.timeout(5):
            for _ in range(3):
                await scripts.keep_pace(separator)
        return output, scripts.has_more

    assert asyncio.run(work()) == (b"", True)


def test_scripts_whose_output_is_needed_take_the_others_along(bash_server, bash_scripts, op, tmp_path):
    bash_scripts.update(write='echo "$word" >>file', read="cat file", count="wc -l <file")

    async def work(remote):
        async with batch.together(op, remote) as host:
            await batch.submit(host, "write", word="first")
            assert await asyncio.gather(host.run("read"), host.run("count")) == ["first\n", "1\n"]
            await batch.submit(host, "write", word="second")
            raise SlipwayError("decided here")

    with pytest.raises(SlipwayError, match="decided here"):
        bash_server.run(work)
    assert (len(bash_server.inputs), (tmp_path / "file").read_text()) == (2, "first\nsecond\n")
