import json

import pytest

from slipway.settings.core import limits
from slipway.settings.core.stackfile import StackFile
from tests.support.project import ROOT


@pytest.mark.parametrize("name", ["air-gapped", "own-servers", "single-node"])
def test_an_example_is_free_of_faults_and_previews_its_nodes(project, name):
    file = StackFile.load(ROOT / "examples" / f"{name}.yaml")
    assert file.read().issues == []
    project.config = file.sections
    assert {f"+ Node cluster-{node}" for node in file.sections["nodes"]} <= project.preview().changes


@pytest.mark.parametrize("letter", ["x", "&", "é", '"'])
def test_validate_takes_settings_as_large_as_pulumi_can_hand_over_and_no_larger(project, letter):
    def size(count):
        cluster = {"files": {"/etc/a": {"content": letter * count}}}
        project.config = {"lab": {}, "nodes": {"cp": {"role": "control-plane"}}, "cluster": cluster}
        project.pulumi("version")  # which writes the stack's file
        return StackFile.load(project.file).handed_over

    most = 1 + (limits.CONFIG - size(1)) // (size(2) - size(1))
    # Pulumi adds a few bytes of the project's own.
    size(most - 100)
    project.slipway("validate", project.file)
    assert "move long texts into files" in project.preview()
    size(most + 1)
    assert "argument list too long" in project.slipway("validate", project.file, ok=False)
    assert "argument list too long" in project.preview(ok=False)


def test_moving_the_nodes_into_a_file_changes_nothing(simulated):
    project = simulated("cp-1", "w-1")
    (project.folder / "nodes.yaml").write_text(json.dumps(project.config["nodes"]))
    project.config["nodes"] = "nodes.yaml"
    project.assert_settled()
    assert "1 control plane and 1 worker" in project.slipway("validate", project.file)
