"""The fake's HTTP side: Hetzner's paths, tokens, pages, filters, errors and rate limit."""

import contextlib
import http.server
import json
import re
import threading
import time
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TextIO
from urllib.parse import parse_qs, urlsplit

from pydantic import ValidationError

from slipway.lab.fakes.hetzner import kinds, labels, requests
from slipway.lab.fakes.hetzner.offer import Record
from slipway.lab.fakes.hetzner.project import Project, RefusedError, invalid

TOKEN = "fake" * 16
HOURLY_REQUESTS = 3600
_FILTERS = ("name", "type", "status", "architecture", "fingerprint", "ip")
Query = dict[str, list[str]]


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    """Without `/v1`, and with the query."""
    body: Any
    status: int
    answer: Any


@dataclass
class Api:
    """One project's API. A test may change any field while it runs."""

    project: Project = field(default_factory=Project)
    token: str = TOKEN
    read_only: bool = False
    page_size: int = 50
    """The most entries that a page has, whatever the client asks for."""
    requests_left: float = HOURLY_REQUESTS
    """It grows by `refill` each second."""
    refill: float = 1
    calls: list[Call] = field(default_factory=list)
    log: TextIO | None = None
    """If it is given, calls are written there as lines of JSON, and not kept in `calls`."""
    url: str = ""
    """The value for HCLOUD_ENDPOINT, while `serving`."""
    _refusals: list[tuple[str, str]] = field(default_factory=list)
    _counted_at: float = field(default_factory=time.monotonic)

    def refuse(self, request: str, code: str, times: int = 1) -> None:
        """Answers the next requests that match a pattern such as `DELETE /servers/` with one of Hetzner's errors."""
        self._refusals += [(request, code)] * times

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """Makes a request without HTTP, token or rate limit, and waits for its actions. It is not in `calls`."""
        answer = json.loads(json.dumps(self._route(method, path, json.dumps(body or {}).encode())[1]))
        while any(each["status"] == "running" for each in list(self.project.actions.values())):
            time.sleep(0.005)
        return answer

    def respond(self, method: str, url: str, authorization: str, content: bytes) -> tuple[int, dict[str, str], bytes]:
        path = url.removeprefix("/v1")
        with self.project.lock:
            try:
                self._admit(method, path, authorization)
                if path == url:
                    raise RefusedError("not_found", "the API is below /v1")
                status, answer = self._route(method, path, content)
            except RefusedError as error:
                status, answer = error.status, {"error": error.body}
            text = b"" if answer is None else json.dumps(answer).encode()
            with contextlib.suppress(ValueError):
                self._note(Call(method, path, json.loads(content or "null"), status, json.loads(text or "null")))
            full_at = time.time() + (HOURLY_REQUESTS - self.requests_left) / (self.refill or 1)
            limit = {"Limit": HOURLY_REQUESTS, "Remaining": self.requests_left, "Reset": full_at}
        return status, {f"RateLimit-{name}": str(int(value)) for name, value in limit.items()}, text

    def _note(self, call: Call) -> None:
        if self.log:
            print(json.dumps(vars(call)), file=self.log, flush=True)
        else:
            self.calls.append(call)

    def _admit(self, method: str, path: str, authorization: str) -> None:
        if authorization != f"Bearer {self.token}":
            raise RefusedError("unauthorized", "unable to authenticate")
        earlier, self._counted_at = self._counted_at, time.monotonic()
        self.requests_left = min(HOURLY_REQUESTS, self.requests_left + (self._counted_at - earlier) * self.refill)
        if self.requests_left < 1:
            raise RefusedError("rate_limit_exceeded", f"limit of {HOURLY_REQUESTS} requests per hour reached")
        self.requests_left -= 1
        if self.read_only and method != "GET":
            raise RefusedError("token_readonly", "the token is only allowed to perform GET requests")
        if refusal := next((each for each in self._refusals if re.match(each[0], f"{method} {path}")), None):
            self._refusals.remove(refusal)
            raise RefusedError(refusal[1], refusal[1].replace("_", " "))

    def _route(self, method: str, url: str, content: bytes) -> tuple[int, Any]:
        parts = urlsplit(url)
        name, *rest = parts.path.strip("/").split("/")
        if method == "GET":
            with self.project.lock:
                return 200, self._read(name, rest, parse_qs(parts.query))
        kind = kinds.BY_PATH[name](self.project) if name in kinds.BY_PATH else None
        with self.project.changing():
            match method, *rest:
                case ["POST"] if kind:
                    return 201, _invoke(kind.create, content)  # type: ignore[attr-defined]
                case "PUT", key if kind:
                    return 200, _invoke(kind.edit, content, self._by_id(name, key))
                case "DELETE", key if kind:
                    answer = kind.delete(self._by_id(name, key))
                    return 200 if answer else 204, answer
                case "POST", key, "actions", action if kind and hasattr(kind, f"do_{action}"):
                    record = self._by_id(name, key)
                    if kind.busy:
                        self.project.require_idle(record, kind.busy)
                    return 201, _invoke(getattr(kind, f"do_{action}"), content, record)
            raise RefusedError("not_in_the_fake", f"The fake Hetzner Cloud has no {method} {parts.path}")

    def _by_id(self, kind: str, key: str) -> Record:
        return self.project.find(kind, key, id=int(key) if key.isdigit() else None)

    def _read(self, name: str, rest: list[str], query: Query) -> Record:
        project = self.project
        view = kinds.BY_PATH[name](project).view if name in kinds.BY_PATH else dict
        is_listed = name in project.records or bool(project[name])
        match name, *rest:
            case "datacenters", *_:
                raise RefusedError("deprecated_api_endpoint", "API functionality was removed")
            case ["pricing"]:
                return {"pricing": project.offer.pricing()}
            case ["actions"]:
                if "id" not in query:
                    raise RefusedError("deprecated_api_endpoint", "actions can only be listed by id")
                return self._page(name, [it for key, it in project.actions.items() if str(key) in query["id"]], query)
            case *_, "actions", key:
                if not key.isdigit() or int(key) not in project.actions:
                    raise RefusedError("not_found", "action not found")
                return {"action": project.actions[int(key)]}
            case [_] if is_listed:
                return self._page(name, project[name], query, view)
            case _, key if is_listed:
                return {name[:-1]: view(self._by_id(name, key))}
        raise RefusedError("not_in_the_fake", f"The fake Hetzner Cloud has no GET /{'/'.join([name, *rest])}")

    def _page(self, name: str, found: list[Record], query: Query, view: Callable[[Record], Record] = dict) -> Record:
        for key in query.keys() & _FILTERS:
            found = [each for each in found if each.get(key) in query[key]]
        try:
            for matches in map(labels.selector, query.get("label_selector", ())):
                found = [each for each in found if matches(each["labels"])]
            size, page = min(int(query.get("per_page", [25])[0]), self.page_size), int(query.get("page", [1])[0])
        except ValueError as error:
            raise invalid("query", str(error)) from None
        last = max(1, -(-len(found) // size))
        pages = {"page": page, "per_page": size, "last_page": last, "total_entries": len(found)}
        around = {"previous_page": page - 1 or None, "next_page": page + 1 if page < last else None}
        return {name: list(map(view, found[(page - 1) * size : page * size])), "meta": {"pagination": pages | around}}


def body_model(method: Callable[..., Any]) -> type[requests.Body] | None:
    return typing.get_type_hints(method).get("body")


def _invoke(method: Callable[..., Any], content: bytes, *record: Record) -> Any:
    if not (model := body_model(method)):
        return method(*record)
    try:
        body = model.model_validate_json(content)
    except ValidationError as failure:
        error = failure.errors()[0]
        if error["type"] == "json_invalid":
            raise RefusedError("json_error", "invalid JSON") from None
        raise invalid(".".join(map(str, error["loc"])), error["msg"].removeprefix("Value error, ")) from None
    return method(*record, body)


def handler(api: Api) -> type[http.server.BaseHTTPRequestHandler]:
    class Handler(http.server.BaseHTTPRequestHandler):
        def respond(self) -> None:
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, text = api.respond(self.command, self.path, self.headers.get("Authorization", ""), content)
            self.send_response(status)
            for name, value in {**headers, "Content-Type": "application/json", "Content-Length": len(text)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text)

        do_GET = do_POST = do_PUT = do_DELETE = respond  # noqa: N815

        def log_message(self, *_: Any) -> None:
            pass

    return Handler


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128


@contextlib.contextmanager
def serving(api: Api | None = None) -> Iterator[Api]:
    """Serves an API on a free port of the loopback interface."""
    api = api or Api()
    with _Server(("127.0.0.1", 0), handler(api)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        api.url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            yield api
        finally:
            server.shutdown()
