"""What commands say when something is wrong or left out."""

import pytest
from typer.testing import CliRunner

from slipway.cli import stacks
from slipway.cli.deployed import Deployed
from slipway.cli.main import app
from slipway.contract.kubeadm import Access, Login
from slipway.errors import SlipwayError
from slipway.provider.runtime.handler import Session
from slipway.settings.core import loader
from slipway.settings.ssh import Ssh
from tests.support.project import ROOT


def validate(*arguments):
    return CliRunner().invoke(app, ["validate", *arguments])


def test_validate_finds_the_stacks_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "no Pulumi project here" in str(validate().exception)
    (tmp_path / "Pulumi.yaml").write_text("name: clusters\nruntime: python\n")
    (tmp_path / "Pulumi.dev.yaml").write_text((ROOT / "Pulumi.dev.yaml").read_text())
    assert validate().output.startswith("Pulumi.dev.yaml is valid")

    (tmp_path / "Pulumi.prod.yaml").write_text("config:\n  slipway:cluster: {version: 1.30}\n")
    monkeypatch.setattr(stacks, "selected_stack", lambda: "team/clusters/prod")
    assert "Pulumi.prod.yaml has 2 errors." in validate().output
    assert validate("--stack", "dev").exit_code == 0
    assert validate("Pulumi.dev.yaml", "--stack", "prod").exit_code == 2


def test_an_unknown_key_lists_the_known_ones_only_if_they_are_few():
    issues = loader.read({"cluster": {"version": "1.34.3", "zzz": 1, "proxy": {"zzz": 1}}}).issues
    assert {str(issue) for issue in issues if "zzz" in issue.path} == {
        "cluster.zzz: unknown key; docs/reference/settings.md#cluster and `slipway schema` list the keys",
        "cluster.proxy.zzz: unknown key; the keys here are http, https, noProxy",
    }


@pytest.mark.parametrize(
    ("printed", "remedy"),
    [
        ("error: no", "See `slipway logs w-1`, fix the cause, and run this command again."),
        ("error: no\nnext: See `journalctl -u containerd` there.", "See `slipway logs w-1 containerd`."),
        ("error: no\nnext: Run `pulumi up --refresh`.", "Run `pulumi up --refresh`."),
    ],
)
def test_a_commands_error_advises_that_command_and_says_how_to_read_the_log(world, printed, remedy):
    access = Access(login=Login(address="127.0.0.1", port=world["w-1"].port))
    world.faults["clock w-1"] = lambda _: printed
    with pytest.raises(SlipwayError) as failure:
        Deployed([], Session()).run(
            lambda op: op.remote("w-1", access).run("clock"), Ssh(private_key=world.private_key)
        )
    assert failure.value.remedy == remedy
