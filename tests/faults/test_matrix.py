"""Every fault at every step of every operation. docs/reliability.md has the variables."""

import os
import pathlib
import time

import pytest

from tests.support.faults.operations import NEW, OLD, OPERATIONS, undergo
from tests.support.faults.plans import Matrix

JOURNAL = os.environ.get("FAULTS_JOURNAL")
VERSIONS = (OLD, NEW)
pytestmark = [pytest.mark.e2e, pytest.mark.slow, pytest.mark.skipif(not JOURNAL, reason="`make faults` runs it")]


@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_interruption_is_recovered_from(site, operation, seed, say):
    deadline = time.monotonic() + 60 * float(os.environ.get("FAULTS_MINUTES", "inf"))
    matrix = Matrix(seed, pathlib.Path(JOURNAL, f"{operation}.json"), os.environ.get("FAULTS_ONLY", ""), deadline)
    passes = float(os.environ.get("FAULTS_PASSES", "inf")) + (not matrix.steps)  # the first only looks
    goes_on = not matrix.steps or any(map(matrix.open_cells, matrix.steps))
    while goes_on and passes:
        passes -= 1
        undergo(site, operation, matrix, say)
        goes_on = matrix.close_pass()
        say(f"{operation}: {matrix.summary()}")
    assert matrix.steps, "no step came through the gates"
