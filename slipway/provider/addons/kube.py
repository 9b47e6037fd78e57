"""A cluster's API, reached from this computer with a kubeconfig, as the kubernetes plugin reaches it."""

import asyncio
import json
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlencode

from slipway.errors import SlipwayError
from slipway.provider.addons import kube_credentials
from slipway.provider.addons.kube_credentials import REMEDY

# urllib3 is slow to import, and most runs of the plugin do not need it.
if TYPE_CHECKING:
    from slipway.provider.addons.kube_transport import Transport


class NoAnswerError(SlipwayError):
    pass


class RefusedError(SlipwayError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"the API answered {status}: {message}", REMEDY if status in (401, 403) else "")
        self.status = status


class Kube:
    def __init__(self, kubeconfig: str, timeout: float = 30) -> None:
        self._kubeconfig, self._timeout = kubeconfig, timeout
        self._transport: Transport | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._transport:
            self._transport.pools.clear()

    def _open(self) -> "Transport":
        from slipway.provider.addons.kube_transport import Transport

        if not self._transport or self._transport.credentials.has_expired:
            try:
                self._transport = Transport(self._kubeconfig)
            except (OSError, ValueError) as error:
                raise SlipwayError(f"Cannot use the kubeconfig: {error}", REMEDY) from None
            except (LookupError, TypeError, AttributeError):
                raise SlipwayError(
                    "Cannot use the kubeconfig: an entry is missing, or of a wrong type.", REMEDY
                ) from None
        return self._transport

    def call(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json", **query: str
    ) -> Any:
        """Blocks; `request` does not."""
        import urllib3

        transport = self._open()
        try:
            response = transport.pools.request(
                method,
                transport.server + path + (f"?{urlencode(query)}" if query else ""),
                body=None if body is None else json.dumps(body),
                headers=transport.headers | {"Accept": "application/json", "Content-Type": content_type},
                timeout=urllib3.Timeout(connect=min(10, self._timeout), read=self._timeout),
            )
        except urllib3.exceptions.HTTPError as error:
            raise NoAnswerError(f"no answer from {transport.server}: {error.__cause__ or error}", REMEDY) from None
        except ValueError:  # its text would quote the header
            raise SlipwayError("Cannot use the kubeconfig: a token or a name has a line break.", REMEDY) from None
        if response.status == 401:
            kube_credentials.forget(transport.credentials)
        text = response.data.decode(errors="replace")
        try:
            answer = json.loads(text)
        except ValueError:
            raise RefusedError(response.status, text.strip()[:200]) from None
        if response.status >= 300:
            raise RefusedError(response.status, answer.get("message", text[:200]))
        return answer

    async def request(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json", **query: str
    ) -> Any:
        return await asyncio.to_thread(lambda: self.call(method, path, body, content_type, **query))

    async def get(self, path: str, **query: str) -> Any:
        """None if there is no such object."""
        try:
            return await self.request("GET", path, None, "application/json", **query)
        except RefusedError as error:
            if error.status != 404:
                raise
            return None
