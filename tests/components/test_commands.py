"""Commands are declared under mocks. A local script's inputs are then run as the plugin runs them."""

import json
import os
import subprocess

import pytest
from pulumi.runtime import rpc

from slipway.components.commands import Hop, local_script, remote_script
from slipway.components.configuration import SecretInput
from slipway.host import shell
from tests.support.icp import NASTY
from tests.support.mocks import declare, is_secret, revealed


def run(script, tmp_path, **options):
    inputs = declare(lambda: local_script("hook", script, **options))["Command hook"].inputs
    assert is_secret(inputs["stdin"])
    return subprocess.run(
        [*inputs["interpreter"], inputs["create"]],
        input=rpc.unwrap_rpc_secret(inputs["stdin"]),
        env=os.environ | revealed(inputs["environment"]) | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )


def test_a_script_gets_its_text_and_private_files_that_then_vanish(tmp_path):
    odd = 'it\'s $HOME `id` \\n "é"\n*'
    script = 'cat\nstat -c %a "$CONFIG"\ncat "$CONFIG"\nprintf %s "$ODD"'
    done = run(script, tmp_path, environment={"ODD": odd}, files={"CONFIG": odd * 5000})
    assert (done.returncode, done.stdout) == (0, f"600\n{odd * 5001}\n")
    assert list(tmp_path.iterdir()) == []


def test_a_failure_is_passed_on_with_secrets_masked(tmp_path):
    done = run('set -x\n: "$KEY"\nexit 7', tmp_path, environment={"KEY": "a1b2"}, masked=["a1b2"], files={"F": "x"})
    assert (done.returncode, done.stdout + done.stderr) == (7, "+ : [secret]\n+ exit 7\n")
    assert list(tmp_path.iterdir()) == []


def test_a_failure_quotes_no_line_of_a_secret_script_or_variable(tmp_path):
    script = SecretInput('echo "$KEY" | tail -n 1\r\nlogin hunter2 (\r\n')
    done = run(script, tmp_path, environment={"KEY": SecretInput("first line\nsecond line")})
    assert (done.returncode, "syntax error" in done.stdout) == (2, True)
    assert not [text for text in ("hunter2", "second line") if text in done.stdout + done.stderr]


@pytest.mark.parametrize(("name", "word", "runs"), [("hook", "a", False), ("hook", "b", True), ("other", "a", True)])
def test_a_stored_local_command_does_not_run_again_because_a_value_is_now_a_secret(name, word, runs):
    stdin = revealed(declare(lambda: local_script("hook", "true"))["Command hook"].inputs["stdin"])
    stored = [json.dumps(["hook", {"SLIPWAY_SCRIPT": "true", "WORD": "a"}, stdin.splitlines()])]
    graph = declare(lambda: local_script(name, "true", environment={"WORD": SecretInput(word)}, untriggered=stored))
    command = graph[f"Command {name}"]
    assert ("triggers" in command.inputs, "environment" in command.request.ignoreChanges) == (runs, True)


def test_a_new_kubeconfig_runs_no_script_again_but_another_cluster_or_other_values_do():
    def compared(**edit):
        options = {"files": {"KUBECONFIG": "old"}, "files_of": "cluster-1", "rerun_on": "values"} | edit
        command = declare(lambda: local_script("hook", "true", **options))["Command hook"]
        return {key: each for key, each in revealed(command.inputs).items() if key not in command.request.ignoreChanges}

    assert compared() == compared(files={"KUBECONFIG": "new"})
    assert compared() not in (compared(files_of="cluster-2"), compared(rerun_on="other"), compared(masked=["key"]))


def test_a_remote_command_masks_more_secrets_without_running_again():
    def inputs(secrets):
        route = [Hop(host="h", port=22, user="u", host_key="k")]
        graph = declare(lambda: remote_script("step", "icp/hook", {"masks": ["known"]}, route=route, secrets=secrets))
        return revealed(graph["Command step"].inputs)

    more = inputs([SecretInput("line-one\nline-two"), "not-marked"])
    assert more["stdin"] == shell.compose("icp/hook", {"masks": ["line-one", "line-two", "known"]})
    assert more["triggers"] == inputs([])["triggers"]


def test_a_remote_command_gets_the_sudo_password_on_standard_input_without_running_again():
    def inputs(**more):
        route = [Hop(host="h", port=22, user="u", host_key="k")]
        return revealed(
            declare(lambda: remote_script("step", "icp/hook", {}, route=route, **more))["Command step"].inputs
        )

    given, plain = inputs(sudo_password="planted"), inputs()
    assert given["stdin"] == f"planted\n{plain['stdin']}"
    assert (given["create"], given["triggers"]) == (shell.as_root("bash -s", with_password=True), plain["triggers"])


STORED = {
    "commands": f"{NASTY}\nhook=b\n",
    "hook": "a",
    "empty": "",
    "none": [],
    "masks": [")", "a b", "'"],
    "on": True,
}


@pytest.mark.parametrize(
    "edit",
    [
        {},
        {"hook": "b"},
        {"commands": NASTY},
        {"empty": "x"},
        {"none": [""]},
        {"masks": [")"]},
        {"on": False},
        {"new": 1},
    ],
    ids=lambda edit: "".join(edit) or "unchanged",
)
def test_a_command_stored_without_triggers_gets_one_only_for_other_values(edit):
    stored = [shell.compose("icp/docker", STORED | edit), shell.compose("icp/hook", STORED)]
    route = [Hop(host="h", port=22, user="u", host_key="k")]
    graph = declare(lambda: remote_script("step", "icp/hook", STORED | edit, route=route, untriggered=stored))
    inputs = graph["Command step"].inputs
    assert is_secret(inputs["triggers"]) if edit else "triggers" not in inputs
