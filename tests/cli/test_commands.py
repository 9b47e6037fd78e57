import json
import os
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from slipway.cli import kubeconfig
from slipway.errors import SlipwayError
from slipway.host.files import kubeadm_config
from slipway.lab.core import checkout, system
from tests.support.project import ROOT

USERS_FILE = """\
# my own note
clusters: [{name: other, cluster: {server: "https://other.test"}}]
contexts:
- {name: prod, context: {cluster: prod, user: prod-admin, namespace: mine}}
current-context: other
"""


def exported(authority="CA"):
    return kubeadm_config.kubeconfig("prod", "https://api.test:6443", authority, {"token": "t"})


def test_validate_exits_with_every_fault_or_with_a_summary(project):
    assert "1 control plane and 2 workers in the lab" in project.run("slipway", "validate", ROOT / "Pulumi.dev.yaml")
    (project.folder / "bad.yaml").write_text("config:\n  slipway:cluster: {version: 1.30, nmae: x}\n")
    result = project.run("slipway", "validate", "bad.yaml", ok=False)
    assert (result.code, result.stdout.count("error: ")) == (1, 3)
    assert "cannot read gone.yaml: No such file" in project.run("slipway", "validate", "gone.yaml", ok=False)


def test_status_and_kubeconfig_work_from_state(simulated, world):
    project = simulated("cp-1", "w-1")
    assert "cp-1 control-plane 198.51.100.11 1.33.4 Ready healthy 2099-01-02" in project.slipway("status")
    assert "kubectl --kubeconfig test.kubeconfig --context test get nodes" in project.slipway("kubeconfig")
    written = project.folder / "test.kubeconfig"
    assert written.stat().st_mode & 0o777 == 0o600
    assert YAML().load(written) == YAML().load(project.outputs()["kubeconfig"])
    assert "--recipient" in project.slipway("backup", ok=False)

    world.power_off("w-1")
    report = json.loads(project.slipway("status", "--json", ok=False).stdout)
    assert [(each["check"], each["subject"]) for each in report["findings"]][:2] == [("host", "w-1"), ("node", "w-1")]
    assert (report["healthy"], report["problems"][1:]) == (False, ["w-1 is NotReady: Kubelet stopped posting"])


def test_merging_keeps_everything_of_the_users(tmp_path):
    (tmp_path / "real").write_text(USERS_FILE)
    (path := tmp_path / "config").symlink_to("real")
    for _ in range(2):
        kubeconfig.write(exported(), path, merge=True)
    merged = YAML().load(path)
    assert [cluster["name"] for cluster in merged["clusters"]] == ["other", "prod"]
    assert (merged["current-context"], merged["contexts"][0]["context"]["namespace"]) == ("other", "mine")
    assert path.is_symlink()
    assert "# my own note" in path.read_text()


@pytest.mark.parametrize("merge", [True, False])
@pytest.mark.parametrize("content", [json.dumps(exported("another CA")), "just: [notes", "- a list", "notes: mine"])
def test_another_clusters_entry_or_another_file_is_never_overwritten(tmp_path, content, merge):
    (path := tmp_path / "config").write_text(content)
    with pytest.raises(SlipwayError):
        kubeconfig.write(exported(), path, merge=merge)
    assert path.read_text() == content


def test_the_lab_says_at_once_that_it_needs_root(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(SlipwayError, match="needs root on Linux"):
        system.install_packages(print)
    (tmp_path / "id").write_text("#!/bin/sh\necho 1000\n")
    (tmp_path / "id").chmod(0o755)
    done = subprocess.run(
        ["make", "-f", ROOT / "Makefile", "up"],
        cwd=tmp_path,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr[:27]) == ("", "The lab needs root on Linux")


def test_activation_selects_the_labs_backend_and_deactivate_gives_the_users_back(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    for _ in range(2):
        checkout._extend_activation(tmp_path / "env/bin/activate", checkout.variables(tmp_path / "it's here"))
    show = 'echo "${PULUMI_BACKEND_URL-none} ${KUBECONFIG-none}"'
    script = f". env/bin/activate; . env/bin/activate; {show}; deactivate; {show}"
    shown = subprocess.check_output(
        ["sh", "-c", script], cwd=tmp_path, env={"PATH": "/usr/bin", "KUBECONFIG": "mine"}, text=True
    )
    assert shown.splitlines() == [f"file://{tmp_path}/it's here/.lab {tmp_path}/it's here/.lab/kubeconfig", "none mine"]


def test_a_fault_can_be_shown_in_an_ascii_locale(project):
    (project.folder / "bad.yaml").write_text("config:\n  slipway:cluster: {version: zw\u00f6lf}\n")
    shown = project.run("slipway", "validate", "bad.yaml", ok=False, env={"PYTHONIOENCODING": "ascii"})
    assert "'zw\\xf6lf' is not a full version" in shown
