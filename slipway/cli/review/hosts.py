"""What the update of a Host means for the node that runs on it."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from slipway.cli.review import words
from slipway.cli.review.model import Finding
from slipway.cli.review.steps import Step
from slipway.contract import effects
from slipway.settings.core.effects import Effect

_IN_BATCHES = (*effects.HOST.paths(Effect.CONFIGURE_HOST), "damage")
_NOT_DISRUPTIVE = effects.HOST.paths(Effect.RECONNECT, Effect.FETCH_SOFTWARE)
"""These change how Slipway logs in, or only fetch what a Node's update will use."""
Who = Callable[[Sequence[Step]], str]


def _removed(host: Step, setting: str) -> list[str]:
    before, after = (side.get(setting) or () for side in (host.old, host.new))
    # A setting that is hidden as a whole may have lost anything.
    if isinstance(before, str) or isinstance(after, str):
        return [f"possibly some {setting}"] if any(words.is_under(path, setting) for path in host.paths) else []
    return [words.line(str(entry)) for entry in before if entry not in after]


def restarted(step: Step) -> str:
    """Names what the repair of a Host's or the Cluster's drift restarts."""
    names = step.outputs.get("restarts")
    return words.listed((words.line(str(name)) for name in names), 10) if isinstance(names, list) else ""


def findings(untold: Mapping[Step, Sequence[str]], who: Who, pace: Who) -> Iterator[Finding]:
    """`untold` has the paths of each updated Host that its Node's sentence does not cover."""

    def hit(test: Callable[[str], bool]) -> tuple[list[Step], str]:
        paths = {host: [path for path in untold[host] if test(path)] for host in untold}
        return [host for host in paths if paths[host]], words.settings([each for own in paths.values() for each in own])

    def of(hosts: Sequence[Step]) -> str:
        return f"the {'host' if len(hosts) == 1 else 'hosts'} of {who(hosts)}"

    drifted = hit(lambda path: path == "drift")[0]
    for services, hosts in words.grouped(drifted, restarted).items():
        one_by_one = ", one at a time" if services and len(hosts) > 1 else ""
        disruptive = services and f"The repair restarts {services} on {who(hosts)}."
        yield Finding(f"Repairs {of(hosts)}{one_by_one}.", disruptive)
    hosts, which = hit(lambda path: words.is_under(path, *_IN_BATCHES))
    if hosts:
        yield Finding(
            f"Updates {of(hosts)} for {which}{pace(hosts)}.",
            f"The update for {which} takes effect while pods run on {who(hosts)}, with no drain.",
        )
    hosts, which = hit(lambda path: not words.is_under(path, *_IN_BATCHES, *_NOT_DISRUPTIVE, "drift"))
    if hosts:
        at_once = ", all at once" if len(hosts) > 1 else ""
        yield Finding(
            f"Updates {of(hosts)} for {which}{at_once}.", f"The change of {which} reaches {of(hosts)}{at_once}."
        )
    hosts, which = hit(lambda path: words.is_under(path, *_NOT_DISRUPTIVE))
    if hosts:
        yield Finding(f"Updates {of(hosts)} for {which}.")
    for setting, loss in (("packages", "Uninstalls {} from {}."), ("files", "Deletes or puts back {} on {}.")):
        removed = {host: tuple(names) for host in untold if (names := _removed(host, setting))}
        for gone, alike in words.grouped(removed, removed.__getitem__).items():
            yield Finding(destructive=loss.format(words.listed(gone, 10), who(alike)))
