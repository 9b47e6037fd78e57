"""Scripts say what they wait for, and SLIPWAY_TIMEOUT_SCALE reaches every wait. A real bash runs behind SSH."""

import dataclasses
import pathlib
import re
import subprocess

import pytest

from slipway.errors import SlipwayError
from slipway.host import files as host_files
from slipway.host import retry, shell, wait_status
from slipway.host.files import kubeadm_config
from slipway.host.remote import BEGIN
from slipway.settings.cluster import Cluster
from tests.support.project import eventually

pytestmark = pytest.mark.host
SCRIPTS = pathlib.Path(shell.__file__).parent / "scripts"
FIXED_WAIT = re.compile(
    r"""(?<![\w-])timeout\ (--kill-after[ =]\S+\ )?"?\d
    | flock\b.*\ (-w|--wait|--timeout)[ =]"?\d
    | --(max-time|speed-time|[a-z-]*timeout)[ =]"?\d
    | SECONDS\ *(\+|<|>)=?\ *\d
    | \bsleep\ \d\d""",
    re.VERBOSE,
)
# A machine runs these by itself, or Pulumi's command plugin does, so no scale reaches them.
NOT_RUN_BY_THE_PROVIDER = re.compile(r"azure-|user-data|icp|approve-kubelets|follow-control-planes")


def fixed_waits(text):
    lines = (line for line in text.splitlines() if not line.lstrip().startswith("#") and "# not scaled: " not in line)
    return [line for line in lines if FIXED_WAIT.search(line)]


def test_no_script_has_a_wait_that_ignores_the_scale():
    names = {str(path.relative_to(SCRIPTS)) for path in SCRIPTS.rglob("*.sh")}
    found = {name: fixed_waits((SCRIPTS / name).read_text()) for name in names}
    assert len(found) > 50
    assert {name: lines for name, lines in found.items() if lines and not NOT_RUN_BY_THE_PROVIDER.search(name)} == {}


@pytest.mark.parametrize(
    "line",
    [
        "timeout {} cloud-init status",
        "A=b timeout --kill-after 10 {} hook",
        "flock -w {} 9",
        "curl --max-time {} url",
        "kubectl --request-timeout={}s get",
        "deadline=$((SECONDS + {}))",
        "sleep {}",
    ],
)
def test_a_fixed_wait_is_recognised(line):
    assert fixed_waits(line.format(60))
    assert not fixed_waits(line.format('"$(scaled 60)"'))


@pytest.fixture
def script(bash_scripts):
    """Makes the scripts `test` and `packages` this text."""
    return lambda text: bash_scripts.update(test=text, packages=text)


@pytest.fixture
def over_ssh(bash_server):
    """Runs the script. `show` gets the status texts."""

    def run(show=print, name="test", limit=30):
        async def shown(text):
            show(text)

        return bash_server.run(lambda remote: dataclasses.replace(remote, show_wait=shown).run(name, limit=limit))

    return run


@pytest.mark.parametrize("lock", ["", "exclusive"])
def test_a_wait_shows_while_the_script_runs_and_is_no_part_of_its_failure(script, over_ssh, tmp_path, lock):
    script(f'{lock}\nuntil [[ -e seen ]]; do waiting "for a file"; sleep 0.02; done\nwaited\necho why >&2; false')
    shown = []
    with pytest.raises(SlipwayError) as failure:
        over_ssh(lambda text: (shown.append(text), (tmp_path / "seen").touch()))
    assert shown == ["waiting for a file", ""]
    assert failure.value.cause == "why"


def test_a_long_wait_is_shown_again_and_ends_with_the_script(script, over_ssh, tmp_path, monkeypatch):
    monkeypatch.setattr(wait_status, "REMINDER_SECONDS", 0.1)
    script('waiting "for a file"; within 20 test -e seen')
    shown = []
    over_ssh(lambda text: (shown.append(text), "so far" in text and (tmp_path / "seen").touch()))
    assert re.fullmatch(r"waiting for a file \(\d+ s so far\)", shown[1])
    assert shown[-1] == ""


def test_much_output_on_both_streams_arrives_whole(script, over_ssh):
    script("seq 600000 >&2; seq 600000; waiting 'for nothing'")
    assert over_ssh().split() == [str(number) for number in range(1, 600001)]


def test_a_download_that_runs_out_of_time_in_a_wait_does_not_blame_the_mirror(script, over_ssh):
    script('exclusive; waiting "for the package lock"; sleep 20')
    with pytest.raises(SlipwayError, match="its time ran out while it waited for the package lock"):
        over_ssh(name="packages", limit=2)


def test_a_script_says_that_it_waits_for_an_earlier_one(script, over_ssh, tmp_path):
    script("exclusive")
    shown = []
    hold = ["flock", tmp_path / "lock", "sh", "-c", "echo held; cat"]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as earlier:
        earlier.stdout.readline()
        over_ssh(lambda text: (shown.append(text), earlier.stdin.close()))
    assert shown == ["waiting for an earlier step to end", ""]


def test_a_script_that_begins_to_wait_after_its_connection_dropped_runs_to_its_end(script, tmp_path):
    script('exclusive; touch began; within 20 test -e dropped; waiting "for a file"; waited; touch ended')
    command = ["bash", "-c", shell.compose("test", {}), "bash", BEGIN.strip()]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as orphan:
        eventually((tmp_path / "began").exists, 20, 0.02)
        orphan.stderr.close()
        (tmp_path / "dropped").touch()
    assert (orphan.returncode, (tmp_path / "ended").exists()) == (0, True)


@pytest.mark.parametrize(("scale", "seconds"), [("", 60), ("0.02", 60), ("2.5", 150), (" 3 ", 180)])
def test_the_scale_stretches_a_scripts_waits_and_never_shortens_them(script, over_ssh, monkeypatch, scale, seconds):
    monkeypatch.setenv("SLIPWAY_TIMEOUT_SCALE", scale)
    script("scaled 60")
    assert int(over_ssh()) == seconds


def test_the_scale_stretches_within_and_the_outer_limit(script, over_ssh, monkeypatch):
    monkeypatch.setenv("SLIPWAY_TIMEOUT_SCALE", "30")
    script("late() { ((SECONDS > 2)); }; within 1 late; echo done")
    assert over_ssh(limit=1) == "done\n"


def test_the_scale_reaches_kubeadm_and_nothing_that_is_stored(monkeypatch):
    patches = {"joinConfiguration": {"timeouts": {"discovery": "7s"}}}
    settings = Cluster.model_validate({"version": "1.34.3", "kubeadmPatches": patches})
    config = kubeadm_config.Configuration(settings, "192.0.2.5:6443", None, "n", "192.0.2.1")

    def stored():
        return (
            host_files.host(settings),
            host_files.renewal(settings),
            config.unattended_join("t", "h"),
            config.init()[1:],
        )

    before = stored()
    assert "timeouts" not in config.init()[0]
    monkeypatch.setenv("SLIPWAY_TIMEOUT_SCALE", "3")
    assert stored() == before
    join = config.join("t", control_plane=False)
    assert {each["timeouts"]["kubeletHealthCheck"] for each in (config.init()[0], join, config.upgrade())} == {"720s"}
    assert join["timeouts"]["discovery"] == "7s"


@pytest.mark.parametrize("value", ["fast", "3x", "1,5", "0", "-1", "nan", "inf", "1e9"])
def test_a_bad_scale_is_named(monkeypatch, value):
    monkeypatch.setenv("SLIPWAY_TIMEOUT_SCALE", value)
    with pytest.raises(SlipwayError, match=f"SLIPWAY_TIMEOUT_SCALE is '{value}', which is not a number above 0"):
        retry.scaled(1)
