"""A cluster's API, reached from this computer with a kubeconfig, as the kubernetes plugin reaches it."""

import asyncio
import json
import ssl
import tempfile
import threading
from typing import Any, Self
from urllib.parse import urlsplit

from slipway import yamlio
from slipway.errors import SlipwayError

_REMEDY = "Check that `kubectl get nodes` works from this computer with the same kubeconfig."
_LOADING = threading.Lock()  # the library shares its temporary files between clients


class NoAnswerError(SlipwayError):
    pass


class RefusedError(SlipwayError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"the API answered {status}: {message}", _REMEDY if status in (401, 403) else "")
        self.status = status


def _client(kubeconfig: str) -> Any:
    from kubernetes import client, config  # slow to import, and most runs of the plugin do not need it

    settings = client.Configuration()
    document = yamlio.load(kubeconfig)
    # The library puts keys in files. They move into memory at once, since a plugin ends by being killed.
    with _LOADING, tempfile.TemporaryDirectory() as folder:
        try:
            config.load_kube_config_from_dict(  # type: ignore[no-untyped-call]
                document, client_configuration=settings, persist_config=False, temp_file_path=folder
            )
            tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
            if settings.cert_file:
                tls.load_cert_chain(settings.cert_file, settings.key_file)
        except (config.ConfigException, OSError, ValueError) as error:
            raise SlipwayError(f"Cannot use the kubeconfig: {error}", _REMEDY) from None
    # Go accepts CAs without key identifiers, and older clusters have such.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    tls.check_hostname = settings.verify_ssl
    settings.retries = False
    if urlsplit(settings.host).hostname in ("localhost", "127.0.0.1", "::1"):
        settings.proxy = None
    api = client.ApiClient(settings)
    pools = api.rest_client.pool_manager
    pools.connection_pool_kw.update(ssl_context=tls, ca_certs=None, cert_file=None, key_file=None)
    return api


class Kube:
    def __init__(self, kubeconfig: str, timeout: float = 30) -> None:
        self._kubeconfig, self._timeout = kubeconfig, timeout
        self._api: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._api:
            self._api.close()

    def call(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json", **query: str
    ) -> Any:
        """Blocks; `request` does not."""
        import urllib3
        from kubernetes.client.exceptions import ApiException

        self._api = self._api or _client(self._kubeconfig)
        request = self._api.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = self._api.call_api(*request, _request_timeout=(min(10, self._timeout), self._timeout))
            text = response.read().decode(errors="replace")
        except (urllib3.exceptions.HTTPError, ApiException) as error:
            cause = error.reason if isinstance(error, ApiException) else error.__cause__ or error
            raise NoAnswerError(f"no answer from {self._api.configuration.host}: {cause}", _REMEDY) from None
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
