"""Turns the engine's preview events into a Review."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pulumi.automation import events

from slipway.cli.review import add_ons as own_add_ons
from slipway.cli.review import authority, hardening, kinds, nodes, resources, steps, words
from slipway.cli.review.model import Action, Change, Difference, Finding, Lane, Part, Review
from slipway.cli.review.steps import Message, Preview, Step
from slipway.contract import tokens

_OF_NODES = (tokens.CLUSTER, tokens.CA_ROTATION, tokens.NODE, tokens.HOST, tokens.LOCAL_PROXY)
_NEW_OUTPUTS = {"inventory", "snapshotKey"}
_REFUSED = re.compile(r"(\S+: )?The settings have |This edit is refused")  # a component puts its name first
_AFTERMATH = re.compile(r"preview failed|Resource monitor has terminated, shutting down|.*: [Pp]rogram exited with .*")
_NOTES: dict[Action, str] = {
    "create": "added",
    "import": "adopted",
    "update": "changed",
    "replace": "replaced",
    "delete": "removed",
    "same": "",
}


def _is_refusal(error: Message) -> bool:
    """Whether Slipway or Pulumi refused the edit itself, so that a retry would fail in the same way."""
    if _REFUSED.match(error.text) or "because it is protected" in error.text:
        return True
    kind = Step("same", error.urn).type if error.urn else ""
    return kind.startswith("slipway:") and not kind.endswith(":Connection") and "a bug in Slipway" not in error.text


def _texts(messages: Iterable[Message]) -> tuple[str, ...]:
    """Returns each message once. Those of other plugins are prefixed with the resource's name, which ours include."""
    texts = []
    for text, alike in words.grouped(messages, lambda message: message.text).items():
        about = [Step("same", message.urn) for message in alike if message.urn]
        names = [step.name for step in about if not step.type.startswith(("slipway:", "pulumi:pulumi:"))]
        texts.append(f"{words.listed(names)}: {text}" if names else text)
    return tuple(sorted(texts, key=words.natural))


def _failure(stack: str, preview: Preview, failure: str) -> Review:
    """Returns the Review of a failed preview. It lists no changes, because the engine did not finish them."""
    causes = [error for error in preview.errors if not _AFTERMATH.fullmatch(error.text)]
    # A program that dies before it can report has only printed why.
    rest = "\n".join([*preview.printed, *(error.text for error in preview.errors), words.printable(failure)]).strip()
    errors = _texts(causes) or (words.redact(rest) or "Pulumi's report of the preview is incomplete.",)
    warnings = _texts([*preview.warnings, *preview.refresh_warnings])
    if any(map(_is_refusal, causes)):
        verdict = ("This edit is refused at preview, and cannot be applied.",)
        return Review(stack, "refused", verdict, errors=errors, warnings=warnings)
    verdict = ("The preview failed, so the effect of this edit is not known.",)
    return Review(stack, "failed", verdict, errors=errors, warnings=warnings)


def _drift(preview: Preview) -> Iterator[str]:
    """Describes the drift that this refresh found, or that an earlier `pulumi refresh` left in state."""
    known = [step for step in preview.steps if step.outputs.get("drift")]
    for text, alike in words.grouped(known, lambda step: words.line(str(step.outputs["drift"]))).items():
        where = words.listed(dict.fromkeys(step.input("name") or step.name for step in alike), 10)
        yield f"In the cluster, {text}." if alike[0].type == tokens.CLUSTER else f"On {where}, {text}."
    # A refresh also shows the outputs that an earlier release did not store.
    unstored = (step for step in preview.drifted if step.type == tokens.CLUSTER and set(step.paths) <= _NEW_OUTPUTS)
    told = {step.urn for step in (*known, *(step for step in unstored if step.paths))}
    others = [step for step in preview.drifted if step.urn not in told and not kinds.is_bookkeeping(step)]
    groups = words.grouped(others, lambda step: (kinds.noun(step), step.action, words.listed(step.paths)))
    for (noun, action, paths), alike in sorted(groups.items()):
        what = f"the {noun if len(alike) == 1 else words.plural(noun)} {words.listed(step.name for step in alike)}"
        yield (
            f"Deleted outside Pulumi: {what}." if action == "delete" else f"Changed outside Pulumi: {paths} of {what}."
        )
    yield from sorted(
        {
            warning.text.partition("\n")[0]
            for warning in preview.refresh_warnings
            if " has drifted: " not in warning.text
        }
    )


def _differences(step: Step) -> tuple[Difference, ...]:
    """Shows drift as what the update repairs, and not as an output that goes."""
    texts = words.line(str(step.outputs.get("drift"))).split("; ") if "drift" in step.paths else []
    repairs = (Difference("repair", None, json.dumps(text, ensure_ascii=False)) for text in texts)
    return (*repairs, *(each for each in step.differences if each.path != "drift"))


def _housekeeping(all_steps: Sequence[Step]) -> Iterator[Finding]:
    for step in all_steps:
        if step.type == "pulumi:providers:slipway" and step.action == "update":
            yield Finding("Changes how Slipway logs in to hosts.")
        elif step.kind == "DestroyGuard" and step.protected == (True, False):
            yield Finding("Lifts the protection from destroy.", "Nothing stops a destroy of this stack any more.")
        elif step.kind == "DestroyGuard" and step.protected == (False, True):
            yield Finding("Protects the stack from destroy.")


def _stranded(all_steps: Sequence[Step]) -> Iterator[str]:
    """Pulumi deletes last, with the old kubeconfig. The standard program refuses that, but a user's own does not."""
    deleted = [step.name for step in all_steps if step.action == "delete" and step.type in tokens.DELETED_BY_KUBECONFIG]
    if deleted and authority.ends_kubeconfig(all_steps):
        yield f"Deleting {words.listed(deleted)} needs the kubeconfig that this run revokes. Make one edit at a time."


def _parts(all_steps: Sequence[Step], add_ons: Mapping[str, Sequence[Step]]) -> Iterator[Part]:
    members = [step for step in all_steps if step.type == tokens.NODE]
    for node in members:
        upgraded = node.action == "update" and "upgrade" in nodes.reasons(node)
        note = f"{nodes.direction(node)}d to {node.input('version')}" if upgraded else _NOTES[node.action]
        yield Part(
            "Control planes" if nodes.is_control_plane(node) else "Workers", node.input("name"), node.action, note
        )
    hosts = [step for step in all_steps if step.type == tokens.ICP_HOST]
    for step in all_steps:
        if step.type in (tokens.NODE_POOL, tokens.ICP_HOST) or (
            step.type in kinds.MACHINES and not members and not hosts
        ):
            lane: Lane = "Autoscaled pools" if step.type == tokens.NODE_POOL else "Machines"
            yield Part(lane, step.input("name") or step.name, step.action, _NOTES[step.action])
    for title, own in add_ons.items():
        if title and (actions := {step.action for step in own if not kinds.is_bookkeeping(step)}):
            action = actions.pop() if len(actions) == 1 else "update"
            yield Part("Add-ons", title.removeprefix("the "), action, _NOTES[action])


def assess(stack: str, stream: Iterable[events.EngineEvent], failure: str | None = None) -> Review:
    """`failure` is what the CLI said, if it ended with an error."""
    stack, preview = words.line(stack), steps.read(stream)
    if failure is not None or preview.errors or not preview.complete:
        return _failure(stack, preview, failure or "")

    by_urn = {step.urn: step for step in preview.steps}
    clusters = words.grouped((step for step in preview.steps if step.type in _OF_NODES), lambda step: step.parent)
    pools = [step for step in preview.steps if step.type == tokens.NODE_POOL]
    others = (step for step in preview.steps if step.type not in (*_OF_NODES, *tokens.ADD_ONS))
    add_ons = dict(sorted(words.grouped(others, lambda step: resources.add_on(step, by_urn)).items()))
    findings = list(hardening.findings(preview.steps))
    findings += [finding for own in clusters.values() for finding in nodes.findings([*own, *pools])]
    findings += [finding for title, own in add_ons.items() for finding in resources.findings(title, own)]
    findings += own_add_ons.findings(preview.steps)
    findings += authority.late_revocation(preview.steps)
    findings += _housekeeping(preview.steps)

    changed = [step for step in preview.steps if step.action != "same"]
    drift = tuple(_drift(preview))
    verdict = [finding.sentence for finding in findings if finding.sentence]
    if changed and not verdict:
        real = [step for step in changed if not kinds.is_bookkeeping(step)]
        verdict = [f"Updates {words.count(len(real), 'resource')}." if real else "Changes only Pulumi's records."]
    return Review(
        stack,
        "changes" if verdict or drift else "unchanged",
        tuple(verdict or ["No changes, but the refresh found drift." if drift else "No changes."]),
        destructive=tuple(finding.destructive for finding in findings if finding.destructive),
        irreversible=tuple(finding.irreversible for finding in findings if finding.irreversible),
        disruptive=tuple(finding.disruptive for finding in findings if finding.disruptive),
        drift=drift,
        warnings=(*_texts(preview.warnings), *_stranded(preview.steps)),
        changes=tuple(Change(step.action, step.type, step.name, _differences(step)) for step in changed if step.custom),
        parts=tuple(_parts(preview.steps, add_ons)) if verdict else (),
    )
