import json

import pytest

from slipway.components.values import as_input
from slipway.settings.core.stackfile import StackFile


@pytest.fixture
def read(tmp_path):
    def run(machines):
        sections = {
            "cluster": {"version": "1.34.3"},
            "lab": {"machines": machines},
            "nodes": {"cp-1": {"role": "control-plane"}},
            "pools": {"big": {"count": 1}},
        }
        (tmp_path / "stack.yaml").write_text(json.dumps({"config": {f"slipway:{k}": v for k, v in sections.items()}}))
        return StackFile.load(tmp_path / "stack.yaml").read()

    return run


def test_versions_may_be_numbers_or_text(read):
    written = {"cp-1": {"debian": 12, "containerd": 1.6}, "big-1": {"debian": "12", "containerd": "1.6"}}
    machines = read(written).require().lab.machines
    assert as_input(machines["cp-1"]) == as_input(machines["big-1"]) == {"debian": "12", "containerd": "1.6"}


def test_defaults_are_no_input_and_so_replace_no_machine(read):
    assert as_input(read({"cp-1": {"debian": 13, "containerd": 2}}).require().lab.machines["cp-1"]) == {}


@pytest.mark.parametrize(
    ("machines", "issue"),
    [
        ({"CP1": {}}, "lab.machines.CP1: there is no node of this name; did you mean `cp-1`?"),
        ({"database": {}}, "lab.machines.database: there is no node of this name; add the node"),
        ({"cp-1": {"containerd": 1.6}}, "containerd: Debian 13 has no containerd 1.6; set `debian: 12`"),
        ({"cp-1": {"debian": "testing", "containerd": 1.7}}, "Debian testing has no containerd 1.7; set `debian: 13`"),
        ({"cp-1": {"debian": 12, "sudo": "sudo-rs"}}, "sudo: Debian 12 has no sudo-rs"),
        ({"cp-1": {"vm": None}}, "lab.machines.cp-1: sets nothing; for a virtual machine write `vm: {}`"),
        ({"cp-1": {"vm": "rocky.qcow2", "containerd": 1.7}}, "lab.machines.cp-1.containerd: is for containers"),
        ({"cp-1": {"debian": 11}}, "testing"),
        ({"cp-1": {"firewall": True}}, "firewalld"),
        ({"big-1": {"vm": {}, "firewall": "ufw"}}, "lab.machines.big-1.firewall: is for containers"),
    ],
)
def test_what_the_lab_cannot_make_is_refused(read, machines, issue):
    (found,) = read(machines).issues
    assert issue in str(found)
