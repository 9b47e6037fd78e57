"""Stack files as people type them, and what they are told about mistakes."""

import copy
import random

import pytest

from slipway.settings.core import loader, reference
from slipway.settings.core.base import InvalidSettingsError, dotted
from slipway.settings.core.stackfile import StackFile
from tests.support.project import ROOT

CLEAN = """\
config:
  slipway:cluster:
    version: 1.34.3
    apiPort: 6444
    network: routed
    protect: true
    apiServer: {extraArgs: {v: "2", profiling: "false"}, certSANs: [api.example.net]}
    upgrade: {maxUnavailable: 2, drainTimeout: 1h30m}
  slipway:ssh: {bastion: {address: jump.example.net, user: me, port: 2222}}
  slipway:nodes:
    cp-1: {role: control-plane, address: 192.0.2.11}
    w-1: {address: 192.0.2.21, labels: {rack: "1"}, taints: ["db=true:NoSchedule"]}
"""


def read(tmp_path, content):
    path = tmp_path / "Pulumi.test.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return StackFile.load(path).read()


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("1.34.3", "v1.34.3"),
        ("1.34.3", '" 1.34.3 "'),
        ("6444", '"6444"'),
        ("control-plane", "ControlPlane"),
        ("control-plane", "control_plane"),
        ("routed", "Routed"),
        ("protect: true", "protect: yes"),
        ('v: "2", profiling: "false"', "--v: 2, profiling: false"),
        ("[api.example.net]", "API.example.net."),
        ("maxUnavailable: 2", 'maxUnavailable: "2"'),
        ("1h30m", "1h 30m"),
        ("{address: jump.example.net, user: me, port: 2222}", "me@jump.example.net:2222"),
        ('rack: "1"', "rack: 1"),
        ('["db=true:NoSchedule"]', "db=true:noschedule"),
        ('["db=true:NoSchedule"]', '[{key: db, value: "true", effect: NoSchedule}]'),
        ("    network: routed\n", "    network: routed\n    proxy:\n    podCidr:\n"),
        ("slipway:nodes", "nodes"),
        ("w-1: {address", "w-1: {<<: {role: worker, address: 192.0.2.99}, address"),
        ("\n", "\r\n"),
        ("config:", "\ufeffconfig:"),
        ("config:", "---\nencryptionsalt: v1:x\nconfig:\n  aws:region: x"),
    ],
)
def test_a_file_as_people_type_it_means_the_same(tmp_path, clean, typed):
    assert clean in CLEAN
    assert read(tmp_path, CLEAN.replace(clean, typed)).require() == read(tmp_path, CLEAN).require()


def test_a_file_saved_as_utf_16_means_the_same(tmp_path):
    assert read(tmp_path, CLEAN.encode("utf-16")).require() == read(tmp_path, CLEAN).require()


@pytest.mark.parametrize(
    ("clean", "typed", "path", "words"),
    [
        ("1.34.3", "1.30", "cluster.version", "1.30 as 1.3"),
        ("1.34.3", "1.34", "cluster.version", "write all three parts"),
        ("1.34.3", "1.32.9", "cluster.version", "choose from 1.33 to 1.37"),
        ("    version: 1.34.3\n", "", "cluster.version", "is missing"),
        ("version:", "verison:", "cluster.verison", "did you mean `version`?"),
        ("apiPort", "api_port", "cluster.api_port", "did you mean `apiPort`?"),
        ("apiPort: 6444", "drainTimeout: 1m", "cluster.drainTimeout", "did you mean `upgrade.drainTimeout`?"),
        ("{address: 192.0.2.21", "{host: 192.0.2.21", "nodes.w-1.host", "did you mean `address`?"),
        ("6444", "true", "cluster.apiPort", "whole number"),
        ("1h30m", "600", "cluster.upgrade.drainTimeout", "give it a unit"),
        ("1h30m", "3M", "cluster.upgrade.drainTimeout", "minutes or months"),
        ("apiPort: 6444", "certificates: {validity: 12M}", "cluster.certificates.validity", "minutes or months"),
        ("apiPort: 6444", "certificates: {validity: 12m}", "cluster.certificates.validity", "minutes, not months"),
        ("apiPort: 6444", "files: {/etc/built: 2024-01-31}", "cluster.files./etc/built", "a zone; quote it"),
        ("w-1:", "010:", "nodes.010", "this key as a number and rewrites it (010 as 8); quote it"),
        ('rack: "1"', "rack: True", "nodes.w-1.labels.rack", "becomes true; quote it"),
        ('rack: "1"', 'secure: "yes"', "nodes.w-1.labels", "takes its text for ciphertext"),
        ("  slipway:ssh:", "  lipway:ssh:", "lipway:ssh", "did you mean `slipway:ssh`?"),
        ("apiPort: 6444", "kernelModules: [-1, rbd]", "cluster.kernelModules[-1]", "not the name of a kernel module"),
        ("control-plane", "master", "nodes.cp-1.role", "use 'control-plane' or 'worker'"),
        ("role: control-plane", "role: worker", "nodes", "no control plane"),
        ("w-1:", "Worker_1:", "nodes.Worker_1", "as in worker-1"),
        ("w-1:", "cp-1:", "nodes.cp-1", "is there twice"),
        ("192.0.2.21", "192.0.2.11", "nodes.w-1.address", "already nodes.cp-1.address"),
        ("192.0.2.21", "192.0.2.300", "nodes.w-1.address", "not an IPv4 address"),
        ("192.0.2.21", "root@192.0.2.21", "nodes.w-1.address", "keys of their own"),
        ("192.0.2.21", "10.244.0.9", "nodes.w-1.address", "inside cluster.podCidr"),
        ("192.0.2.21", "127.0.0.1", "nodes.w-1.address", "set the node's `privateAddress`"),
        ("address: 192.0.2.21, ", "", "nodes.w-1.address", "is missing"),
        ('rack: "1"', "rack: 010", "nodes.w-1.labels.rack", "010 as 8"),
        ('rack: "1"', "rack: a b", "nodes.w-1.labels.rack", "Kubernetes rejects the value"),
        ("db=true:NoSchedule", "db=true", "nodes.w-1.taints[0]", "key=value:Effect"),
        ("apiPort: 6444", "podCidr: 10.96.0.0/12", "cluster.serviceCidr", "overlaps cluster.podCidr"),
        ("apiPort: 6444", "podCidr: 10.244.0.0/24", "cluster.podCidr", "room for 1 of the 2 nodes"),
        ("apiPort: 6444", "podCidr: 10.244.0.1/16", "cluster.podCidr", "did you mean 10.244.0.0/16?"),
        ("apiPort: 6444", "virtualIp: 192.0.2.11", "cluster.virtualIp", "already nodes.cp-1.address"),
        ("apiPort: 6444", "certificates: {validity: 30d}", "cluster.certificates.renewBefore", "shorter"),
        ('v: "2"', "secure-port: 1", "cluster.apiServer.extraArgs.secure-port", "use cluster.apiPort"),
        (
            "apiPort: 6444",
            "kubeadmPatches: {clusterConfiguration: {apiServer: {extraArgs: [{name: v, value: '3'}]}}}",
            "cluster.kubeadmPatches.clusterConfiguration.apiServer.extraArgs.v",
            "use cluster.apiServer.extraArgs",
        ),
        (
            "apiPort: 6444",
            "kubeadmPatches: {clusterConfiguration: {networking: null}}",
            "cluster.kubeadmPatches.clusterConfiguration.networking",
            "would erase",
        ),
        ("ssh: {", "ssh: {privateKey: ~/.ssh/id_ed25519, ", "ssh.privateKey", "use `privateKeyFile`"),
        ("ssh: {", "ssh: {privateKeyFile: ~/.ssh/id.pub, ", "ssh.privateKeyFile", "the public half"),
        ("config:", "config:\n  slipway:backup: {recipients: [me]}", "backup.recipients[0]", "must be a public key"),
        ("  slipway:ssh:", "  slipway:shh:", "shh", "did you mean `ssh`?"),
    ],
)
def test_one_mistake_gives_one_fault_with_its_path_and_the_way_out(tmp_path, clean, typed, path, words):
    assert clean in CLEAN
    (issue,) = read(tmp_path, CLEAN.replace(clean, typed)).errors
    assert dotted(issue.path) == path
    assert words in issue.message


def test_every_fault_is_reported_at_once(tmp_path):
    text = CLEAN.replace("1.34.3", "latest").replace("apiPort: 6444", "podCidr: 10.96.0.0/16\n    colour: red")
    text = text.replace("w-1: {address: 192.0.2.21", "W1: {address: 192.0.2.11").replace("control-plane", "worker")
    assert {dotted(issue.path) for issue in read(tmp_path, text).errors} == {
        "cluster.version",
        "cluster.colour",
        "cluster.serviceCidr",
        "nodes",
        "nodes.W1",
        "nodes.W1.address",
    }


def test_several_control_planes_cannot_hang_on_the_address_of_one(tmp_path):
    text = CLEAN.replace("apiPort: 6444", "endpoint: 192.0.2.11")
    assert read(tmp_path, text).settings
    (issue,) = read(tmp_path, text.replace("w-1: {", "w-1: {role: control-plane, ")).errors
    assert "is the address of cp-1" in issue.message


def test_warnings_leave_the_file_valid(tmp_path):
    text = CLEAN.replace("network: routed", "endpoint: api.example.net").replace(
        "w-1: {", "w-1: {role: control-plane, "
    )
    result = read(tmp_path, text.replace("slipway:ssh: {", "slipway:ssh: {passphrase: planted, "))
    assert result.settings
    said = "\n".join(map(str, result.warnings))
    for words in ("use an odd number", "no node takes workloads", "secret in plain text"):
        assert words in said
    assert "planted" not in said


def test_the_lab_needs_no_version_no_addresses_and_no_warning(tmp_path):
    result = read(tmp_path, "config:\n  slipway:lab:\n  slipway:nodes:\n    cp: {role: control-plane}\n    w:\n")
    assert (result.require().cluster.version, result.issues) == ("1.34.3", [])


def test_encrypted_values_need_no_passphrase(tmp_path):
    text = CLEAN.replace("192.0.2.21", "{secure: v1:x}").replace("apiPort: 6444", "proxy: {http: {secure: v1:y}}")
    assert read(tmp_path, text).issues == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("config:\n\tslipway:lab: {}", "indent with spaces"),
        ("config:\n  slipway:ssh: {privateKey: planted, [}", "line 2"),
        ("config:\n  slipway:lab: &a {x: *a}", "looping alias"),
        ("config:\n  slipway:lab:\u00a0{}\n  slipway:nodes: {}", "non-breaking spaces"),
        (b"config: \xff", "not valid YAML"),
    ],
)
def test_a_file_that_is_not_yaml_says_where_without_quoting_it(tmp_path, content, words):
    with pytest.raises(InvalidSettingsError, match=words) as raised:
        read(tmp_path, content)
    assert "planted" not in str(raised.value)


def test_no_damage_to_a_file_makes_reading_crash(tmp_path):
    (tmp_path / "clean").write_text(CLEAN)
    bases = [StackFile.load(path).sections for path in [tmp_path / "clean", *sorted(ROOT.glob("examples/*.yaml"))]]
    junk = [
        None,
        "",
        "x",
        0,
        -1,
        1.5,
        True,
        [],
        [None],
        [[]],
        [{}],
        {},
        {"x": None},
        {"": {}},
        "10.0.0.0/32",
        "0.0.0.0/0",
    ]
    rng = random.Random(3)

    def places(value):
        for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []:
            yield value, key
            yield from places(value[key])

    refused = 0
    for _ in range(1500):
        sections = copy.deepcopy(rng.choice(bases))
        for holder, key in rng.sample(list(places(sections)), 3):
            holder[key] = copy.deepcopy(rng.choice(junk))
        result = loader.read(sections)
        assert (result.settings is None) == bool(result.errors)
        refused += bool(result.errors)
    assert refused > 1000


def test_the_settings_reference_is_current_and_complete():
    assert (ROOT / "docs/reference/settings.md").read_text() == reference.page(), "run `make docs`"
    assert "| None |" not in reference.page()
