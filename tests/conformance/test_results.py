"""Accounting for every conformance test, from made-up reports in Ginkgo's format."""

import json

from tests.conformance.results import FAILED, LEFT_OUT, NO_TIME, PASSED, UNFOCUSED, Results

SUITE = {
    "[sig-apps] Job": ["runs", "fails", "is cut short", "skips itself", "waits"],
    "[sig-network] DNS": ["resolves"],
    "[sig-api-machinery] Aggregator": ["supports the Sample API Server"],
}
NAMES = {text: f"{group} {text} [Conformance]" for group, texts in SUITE.items() for text in texts}


def report(path, states):
    specs = [
        {
            "ContainerHierarchyTexts": ["[sig-apps] Job"],
            "LeafNodeType": "It",
            "LeafNodeText": f"{text} [Conformance]",
            "State": state,
            "NumAttempts": int(state != "skipped" or bool(message)),
            **({"Failure": {"Message": message}} if message else {}),
        }
        for text, (state, message) in states.items()
    ]
    path.write_text(json.dumps([{"SpecReports": specs}]))


def test_every_test_is_counted_once_and_a_later_run_takes_up_what_is_left(tmp_path):
    first = {
        "runs": ("passed", ""),
        "fails": ("timedout", "A spec timeout occurred"),
        "is cut short": ("timedout", "A suite timeout occurred"),
        "skips itself": ("skipped", "Requires 3 nodes"),
        "waits": ("skipped", ""),
    }
    report(tmp_path / "1.report.json", first)
    results = Results(NAMES.values(), tmp_path)
    assert "| All | 1 | 1 | 5 | 7 |" in results.summary()
    assert f"| 3 | {NO_TIME} |" in results.summary()
    assert results.of(NAMES["skips itself"]) == (LEFT_OUT, "The suite skipped it: Requires 3 nodes")
    assert "sample-apiserver" in results.of(NAMES["supports the Sample API Server"]).reason
    assert results.batches() == [[NAMES["resolves"]], [NAMES["is cut short"], NAMES["waits"]]]
    assert results.named(FAILED) == [NAMES["fails"]]

    focused = Results(NAMES.values(), tmp_path, "fails|waits")
    assert focused.batches(retry=True) == [[NAMES["fails"], NAMES["waits"]]]
    assert focused.of(NAMES["resolves"]) == (LEFT_OUT, UNFOCUSED)

    report(tmp_path / "2.report.json", {"runs": ("skipped", ""), "fails": ("passed", "")})
    resumed = Results(NAMES.values(), tmp_path)
    assert resumed.named(PASSED) == [NAMES["fails"], NAMES["runs"]]
    assert f"Passed after failing: {NAMES['fails']}" in resumed.summary()
    assert len(resumed.listing().splitlines()) == len(NAMES)
