"""Stack files beside the real Pulumi: `slipway validate` reads what the program gets, or refuses the file."""

# ruff: noqa: SIM905
import json
import pathlib
import re

import pytest

from slipway.settings.core.base import InvalidSettingsError
from slipway.settings.core.stackfile import NAMESPACE, StackFile, parse_section
from tests.differential import generated
from tests.differential.generated import indented, typed
from tests.support.project import Project

PROGRAM = "import os, pathlib\npathlib.Path('handed.json').write_text(os.environ['PULUMI_CONFIG'])\n"


@pytest.fixture(scope="module")
def pulumi(tmp_path_factory):
    """Gives the sections that a program gets from these files, or None if Pulumi fails, and the stack's file."""
    project = Project(tmp_path_factory.mktemp("stack") / "project")
    (project.folder / "__main__.py").write_text(PROGRAM)
    runtime = "runtime: {name: python, options: {virtualenv: .venv}}\n"

    def hand_over(config, shared="", name="own", command="preview"):
        if name not in headers:
            (project.folder / "Pulumi.yaml").write_text(f"name: {name}\n{runtime}")
            project.file.unlink(missing_ok=True)
            project.run("pulumi", "stack", "init", project.stack)
            headers[name] = project.file.read_text()
        (project.folder / "Pulumi.yaml").write_text(f"name: {name}\n{runtime}{shared}")
        project.file.write_text(f"{headers[name]}config:\n{config}")
        if project.run("pulumi", command, "--stack", project.stack, ok=None).code:
            return None, project.file
        handed = json.loads((project.folder / "handed.json").read_text()) if command == "preview" else {}
        own = {key.removeprefix(NAMESPACE): text for key, text in handed.items() if key.startswith(NAMESPACE)}
        return {key: parse_section(text) for key, text in own.items()}, project.file

    headers = {}
    return hand_over


def refusals(file):
    try:
        return [str(issue) for issue in StackFile.load(file).issues]
    except InvalidSettingsError as error:
        return [str(error)]


def test_generated_sections_arrive_as_they_were_read_or_must_be_quoted(pulumi, tmp_path):
    texts, accepted = generated.maps(300), {}
    for number, text in enumerate(texts):
        section = f"  slipway:case{number}:\n{indented(text, 4)}"
        (file := pathlib.Path(tmp_path, "alone.yaml")).write_text(f"config:\n{section}")
        if problems := refusals(file):
            assert all(re.search("quote it|merge key|twice|empty first", each) for each in problems), text
        else:
            accepted[f"case{number}"] = section
    assert len(texts) > len(accepted) > len(texts) / 2
    handed, file = pulumi("".join(accepted.values()))
    for name, value in StackFile.load(file).sections.items():
        assert typed(value) == typed(handed[name]), accepted[name]


def test_each_word_that_is_refused_is_one_that_pulumi_changes(pulumi):
    words = "2024-01-31 2024-1-3 2024-01-31T10:00:00Z 010 1.30 1e3 .5e3 0x1F 1_000 +1 -0 0.1234567890123456789".split()
    entries = {f"key{n}": f"{{{word}: a}}" for n, word in enumerate([*words, "True", "null"])}
    entries |= {f"value{n}": f"[{word}]" for n, word in enumerate([*words, "!!binary aGk="])}
    handed, file = pulumi("".join(f"  slipway:{name}: {text}\n" for name, text in entries.items()))
    assert {issue.path[0] for issue in StackFile.load(file).issues if "quote it" in issue.message} == entries.keys()
    for name, text in entries.items():
        assert json.dumps(handed[name]).replace('"', "") != text


CONFIG = """\
  slipway:text: '{"a": {"secure": "not a secret"}, "b": [1.5, "2024-01-31", "\\ud83d\\ude00"], "010": true}'
  slipway:block: |
    {
    \t"a": 1
    }
  slipway:config:older: {a: 1}
  slipway:switch: {cookie: {secure: true}, more: {secure: "yes", other: 1}}
  slipway:both: {from: stack}
  bare: {a: 1}
  other:date: 2024-01-31
  <<: {slipway:merged: {a: 1}, slipway:both: {from: merge}}
---
"""
SHARED = """\
config:
  slipway:both: {value: {from: project, more: 1}}
  slipway:shared: {value: {a: &a {b: 1}, c: {<<: *a, d: [no, 80]}}}
  slipway:short: '{"a": 1}'
  own: {default: 7}
"""


@pytest.mark.parametrize(("name", "shared"), [("own", SHARED), ("slipway", SHARED.replace("value:", "default:"))])
def test_sections_in_every_form_and_place_agree(pulumi, name, shared):
    handed, file = pulumi(CONFIG, shared, name)
    stack = StackFile.load(file)
    assert (typed(stack.sections), stack.issues) == (typed(handed), [])
    assert ("bare" in handed) == (name == "slipway")


@pytest.mark.parametrize(
    ("config", "shared", "words"),
    [
        ("  slipway:a: {b: 1, b: 2}\n", "", "is there twice"),
        ("  other:a: {b: 1, b: 2}\n", "", "a repeated key"),
        ("  slipway:a: {<<: 1}\n", "", "takes a map"),
        ("  slipway:a: {<<: {b: 1}, <<: {c: 1}}\n", "", "a second `<<`"),
        ("  slipway:a: {'<<': 1}\n", "", "even in quotes"),
        ("  slipway:a: {b: {{ c }}}\n", "", "does not read as text"),
        ("  slipway:a: !!int b\n", "", "does not fit its tag"),
        ('  slipway:a: {b: "\\tc\\nd"}\n', "", "fails on a tab"),
        ("  slipway:a:b: 1\n", "", "has one colon"),
        ("  slipway:a: 1\n", "config: {slipway:b: {c: 1}}", "under `value:`"),
        ("  slipway:a: 1\n", "config: {slipway:b: {default: {c: 1}}}", "under `value:`"),
    ],
)
def test_what_pulumi_refuses_is_refused(pulumi, config, shared, words):
    handed, file = pulumi(config, shared, command="config")
    assert handed is None
    assert words in "".join(refusals(file))


def test_a_lone_secure_key_is_ciphertext_to_both(pulumi):
    handed, file = pulumi("  slipway:a: {b: {secure: yes}}\n")
    assert handed is None
    assert "takes its text for ciphertext" in "".join(refusals(file))
