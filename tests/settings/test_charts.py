import json
import random

import pytest
from pydantic import ValidationError

from slipway.settings.helm import Chart, ChartDefaults, Source
from slipway.settings.helm import arguments as helm_arguments
from slipway.settings.helm import values as helm_values
from slipway.settings.helm.files import read_values


class Demo(Chart):
    DEFAULTS = ChartDefaults(chart="demo", repository="https://charts.example.net", version="1.2.3")


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, **variables):
        (tmp_path / "values.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_values("values.yaml", variables)

    return save_and_read


def validate(**section):
    return [str(issue) for issue in helm_values.validate(Demo.model_validate(section), ("demo",))]


@pytest.mark.parametrize(
    ("section", "source"),
    [
        ({}, Source("demo", "https://charts.example.net", "1.2.3")),
        ({"chart": "demo/demo", "version": "2.0.0"}, Source("demo", "https://charts.example.net", "2.0.0")),
        ({"repository": "https://mirror.example.net/"}, Source("demo", "https://mirror.example.net", "1.2.3")),
        ({"repository": "oci://r.example.net/charts"}, Source("oci://r.example.net/charts/demo", None, "1.2.3")),
        ({"chart": "oci://r.example.net/demo"}, Source("oci://r.example.net/demo", None, "1.2.3")),
        ({"chart": "oci://r.example.net/demo:9.0.0"}, Source("oci://r.example.net/demo:9.0.0")),
        ({"chart": "https://example.net/demo-1.tgz"}, Source("https://example.net/demo-1.tgz")),
        ({"chart": "./demo"}, Source("./demo", local=True)),
        ({"chart": "demo-1.2.3.tgz"}, Source("demo-1.2.3.tgz", local=True)),
    ],
)
def test_sources(section, source):
    assert Demo.model_validate(section).source == source


def test_a_folder_that_looks_like_a_nickname_is_local(tmp_path):
    (tmp_path / "charts/demo").mkdir(parents=True)
    (tmp_path / "charts/demo/Chart.yaml").touch()
    assert Demo(chart="charts/demo").source == Source("charts/demo", local=True)
    assert validate(chart="charts/demo") == []


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ({"chart": "./absent"}, "demo.chart: absent is neither an archive nor a folder"),
        ({"chart": "other"}, "demo.repository: is missing"),
        ({"chart": "elsewhere/demo"}, "demo.repository: is missing"),
        ({"chart": "other", "repository": "https://example.net"}, "demo.version: is missing"),
        ({"chart": "oci://r.example.net:5000/other"}, "demo.version: is missing"),
        ({"chart": "oci://r.example.net/demo", "repository": "https://example.net"}, "demo.repository: has no effect"),
        ({"username": "ops"}, "demo.password: is missing"),
        ({"valuesFile": "absent.yaml"}, "demo.valuesFile: cannot read absent.yaml"),
        ({"timeout": "1m", "helmArgs": "--timeout 2m"}, "demo.timeout: `helmArgs` says otherwise"),
        ({"wait": False, "atomic": True}, "an atomic release has to wait"),
        ({"helmArgs": "--kube-token hunter2"}, "--kube-token has no counterpart"),
        ({"helmArgs": "--password=hunter2"}, "--password cannot be passed on; set `password`"),
        ({"helmArgs": "--atomik"}, "did you mean --atomic?"),
        ({"helmArgs": "--timeout 300"}, "a duration with a unit"),
        ({"helmArgs": "--set"}, "--set needs a value"),
        ({"helmArgs": "--set a=b hunter2"}, "a word that belongs to no flag"),
        ({"helmArgs": "--set a=b,hunter2"}, "--set takes `key=value`"),
        ({"helmArgs": "--set a..b=hunter2"}, "cannot read the key 'a..b'"),
        ({"helmArgs": "--set a={hunter2"}, "does not end with"),
        ({"helmArgs": "--set-json a=hunter2"}, "no valid JSON for a"),
    ],
)
def test_faults_name_the_cause_and_no_value(section, words):
    (found,) = validate(**section)
    assert words in found
    assert "hunter2" not in found


@pytest.mark.parametrize(
    "section",
    [{"version": "1.20"}, {"version": ">=1.0.0"}, {"repository": "https://me:pw@example.net"}, {"namespace": "A.b"}],
)
def test_refused_values(section):
    with pytest.raises(ValidationError):
        Demo.model_validate(section)


def test_layers_merge_in_order(tmp_path):
    (tmp_path / "a.yaml").write_text("m: {a: file, b: file, c: file, d: file}\nlist: [1, 2]\ngone: 1")
    (tmp_path / "b.yaml").write_text("m: {b: override, c: override, d: override}\nlist: [3]\ngone: ~")
    chart = Demo(
        values_file="a.yaml",
        override_file="b.yaml",
        values={"m": {"c": "inline", "d": "inline"}},
        helm_args="--set m.d=set",
    )
    expected = {"m": {"a": "file", "b": "override", "c": "inline", "d": "set"}, "list": [3], "gone": None}
    assert helm_values.user_values(chart) == expected


@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        ("--set a=1,b=true,c=null,d=007,e=1.5,f=", {"a": 1, "b": True, "c": None, "d": "007", "e": "1.5", "f": ""}),
        (r"--set a\.b/c=x\,y", {"a.b/c": "x,y"}),
        ("--set a={x,2},b=y", {"a": ["x", 2], "b": "y"}),
        ("--set a[1].b=x --set=c=d=e", {"a": [None, {"b": "x"}], "c": "d=e"}),
        ("--set-string a=1 --set a=2", {"a": "1"}),
        ("--set 'a=x y' \\\n --set b=\"p q\"", {"a": "x y", "b": "p q"}),
        (["--set", "a=it's $x"], {"a": "it's $x"}),
        ("--set-literal a=x,y={z}", {"a": "x,y={z}"}),
        ('--set-json a={"b":[1]},c=2', {"a": {"b": [1]}, "c": 2}),
        ("""--set-json '{"a": {"b": 1}}'""", {"a": {"b": 1}}),
        ("--set-file a=text -f more.yaml", {"a": "one\ntwo\n", "b": 1}),
    ],
)
def test_set_and_its_kin(arguments, values, tmp_path):
    (tmp_path / "text").write_bytes(b"one\r\ntwo\r\n")
    (tmp_path / "more.yaml").write_text("b: 1")
    assert helm_values.user_values(Demo(helm_args=arguments)) == values


def test_arguments_become_release_options():
    chart = Demo(helm_args="--install --timeout=1m30s --atomic --no-hooks --history-max 5 --wait-for-jobs=false")
    options = {"wait": True, "timeout": 90, "atomic": True, "disable_webhooks": True, "max_history": 5}
    assert helm_values.release_options(chart) == options | {"wait_for_jobs": False}


def test_any_arguments_give_values_or_faults():
    rng = random.Random(5)
    for _ in range(1500):
        flag = rng.choice(["--set", "--set-json", "--set-string", "--set-literal", "--timeout"])
        line = f"{flag} " + "".join(rng.choices("ab01=,.[]{}\\'\" \n", k=rng.randrange(12)))
        if not validate(helmArgs=line):
            parsed = helm_arguments.parse([line])
            assert parsed.sets or parsed.options
            json.dumps(helm_values.user_values(Demo(helm_args=line)))


def test_variables_are_filled_and_typed(read):
    text = "a: {on_: ${ON}, i: $N, quoted: '${N}', zero: ${ZERO}, url: 'x://${HOST}:$N/y'}\n${HOST}: 1 # ${UNSET}"
    assert read(text, ON="true", N="3", ZERO="007", HOST="h") == {
        "a": {"on_": True, "i": 3, "quoted": "3", "zero": "007", "url": "x://h:3/y"},
        "h": 1,
    }


@pytest.mark.parametrize(
    "text",
    ["pa$word", "pa$WORD", "pa$$word", "$(POD_IP)", "^a$", "$1 ${1}", "5$", "${A:-b}", "$2y$10$ABC", "{{ $labels }}"],
)
def test_other_dollar_signs_survive(read, text):
    assert read(f"a: '{text}'") == {"a": text}


def test_a_doubled_dollar_keeps_a_variable_as_text(read):
    assert read("a: $${HOME} $$SET", SET="x") == {"a": "${HOME} $SET"}


def test_every_unset_variable_is_named(read, monkeypatch):
    monkeypatch.setenv("FIRST", "the process's environment does not count")
    with pytest.raises(ValueError, match=r"not set: FIRST \(line 1\), SECOND \(line 2\)"):
        read("a: ${FIRST}\nb: $SECOND")


def test_a_variable_stays_text_whatever_it_holds(read):
    rng = random.Random(5)
    for _ in range(100):
        text = "x" + "".join(rng.choices(["\n", ": ", "#", "'", '"', "${V}", "\\", "{", "- ", "é", "&a"], k=6))
        assert read("a: ${V}\nb: ['$V']\nc: |-\n  ${V}", V=text) == {"a": text, "b": [text], "c": text}


def test_scalars_are_read_as_helm_reads_them(read):
    text = "a: yes\nb: 0644\nc: 2026-01-01\nd: 1:30\ne: !!str 1\nf: 'no'\ng: 1.5\nx: &x {k: 1}\nw: {<<: *x}\n---\nz: 1"
    expected = {"a": True, "b": 420, "c": "2026-01-01", "d": "1:30", "e": "1", "f": "no", "g": 1.5}
    assert read(text) == expected | {"x": {"k": 1}, "w": {"k": 1}, "z": 1}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(read, encoding):
    assert read("a: |\r\n  é\r\nb: ${B}\r\n".encode(encoding), B="1") == {"a": "é\n", "b": 1}


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n"])
def test_an_empty_file_has_no_values(read, text):
    assert read(text) == {}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("- a", "must hold a map"),
        ("a: [", "not valid YAML"),
        ("a: &a [*a]", "looping"),
        ("image:\n  tag:\u00a01.2", "line 2: YAML reads non-breaking spaces as letters"),
        ("replicas:\u00a03", "line 1: YAML reads non-breaking spaces"),
        ("a: 1\nb:\u00a03\nc: 1", "it has non-breaking spaces"),
        ("a: {b:\u00a03}", "non-breaking spaces"),
        ("a\u00a0: 3", "non-breaking spaces"),
        ("a:\n\u00a0\u00a0b: 3", "non-breaking spaces"),
        ("a:\n  -\u00a0b", "non-breaking spaces"),
        ("a: \u00a0true", "non-breaking spaces"),
        ("a: 3\u00a0", "non-breaking spaces"),
        ("a: 3\u00a0# three", "non-breaking spaces"),
        ("a: .inf", "line 1: Kubernetes has no infinite"),
        (b"a: \xe9", "save it as UTF-8"),
    ],
)
def test_unusable_files(read, content, words):
    with pytest.raises(ValueError, match=words):
        read(content)


def test_non_breaking_spaces_in_a_sentence_or_in_quotes_are_text(read):
    text = "a: Note:\u00a010\u00a0km\nb: '\u00a0'\nc: |\n  d:\u00a0e"
    assert read(text) == {"a": "Note:\u00a010\u00a0km", "b": "\u00a0", "c": "d:\u00a0e"}


def test_the_marks_of_variables_are_text_in_a_file(read):
    assert read("a: \ue0007\ue001\nb: $B", B="b") == {"a": "\ue0007\ue001", "b": "b"}


@pytest.mark.parametrize(
    "arguments",
    [
        f"--timeout {'9' * 400}s",
        f"--timeout {'1' * 100_000}",
        f"--history-max {'9' * 400}",
        f"--set {'a.' * 2000}b=1",
        f"--set a{'[9999]' * 2000}=1",
        f"--set-json a={'[' * 100_000}",
        "--set-json a=NaN",
        "--set-json a=1e999",
        "--set-json {}{}",
        "--set-literal =a",
    ],
    ids=range(10),
)
def test_extreme_arguments_are_one_fault(arguments):
    assert len(validate(helmArgs=arguments)) == 1
