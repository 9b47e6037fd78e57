"""What a preview means for everything but nodes: machines, add-ons, and resources of any other type."""

import re
from collections.abc import Iterator, Mapping, Sequence

from slipway import features
from slipway.cli.review import kinds, words
from slipway.cli.review.model import Action, Finding
from slipway.cli.review.steps import Step
from slipway.contract import tokens
from slipway.settings.applications.manifest_objects import HOLDS_DATA

_VERBS: dict[Action, str] = {
    "create": "Creates",
    "import": "Adopts",
    "update": "Changes",
    "replace": "Replaces",
    "delete": "Deletes",
}
_VERB_ORDER = ("Adds", "Removes", *_VERBS.values(), "Stops managing", "Runs", "Undoes")
_WORKLOADS = ("DaemonSet", "DaemonSetPatch", "Deployment", "StatefulSet")


def add_on(step: Step, by_urn: Mapping[str, Step]) -> str:
    """Returns the add-on that a step belongs to, or an empty string for machines and other infrastructure."""
    for each in step.lineage:
        if each.startswith("slipway:") and (title := kinds.ADD_ONS.get(each.rpartition(":")[2])):
            return title
    if step.type in (kinds.RELEASE, tokens.CHART_RETENTION):
        return step.name
    if not step.type.startswith("kubernetes:"):
        return ""
    if tokens.APPLICATIONS in step.lineage:
        return "the manifests"
    owner = by_urn.get(step.parent) if len(step.lineage) > 1 else None
    return owner.name if owner else ""


def _label(step: Step) -> str:
    places = ("name",) if step.type in (kinds.RELEASE, tokens.ICP_HOST) else ("metadata.name", "hostname", "vmName")
    name = next(filter(None, map(step.input, places)), "")
    return name if re.fullmatch(r"[\w.:-]+", name) and not re.fullmatch(r"[\da-f-]{36}", name) else step.name


def _things(steps: Sequence[Step], most: int = 3) -> str:
    """Such as `the BGPPeer tor-a and 12 Secrets`."""
    phrases = []
    by_noun = words.grouped(steps, kinds.noun)
    ordered = sorted(by_noun, key=lambda noun: (noun != "machine", noun not in kinds.LOSSES, noun.lower()))
    shown = ordered if len(ordered) <= 3 else ordered[:2]
    for noun in shown:
        alike = by_noun[noun]
        named = len(alike) <= (most if len(ordered) == 1 else 1)
        title = noun if len(alike) == 1 else words.plural(noun)
        phrases.append(
            f"the {title} {words.listed(map(_label, alike), most)}" if named else words.count(len(alike), noun)
        )
    if rest := sum(len(by_noun[noun]) for noun in ordered[len(shown) :]):
        phrases.append(words.count(rest, "other resource"))
    return words.joined(phrases)


def _of(title: str, steps: Sequence[Step]) -> str:
    return f" of {title}" if title and any(step.type != kinds.RELEASE for step in steps) else ""


def _verb(step: Step) -> str:
    """Returns the verb for a step, or an empty string for a script whose deletion runs nothing."""
    if step.action == "delete" and step.retained:
        return "Stops managing"
    if kinds.noun(step) == "script":
        return "Runs" if step.action != "delete" else "Undoes" if step.old.get("delete") else ""
    if step.type == tokens.ICP_HOST and step.action in ("create", "delete"):
        return "Adds" if step.action == "create" else "Removes"
    return _VERBS[step.action]


def _harm(steps: Sequence[Step], title: str) -> Iterator[Finding]:
    def effect(step: Step) -> str:
        gone = step.action in ("delete", "replace") and not step.retained and not kinds.is_renewal(step)
        if kinds.noun(step) == "script":
            # A script that ends something, such as a worker's membership, does so in its `delete`.
            return "lost" if gone and step.old.get("delete") else "runs" if step.action in ("update", "replace") else ""
        if gone:
            return "released" if kinds.is_patch(step) else "lost"
        if step.action != "update":
            return ""
        if step.type in kinds.MACHINES and any(path.startswith("hardwareProfile") for path in step.paths):
            return "resized"
        rolls = step.kind in _WORKLOADS and any(path.startswith("spec.template") for path in step.paths)
        if rolls or step.type == kinds.RELEASE:
            return "restarts"
        return "traffic" if title in kinds.NETWORKING and step.type.startswith("kubernetes:") else ""

    for (what, action, noun), alike in words.grouped(steps, lambda s: (effect(s), s.action, kinds.noun(s))).items():
        things = _things(alike, 10) + _of(title, alike)
        if what == "lost":
            verb = _VERBS[action] if noun == "script" else _verb(alike[0])
            loss = "and runs the step that undoes it" if noun == "script" else kinds.LOSSES.get(noun)
            yield Finding(destructive=f"{verb} {things}{f', {loss}' if loss else ''}.")
        elif what:
            disruptions = {
                "runs": f"Runs {things} again.",
                "released": f"Takes back the fields that were set by {things}.",
                "resized": f"Restarts {things} to change the size, without a drain.",
                "restarts": f"Pods of {things} can restart.",
                "traffic": f"A change to {things} can interrupt traffic.",
            }
            yield Finding(disruptive=disruptions[what])
    if any(step.kind == "KubeProxyRemoval" and step.action == "create" for step in steps):
        yield Finding(disruptive="kube-proxy is removed from every node.")


def _release(step: Step, title: str) -> str:
    """Describes the change of a Helm release, or returns an empty string if the general sentence says enough."""
    name = title if title in kinds.NETWORKING and _label(step).lower() == title.lower() else f"the chart {_label(step)}"
    if step.action == "create":
        return f"Installs {name} {step.input('version')}".strip() + "."
    if step.action == "delete":
        return "" if step.retained else f"Uninstalls {name}."
    if step.action != "update":
        return ""
    old, new = words.line(str(step.old.get("version") or "")), step.input("version")
    if "version" in step.paths and old and new:
        verb = "Upgrades" if words.natural(new.lstrip("v")) > words.natural(old.lstrip("v")) else "Downgrades"
        return f"{verb} {name} from {old} to {new}."
    values = [path.removeprefix("values").removeprefix(".") for path in step.paths if path.startswith("values")]
    return f"Changes {words.listed(values)} in the values of {name}." if values and all(values) else ""


def _chart_data(steps: Sequence[Step]) -> Iterator[Finding]:
    """What becomes of the objects that hold data when their release is uninstalled."""
    keeps = any(step.type == tokens.CHART_RETENTION and step.old and not step.old.get("prune") for step in steps)
    for step in steps:
        if step.type != kinds.RELEASE or step.action not in ("delete", "replace") or step.retained:
            continue
        for key, names in sorted((step.outputs.get("resourceNames") or {}).items()):
            kind, _, group = key.partition("/")[0].partition(".")
            if (group, kind) in HOLDS_DATA:
                title = kind if len(names) == 1 else words.plural(kind)
                things = f"the {title} {words.listed(map(words.line, names))} of the chart {_label(step)}"
                if keeps:
                    yield Finding(f"Leaves {things} in the cluster.")
                else:
                    yield Finding(destructive=f"Deletes {things}, {kinds.LOSSES[kind]}, unless the chart keeps them.")


def findings(title: str, steps: Sequence[Step]) -> Iterator[Finding]:
    """`steps` are all those of one add-on, or all that belong to none."""
    real = [step for step in steps if not kinds.is_bookkeeping(step)]
    changed = [step for step in real if step.action != "same"]
    yield from _harm(changed, title)
    yield from _chart_data(steps)
    for row in features.ALL:
        if row.reviewer and (records := [step for step in steps if step.type in row.review_records]):
            yield from row.reviewer(records)
    actions = {step.action for step in real}
    if title in kinds.ADD_ONS.values() and actions in ({"create"}, {"delete"}):
        releases = [step for step in real if step.type == kinds.RELEASE]
        if actions == {"delete"}:
            stays = all(step.retained for step in real)
            yield Finding(f"Stops managing {title}, which keeps running." if stays else f"Removes {title}.")
            if not stays and (kept := [step for step in real if step.retained and not kinds.is_patch(step)]):
                yield Finding(f"Leaves {_things(kept)}{_of(title, kept)} in the cluster.")
            return
        if releases or title not in ("Calico", "Cilium"):  # else the cluster has it, and only gets BGP objects
            version = releases[-1].input("version") if releases and title in kinds.NETWORKING else ""
            yield Finding(f"{'Writes' if title == 'the boot assets' else 'Installs'} {title} {version}".strip() + ".")
            return
    told = {step: text for step in changed if step.type == kinds.RELEASE and (text := _release(step, title))}
    yield from map(Finding, told.values())
    by_verb = words.grouped((step for step in changed if step not in told), _verb)
    for verb in sorted(filter(None, by_verb), key=_VERB_ORDER.index):
        yield Finding(f"{verb} {_things(by_verb[verb])}{_of(title, by_verb[verb])}.")
