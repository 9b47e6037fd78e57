"""The life of a `bootkube` stack on the real engine, with the real `tls` plugin where it is installed."""

import base64
import datetime
import json
import shutil

import pytest

from slipway.settings.lab.facts import PASSPHRASE
from tests.support.bootkube import FILES, PULL_SECRET, SECRET_FILES, SECTION, openssl_verify, own, secret_data
from tests.support.fakes.plugins import add_command_and_tls
from tests.support.project import Project

pytestmark = pytest.mark.long


@pytest.fixture
def section(project):
    add_command_and_tls(project)
    project.config = {"bootkube": dict(SECTION)}
    return project.config["bootkube"]


def copies(result):
    return {change.rpartition("/")[2] for change in result.changes if change.startswith("~ LocalFile")}


def test_local_copies_follow_the_stack_and_previews_show_what_is_not_secret(project, section):
    generated, folder = project.folder / "generated", project.folder / "generated/manifests"
    section["pullSecret"] = project.secret(PULL_SECRET)
    assert {f"+ LocalFile bootkube/manifests/{file}" for file in FILES} < project.preview().changes
    assert not generated.exists()
    (users := generated / "auth/kubeconfig").parent.mkdir(parents=True)
    users.write_text("the user's")
    assert "generated/auth/kubeconfig exists, and this stack did not write it" in project.preview(ok=False)
    shutil.rmtree(generated)

    project.up()
    modes = {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()}
    assert modes == {file: 0o600 if file in SECRET_FILES else 0o644 for file in FILES}
    assert secret_data((folder / "pull.json").read_text()) == {".dockerconfigjson": PULL_SECRET}
    project.run("git", "init", "--quiet")
    assert project.run("git", "status", "--short", "--untracked-files=all", "generated").stdout == ""
    written = {path: path.read_bytes() for path in generated.glob("*/*")}
    assert "[secret]" in project.run("pulumi", "stack", "output", "ignition").stdout
    project.preview("--refresh", "--expect-no-changes")

    edited = section | {"images": {"tncOperator": "registry.example.net/tnc:2"}, "cloudConfig": "planted = 1"}
    project.config["bootkube"] = edited
    shown = project.preview("--diff")
    assert shown.text.count("LocalFile: (update)") == 2
    assert "bootkube/manifests/kube-cloud-config.yaml" in shown
    assert "bootkube/manifests/tectonic-node-controller-operator.yaml" in shown
    assert 'c56e9aa2ea01bb7bf638e56c5c43f1ae6740b23a" => "registry.example.net/tnc:2"' in shown
    assert {path: path.read_bytes() for path in generated.glob("*/*")} == written
    hidden = ["planted", "PRIVATE KEY", base64.b64encode(b"planted = 1").decode(), "client-key-data"]
    hidden += [
        base64.b64encode(text).decode()[:40] for text in (PULL_SECRET.encode(), b"-----BEGIN RSA PRIVATE KEY-----")
    ]
    assert [text for text in hidden if text in shown.text + project.stored_text()] == []

    project.config["bootkube"] = section
    (folder / "mao-config.yaml").write_text("edited")
    (folder / "pull.json").chmod(0o644)
    shutil.rmtree(generated / "auth")
    project.refresh()
    assert (folder / "mao-config.yaml").read_text() == "edited"
    assert copies(project.up()) == {"mao-config.yaml", "pull.json", "kubeconfig", "kubeconfig-kubelet"}
    assert {path: path.read_bytes() for path in generated.glob("*/*")} == written
    assert (folder / "pull.json").stat().st_mode & 0o777 == 0o600

    section["certificates"] = {"provided": {"root-ca": own("corporate", ca=True)}}
    refused = project.up(ok=False)
    assert "bootkube.certificates.provided.root-ca cannot change" in refused
    assert {path: path.read_bytes() for path in generated.glob("*/*")} == written
    accepted = project.preview("--replace", "**:BootkubeAssets$slipway:index:Permanent::*")
    assert "- SelfSignedCert bootkube-root-ca" in accepted.changes

    project.destroy()
    assert not generated.exists()


@pytest.mark.slow
def test_a_renewal_changes_no_authority_and_no_key_and_then_settles(project, section, tmp_path):
    root = own("corporate", ca=True)
    section["certificates"] = {"provided": {"root-ca": root | {"key": project.secret(root["key"])}}}
    project.up()
    before = project.outputs()
    assert root["key"].split("\n")[1] not in project.stored_text()

    # The plugin reads a certificate's end from the state. Moving that stands for the passing of 300 days.
    state = json.loads(project.run("pulumi", "stack", "export").stdout)
    for outputs in (resource.get("outputs", {}) for resource in state["deployment"]["resources"]):
        if end := outputs.get("validityEndTime"):
            outputs["validityEndTime"] = (datetime.datetime.fromisoformat(end) - datetime.timedelta(300)).isoformat()
    project.run("pulumi", "stack", "import", stdin=json.dumps(state))
    planned = project.preview()
    secrets = {file for file in SECRET_FILES if "apiserver" in file or "tnc" in file}
    assert copies(planned) == {"kubeconfig", "kubeconfig-kubelet", *secrets}
    assert project.up().changes == planned.changes
    after = project.outputs()
    old, new = before["certificates"], after["certificates"]
    renewed = {name.removesuffix(".crt") for name in old if old[name] != new[name]}
    servers = {"apiserver", "openshift-apiserver", "cluster-apiserver", "ingress", "tnc"}
    assert renewed == servers | {"admin", "kubelet", "apiserver-proxy", "etcd-client"}
    assert after["certificatesExpire"] > before["certificatesExpire"]
    for name in servers:
        assert openssl_verify(tmp_path, root["cert"], new[f"{name}.crt"]) == "OK"
    project.assert_settled()


@pytest.mark.slow
def test_a_second_stack_needs_its_own_folder_and_a_stack_can_move(project, section, tmp_path):
    project.up()
    other = Project(tmp_path / "other", "other")
    add_command_and_tls(other)
    other.config = {"bootkube": section | {"directory": str(project.folder / "generated")}}
    result = other.up(ok=False)
    assert "generated/.gitignore exists, and this stack did not write it" in result
    assert "`bootkube.directory`" in result
    assert other.resources(":LocalFile") == []

    section["directory"] = "assets/test"
    project.up()
    assert {path.name for path in (project.folder / "assets/test/manifests").iterdir()} == FILES
    assert [path for path in (project.folder / "generated").rglob("*") if path.is_file()] == []


def test_a_preview_refuses_bad_settings_and_the_public_passphrase(project, section):
    root = own("root", ca=True) | {"key": project.secret(own("other")["key"])}
    section |= {
        "pullSecret": project.secret("robot:planted"),
        "mao": {"provider": "azure"},
        "serviceCidr": "10.3.0.0/29",
    }
    section["certificates"] = {"provided": {"root-ca": root}}
    result = project.preview(ok=False)
    assert "The settings have 4 errors" in result
    assert "bootkube.pullSecret: is not JSON" in result
    assert "bootkube.mao.provider: 'azure' is not known; use 'aws' or 'libvirt'" in result
    assert "bootkube.serviceCidr: 10.3.0.0/29 is too small: DNS takes host 10 of it" in result
    assert "bootkube.certificates.provided.root-ca.key: does not match the certificate of CN=root" in result
    assert "planted" not in result
    assert "Traceback" not in result

    project.config["bootkube"] = SECTION | {"pullSecret": None}
    assert "bootkube.pullSecret: is missing" in project.preview(ok=False)

    public = Project(project.folder.parent / "public")
    public.config, public.env["PULUMI_CONFIG_PASSPHRASE"] = {"bootkube": SECTION}, PASSPHRASE
    assert "This stack has real keys, but uses the lab's backend" in public.preview(ok=False)
