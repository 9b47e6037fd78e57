"""ICP in the lab. Every step runs over SSH with Debian's Docker, and only IBM's programs are doubles."""

import dataclasses
import re

import pytest
import yaml

from slipway.lab.core.machine import Machine
from slipway.lab.fakes.icp.cloudctl import installation
from slipway.lab.rehearsal.addresses import Layout
from slipway.lab.rehearsal.icp import LOGIN
from slipway.lab.rehearsal.translate import translate
from slipway.settings.core import loader
from slipway.settings.core.stackfile import StackFile
from tests.support import icp
from tests.support.icp import ANY_PASSWORD, NASTY
from tests.support.rehearsal import Rehearsal


def on(rehearsal, node, script):
    return Machine(rehearsal.lab, node).run("sh", "-c", script)


def scripts(result):
    """What a run did to ICP's resources, apart from its refresh."""
    done = dataclasses.replace(result, text=re.sub(r"(?m)^.* refresh.*$", "", result.text))
    return {change for change in done.changes if change.split()[1] in ("Command", "Host", "Installation")}


def calls(rehearsal):
    return installation(rehearsal.lab)["calls"]


@pytest.mark.parametrize("azure", [None, {}])
@pytest.mark.parametrize(
    "source",
    [
        {"image": f"real.test/a/b@sha256:{'0' * 64}"},
        {"registry": {"server": "real.test", "username": "me", "password": "real-secret"}},
        {"tarball": {"url": "https://real.test/a.tgz", "username": "me", "password": "real-secret"}},
    ],
)
def test_a_rehearsal_names_nothing_real(source, azure):
    section = {**source, "docker": {"bundle": "nfs://real.test/d.bin"}, "hooks": {"localPostinstall": "curl real.test"}}
    section |= {"adminPassword": "real-secret!", "config": {"password_rules": ["!"]}}
    own = {"ssh": {"bastion": "real.test"}, "nodes": icp.SERVERS | {"w-3": {"address": "real.test"}}}
    file = StackFile(icp.sections(section, azure, **(own if azure is None else {})))
    draft = translate(file, Layout(), b"seed")
    settings = loader.read(draft.sections).require()
    assert "real" not in str(draft.sections) + settings.icp.admin_password.get_secret_value()
    assert "--run-scripts" in draft.report()


@pytest.mark.lab
def test_the_example_installs_and_its_cloudctl_output_logs_in(project):
    with Rehearsal(project) as rehearsal:
        rehearsal.load("icp.yaml")
        assert "a fake of IBM's installer" in rehearsal.run()
        assert "OK: the fake cloudctl accepts admin at https://myicp-control-" in rehearsal.inside("sh", "-c", LOGIN)
        guess = LOGIN.replace("--show-secrets", "--show-secrets | sed 's/-n default/-p guess &/'")
        assert "FAILED: wrong password" in rehearsal.inside("sh", "-c", guess, ok=False)
        record = installation(rehearsal.lab)
        assert {name: node["groups"] for name, node in record["nodes"].items()} == {
            "master-1": ["management", "master"],
            "proxy-1": ["proxy"],
            "worker-1": ["worker"],
        }
        assert record["objects"][:2] == ["StorageClass/azure-disk", "StorageClass/azure-file"]
        assert "exclude-balancer" in record["nodes"]["proxy-1"]["labels"][0]
        stored = "".join(path.read_text() for path in rehearsal.workspace.folder.glob(".pulumi/**/*.json"))
        assert "slipway:icp:Installation" in stored
        assert record["login"]["-p"] not in stored
        rehearsal.inside("pulumi", "preview", "--expect-no-changes")
        assert "This stack has IBM Cloud Private" in rehearsal.inside("slipway", "status", ok=False)
        assert on(rehearsal, "master-1", "systemctl is-enabled slipway-block-metadata").strip() == "enabled"
        assert "needs of the cloud: 0." in rehearsal.inside("slipway", "check")
        rehearsal.inside("pulumi", "destroy", "--yes", "--skip-preview")  # its guard asks the fake for volumes


@pytest.mark.lab
@pytest.mark.slow
def test_on_azure_workers_come_and_go_and_other_edits_are_refused(project):
    with Rehearsal(project) as rehearsal:
        rehearsal.load("icp.yaml")
        rehearsal.config["nodes"] = {"all": {"hostGroups": "master"}}
        rehearsal.config["pools"] = {"worker": {"count": 0}}
        rehearsal.run()
        before, workers = len(calls(rehearsal)), rehearsal.config["pools"]["worker"]
        on_boot = {"+- Command icp/hosts", "+- Command icp/workers"}

        workers["count"] = 1
        assert scripts(rehearsal.run()) == {"+ Host icp-worker-1", "+ Command icp-worker-1/prerequisites", *on_boot}
        first = installation(rehearsal.lab)["nodes"]["worker-1"]["address"]
        workers["size"] = "Standard_D8s_v5"
        rehearsal.run()
        second = installation(rehearsal.lab)["nodes"]["worker-1"]["address"]
        workers["count"] = 0
        assert scripts(rehearsal.run()) == {"- Host icp-worker-1", "- Command icp-worker-1/prerequisites", *on_boot}
        assert calls(rehearsal)[before:] == [
            f"worker -l {first}",
            "kubectl drain worker-1",
            "kubectl delete node worker-1",
            f"worker -l {second}",
            "kubectl drain worker-1",
            f"uninstall -l {second}",
            "kubectl delete node worker-1",
        ]
        assert second not in on(rehearsal, "all", "cat /etc/hosts /opt/ibm/cluster/hosts")

        rehearsal.config["azure"]["tags"] = {"owner": "us"}
        assert scripts(rehearsal.run("--preview")) == set()
        rehearsal.config["nodes"]["all"]["size"] = "Standard_D32s_v5"
        rehearsal.config["icp"]["disabledManagementServices"] = []
        refusal = rehearsal.run("--preview", ok=False)
        assert "The machine of all (boot, master, proxy, management) cannot be replaced" in refusal
        assert "icp.disabledManagementServices cannot change" in refusal

        # A rehearsal applies an edit without a preview.
        on(rehearsal, "all", "touch /root/survivor")
        assert "The machine of all (boot, master, proxy, management) cannot be replaced" in rehearsal.run(ok=False)
        assert on(rehearsal, "all", "ls /root/survivor").strip() == "/root/survivor"


@pytest.mark.lab
@pytest.mark.slow
def test_on_own_servers_from_a_failed_run_to_a_destroy(project):
    with Rehearsal(project) as rehearsal:
        rehearsal.load("icp-own-servers.yaml")
        section, nodes = rehearsal.config["icp"], rehearsal.config["nodes"]
        worker = nodes.pop("worker-1")
        note = 'echo "{} $(whoami)" >>hooks'.format
        section["hooks"] = {hook: note(hook) for hook in ("clusterPreconfig", "clusterPostconfig", "bootPreconfig")}
        section["hooks"] |= {"postinstall": ["docker ps", note("postinstall"), "false", note("never")]}
        section["hooks"] |= {
            "localPostinstall": [f"echo ran >>{project.folder}/local", "false"],
            "onFailure": "continue",
        }
        section["registry"] = {"server": "registry.example.net", "username": "me", "password": {"secure": "v1:x"}}

        # The installer quotes the password when it fails. Until it has succeeded, anything may be mended.
        section["config"] |= {"default_admin_password": "quoted-by-the-installer", **ANY_PASSWORD}
        section["hooks"]["preinstall"] = "sed -i '/^password_rules:/,+1d' /opt/ibm/cluster/config.yaml"
        failure = rehearsal.run(ok=False)
        assert "fatal: the password [secret] breaks the rule" in failure
        section["config"]["default_admin_password"] = password = NASTY.partition("\n")[0]
        del section["hooks"]["preinstall"]
        assert "TASK [Checking the node 192.0.2.21]" in rehearsal.run("--run-scripts")
        assert "OK: the fake cloudctl accepts admin" in rehearsal.inside("sh", "-c", LOGIN)
        config = yaml.load(on(rehearsal, "master-1", "cat /opt/ibm/cluster/config.yaml"), icp.Loader)
        assert (config["default_admin_password"], config["firewall_enabled"]) == (password, False)
        assert "no real root-ca/ca.crt" in rehearsal.inside("pulumi", "stack", "output", "icp_ca_certificate")

        nodes["worker-1"] = worker
        rehearsal.run("--run-scripts")
        section["registry"]["username"] = "another"
        section["hooks"]["postinstall"] = note("edited")
        rehearsal.run("--run-scripts")
        assert calls(rehearsal) == ["install", "worker -l 192.0.2.22"]
        hooks = ["clusterPreconfig", "clusterPostconfig", "bootPreconfig", "postinstall", "edited"]
        assert on(rehearsal, "master-1", "cat ~ops/hooks").splitlines() == [f"{hook} ops" for hook in hooks]
        assert (project.folder / "local").read_text() == "ran\n"

        Machine(rehearsal.lab, "worker-1").power_off()
        del nodes["worker-1"]
        assert "worker-1 does not answer" in rehearsal.run("--run-scripts")
        assert calls(rehearsal)[2:] == ["kubectl drain 192.0.2.22", "kubectl delete node 192.0.2.22"]  # still Ready

        section["config"]["by_hand"] = 1
        assert "by_hand in config.yaml cannot change" in rehearsal.run("--preview", "--run-scripts", ok=False)
        replaced = [f"--replace=**{end}" for end in (":icp:Installation::*", ":Uninstaller::*", "::icp/install")]
        rehearsal.inside("pulumi", "up", "--yes", *replaced)
        assert calls(rehearsal)[4:] == []
        rehearsal.inside("pulumi", "preview", "--expect-no-changes")

        rehearsal.inside("pulumi", "destroy", "--yes", "--skip-preview")
        left = "id icpdeploy; grep slipway /etc/hosts; ls -d /etc/cfc /var/lib/slipway* /opt/ibm/*/ssh_key; true"
        assert on(rehearsal, "master-1", left) == on(rehearsal, "edge-1", left) == ""
