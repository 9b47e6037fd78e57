"""Values files and `--set` beside the real Helm, whose chart here prints its values."""

# ruff: noqa: SIM905
import json
import pathlib
import random
import subprocess

import pytest

from slipway.lab.core import conda
from slipway.settings.core.base import InvalidSettingsError
from slipway.settings.helm import Chart
from slipway.settings.helm.values import user_values
from tests.differential import generated
from tests.differential.generated import indented, typed

TEMPLATE = """\
{{- $errors := dict }}
{{- range $name, $text := .Files.Glob "refused/*" }}
{{- $_ := set $errors (base $name) (toString $text | fromYaml).Error }}
{{- end -}}
# {{ dict "values" .Values "errors" $errors | toJson }}
"""


@pytest.fixture(autouse=True)
def chart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("templates", "refused"):
        pathlib.Path("chart", folder).mkdir(parents=True)
    pathlib.Path("chart/Chart.yaml").write_text("{apiVersion: v2, name: chart, version: 1.0.0}")
    pathlib.Path("chart/templates/values.yaml").write_text(TEMPLATE)


def helm(*arguments):
    command = [conda.programs("4.2.0", "kubernetes-helm") / "helm", "template", "./chart", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env={"HOME": str(pathlib.Path.cwd())})
    assert done.returncode == 0, done.stderr
    return json.loads(next(line for line in done.stdout.split("\n") if line.startswith("# {"))[2:])


def ours(*arguments):
    return user_values(Chart(helm_args=list(arguments)))


def test_generated_files_give_the_same_values_or_are_refused_by_both():
    accepted, refused = {}, {}
    for number, text in enumerate(generated.maps(300)):
        name = f"case{number}"
        pathlib.Path(name).write_text(f"{name}:\n{indented(text, 2)}")
        try:
            accepted[name] = text, ours("-f", name)[name]
        except InvalidSettingsError as error:
            refused[name] = text, str(error)
            pathlib.Path(name).rename(f"chart/refused/{name}")
    theirs = helm("-f", ",".join(accepted))
    for name, (text, values) in accepted.items():
        assert typed(values) == typed(theirs["values"][name]), text
    for name, (text, error) in refused.items():
        # Helm rounds a long number that is a key, and writes an infinite one as a word.
        assert theirs["errors"][name] or "a key that is not text" in error or "infinite" in error, text
    assert len(accepted) > 10 * len(refused) > 0


def test_files_as_people_save_them_merge_alike():
    files = {
        "tabs": "a:\t1\t# a tab before a comment\nm: {x: 1, l: [1, 2], gone: 1}\t\n",
        "windows": "\ufeffb: |\r\n  é\r\nm:\r\n  l: [3]\r\n  gone: ~\r\n",
        "json": '{\n\t"c": "\\u00e9",\n\t"big": 1234567890123456789\n}',
        "stream": "---\n# nothing\n---\nd: 1\nm: {x: 2}\n---\nd: 2\n...\n",
        "twice": "e: {x: 1}\ne: {z: 2}\nf: {x: own, <<: {x: merged}}\n",
        "empty": "",
    }
    for name, text in files.items():
        pathlib.Path(name).write_bytes(text.encode())
    assert typed(ours("-f", ",".join(files))) == typed(helm("-f", ",".join(files))["values"])


def test_generated_set_flags_give_the_same_values():
    chance = random.Random(generated.SEED)
    steps = [".a", ".b", "[0]", "[2]", r".c\.d", r".e\=f", ".é", ".g h", ".1", r".i\,j"]
    pieces = [*"x 0 1 007 -007 +1 1.5 true False NULL é = . [ ] }".split(), r"\,", "\\\\", r"\{", " ", "{x,1}", "{}"]
    documents = ["1", '"x,y"', "null", "[1, {}]", '{"a": {"b": 1e3}}', ' "\\ud83d\\ude00" ', '"\\ud83d"', "", "true"]
    pathlib.Path("base").write_text("merged: {kept: {a: 1}, list: [1, 2]}\nlisted: [{a: 1, b: 2}, 2]")
    arguments = ["-f", "base", "--set", "listed[0].a=x,listed[3]=y"]
    arguments += ["--set-json", '{"merged": {"kept": {}, "list": [3], "new": {}}}']
    for number in range(600):
        flag = chance.choice(["--set", "--set", "--set-string", "--set-json", "--set-literal"])
        pairs = []
        for pair in range(1 if flag == "--set-literal" else chance.randint(1, 3)):
            key = f"k{number}x{pair}" + "".join(chance.choices(steps, k=chance.randrange(4)))
            value = "".join(chance.choices(pieces, k=chance.randint(1, 2)))
            pairs.append(f"{key}={chance.choice(documents) if flag == '--set-json' else value}")
        try:
            ours(flag, ",".join(pairs))
        except InvalidSettingsError:
            continue
        arguments += [flag, ",".join(pairs)]
    assert len(arguments) > 1000
    theirs = helm(*arguments)["values"]
    values = ours(*arguments)
    assert values.keys() == theirs.keys()
    for key, value in values.items():
        assert typed(value) == typed(theirs[key]), [each for each in arguments if key in each]


@pytest.mark.parametrize(
    "written", ["0", "999999", "-999999", "9223372036854775808", "01000000", "1000000", "-1000000"]
)
def test_a_chart_prints_a_number_of_set_as_with_helm_or_it_is_refused(written):
    """A values file stands for Pulumi's plugin, since both give the chart doubles."""
    pathlib.Path("chart/templates/values.yaml").write_text('# {{ dict "text" (toString .Values.v) | toJson }}')
    try:
        values, refused = ours("--set", f"v={written}"), False
    except InvalidSettingsError:
        values, refused = {"v": int(written)}, True
    pathlib.Path("passed").write_text(json.dumps(values))
    assert (helm("-f", "passed") != helm("--set", f"v={written}")) == refused


def test_an_empty_value_that_helm_drops_is_refused():
    assert helm("--set", "a[0].b=")["values"] == {"a": []}
    with pytest.raises(InvalidSettingsError, match="add a comma"):
        ours("--set", "a[0].b=")
    for pair in ("a[0].b=,", "a[0]=", "a.b="):
        assert ours("--set", pair) == helm("--set", pair)["values"]
