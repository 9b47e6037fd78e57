"""Azure Resource Manager's API, for the few calls that pulumi-azure-native has no function for."""

import json
import time
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass, field
from typing import Any

from slipway.errors import SlipwayError
from slipway.host import retry

VERSIONS = {
    "Microsoft.Compute/disks": "2024-03-02",
    "Microsoft.Compute/galleries": "2024-03-03",
    "Microsoft.Compute/images": "2024-11-01",
    "Microsoft.Compute/locations": "2024-11-01",
    "Microsoft.Compute/skus": "2021-07-01",
    "Microsoft.Compute/snapshots": "2024-03-02",
    "Microsoft.Compute/virtualMachines": "2024-11-01",
    "Microsoft.Compute/virtualMachineScaleSets": "2024-11-01",
    "Microsoft.MarketplaceOrdering/offerTypes": "2021-01-01",
    "Microsoft.Storage/storageAccounts": "2024-01-01",
}
"""The API version of each resource type that is called here."""
RESOURCES_VERSION = "2022-09-01"
"""That of the resource manager's own calls, for providers and deployments."""
_TRIES = 4


class AzureError(SlipwayError):
    """`status` is 0 if there was no answer. `detail` is the error as Azure sent it."""

    def __init__(self, status: int, detail: dict[str, Any]) -> None:
        said = ": ".join(filter(None, [detail.get("code"), detail.get("message")]))
        remedy = "Log in with an account that may read the subscription." if status in (401, 403) else ""
        super().__init__(f"Azure answered {status}: {said}" if status else f"No answer from Azure: {said}", remedy)
        self.status, self.detail = status, detail


def _version(path: str) -> str:
    kind = "/".join(path.lower().rpartition("/providers/")[2].split("/")[:2])
    return next((version for name, version in VERSIONS.items() if name.lower() == kind), RESOURCES_VERSION)


@dataclass(frozen=True)
class ResourceManager:
    """A path is a resource's id, or else is relative to the subscription."""

    endpoint: str
    subscription: str
    token: str = field(repr=False)

    def call(self, method: str, path: str, body: Any = None, **query: str) -> Any:
        """Makes an idempotent request, and retries temporary failures."""
        whole = path if path.startswith("/") else f"/subscriptions/{self.subscription}/{path}"
        parameters = urllib.parse.urlencode({"api-version": _version(whole), **query}, quote_via=urllib.parse.quote)
        return self._retried(method, f"{urllib.parse.quote(whole)}?{parameters}", body)

    def get(self, path: str, **query: str) -> Any:
        """None if there is no such thing."""
        try:
            return self.call("GET", path, **query)
        except AzureError as error:
            # A 404 without Azure's own code comes from something in between, and does not say that anything is gone.
            if error.status != 404 or "code" not in error.detail:
                raise
            return None

    def all_of(self, path: str, **query: str) -> list[dict[str, Any]]:
        """Every page of a list. A resource group that is gone has nothing."""
        page = self.get(path, **query) or {}
        items = list(page.get("value", []))
        while link := page.get("nextLink"):
            parts = urllib.parse.urlsplit(link)
            page = self._retried("GET", f"{parts.path}?{parts.query}", None)
            items += page["value"]
        return items

    def _retried(self, method: str, target: str, body: Any) -> Any:
        for attempt in range(1, _TRIES):
            try:
                return self._request(method, target, body)
            except AzureError as error:
                if 0 < error.status < 500 and error.status != 429:
                    raise
            time.sleep(retry.scaled(2 * attempt))
        return self._request(method, target, body)

    def _request(self, method: str, target: str, body: Any) -> Any:
        request = urllib.request.Request(
            self.endpoint + target,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"},
            method=method,
        )
        try:
            with urllib.request.urlopen(request, timeout=120) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            reply = json.load(error) if error.headers.get_content_type() == "application/json" else {}
            raise AzureError(error.code, reply.get("error") or {"message": error.reason}) from None
        except OSError as error:
            raise AzureError(0, {"message": str(getattr(error, "reason", error))}) from None
