"""What a preview means for the add-ons that come with a kubeadm cluster."""

from collections.abc import Iterator, Sequence

from slipway.cli.review import words
from slipway.cli.review.model import Finding
from slipway.cli.review.steps import Step
from slipway.contract import tokens

_BLOCKS = (
    "NetworkPolicies that had no effect begin to block traffic, open connections included. "
    "To keep them without effect, set cluster.networkPolicy to warn."
)
_TITLES = {tokens.METRICS_SERVER: "metrics-server", tokens.LOCAL_STORAGE: "the StorageClass local-path"}


def findings(steps: Sequence[Step]) -> Iterator[Finding]:
    """`steps` are all those of a preview. What every new cluster gets is not worth a sentence."""
    new = {step.parent for step in steps if step.type == tokens.CLUSTER and step.action == "create"}
    new -= {step.parent for step in steps if step.type == tokens.CLUSTER and step.new.get("adoption")}
    for step in steps:
        if step.type in _TITLES:
            yield from _optional(step)
        elif step.type in tokens.ADD_ONS and step.action != "same" and step.parent not in new:
            yield from _dns(step) if step.type == tokens.CLUSTER_DNS else _policies(step)


def _optional(step: Step) -> Iterator[Finding]:
    title = _TITLES[step.type]
    if step.action == "create":
        yield Finding(f"Installs {title}.")
    elif step.action == "delete" and step.type == tokens.METRICS_SERVER:
        yield Finding(f"Removes {title}.", disruptive="HorizontalPodAutoscalers get no CPU or memory metrics any more.")
    elif step.action == "delete":
        yield Finding(f"Removes {title}, and leaves its volumes as they are.")
    elif step.action != "same" and not all(path.startswith("nodes") for path in step.paths):
        yield Finding(f"Changes {title}.")


def _dns(step: Step) -> Iterator[Finding]:
    old, new = (inputs.get("settings") or {} for inputs in (step.old, {} if step.action == "delete" else step.new))
    changed = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    restarts = "CoreDNS's pods restart in turn." if {"stubDomains", "upstreams"} & {*changed} else ""
    if changed:
        yield Finding(f"Changes {words.listed(changed)} of the cluster's DNS.", disruptive=restarts)
    if step.action == "create" and step.new.get("budget"):
        yield Finding("Gives the DNS pods a disruption budget.")


def _policies(step: Step) -> Iterator[Finding]:
    did, does = step.old.get("enforcer"), step.action != "delete" and step.new.get("enforcer")
    if does and not did:
        yield Finding("Enforces NetworkPolicies, with kube-network-policies on every node.", disruptive=_BLOCKS)
    elif did and not does:
        yield Finding("Removes kube-network-policies.", disruptive="Slipway enforces no NetworkPolicy any more.")
    elif does:
        yield Finding(disruptive="kube-network-policies can restart, and a node enforces no policy while it does.")
    elif step.action != "update":
        verb = "Adds" if step.action == "create" else "Removes"
        yield Finding(f"{verb} the API server's warning that NetworkPolicies have no effect.")
