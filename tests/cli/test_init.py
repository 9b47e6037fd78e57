"""`slipway init`, without the installation, which tests/test_package.py covers."""

import importlib.metadata
import json
import shutil
import subprocess
import sys
import zipfile

import pulumi
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from slipway import features
from slipway.cli.main import app
from slipway.cli.project import examples, origin
from slipway.components.machines import extras
from slipway.errors import SlipwayError
from slipway.lab.core import sdks
from slipway.settings.core.stackfile import StackFile
from slipway.settings.lab.facts import PASSPHRASE
from tests.support.project import ROOT


def init(folder, *arguments):
    return CliRunner().invoke(app, ["init", str(folder), "--no-install", *arguments], catch_exceptions=False).output


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("examples/*.yaml")))
def test_an_example_is_valid_in_its_new_home(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    init(".", "--example", name)
    file = StackFile.load(tmp_path / "Pulumi.prod.yaml")
    assert file.read().errors == []
    extra = next((f"[{cloud}]" for cloud in ("azure", "hetzner", "lab", "metal") if cloud in file.sections), "")
    assert (tmp_path / "requirements.txt").read_text().startswith(f"slipway{extra} @ file://")


def test_the_default_project_previews_with_its_own_plugin(project):
    for name in ("Pulumi.yaml", "__main__.py"):
        (project.folder / name).unlink()
    shutil.rmtree(project.folder / "plugin")
    assert "slipway lab check" in init(project.folder)
    project.env["PULUMI_CONFIG_PASSPHRASE"] = PASSPHRASE
    project.run("pulumi", "stack", "init", "dev")
    project.run("pulumi", "config", "set", "--path", "backup.keep", "3")
    preview = project.run("pulumi", "preview")
    assert "+ Node cluster-worker-2" in preview.changes
    assert "Slipway does not read `project:backup`" in preview


@pytest.mark.parametrize("example", ["single-node", "own-program"])
@pytest.mark.parametrize(
    ("folder", "name"),
    [("shop", "shop"), ("my cluster: é", "my-cluster"), ("1.10", "1.10"), ("集群", "slipway"), ("x" * 120, "x" * 100)],
)
def test_the_project_is_named_after_its_folder_and_installs_with_pip(example, folder, name, tmp_path, monkeypatch):
    (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / folder)
    init(".", "--example", example)
    written = YAML(typ="safe", pure=True).load(tmp_path / folder / "Pulumi.yaml")
    assert (written["name"], written["runtime"]["options"]["toolchain"]) == (name, "pip")


def test_nothing_is_overwritten_and_a_run_can_be_repeated(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    (tmp_path / "__main__.py").write_text("mine")
    with pytest.raises(SlipwayError, match="has __main__.py already"):
        init(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {".gitignore": "mine", "__main__.py": "mine"}
    with pytest.raises(SlipwayError, match="is not a folder"):
        init(tmp_path / "__main__.py/below")

    (tmp_path / "__main__.py").unlink()
    init(tmp_path)
    init(tmp_path)
    assert (tmp_path / ".gitignore").read_text() == "mine\n" + (ROOT / ".gitignore").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--example", "metall"], "did you mean metal"), (["--stack", "../x"], "is not a stack's name")],
)
def test_bad_arguments_write_nothing(tmp_path, arguments, message):
    with pytest.raises(SlipwayError, match=message):
        init(tmp_path / "new", *arguments)
    assert not (tmp_path / "new").exists()


def test_a_program_brings_its_own_requirements(tmp_path):
    init(tmp_path, "--example", "own-program", "--github")
    assert (tmp_path / ".github/workflows/slipway-review.yml").is_file()
    assert "pulumi-hcloud" in (tmp_path / "requirements.txt").read_text().splitlines()[1]
    assert (tmp_path / examples.PLUGIN).stat().st_mode & 0o100


def test_the_workflows_and_the_next_steps_fit_the_project(tmp_path):
    said = init(tmp_path, "--example", "metal", "--stack", "west", "--github")
    assert ["|| 'west'" in file.read_text() for file in tmp_path.glob(".github/workflows/*")] == [True] * 3
    assert "requirements.txt names a folder on this computer" in said
    assert "pulumi stack init west\n  pulumi config set --secret" in said


def test_a_project_asks_for_the_commit_or_the_very_files_that_wrote_it(tmp_path, monkeypatch):
    about = tmp_path / "slipway-1.2.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: slipway\nVersion: 1.2\n")
    (tmp_path / "a.py").write_text("a = 1")
    (about / "RECORD").write_text(f"a.py,sha256=x,5\na.pyc,,\n../bin/slipway,,\n{about.name}/METADATA,,\n")
    monkeypatch.setattr(importlib.metadata, "distribution", lambda _: importlib.metadata.PathDistribution(about))
    line, files = origin.requirement(["azure"])
    assert line == "./wheels/slipway-1.2-py3-none-any.whl[azure]"
    (tmp_path / "wheel").write_bytes(*files.values())
    assert zipfile.ZipFile(tmp_path / "wheel").namelist() == ["a.py", f"{about.name}/METADATA", f"{about.name}/RECORD"]

    source = {"url": "ssh://git@example.net/s.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (about / "direct_url.json").write_text(json.dumps(source))
    assert origin.requirement([]) == ("slipway @ git+ssh://git@example.net/s.git@abc", {})


def test_deferring_plugins_keeps_versions_and_leaves_an_installers_cache_alone(tmp_path):
    for name in ("pulumi_new", "pulumi_old"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    (cached := tmp_path / "cached").write_text('{"resource": true, "version": "1.0.0"}')
    (tmp_path / "pulumi_new/pulumi-plugin.json").hardlink_to(cached)
    sdks.defer_plugins(tmp_path)
    found = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("*/pulumi-plugin.json"))]
    assert found == [{"resource": False, "version": "1.0.0"}, {"resource": False}]
    assert "true" in cached.read_text()


@pytest.mark.parametrize("extra", features.SDKS)
def test_a_missing_sdk_names_its_extra(extra, monkeypatch):
    extras.require(extra)
    monkeypatch.setitem(sys.modules, features.SDKS[extra], None)
    monkeypatch.delitem(sys.modules, f"slipway.components.machines.{extra}", raising=False)
    with pytest.raises(pulumi.RunError, match=rf"Write slipway\[{extra}\] in requirements.txt"):
        importlib.import_module(f"slipway.components.machines.{extra}")


def test_init_from_the_projects_own_environment_makes_no_second_one(tmp_path, monkeypatch):
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/pip").touch()
    ran = []
    monkeypatch.setattr(sys, "prefix", str(tmp_path / ".venv"))
    monkeypatch.setattr(
        subprocess, "run", lambda words, **_: ran.append(words) or subprocess.CompletedProcess(words, 0)
    )
    result = CliRunner().invoke(app, ["init", str(tmp_path), "--example", "single-node"])
    assert "Adding what this example needs to .venv" in result.output
    assert [words[1:3] for words in ran] == [["-m", "pip"], ["setup"]]
