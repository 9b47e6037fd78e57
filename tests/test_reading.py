"""Reading text and YAML, and merging maps."""

import pytest

from slipway import yamlio
from slipway.maps import lookup, merged
from slipway.settings.core.secret_marks import Marked
from slipway.text import normalize, read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding):
    (file := tmp_path / "a").write_text("é\nb\n", encoding=encoding, newline="\r\n")
    assert read_text(str(file)) == "é\nb\n"


def test_only_yaml_may_be_utf_16(tmp_path):
    (file := tmp_path / "a").write_text("a: é\n", encoding="utf-16", newline="\r\n")
    assert yamlio.read_source(str(file)) == "a: é\n"
    assert yamlio.load(file.read_bytes()) == yamlio.load_ansible(file.read_bytes()) == {"a": "é"}
    with pytest.raises(ValueError, match="save it as UTF-8"):
        read_text(str(file))


def test_yaml_in_another_encoding_is_refused(tmp_path):
    (file := tmp_path / "a").write_text("a: é\n", encoding="latin-1")
    with pytest.raises(ValueError, match="save it as UTF-8"):
        yamlio.read_source(str(file))


def test_a_secret_keeps_its_mark():
    text = normalize(Marked("\ufeffa\r\n"))
    assert (type(text), text) == (Marked, "a\n")


@pytest.mark.parametrize("load", [yamlio.load, yamlio.load_all, yamlio.load_round_trip, yamlio.load_ansible])
@pytest.mark.parametrize("source", ["a: hunter2\na: hunter2\n", "a: 1\nb: hunter2: x\n"])
def test_an_error_names_the_line_and_does_not_quote_it(load, source):
    with pytest.raises(yamlio.YamlSyntaxError) as raised:
        load(source)
    assert raised.value.describe("f").startswith("f is not valid YAML at line 2: ")
    assert "hunter2" not in str(raised.value)


def test_the_home_of_an_unknown_user_is_a_file_that_cannot_be_read():
    with pytest.raises(ValueError, match="cannot read ~nobody-here/a"):
        read_text("~nobody-here/a")


def test_maps_merge_by_key_and_leave_their_layers_alone():
    below, above = {"a": {"b": [1], "c": 1}}, {"a": {"b": [2], "d": None}}
    assert merged(below, above) == {"a": {"b": [2], "c": 1, "d": None}}
    assert lookup(merged(below, above, resolve=lambda *given: given), "a.b") == (("a", "b"), [1], [2])
    assert below == {"a": {"b": [1], "c": 1}}


def test_a_path_through_something_else_than_a_map_finds_nothing():
    assert lookup({"a": [1]}, "a.b") is None
    assert lookup({"a.b": 1}, ("a.b",)) == 1


@pytest.mark.parametrize("load", [yamlio.load, yamlio.load_round_trip, yamlio.load_ansible])
def test_a_tag_without_its_value_is_an_error(load):
    with pytest.raises(yamlio.YamlSyntaxError):
        load("a: !!int ''")
