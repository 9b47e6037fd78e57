"""The feature table, and the layering that it makes possible."""

import ast
import dataclasses
import pathlib
import re
import subprocess
import sys
import tomllib

import pytest
import typer.main
import typer.testing

from slipway import components, features
from slipway.cli.main import app
from slipway.cli.project import commands
from slipway.lab.core import conda, sdks
from slipway.settings.core import introspection, loader
from slipway.settings.stack import Settings

ROOT = pathlib.Path(__file__).parents[1]
CLOUDS = [cloud.section for cloud in features.CLOUDS]
MAY_NAME_A_CLOUD = {
    "slipway/features.py": "the table",
    "slipway/settings/stack.py": "the cloud's section in the root model",
    "components/__init__.py": "the public classes, for type checkers",
    "slipway/settings/cilium/value_validation.py": "a key of Cilium's chart",
    "slipway/cli/importing/": "the Terraform configurations, which were written for those clouds",
    "slipway/lab/fakes/icp/": "the fake of ICP's installer, which checks those rules",
    "slipway/lab/fakes/plugins/": "the fakes of the clouds' Pulumi plugins",
}


def clouds_named(source):
    """Attributes, imports, keywords and lone strings count. Prose does not."""
    words = set()
    for node in ast.walk(ast.parse(source)):
        for name in ("attr", "id", "arg", "module", "name", "value"):
            if isinstance(text := getattr(node, name, None), str) and " " not in text:
                words |= set(re.split(r"[\W_]+", text))
    return words & {*CLOUDS}


def loaded_by(code):
    program = f"import sys\n{code}\nprint(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).splitlines()[-1].split()


@pytest.mark.parametrize("source", ["settings.metal", "from a.azure import b", "'metal' in sections", "f(azure=1)"])
def test_the_search_for_a_clouds_name_finds_it(source):
    assert clouds_named(source)


def test_shared_code_names_no_cloud():
    named = {}
    for file in {path.resolve() for folder in ("slipway", "components") for path in (ROOT / folder).rglob("*.py")}:
        name = file.relative_to(ROOT.resolve()).as_posix()
        own = set(name.removesuffix(".py").split("/"))
        if not name.startswith((*MAY_NAME_A_CLOUD, "examples/")):
            named[name] = clouds_named(file.read_text()) - own
    assert {name: clouds for name, clouds in named.items() if clouds} == {}


@pytest.mark.parametrize("row", features.ALL, ids=lambda row: row.section)
def test_a_row_names_a_section_and_code_that_exists(row):
    assert row.section in introspection.fields(Settings)
    for value in vars(row).values():
        assert not isinstance(value, features.Lazy) or value.load()
    assert [getattr(components, name).__name__ for name in row.components] == list(row.components)


def test_type_checkers_see_every_public_component():
    typed = re.findall(r"import (\w+) as \1$", (ROOT / "components/__init__.py").read_text(), re.MULTILINE)
    assert sorted(typed) == sorted(name for row in features.ALL for name in row.components)


def test_every_source_of_machines_is_an_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {row.section for row in features.MACHINE_SOURCES} <= extras.keys()
    assert "rattler" not in (ROOT / "requirements.txt").read_text()
    assert f"py-rattler=={conda.RATTLER_VERSION}\n" in (ROOT / "requirements-dev.txt").read_text()


@pytest.mark.parametrize(("offline", "edits"), [("", 0), ("0", 0), ("1", 1)])
def test_setup_edits_the_installed_sdks_only_offline(offline, edits, monkeypatch):
    calls = []
    monkeypatch.setenv("SLIPWAY_OFFLINE", offline)
    monkeypatch.setattr("shutil.which", lambda name, **_: f"/usr/bin/{name}")
    monkeypatch.setattr(sdks, "defer_plugins", lambda: calls.append("defer"))
    commands.setup()
    assert len(calls) == edits


def test_shared_validation_follows_the_row(monkeypatch):
    """The row of a cloud that has no code of its own decides what the shared checks say."""
    sections = {
        "cluster": {"version": "1.34.3", "localProxy": False},
        "azure": {"location": "somewhere", "allowedNetworks": ["203.0.113.7/32"]},
        "pools": {"cp": {"role": "control-plane", "count": 3}, "work": {"count": 1}},
    }

    def issues(**capabilities):
        bare = dataclasses.replace(features.CLOUDS[1], validator=None, place="in {0.location}", **capabilities)
        for table in ("CLOUDS", "MACHINE_SOURCES", "ALL"):
            monkeypatch.setattr(features, table, (bare,))
        result = loader.read(sections)
        monkeypatch.undo()
        return [issue.path for issue in result.issues]

    assert issues() == []
    assert issues(supplies_endpoint=lambda settings: False) == [("cluster", "localProxy")]


def test_validate_loads_neither_the_lab_nor_another_command():
    modules = loaded_by("from slipway.cli.main import app\napp(['validate', 'Pulumi.dev.yaml'], standalone_mode=False)")
    assert "slipway.cli.validate" in modules
    assert [name for name in modules if re.match(r"slipway\.(lab|provider|components|cli\.status)|pulumi", name)] == []


def test_the_help_names_the_labs_commands_without_loading_it():
    modules = loaded_by("from slipway.cli.main import app\napp(['--help'], standalone_mode=False)")
    assert "slipway.cli.backup" in modules
    assert [name for name in modules if name.startswith("slipway.lab")] == []
    shown, group = typer.testing.CliRunner().invoke(app, ["--help"]).output, typer.main.get_command(app)
    for name in ("lab", "rehearse"):
        assert group.commands[name].help.partition(".")[0] in " ".join(shown.replace("│", " ").split())


def test_only_the_labs_own_commands_and_resources_load_it():
    modules = loaded_by(
        "import typer.main, slipway.components.stack, slipway.cli.importing.writer\n"
        "from slipway.cli.main import app\n"
        "from slipway.components import LabMachines\n"
        "commands = typer.main.get_command(app).commands\n"
        "[commands[name] for name in commands if name not in ('lab', 'rehearse')]"
    )
    assert "slipway.cli.backup" in modules
    assert [name for name in modules if name.startswith(("slipway.lab", "rattler"))] == []


def test_importing_slipway_leaves_the_process_alone():
    assert "slipway.process" in loaded_by(
        "import gc, warnings\n"
        "before = gc.get_threshold()\n"
        "import slipway.cli.main, slipway.plugin, slipway.components.configuration\n"
        "assert gc.get_threshold() == before and gc.isenabled() and not gc.get_freeze_count()\n"
        "assert 'asyncssh' not in repr(warnings.filters)\n"
        "slipway.process.configure()\n"
        "assert gc.get_threshold() != before and 'asyncssh' in repr(warnings.filters)"
    )
