"""What holds for the files of every tool: nothing is lost in silence, secrets are encrypted, and nothing crashes."""

import contextlib
import copy
import json
import random
import re
import shutil

import pytest

from slipway import yamlio
from slipway.cli.importing import tools
from slipway.errors import SlipwayError
from slipway.settings.core.base import dotted
from tests.support.project import ROOT

EXAMPLES = ROOT / "examples/import"
# Each file that is edited, and the path to import.
FILES = {
    "kubespray/group_vars/k8s_cluster/cluster.yml": "kubespray",
    "kubespray/host_vars/gpu-1.yml": "kubespray",
    "k0sctl.yaml": "k0sctl.yaml",
    "hetzner-k3s.yaml": "hetzner-k3s.yaml",
    "kubeone/kubeone.yaml": "kubeone",
    "kubeone/tf.json": "kubeone",
}


def places(value, path=()):
    yield path, value
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from places(item, (*path, key))


@pytest.fixture(params=FILES)
def edited(request, tmp_path):
    """The places of an example's file, and a function that changes one and returns the path to import."""
    shutil.copytree(EXAMPLES, tmp_path / "in")
    file = tmp_path / "in" / request.param
    original = yamlio.load(file.read_text())

    def edit(path, value):
        holder = document = copy.deepcopy(original)
        for key in path[:-1]:
            holder = holder[key]
        holder[path[-1]] = value
        file.write_text(json.dumps(document))
        return tmp_path / "in" / FILES[request.param]

    # Terraform's own wrapping of an output, and the keys by which a file is recognised, are no settings.
    wrapped = file.name == "tf.json"
    found = [(path, value) for path, value in places(original) if not wrapped or path[1:2] == ("value",)]
    return [each for each in found if each[0] not in (("apiVersion",), ("kind",))], edit


def is_listed(result, path):
    name = dotted(path).replace(".value.", ".", 1) if str(path[0]).startswith("kubeone_") else dotted(path)
    listed = [each.partition(" of ")[0] for names in result.left_out for each in names.split(", ")]
    return any(re.match(rf"{re.escape(each)}($|[.\[])", name) for each in listed)


def test_a_key_that_the_import_has_never_seen_is_in_the_file_or_listed(edited, tmp_path):
    found, edit = edited
    for path in ((*path, "planted") for path, value in found if isinstance(value, dict)):
        result = tools.read([edit(path, "x")], tmp_path)
        assert "planted" in str(result.sections) or is_listed(result, path), path


def test_each_value_shapes_the_file_or_is_listed(edited, tmp_path):
    found, edit = edited
    for path, value in found:
        if not isinstance(value, dict | list):
            before = tools.read([edit(path, value)], tmp_path)
            others = (
                [not value]
                if isinstance(value, bool)
                else [value + 7, value - 7]
                if isinstance(value, int)
                else ["planted"]
            )
            afters = (tools.read([edit(path, other)], tmp_path) for other in others)
            assert any(after.sections != before.sections or is_listed(after, path) for after in afters), path


def test_no_value_of_a_wrong_type_gives_a_traceback_or_an_error_that_is_not_announced(edited, imported):
    found, edit = edited
    chance = random.Random(1)
    wrong = [None, "", "a\n#b: 'c", 0, 1.5, True, [], [None], [["a"]], [{"a": 1}], {}, {"a": None}, {"a": {"b": []}}]
    for path, _ in chance.sample(found[1:], min(len(found) - 1, 15)):
        with contextlib.suppress(SlipwayError):
            assert isinstance(imported(edit(path, chance.choice(wrong))).errors, list)


def test_secrets_are_encrypted_and_pulumi_reads_the_commented_file(project):
    stack = f"organization/{yamlio.load((project.folder / 'Pulumi.yaml').read_text())['name']}/new"
    result = project.run("slipway", "import", EXAMPLES / "k0sctl.yaml", "--output", "Pulumi.new.yaml", "--stack", stack)
    assert "Stored as Pulumi secrets: charts.database.password charts.database.values.auth.password" in result
    written = (project.folder / "Pulumi.new.yaml").read_text()
    assert "-password" not in written + result.text + project.stored_text()
    assert "# Not carried over:" in written
    config = json.loads(project.run("pulumi", "config", "--json", "--show-secrets", "--stack", "new").stdout)
    assert (
        config["slipway:charts"]["objectValue"]["database"]["values"]["auth"]["password"] == "example-database-password"
    )


@pytest.mark.parametrize("name", ["kubespray", "kubeone"])
def test_no_password_of_an_example_is_written_in_plain(imported, name):
    result = imported(EXAMPLES / name)
    assert result.report.count("pulumi config set --secret") == 2
    assert "-password" not in result.file.read_text() + result.report


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"in/a.yaml": "a: 1"}, "no file describes a cluster"),
        (
            {"in/a.ini": "[kube_control_plane]", "in/b.yml": "kube_control_plane:"},
            "several files that could be meant: a.ini, b.yml",
        ),
        ({"in/k0sctl.yaml": "apiVersion: k0sctl.k0sproject.io/v1beta1\nspec: [\n"}, "k0sctl.yaml is not valid YAML"),
    ],
)
def test_a_folder_must_hold_one_cluster(imported, tmp_path, files, message):
    (tmp_path / "in").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(SlipwayError, match=message):
        imported("in")


def test_terraforms_files_are_left_to_its_import_and_module_chooses_a_tool(imported, tmp_path):
    assert tools.read([ROOT / "examples/terraform/metal.tfvars"], tmp_path) is None
    with pytest.raises(SlipwayError, match="not a file that the import knows"):
        imported({"values.yaml": "a: 1"})
    with pytest.raises(SlipwayError, match="takes one KubeOneCluster"):
        imported("values.yaml", module="KubeOne")


def test_a_login_in_a_url_moves_to_its_own_keys(imported):
    url = "https://me:plan%74ed@example.net"
    mirrors = {"containerd_registries_mirrors": [{"prefix": "docker.io", "mirrors": [{"host": url}]}]}
    kubespray = imported({"hosts.ini": "[kube_control_plane]\na", "group_vars/all.yml": json.dumps(mirrors)})
    mirror = kubespray["cluster"]["mirrors"]["registries"]["docker.io"]
    releases = [{"chart": "app", "repoURL": url, "version": "1.0.0"}]
    kubeone = imported({"kubeone.yaml": json.dumps({"kind": "KubeOneCluster", "helmReleases": releases})})
    chart = kubeone["charts"]["app"]
    assert mirror["url"] == chart["repository"] == "https://example.net"
    assert (mirror["username"], mirror["password"]) == (chart["username"], chart["password"])
    assert (chart["username"], chart["password"]) == ("me", {"secure": "replace-me"})
    assert kubeone.imported.sections["charts"]["app"]["password"] == "planted"
