import pytest

from slipway.settings.stackfile import StackFile
from tests.support.project import ROOT


@pytest.mark.parametrize("name", ["air-gapped", "own-servers", "single-node"])
def test_an_example_is_free_of_faults_and_previews_its_nodes(project, name):
    file = StackFile.load(ROOT / "examples" / f"{name}.yaml")
    assert file.read().faults == []
    project.config = file.sections
    assert {f"+ Node cluster-{node}" for node in file.sections["nodes"]} <= project.preview().changes
