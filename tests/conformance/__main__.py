"""Runs the conformance tests that have no result yet, prints the counts, and fails if a test has failed."""

import argparse
import contextlib
import pathlib
import re
import sys
import time

from slipway.cli import kubeconfig
from slipway.cli.deployed import Deployed
from slipway.contract import tokens
from slipway.errors import SlipwayError
from slipway.lab.core.network import Lab
from slipway.settings.versions import LAB_VERSION
from tests.conformance import images, suite
from tests.conformance.results import FAILED, Results


def _say(text):
    print(f"==> {text}", flush=True)


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.conformance", description=__doc__)
    parser.add_argument("--focus", type=re.compile, default="", help="a regular expression for the tests' names")
    parser.add_argument("--processes", type=int, default=8, help="how many tests run at once; by default 8")
    parser.add_argument("--minutes", type=float, default=180, help="the time limit; 0 only prints the counts")
    parser.add_argument("--retry", action="store_true", help="also run the tests that have failed")
    parser.add_argument("--stack", default="dev", help="a stack in the lab; by default dev")
    parser.add_argument("--results", type=pathlib.Path, default=".lab/conformance", help="remove it to start afresh")
    options = parser.parse_args()
    if options.processes < 1 or options.minutes < 0:
        parser.error("--processes must be at least 1, and --minutes at least 0")
    return options


def _connect(stack, path):
    """Gives the stack's lab the images, and writes a kubeconfig for use on the lab's network."""
    deployed = Deployed.load(stack)
    lab = Lab(deployed.only(tokens.LAB_NETWORK, "lab")["outputs"]["lab"])
    if deployed.state.version.rpartition(".")[0] != LAB_VERSION.rpartition(".")[0]:
        raise SlipwayError(f"The suite is that of {LAB_VERSION}, and the cluster runs {deployed.state.version}.")
    lab.add_to_mirror(images.build(suite.wanted_images(), _say))
    config = kubeconfig.exported(deployed)
    config["clusters"][0]["cluster"]["server"] = f"https://{deployed.state.endpoint}"
    kubeconfig.write(config, path, force=True)
    return lab


def _run(options, results, folder):
    if not (options.minutes and (batches := results.batches(retry=options.retry))):
        return
    lab = _connect(options.stack, folder / "kubeconfig")
    deadline = time.monotonic() + options.minutes * 60
    for tests in batches:
        if (seconds := deadline - time.monotonic()) < 1:
            return
        report = folder / f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}.report.json"
        _say(f"Running {len(tests)} tests. Their output is in {report.with_suffix('.log')}")
        try:
            processes = min(options.processes, len(tests))
            suite.run(lab, folder / "kubeconfig", tests, report, processes=processes, seconds=seconds)
        finally:
            if report.exists():
                results.add(report)


def main():
    options = _options()
    folder = options.results.absolute()
    _say("Listing the tests (the first run compiles them)")
    results = Results(suite.names(), folder, options.focus)
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(KeyboardInterrupt):
        _run(options, results, folder)
    (folder / "results.tsv").write_text(results.listing())
    print(results.summary(), f"Every test is listed in {folder / 'results.tsv'}.", sep="\n\n")
    return 1 if results.named(FAILED) else 0


try:
    sys.exit(main())
except SlipwayError as error:
    sys.exit(f"error: {error}")
