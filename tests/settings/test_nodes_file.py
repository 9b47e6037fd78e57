"""`slipway:nodes` as the path of a file."""

import json

import pytest

from slipway.settings.core.base import InvalidSettingsError
from slipway.settings.core.stackfile import StackFile

CLUSTER = {"version": "1.34.3", "podCidr": "10.128.0.0/13"}
ONE = "cp-1: {role: control-plane, address: 192.0.2.11}\n"


@pytest.fixture
def load(tmp_path):
    """The working directory is not the project's."""
    (tmp_path / "Pulumi.yaml").write_text("name: slipway\n")

    def run(text, nodes="nodes.yaml"):
        (tmp_path / "nodes.yaml").write_text(text)
        file = tmp_path / "Pulumi.prod.yaml"
        file.write_text(json.dumps({"config": {"slipway:cluster": CLUSTER, "slipway:nodes": nodes}}))
        return StackFile.load(file)

    return run


def pinned(count):
    nodes = {
        f"worker-{n}": {"address": f"198.18.{n // 250}.{n % 250 + 1}", "ssh": {"hostKey": f"ssh-ed25519 AAAA{n:064}"}}
        for n in range(count)
    }
    nodes["worker-0"]["role"] = "control-plane"
    return nodes


def test_a_thousand_pinned_nodes_fit_once_they_are_in_the_file_that_the_error_advises(load):
    inline, moved = load("", pinned(1000)), load(json.dumps(pinned(1000)))
    (error,) = inline.size_issues
    assert not error.warning
    assert "write `slipway:nodes: nodes.yaml`" in error.message
    assert moved.size_issues == []
    assert moved.read().require() == inline.read().require()


def test_a_warning_comes_while_the_program_can_still_start(load):
    assert [issue.warning for issue in load("", pinned(750)).size_issues] == [True]


def test_the_program_reads_the_file_that_pulumi_names(load, tmp_path):
    (tmp_path / "other.yml").write_text(ONE.replace("cp-1", "cp-2"))
    for name, nodes in {"nodes.yaml": ["cp-1"], "other.yml": ["cp-2"]}.items():
        handed = {"cluster": json.dumps(CLUSTER), "nodes": name}
        assert list(load(ONE).read_decrypted(handed, []).require().nodes) == nodes


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "nodes: nodes.yaml must hold a map of nodes"),
        ("- cp-1\n", "nodes: nodes.yaml must hold a map of nodes"),
        (f"slipway:nodes:\n  {ONE}", "must hold only the entries"),
        (ONE + ONE, "nodes.cp-1: is there twice"),
        (ONE + "w: {adress: 192.0.2.12}", "nodes.w.adress: unknown key"),
        (ONE + "w: {address: a, ssh: {sudoPassword: {secure: 'v1:a:b'}}}", "where Pulumi decrypts nothing"),
    ],
)
def test_a_mistake_in_it_is_named(load, text, error):
    assert any(error in str(each) for each in load(text).read().errors)


def test_a_missing_file_is_named(load):
    with pytest.raises(InvalidSettingsError, match=r"cannot read \S+other.yaml: No such file"):
        load(ONE, "other.yaml")
