import json
import random
import time

import pytest

from slipway.cli.importing import tfvars
from slipway.errors import SlipwayError


@pytest.fixture
def read(tmp_path):
    def run(content, name="terraform.tfvars"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tfvars.read(tmp_path / name)

    return run


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("", {}),
        ("# only a comment", {}),
        ("a = 1.30\nb = -3\nc = true\nd = null", {"a": "1.30", "b": "-3", "c": True, "d": None}),
        ('a = "x # y" # z\n// b = 1\n/* c {\n */ d = "e { //"', {"a": "x # y", "d": "e { //"}),
        (r'a = "q\"\\n\n\u00e9 $${A} %%{b} $HOME 100%"', {"a": 'q"\\n\né ${A} %{b} $HOME 100%'}),
        ('m { "k" = "true", n = 1 }\n"o"\n{\n  p {\n}\n}', {"m": {"k": "true", "n": "1"}, "o": {"p": {}}}),
        ('m = {\n  a: 1\n  b.c = 2\n  in = "x",\n}', {"m": {"a": "1", "b.c": "2", "in": "x"}}),
        ('l = [\n  "a", # one\n  # "b",\n  2,\n]', {"l": ["a", "2"]}),
        ('s = <<EOF\n f() {\n\\n "$${A}" ${B:-c}\n\nEOF\nt = 1', {"s": ' f() {\n\\n "${A}" ${B:-c}\n\n', "t": "1"}),
        ("s = <<-E\n    a\n      b\n    E", {"s": "a\n  b\n"}),
        ("s = <<E \na \nE \nt = 1", {"s": "a \n", "t": "1"}),
        ("m {\n  s = <<E\nE\n}", {"m": {"s": ""}}),
    ],
)
def test_a_file_is_read_as_terraform_would_however_it_was_saved(read, text, values):
    assert read(text) == values
    assert read("\ufeff" + text.replace("\n", "\r\n")) == values
    assert read("# a comment\r" + text.replace("\n", "\r")) == values


def test_json_keeps_numbers_as_written_and_has_no_templates(read):
    text = '{"//": "a comment", "a": 1.30, "b": "$${A}", "m": {"n": 3}}'
    assert read(text, "x.tfvars.json") == read(text) == {"a": "1.30", "b": "$${A}", "m": {"n": "3"}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('a = 1\nb = "planted" "planted"\nc = 1', "line [23] is not Terraform's"),
        ('a = 1\nb = "planted\nc = "d', "line 2 opens a quote"),
        ("a = 1\n\nb = planted", "line 3 has an expression"),
        ('a = "${var.planted}"', "line 1 has an expression"),
        ('a = file("planted")', "line 1 has an expression"),
        ("a = <<E\n${var.planted}\nE", "line 1 has an expression"),
        ("a = <<E\nplanted", "line 1 opens a heredoc"),
        ("a = <<E\nplanted" + "\n" * 200_000, "line 1 opens a heredoc"),
        ("a = 1\n" + "/* planted " * 50_000, "line 2 opens a comment"),
        ("a = [planted", "open quote, bracket or heredoc"),
        ('{"a": "planted\\ud800"}', "half of a character"),
        (r'a = "C:\planted"', "For a backslash, write two"),
        ('a = "planted"\na = "planted"', "a is set twice"),
        ('{"a": "planted", "a": 1}', "a is set twice"),
        ('{"a": "planted",}', "line 1, column"),
        ("a = \u201cplanted\u201d", "curly quotes"),
        ('variable "a" {\n  default = "planted"\n}', "This is a configuration"),
        ('a = "planted"'.encode("utf-16"), "Save it as UTF-8"),
        ("a = " + "[" * 2000 + "]" * 2000, "nested too deeply"),
    ],
    ids=range(19),
)
def test_a_fault_is_located_and_no_value_is_quoted(read, content, message):
    with pytest.raises(SlipwayError, match=message) as error:
        read(content)
    assert "planted" not in str(error.value)


def test_any_text_survives_quoting_and_any_damage_is_read_or_refused(read):
    chance = random.Random(10)
    pieces = ["a", " ", "\n", '"', "\\", "${x}", "%{y}", "#", "//", "/*", "*/", "{", "}", "é", "<<E\n", "E\n", "=", "["]
    refused = 0
    for _ in range(200):
        text = "".join(chance.choices(pieces, k=6))
        quoted = json.dumps(text, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")
        assert read(f"a = {quoted}\nm {{ b = {quoted} }}") == {"a": text, "m": {"b": text}}
        try:
            read(f"a = {text}")
        except SlipwayError:
            refused += 1
    assert refused > 100


def test_an_error_before_many_empty_lines_is_found_quickly(read):
    start = time.process_time()
    with pytest.raises(SlipwayError, match="line 1 is not Terraform's"):
        read("a = = 1" + "\n" * 100_000)
    assert time.process_time() - start < 5
