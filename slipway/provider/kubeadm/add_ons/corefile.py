"""Sets the servers that CoreDNS forwards to, and leaves the rest of its Corefile as the user or kubeadm wrote it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from slipway.errors import SlipwayError

ROOT = "."
_HOSTS_SERVERS = ["/etc/resolv.conf"]
_FORWARD = re.compile(r"^([ \t]*forward[ \t]+\.)(?:[ \t]+[^\s{#]\S*)+", re.MULTILINE)
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|#.*|\S+')
_EDIT = "Edit it with `kubectl edit configmap coredns --namespace=kube-system`."


def _blocks(text: str) -> Iterator[tuple[set[str], str]]:
    """Splits the text into its server blocks, each with its zones, and what lies between them, which has none."""
    depth = start = 0
    keys: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0 and token[0] == "}":
            begin = keys[0].start() if keys else start
            yield set(), text[start:begin]
            yield {_zone(key[0]) for key in keys}, text[begin : token.end()]
            start, keys = token.end(), []
        elif depth == 0 and not token[0].startswith("#"):
            # Keys go on in the next line only after a comma. Any other earlier line is an `import`.
            is_new_line = keys and "\n" in text[keys[-1].end() : token.start()] and not keys[-1][0].endswith(",")
            keys = [token] if is_new_line else [*keys, token]
    yield set(), text[start:]


def _zone(key: str) -> str:
    return key.lower().removesuffix(",").removeprefix("dns://").removesuffix(":53").removesuffix(".") or ROOT


def _stub(zone: str, servers: Sequence[str]) -> str:
    plugins = ("errors", "prometheus :9153", f"forward . {' '.join(servers)}", "cache 30", "loop")
    return "\n    ".join([f"{zone}:53 {{", *plugins]) + "\n}"


def edited(text: str, servers: Mapping[str, Sequence[str]], former: Collection[str]) -> str:
    """Returns the Corefile with `servers` for these zones. The `former` zones that are not among them are undone."""
    pending = dict(servers) | ({ROOT: _HOSTS_SERVERS} if ROOT in former and ROOT not in servers else {})
    result = ""
    for zones, block in _blocks(text):
        if len(zones) > 1 and (shared := sorted(zones & servers.keys())):
            raise SlipwayError(f"CoreDNS's Corefile serves {shared[0]} in one block with other zones", _EDIT)
        zone = min(zones) if len(zones) == 1 else ""
        if zone == ROOT and ROOT in pending and (forward := _FORWARD.search(block)):
            result += f"{block[: forward.end(1)]} {' '.join(pending.pop(ROOT))}{block[forward.end() :]}"
        elif zone != ROOT and zone in pending:
            result += _stub(zone, pending.pop(zone))
        elif zone != ROOT and zone in former:
            result = result.removesuffix("\n")
        else:
            result += block
    if pending.pop(ROOT, None) and ROOT in servers:
        raise SlipwayError("CoreDNS's Corefile has no `forward .` in its block `.:53` to take the upstreams", _EDIT)
    for zone, addresses in sorted(pending.items()):
        result = f"{result.removesuffix(chr(10))}\n{_stub(zone, addresses)}\n"
    return result
