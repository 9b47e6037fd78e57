"""Drawing a sample from the fault matrix. No lab takes part."""

import json

import pytest

from tests.support.faults.plans import Matrix

pytestmark = pytest.mark.unit


def drawn(journal, seed):
    matrix = Matrix(seed, journal)
    matrix.draw(40, "^new")
    return [f"{step} / {fault}" for step in matrix.steps for fault in matrix.open_cells(step)]


def test_a_sample_has_its_size_follows_its_seed_and_leans_to_the_favoured_steps(tmp_path):
    steps = {f"{age} ({number})": {"passed": ["reboot"]} for age in ("old", "new") for number in range(100)}
    (journal := tmp_path / "journal.json").write_text(json.dumps(steps))
    cells = drawn(journal, 1)
    assert len({cell.partition(" / ")[0] for cell in cells}) == len(cells) == 40
    assert cells == drawn(journal, 1) != drawn(journal, 2)
    assert 26 < sum(cell.startswith("new") for cell in cells) < 40
    assert not any(cell.endswith("reboot") for cell in cells)
