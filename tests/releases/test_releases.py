"""What each release stored still opens, with nothing to replace. A release's folder is never recorded again."""

import base64
import json
import pathlib
import shutil
from datetime import UTC, datetime
from importlib import metadata

import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from slipway.cli import main
from slipway.provider.kubeadm.backup import archive
from tests.e2e import hardened
from tests.releases.record import WORD
from tests.support.kube import Kube
from tests.support.servers import own_servers

RELEASES = sorted(path.parent for path in pathlib.Path(__file__).parent.glob("*/state.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def test_this_release_is_recorded():
    assert metadata.version("slipway") in [folder.name for folder in RELEASES]


@each_release
def test_its_stack_previews_with_no_change_but_its_hardening(project, release):
    shutil.copy(release / project.file.name, project.file)
    project.config = YAML(typ="safe", pure=True).load(project.file)["config"]
    project.pulumi("stack", "import", "--file", release / "state.json")
    stored = json.loads((release / "state.json").read_text())["deployment"]["resources"]
    (cluster,) = (each for each in stored if each["type"] == "slipway:index:Cluster")

    # The kubeconfig in the state grows old, and its renewal is an update.
    left = datetime.fromisoformat(cluster["outputs"]["kubeconfigExpires"]) - datetime.now(UTC)
    nodes = {f"~ Node {each['urn'].rpartition('::')[2]}" for each in stored if each["type"] == "slipway:index:Node"}
    changes = project.preview().changes - {
        "+ NetworkCheck cluster",
        "+ DestroyCheck cluster",
        "+ ClusterDns cluster",
        "+ PolicyEnforcement cluster",
    }  # which 0.1.0 did not have
    # test_graphs.py shows that the hardening is all that updates a Node.
    is_hardened = cluster["inputs"]["settings"].get("hardened")
    assert is_hardened or nodes <= changes
    assert changes <= (set() if is_hardened and left.days > 100 else {"~ Cluster cluster"}) | (
        set() if is_hardened else nodes
    )
    assert "client-key-data" in project.outputs()["kubeconfig"]


@each_release
def test_its_archive_is_sound_and_no_stack_is_needed_to_tell(release, monkeypatch):
    monkeypatch.chdir(release)
    monkeypatch.setenv("PATH", "")
    result = CliRunner().invoke(main.app, ["restore", "backup.age", "--identity", "backup-key.txt", "--verify-only"])
    assert (result.exit_code, result.output.partition(":")[0]) == (0, "The archive is sound")


@pytest.mark.lab
@pytest.mark.slow
@each_release
def test_its_archive_restores(project, release, tmp_path):
    saved, key = release / "backup.age", release / "backup-key.txt"
    version = archive.unpack(saved, key, tmp_path / "plain").version
    with own_servers(version) as servers:
        servers.add("cp-1", "worker-1")
        project.config = servers.stack(project, version, ["cp-1", "worker-1"])
        project.slipway("restore", saved, "--identity", key, "--yes")
        assert base64.b64decode(Kube(project).get("secret", "saved")["data"]["word"]).decode() == WORD
        report = json.loads(project.slipway("status", "--wait", "--json").stdout)
        assert [node["name"] for node in report["nodes"]] == ["cp-1", "worker-1"]
        project.assert_settled()
        hardened.check_host(servers["cp-1"], control_plane=True)
        hardened.check_logs(Kube(project))
