"""Manifests beside the real kubectl, which reads them here without a cluster."""

import json
import pathlib
import re
import subprocess

import pytest

from slipway.lab.core import conda
from slipway.settings.applications import Manifest, manifest_files
from slipway.settings.versions import LAB_VERSION
from tests.differential import generated
from tests.differential.generated import indented, typed


def thing(name, spec="a: 1\n"):
    return f"apiVersion: example.net/v1\nkind: Thing\nmetadata:\n  name: {name}\nspec:\n{indented(spec, 2)}"


def as_json(name, **more):
    return json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **more}, indent="\t")


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def kubectl(*files):
    """The objects that it reads, and its errors. It reads on after a file that it refuses."""
    command = [conda.kubectl(LAB_VERSION), "annotate", "--local", "--output=json", "absent-", f"-f={','.join(files)}"]
    done = subprocess.run(command, capture_output=True, text=True, env={"HOME": str(pathlib.Path.cwd())})
    objects = json.loads("[" + done.stdout.replace("\n}\n{", "},{") + "]")
    for each in objects:
        del each["metadata"]["annotations"]
    return objects, done.stderr


def ours(file):
    objects, issues = manifest_files.read(Manifest(files=[file]), ("manifests", "m"), {})
    return [each.body for each in objects], "".join(issue.message for issue in issues)


def test_generated_files_give_the_same_objects_or_are_refused():
    texts = {f"case{number}.yaml": text for number, text in enumerate(generated.maps(300))}
    for name, text in texts.items():
        pathlib.Path(name).write_text(thing(name, text))
    theirs = {each["metadata"]["name"]: each for each in kubectl(*texts)[0]}
    for name, text in texts.items():
        objects, error = ours(name)
        if error:
            assert name not in theirs or re.search("would round|a key that is not text|infinite", error), text
        else:
            assert typed(objects) == [typed(theirs.get(name))], text
    assert len(texts) > len(theirs) > 0.9 * len(texts)


FILES = {
    "tabs.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\t# note\ndata:\n  size: small\t\n",
    "escapes.json": as_json("b", data={"url": "https://x", "face": "😀", "half": "\ud83d"}).replace("/", "\\/"),
    "stream.json": f"{as_json('c')}\n{as_json('d')}{as_json('e')}\n",
    "json-as.yaml": as_json("f", data={"face": "😀"}),
    "flow.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: g}}\n",
    "empty-documents.yaml": f"---\n# nothing\n---\n{thing('h')}--- # note\nnull\n---\n\n---\n{thing('i')}...\n---\n",
    "mixed.yaml": f"{thing('j')}---\n{as_json('k')}\n",
    "windows.yaml": "\ufeff" + thing("l", "a: |\n  é\n").replace("\n", "\r\n"),
    "windows.json": "\ufeff" + as_json("m").replace("\n", "\r\n"),
    "list.yaml": f"apiVersion: v1\nkind: List\nitems:\n-\n{indented(thing('o'), 2)}-\n{indented(thing('p'), 2)}",
    "typed-list.json": as_json("", kind="ConfigMapList", items=[{"metadata": {"name": "q"}}]),
    "no-items.yaml": "apiVersion: v1\nkind: List\nitems: []\n---\napiVersion: v1\nkind: List\nitems:\n",
    "twice.yaml": thing("r", "a: 1\na: 2\nb: {x: own, <<: {x: merged}}\n"),
    "numbers.yaml": thing("s", "a: 9007199254740992\nb: 10000000000000000\nc: 0.1\nd: -9007199254740991\n"),
    "nothing.yaml": "",
}


def test_files_in_every_form_give_the_same_objects():
    for name, text in FILES.items():
        pathlib.Path(name).write_bytes(text.encode())
    read = [ours(name) for name in FILES]
    assert ([each for objects, _ in read for each in objects], "".join(error for _, error in read)) == kubectl(*FILES)


@pytest.mark.parametrize(
    "number", ["1234567890123456789", "9223372036854775807", "-9007199254740993", "1152921504606846976"]
)
def test_a_number_that_pulumi_would_round_is_refused(number):
    pathlib.Path("a.yaml").write_text(thing("a", f"ids: [1, {number}]\n"))
    assert "would round the number at `spec.ids[1]` of a.yaml" in ours("a.yaml")[1]


def test_the_bound_of_a_schema_is_a_double_anyway():
    pathlib.Path("a.yaml").write_text(thing("a", "type: integer\nmaximum: 9223372036854775807\n"))
    assert ours("a.yaml")[1] == ""


def test_an_object_that_is_repeated_unchanged_counts_once():
    pathlib.Path("a.yaml").write_text("---\n".join([thing("a"), thing("b"), thing("a")]))
    assert [each["metadata"]["name"] for each in ours("a.yaml")[0]] == ["a", "b"]
