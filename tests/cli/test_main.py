"""The command line as a whole."""

import json
import os
import re
import subprocess
import sys
import tomllib

import pytest
import typer.main
from typer.testing import CliRunner

from slipway.cli.main import app
from tests.support.project import ROOT


def run(*arguments, **env):
    return CliRunner().invoke(app, list(arguments), env=env, prog_name="slipway")


def commands(command=None, path="slipway"):
    command = command or typer.main.get_command(app)
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def test_the_version_is_the_projects():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run("--version").output == f"slipway {version}\n"


def test_validate_names_each_secret_that_is_still_a_placeholder(tmp_path):
    text = (ROOT / "examples/metal.yaml").read_text().replace("replace-me", "v1:stored", 1)
    (tmp_path / "stack.yaml").write_text(text)
    result = run("validate", str(tmp_path / "stack.yaml"))
    assert (result.exit_code, re.findall(r"warning: (\S+): is a placeholder", result.output)) == (
        0,
        ["metal.bgpPassword"],
    )


def test_schema_prints_json():
    assert "slipway:nodes" in json.loads(run("schema").output)["properties"]["config"]["properties"]


def test_every_command_and_parameter_has_help():
    helps = {path: command.help for path, command in commands()}
    helps |= {f"{path} {each.name}": each.help for path, command in commands() for each in command.params}
    assert [name for name, text in helps.items() if not text] == []
    assert "--example" in run("init", "-h", NO_COLOR="1", COLUMNS="200").output.replace("\x1b[1m", "")


@pytest.mark.parametrize(
    ("line", "words"),
    [("slipway va", ["validate"]), ("slipway lab sh", ["shell"]), ("slipway init x --example sin", ["single-node"])],
)
def test_bash_completes(line, words):
    place = str(len(line.split()) - 1)
    assert run(_SLIPWAY_COMPLETE="complete_bash", COMP_WORDS=line, COMP_CWORD=place).output.split() == words


def test_no_color_holds_even_where_colour_is_forced():
    def colours(**env):
        env |= {"PATH": os.environ["PATH"], "TERM": "xterm", "FORCE_COLOR": "1"}
        command = [sys.executable, "-c", "from slipway.cli.main import main; main()", "--help"]
        shown = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, check=True).stdout
        return re.findall(r"\x1b\[(?:\d+;)*[349]\d[;m]", shown)

    assert colours()
    assert colours(NO_COLOR="1") == []
