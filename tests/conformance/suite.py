"""Kubernetes' e2e suite, and running some of its tests against a lab cluster."""

import json
import os
import re
import subprocess

from slipway.errors import SlipwayError
from slipway.lab.core import conda, system
from slipway.settings.versions import LAB_VERSION
from tests.conformance import images, results
from tests.tools import programs


def _index():
    """A folder with what the suite says of itself. Asking it takes some seconds."""
    program = programs.e2e_suite()

    def ask(folder):
        (folder / "repositories.yaml").write_text(f"promoterE2eRegistry: {images.REPOSITORY}\n")
        renamed = {"KUBE_TEST_REPO_LIST": str(folder / "repositories.yaml")}
        (folder / "images").write_text(system.run(program, "--list-images", env=renamed))
        system.run(program, "--ginkgo.dry-run", f"--ginkgo.json-report={folder / 'report.json'}")
        names = sorted(results.specs(json.loads((folder / "report.json").read_text())))
        (folder / "names").write_text("\n".join(names))
        (folder / "report.json").unlink()

    return system.cached(f"{program.parent.name}-index", ask)


def names():
    return (_index() / "names").read_text().splitlines()


def wanted_images():
    return (_index() / "images").read_text().split()


def run(lab, kubeconfig, tests, report, *, processes, seconds):
    """Writes Ginkgo's report, and its output beside it. It runs on the lab's network, which has no uplink."""
    command = [
        *lab.enter(),
        programs.ginkgo(),
        f"--procs={processes}",
        f"--timeout={seconds:.0f}s",
        "--grace-period=10s",
        "--no-color",
        "--silence-skips",
        "--label-filter=Conformance",
        *(f"--focus={re.escape(name)}$" for name in tests),
        f"--output-dir={report.parent}",
        f"--json-report={report.name}",
        _as_test_binary(report.parent),
        "--",
        f"--kubeconfig={kubeconfig}",
        f"--kubectl-path={conda.kubectl(LAB_VERSION)}",
        "--provider=skeleton",
        "--disable-log-dump",
    ]
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(report.parent),
        "KUBE_TEST_REPO_LIST": str(_index() / "repositories.yaml"),
    }
    with (log := report.with_suffix(".log")).open("w") as output:
        ginkgo = subprocess.Popen(command, env=environment, stdout=output, stderr=output, stdin=subprocess.DEVNULL)
        try:
            ginkgo.wait()
        except KeyboardInterrupt:  # Ginkgo got the signal too, and writes its report
            ginkgo.wait()
            raise
    if not report.exists() or _did_not_start(json.loads(report.read_text())):
        raise SlipwayError("The suite did not start.", f"See {log}.")


def _as_test_binary(folder):
    """Ginkgo knows a compiled suite by its name."""
    (link := folder / "e2e.test").unlink(missing_ok=True)
    link.symlink_to(programs.e2e_suite())
    return link


def _did_not_start(report):
    specs = report[0]["SpecReports"] or []
    return not specs or any("BeforeSuite" in spec["LeafNodeType"] and spec["State"] == "failed" for spec in specs)
