"""What holds for every review: its size, no secrets, and text that stays text."""

import base64
import html
import json
import random
import re

from markdown_it import MarkdownIt

from slipway.cli.review import command, markdown, terminal
from tests.support.events import SECRET, node, reviewed, said, step

MAP = "kubernetes:core/v1:ConfigMap"
PIECES = [*"`*_~[]()<>#@|\\\"'&!$:;-+= \n\r\x1b\u202e", "```", "</details>", "<img src=x>", "@team", "#12", "1. "]
PIECES += [":smile:", "https://example.test", "www.example.test", "GH-1", "-->", "%%", "direction LR", "end", "é", "a"]


def everything(review):
    return markdown.render([review]) + terminal.render([review]).plain + command.as_json([review])


def test_500_alike_changes_are_one_line_and_the_odd_one_shows():
    events = [node("update", f"w-{n}", ["labels"], labels={"rack": "b" if n == 250 else "a"}) for n in range(501)]
    events += [node("create", f"new-{n}", privateAddress=f"10.0.{n // 250}.{n % 250}") for n in range(500)]
    review = reviewed(*events)
    text = markdown.render([review])
    assert re.findall("<summary>(.*?)</summary>", text) == [
        "Update 500 Nodes: <code>cluster-w-0, cluster-w-1 and 498 more</code>",
        "Update Node: <code>cluster-w-250</code>",
        "Create 500 Nodes: <code>cluster-new-0, cluster-new-1 and 498 more</code>",
    ]
    assert len(text) < 2000
    assert len(json.loads(command.as_json([review]))["stacks"][0]["changes"]) == 1001


def test_a_comment_fits_and_keeps_every_verdict_for_as_long_as_it_can():
    events = [step("create", MAP, f"map-{n}", new={f"ключ{n}-{k}": "é" * 300 for k in range(9)}) for n in range(250)]
    large, small = reviewed(*events, stack="large"), reviewed(node("delete", "w"), stack="small")
    text = markdown.render([large, small])
    assert len(text.encode()) <= markdown.LIMIT < 65_536
    assert "Creates 250 ConfigMaps." in text
    assert markdown.render([small]).removeprefix(markdown.MARKER) in text
    assert text.count("<details>") == text.count("</details>") > 0
    assert "Shortened to fit" in text

    failed = reviewed(said("error", "x" * 10**5 + "\nline" * 10**4 + "\nthe cause"), stack="failed")
    text = markdown.render([*[reviewed(node("create", "w" * 60))] * 600, small, failed])
    assert len(text.encode()) <= markdown.LIMIT
    assert all(kept in text for kept in ("Drains and removes w.", "the cause", " stacks."))


def test_no_format_shows_a_secret():
    key = "-----BEGIN PRIVATE KEY-----\nplanted\n-----END PRIVATE KEY-----"
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "planted"}
    review = reviewed(
        step("update", MAP, "now-secret", {"a": {"b": "planted"}}, {"a": SECRET}, ["a.b"]),
        step("update", MAP, "now-plain", {"a": [SECRET]}, {"a": ["planted"]}, ["a"]),
        step("update", MAP, "plain-output", {"a": {"b": SECRET}}, {}, ["a"], outputs={"a": {"b": "planted"}}),
        step("update", MAP, "key-within", {"a": SECRET}, {"a": SECRET}, ["a.planted"]),
        step("create", "kubernetes:core/v1:Secret", "unmarked", new={"stringData": {"a": "planted"}}),
        step("create", MAP, "applied", new={"metadata": {"annotations": applied}}),
        step("create", MAP, "known", new={"a": key, "b": "x\nabcdef.planted012345678", "c": "http://u:planted@h"}),
        said("warning", f"cannot read {key}"),
    )
    assert "planted" not in everything(review)
    assert all(change.differences for change in review.changes)
    assert "planted" not in everything(reviewed(failure="cannot reach https://u:planted@h"))


def test_what_an_adopted_release_ran_with_is_hidden_although_nothing_marks_it():
    key = base64.b64encode(b"-----BEGIN EC PRIVATE KEY-----\nplanted\n-----END EC PRIVATE KEY-----\n").decode()
    running = {
        "azure": {"clientSecret": "planted", "existingSecret": "its-name"},
        "extraEnv": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "planted"}, {"name": "REGION", "value": "north"}],
        "tls": {"ca": {"key": key}},
        "tolerations": [{"key": "dedicated"}],
    }
    release = step("update", "kubernetes:helm.sh/v3:Release", "cilium", {"values": running}, {"values": {}}, ["values"])
    shown = everything(reviewed(release))
    assert "- values.tls.ca.key: [secret]" in shown
    assert "planted" not in shown
    assert all(plain in shown for plain in ("its-name", "north", "dedicated"))


def test_an_edit_within_a_long_value_shows():
    old = {"file": "".join(f"line {n}\n" for n in range(99)), "flags": "a" * 500 + "old"}
    new = {"file": old["file"].replace("line 50", "edited"), "flags": "a" * 500 + "new"}
    lines = terminal.render([reviewed(step("update", MAP, "map", old, new, old))]).plain.splitlines()
    assert [" ".join(line.split()) for line in lines[-7:]] == [
        *("file:", "line 49", "- line 50", "+ edited", "line 51"),
        *(f'- flags: …{"a" * 40}old"', f'+ flags: …{"a" * 40}new"'),
    ]


def test_any_text_stays_text():
    chance, parser = random.Random(7), MarkdownIt("commonmark").enable(["table", "strikethrough"])

    def rendered(text):
        review = reviewed(
            node("delete", f"n{text}"),
            step("update", f"slipway:index:CalicoRelease${MAP}", f"n{text}", {}, {f"k{text}": f"v{text}"}),
            said("warning", f"w{text}"),
            stack=f"s{text}",
        )
        assert not re.search("[\r\x1b\u202e]", everything(review))
        return review, parser.render(markdown.render([review]))

    def tags(page):
        return [tag for tag in re.findall(r"<[^>]*>", page) if tag not in ("<code>", "</code>")]

    expected = tags(rendered("a")[1])
    for _ in range(150):
        review, page = rendered("".join(chance.choices(PIECES, k=4)))
        assert tags(page) == expected
        assert not re.search(r"[@#$|]|:\w+:|://|www\.|GH-\d", html.unescape(re.sub(r"(?s)<code.*?</code>", "", page)))
        assert " ".join(review.verdict[0].split()) in html.unescape(re.sub("</?code>", "", page))
        picture = html.unescape(page.partition('language-mermaid">')[2])
        (box,) = re.findall(r"box0_0(.*)", picture)
        assert re.fullmatch(r'\["([A-Za-z0-9 ,.-]|#\d+;)+<br>removed"\]:::delete', box)
        assert "direction " not in box
