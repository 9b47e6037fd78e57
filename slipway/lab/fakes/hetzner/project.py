"""One project of the fake: its records, and the actions that change them over time."""

import contextlib
import copy
import itertools
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from ipaddress import IPv4Network

from slipway.lab.fakes.hetzner import labels
from slipway.lab.fakes.hetzner.offer import Offer, Record, timestamp
from slipway.lab.fakes.hetzner.requests import New

KINDS = (
    *("servers", "networks", "firewalls", "load_balancers", "placement_groups"),
    *("primary_ips", "floating_ips", "ssh_keys", "volumes"),
)
PUBLIC = IPv4Network("198.18.16.0/22")
"""The public addresses, from a range that is reserved for tests."""
Records = Mapping[str, Sequence[Record]]
_CODES = {
    400: ["json_error"],
    401: ["unauthorized"],
    403: ["forbidden", "token_readonly", "resource_limit_exceeded"],
    404: ["not_found"],
    409: ["uniqueness_error", "conflict"],
    410: ["deprecated_api_endpoint"],
    412: ["resource_unavailable"],
    423: ["locked", "protected"],
    429: ["rate_limit_exceeded"],
    500: ["server_error"],
    501: ["not_in_the_fake"],
    502: ["bad_gateway"],
    503: ["maintenance", "unavailable"],
    504: ["timeout"],
}
_STATUSES = {code: status for status, codes in _CODES.items() for code in codes}


class RefusedError(Exception):
    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(f"{message} ({code})")
        self.status, self.body = _STATUSES.get(code, 422), {"code": code, "message": message, "details": details}


def invalid(field: str, message: str) -> RefusedError:
    fields = [{"name": field, "messages": [message]}]
    return RefusedError("invalid_input", f"invalid input in field '{field}': {message}", fields=fields)


class Hardware:
    """What carries a project out. With this base class, the project exists only as records."""

    def boot(self, server: Record) -> None:
        """Starts a server, and makes its machine first if it has none."""

    def halt(self, server: Record, *, gently: bool) -> None:
        """Shuts a server down, or cuts its power."""

    def remove(self, server: Record) -> None:
        """Deletes a server's machine."""

    def plug(self, server: Record) -> None:
        """Gives a running server the private interface that its record has, or takes it away."""

    def follow(self, project: "Project") -> None:
        """Is called after each change, to make the network what the records say."""

    def health(self, balancer: int, port: int, server: int) -> str:
        return "unknown"


class Project:
    """Keys of a record that begin with `_` are the fake's own, and the API leaves them out."""

    def __init__(self, hardware: Hardware | None = None, saved: Records | None = None) -> None:
        self.hardware, self.offer, self.lock = hardware or Hardware(), Offer(), threading.RLock()
        self.records = {kind: list((saved or {}).get(kind, ())) for kind in KINDS}
        self.actions: dict[int, Record] = {}
        self.action_seconds = 0.05
        """How long an action runs, besides its work."""
        self.failing: dict[str, int] = {}
        """Commands such as `create_server`, with how many of their next actions fail and change nothing."""
        self.ignores_shutdown: set[str] = set()
        """The names of servers that keep running when they are asked to shut down."""
        self.power_cuts: list[str] = []
        """The names of the servers that lost power, or were deleted, while they ran."""
        self._ids = itertools.count(max((each["id"] for kind in KINDS for each in self[kind]), default=10**8) + 1)
        self._latest: dict[int, threading.Thread] = {}
        self._started: list[tuple[Record, Callable[[], None] | None]] = []

    def __getitem__(self, kind: str) -> list[Record]:
        return self.records[kind] if kind in self.records else self.offer.catalogue(kind) or []

    def contents(self) -> dict[str, list[str]]:
        """Returns the names of everything that exists, by kind."""
        return {kind: sorted(each["name"] for each in found) for kind, found in self.records.items() if found}

    def find(self, kind: str, key: object, **fields: object) -> Record:
        """Finds a record by its id or its name."""
        for record in self[kind]:
            if str(key) in {str(record["id"]), record["name"]} and fields.items() <= record.items():
                return record
        raise RefusedError("not_found", f"{kind[:-1]} {key} not found")

    def selected(self, servers: Record) -> list[Record]:
        """Returns the servers that a firewall's or a load balancer's entry names."""
        if servers["type"] == "server":
            return [each for each in self["servers"] if each["id"] == servers["server"]["id"]]
        matches = labels.selector(servers["label_selector"]["selector"])
        return [each for each in self["servers"] if matches(each["labels"])]

    def require_free(self, kind: str, name: str) -> None:
        if any(each["name"] == name for each in self[kind]):
            raise RefusedError("uniqueness_error", f"{kind[:-1]} name is already used", fields=[{"name": "name"}])

    def add(self, kind: str, body: New, **fields: object) -> Record:
        self.require_free(kind, body.name)
        if len(self[kind]) >= self.offer.limits.get(kind, 1000):
            limits = [{"name": "project_limit"}]
            raise RefusedError("resource_limit_exceeded", f"{kind[:-1]} limit reached", limits=limits)
        record = {"id": next(self._ids), "name": body.name, "labels": dict(body.labels), "created": timestamp()}
        self[kind].append(record := record | fields)
        return record

    def public_address(self, family: str) -> str:
        """Returns a free address. Like Hetzner, it hands out again one that was just given back."""
        used = {each["ip"] for each in self["primary_ips"]}
        used |= {each["public_net"][family]["ip"] for each in self["load_balancers"]}
        ipv6 = (f"2001:db8:{number:x}::/64" for number in itertools.count(1))
        return next(each for each in (map(str, PUBLIC.hosts()) if family == "ipv4" else ipv6) if each not in used)

    def require_idle(self, record: Record, code: str) -> None:
        running = (each for each in self.actions.values() if each["status"] == "running")
        if any(each["resources"][0]["id"] == record["id"] for each in running):
            raise RefusedError(code, f"another action is running on {record['name']}")

    def act(self, command: str, kind: str, record: Record, work: Callable[[], None] | None = None) -> Record:
        """Returns a new action. Its work runs after the request has been accepted, and without the lock."""
        action = {"id": next(self._ids), "command": command, "status": "running", "progress": 0, "started": timestamp()}
        action |= {"finished": None, "error": None, "resources": [{"id": record["id"], "type": kind[:-1]}]}
        self._started.append((action, work))
        return action

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Holds one request's changes. They are undone if it is refused, or if one of its actions is to fail."""
        with self.lock:
            before = {kind: [(each, copy.deepcopy(each)) for each in self[kind]] for kind in KINDS}
            self._started, accepted = [], False
            try:
                yield
                doomed = {action["command"] for action, _ in self._started if self.failing.get(action["command"])}
                self.failing |= {command: self.failing[command] - 1 for command in doomed}
                accepted = not doomed
            finally:
                for kind, pairs in () if accepted else before.items():
                    self.records[kind] = [record for record, _ in pairs]
                    for record, earlier in pairs:  # in place, since running actions hold these records
                        record.update(earlier)
            self.hardware.follow(self)
            for action, work in self._started:
                self.actions[action["id"]] = action
                self.later(action["resources"][0]["id"], self._finisher(action, work, fails=not accepted))

    def later(self, resource: int, work: Callable[[], None]) -> None:
        """Does work in the background, after all earlier work on the same resource."""
        with self.lock:
            earlier = self._latest.get(resource)

            def run() -> None:
                if earlier:
                    earlier.join()
                time.sleep(self.action_seconds)
                work()
                with self.lock:
                    self.hardware.follow(self)

            self._latest[resource] = threading.Thread(target=run, daemon=True)
            self._latest[resource].start()

    def _finisher(self, action: Record, work: Callable[[], None] | None, *, fails: bool) -> Callable[[], None]:
        def finish() -> None:
            error = {"code": "action_failed", "message": "Action failed"} if fails else None
            try:
                if work and not fails:
                    work()
            except Exception as failure:
                traceback.print_exc()
                error = {"code": "action_failed", "message": f"The fake Hetzner Cloud failed: {failure}"}
            with self.lock:
                action.update(status="error" if error else "success", error=error, progress=100, finished=timestamp())

        return finish
