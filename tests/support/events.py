"""Engine events built as data, in the form that the real engine gives them."""

from pulumi.automation import EngineEvent

from slipway.cli.review.assess import assess

SECRET = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "ciphertext": "[secret]"}
CLUSTER = "slipway:index:KubeadmCluster"


def urn(lineage, name):
    return f"urn:pulumi:test::slipway::{lineage}::{name}"


def step(op, lineage, name, old=None, new=None, diff=(), *, outputs=None, parent="", event="resourcePreEvent", **state):
    """`old` and `new` are inputs. The outputs in state are the old inputs, unless they are given."""
    kind = lineage.rpartition("$")[2]
    shared = {"type": kind, "urn": urn(lineage, name), "custom": True, "parent": parent, **state}
    metadata = {
        "op": op,
        "urn": urn(lineage, name),
        "type": kind,
        "old": None if old is None else {**shared, "inputs": old, "outputs": {**old, **(outputs or {})}},
        "new": None if new is None else {**shared, "inputs": new},
        "detailedDiff": {path: {"diffKind": "update", "inputDiff": False} for path in diff},
    }
    return {event: {"metadata": metadata}}


def node(op, name, diff=(), *, before=None, outputs=None, **after):
    role = "control-plane" if name.startswith("cp-") else "worker"
    inputs = {"name": name, "role": role, "version": "1.33.4"}
    old = None if op == "create" else inputs | (before or {})
    new = None if op == "delete" else inputs | after
    return step(op, f"{CLUSTER}$slipway:index:Node", f"cluster-{name}", old, new, diff, outputs=outputs)


def said(severity, message, about=None):
    return {"diagnosticEvent": {"severity": severity, "message": message, "urn": about}}


def reviewed(*events, stack="test", failure=None, complete=True):
    summary = [{"summaryEvent": {"resourceChanges": {}}}] if complete else []
    return assess(stack, [EngineEvent.from_json(event) for event in [*events, *summary]], failure)
