"""Every fault at every step of every operation. docs/internals/fault-injection.md has the variables."""

import os
import pathlib
import time

import pytest

from tests.support.faults.operations import NEW, OLD, OPERATIONS, undergo
from tests.support.faults.plans import Matrix

JOURNAL = os.environ.get("FAULTS_JOURNAL")
VERSIONS = (OLD, NEW)
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not JOURNAL, reason="`make faults` runs it")]


@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_interruption_is_recovered_from(site, operation, seed, say):
    def run_pass(matrix):
        undergo(site, operation, matrix, say)
        goes_on = matrix.close_pass()
        say(f"{operation}: {matrix.summary()}")
        assert matrix.steps, "no step came through the gates"
        return goes_on

    journal = pathlib.Path(JOURNAL, f"{operation}.json")
    if not (first := Matrix(seed, journal)).steps:
        run_pass(first)  # which only looks
    deadline = time.monotonic() + 60 * float(os.environ.get("FAULTS_MINUTES", "inf"))
    matrix = Matrix(seed, journal, os.environ.get("FAULTS_ONLY", ""), deadline)
    if count := os.environ.get("FAULTS_SAMPLE"):
        matrix.draw(int(count), os.environ.get("FAULTS_FAVOUR", ""))
    if not any(map(matrix.open_cells, matrix.steps)):
        pytest.skip(f"nothing to strike: every cell that FAULTS_ONLY allows, if any, has passed according to {journal}")
    passes = float(os.environ.get("FAULTS_PASSES", "inf"))
    while run_pass(matrix) and passes > 1:
        passes -= 1
