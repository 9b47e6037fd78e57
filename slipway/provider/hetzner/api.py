"""Hetzner Cloud's API, for what pulumi-hcloud has no resource for.

A project has 3,600 requests an hour, which Pulumi shares with the controllers. So pages are full, and polls slow.
"""

import asyncio
import contextlib
import http.client
import json
import os
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass, field
from typing import Any

from pydantic import SecretStr

from slipway.errors import SlipwayError
from slipway.host import retry

ADDRESS_VARIABLE = "HCLOUD_ENDPOINT"
PAUSE = 3
"""Seconds between two polls. The project regains one request each second."""
Resource = dict[str, Any]

_PAGE = 50
_NOT_BEGUN = ("rate_limit_exceeded", "locked", "conflict")
"""Refusals that pass, after which even an action can safely be asked for again."""
_REMEDIES = {
    "unauthorized": "Check hetzner.token. After a new one, run `pulumi up` before `pulumi destroy`.",
    "token_readonly": "Make a token with Read & Write in Hetzner's console, and set it as hetzner.token.",
    "rate_limit_exceeded": (
        "A project has 3,600 requests an hour, for all of its users. Find what else uses them, such as another "
        "cluster, and run this again in a few minutes. Give each cluster a project of its own."
    ),
    "resource_limit_exceeded": "Ask for a higher limit under Limits in Hetzner's console, and run this again.",
}


class HetznerError(SlipwayError):
    """`status` is 0 if there was no answer, and `code` is empty unless the answer was Hetzner's own."""

    def __init__(self, status: int, code: str, message: str) -> None:
        said = ": ".join(filter(None, [code, message]))
        cause = f"Hetzner answered {status}: {said}" if status else f"no answer from Hetzner: {said}"
        super().__init__(cause, _REMEDIES.get(code, ""))
        self.status, self.code = status, code


@dataclass
class Hetzner:
    token: SecretStr
    address: str = field(default_factory=lambda: os.environ.get(ADDRESS_VARIABLE) or "https://api.hetzner.cloud/v1")
    remaining: int | None = None
    """How many requests the project had left at the last answer."""

    def _call(self, method: str, target: str, body: Any) -> Any:
        request = urllib.request.Request(
            self.address.rstrip("/") + target,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Content-Type": "application/json", "User-Agent": "slipway"},
            method=method,
        )
        request.add_unredirected_header("Authorization", f"Bearer {self.token.get_secret_value()}")
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                if remaining := response.headers["RateLimit-Remaining"]:
                    self.remaining = int(remaining)
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            said = {}
            with error, contextlib.suppress(ValueError, LookupError):  # a proxy answers in its own way
                said = json.load(error)["error"]
            raise HetznerError(error.code, said.get("code", ""), said.get("message", error.reason)) from None
        except (OSError, http.client.HTTPException, json.JSONDecodeError) as error:
            raise HetznerError(0, "", str(getattr(error, "reason", error))) from None

    async def request(self, method: str, path: str, body: Any = None, **query: object) -> Any:
        """Retries for two minutes. A POST that may have taken effect is not repeated."""
        target = f"{path}?{urllib.parse.urlencode(query)}".removesuffix("?")
        async for _ in retry.poll(120, pause=2 * PAUSE):
            try:
                return await asyncio.to_thread(self._call, method, target, body)
            except HetznerError as error:
                failure = error
                is_outage = not 0 < error.status < 500
                if not (error.code in _NOT_BEGUN or (is_outage and method != "POST")):
                    break
        raise failure

    async def _unless_gone(self, method: str, path: str) -> Any:
        try:
            return await self.request(method, path)
        except HetznerError as error:
            # A 404 without this code comes from something in between, and does not say that anything is gone.
            if error.code != "not_found":
                raise
            return None

    async def get(self, kind: str, number: int | str) -> Resource | None:
        """Returns one of `servers`, for example, or None if it is gone."""
        answer = await self._unless_gone("GET", f"/{kind}/{number}")
        return answer[kind.removesuffix("s")] if answer else None

    async def delete(self, kind: str, number: int) -> Resource | None:
        """Returns the action of a deletion that is still under way, as that of a server or a load balancer is."""
        return (await self._unless_gone("DELETE", f"/{kind}/{number}") or {}).get("action")

    async def all_of(self, kind: str, **query: object) -> list[Resource]:
        """Returns every page of a list. `label_selector` narrows it."""
        items, page = [], 1
        while page:
            answer = await self.request("GET", f"/{kind}", page=page, per_page=_PAGE, **query)
            items += answer[kind]
            page = answer["meta"]["pagination"]["next_page"]
        return items

    async def act(self, kind: str, resource: Resource, command: str, body: Any = None, *, limit: int = 300) -> None:
        """Starts an action, and waits up to `limit` seconds until it has succeeded."""
        action = (await self.request("POST", f"/{kind}/{resource['id']}/actions/{command}", body))["action"]
        await self.wait(action, command, resource, limit=limit)

    async def wait(self, action: Resource, command: str, resource: Resource, *, limit: int = 300) -> None:
        async for _ in retry.poll(limit, pause=PAUSE):
            if action["status"] == "running":
                action = (await self.request("GET", f"/actions/{action['id']}"))["action"]
            if action["status"] != "running":
                break
        if action["status"] != "success":
            error = action["error"]
            ending = f"failed: {error['code']}: {error['message']}" if error else "has not finished in time"
            raise SlipwayError(
                f"Hetzner's action {command} on {resource['name']} {ending}",
                f"Look at {resource['name']} in Hetzner's console, and run this again.",
            )
