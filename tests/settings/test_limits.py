"""Beyond a limit the answer is a refusal that names it. Inputs without an end show that it comes before any work."""

import pathlib
import time
import tracemalloc

import pytest
import yaml

from slipway import yamlio
from slipway.cli.importing import tfvars
from slipway.components.cluster import kubeconfig
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.backup import archive
from slipway.settings.core import loader
from slipway.settings.core.stackfile import StackFile
from slipway.settings.helm import files as helm_files

ENDLESS = pathlib.Path("/dev/zero")


def validate(listed, **pools):
    nodes = {f"n-{n}": {"role": "worker" if n else "control-plane"} for n in range(listed)}
    sections = {"lab": {}, "cluster": {"podCidr": "10.0.0.0/14"}, "nodes": nodes, "pools": pools}
    return [str(issue) for issue in loader.read(sections).issues]


def test_a_thousand_nodes_are_taken_and_no_more():
    assert validate(1000) == validate(500, a={"count": 501, "exclude": "a-7"}) == []
    refusal = "1001 nodes are more than the 1000 of one stack; divide them among several clusters"
    assert validate(1001) == [f"nodes: {refusal}"]
    assert validate(1, a={"count": 500}, b={"count": 500}) == [f"pools: {refusal}"]
    assert "5000001 nodes" in validate(1, **{f"p{n}": {"count": 5000} for n in range(1000)})[0]


@pytest.mark.parametrize(
    ("read", "size"),
    [
        (StackFile.load, 1),
        (tfvars.read, 1),
        (lambda path: helm_files.read_values(str(path), {}), 16),
        (kubeconfig._read, 16),
        (archive._identities, 16),
    ],
)
def test_a_file_without_an_end_is_refused(read, size):
    with pytest.raises((ValueError, SlipwayError), match=f"{ENDLESS}.* larger than {size} MiB"):
        read(ENDLESS)


@pytest.mark.parametrize(
    "section",
    [
        {"manifests": {"a": str(ENDLESS)}},
        {"charts": {"a": {"chart": "oci://example.net/a", "version": "1.0.0", "valuesFile": str(ENDLESS)}}},
        {"cluster": {"files": {"/etc/a": {"file": str(ENDLESS)}}}},
        {"cluster": {"audit": {"policyFile": str(ENDLESS)}}},
    ],
)
def test_so_is_one_that_a_setting_names(section):
    errors = loader.read({"lab": {}, "nodes": {"cp": {"role": "control-plane"}}} | section).errors
    assert [issue.message for issue in errors] == [f"cannot read {ENDLESS}: it is larger than 16 MiB; divide it"]


MERGES = "".join(f"m{n}: &m{n} {{<<: [{', '.join([f'*m{n - 1}'] * 9)}]}}\n" for n in range(1, 20))


LEVELS = "".join(f"m{n}: &m{n} [{', '.join([f'*m{n - 1}'] * 9)}]\n" for n in range(1, 10))
CHAIN = "".join(f"m{n}: &m{n} [*m{n - 1}]\n" for n in range(1, 200))
BOMBS = {
    "deepest": ("[" * 500_000, "nested too deeply|nesting depth"),
    "deep": ("- " * 101, "nested too deeply"),
    "deep JSON": ('{"a":' * 200 + "1" + "}" * 200, "nested too deeply"),
    "deepest JSON": ('{"a":' * 100_000, "nested too deeply|nesting depth"),
    "deep by aliases": (f"m0: &m0 a\n{CHAIN}", "nested too deeply"),
    "merges": (f"m0: &m0 {{a: 1}}\n{MERGES}config: *m19", "aliases make it too large"),
    "empty values": (f"m0: &m0 []\n{LEVELS}", "aliases make it too large"),
    "long text": (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 30_000}]", "aliases make it too large"),
    "looping": ("config: &a {<<: {<<: *a}}", "looping alias"),
}
READERS = {
    "stack file": StackFile.load,
    "values": lambda path: helm_files.read_values(str(path), {}),
    "plain": lambda path: yamlio.load(path.read_bytes()),
    "Ansible": lambda path: yamlio.load_ansible(path.read_bytes()),
    "edited": lambda path: yamlio.load_round_trip(path.read_bytes()),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("bomb", BOMBS)
def test_a_small_file_cannot_stand_for_a_huge_one(tmp_path, bomb, reader):
    text, words = BOMBS[bomb]
    (tmp_path / "file.yaml").write_text(text)
    tracemalloc.start()
    start = time.process_time()
    try:
        with pytest.raises(ValueError, match=words):
            READERS[reader](tmp_path / "file.yaml")
        assert time.process_time() - start < 1
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


def test_nor_can_its_variables():
    with pytest.raises(ValueError, match="grows too large with its variables"):
        helm_files.read_documents("values.yaml", f"a: {'$V ' * 1000}", {"V": "x" * 100_000})


def test_validating_manifests_takes_at_most_three_times_their_bare_parse(tmp_path):
    fields = {f"f{n}": {"type": "string", "description": "some words " * 12, "enum": ["a", 1]} for n in range(3000)}
    text = yaml.dump({"apiVersion": "a.test/v1", "kind": "A", "metadata": {"name": "a"}, **fields}, None, yaml.CDumper)

    def seconds(work, number):
        (tmp_path / "a.yaml").write_text(f"{text}# {number}\n")  # so that no cache has it
        start = time.process_time()
        assert work()
        return time.process_time() - start

    sections = {"kubeconfig": {}, "manifests": {"a": str(tmp_path / "a.yaml")}}
    ours = min(seconds(lambda: loader.read(sections).settings, number) for number in range(3))
    assert ours < 3 * min(seconds(lambda: yaml.load(text, yaml.CSafeLoader), number) for number in range(3))


def test_a_key_with_a_line_break_keeps_its_fault_on_one_line():
    (issue,) = loader.read({"lab": {}, "nodes": {"cp": {"role": "control-plane"}}, "cluster": {"é\nb": 1}}).errors
    assert str(issue).startswith("cluster.é\\nb: unknown key")
