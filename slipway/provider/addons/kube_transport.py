"""The HTTP connections that a kubeconfig describes: TLS, the proxy and impersonation, as kubectl sets them up."""

import contextlib
import ipaddress
import os
import ssl
import tempfile
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import urllib3

from slipway.provider.addons import kube_credentials
from slipway.provider.addons.kube_credentials import Credentials, Entry
from slipway.settings.helm.files import read_documents


class Transport:
    """Raises ValueError, OSError or LookupError for a kubeconfig that cannot be used."""

    def __init__(self, kubeconfig: str) -> None:
        (document,) = read_documents("it", kubeconfig, None)
        context = _named(document, "context", document["current-context"])
        cluster = _named(document, "cluster", context["cluster"])
        user = _named(document, "user", context["user"]) if context.get("user") else {}
        # kubectl takes a server without a scheme for plain HTTP, and sends no credentials there.
        self.server: str = (cluster["server"] if "://" in cluster["server"] else f"http://{cluster['server']}").rstrip(
            "/"
        )
        is_secure = self.server.startswith("https:")
        self.credentials = kube_credentials.of(user, cluster) if is_secure else Credentials()
        self.headers = _impersonation(user)
        if self.credentials.authorization:
            self.headers["Authorization"] = self.credentials.authorization
        proxy = cluster.get("proxy-url") or environment_proxy(self.server)
        self.pools = _pools(
            proxy, _tls(cluster, self.credentials), cluster.get("tls-server-name") if is_secure else None
        )


def _named(document: dict[str, Any], kind: str, name: str) -> Entry:
    return {each["name"]: each.get(kind) or {} for each in document[f"{kind}s"]}[name]


def _impersonation(user: Entry) -> urllib3.HTTPHeaderDict:
    pairs = [("User", user.get("as")), ("Uid", user.get("as-uid"))]
    pairs += [("Group", group) for group in user.get("as-groups") or ()]
    for key, values in (user.get("as-user-extra") or {}).items():
        pairs += [("Extra-" + quote(key, safe="!#$&'*+^`|"), value) for value in values]
    # HTTP libraries write a header as Latin-1, and the API reads it as UTF-8.
    given = [(f"Impersonate-{name}", value.encode().decode("latin-1")) for name, value in pairs if value]
    return urllib3.HTTPHeaderDict(given)


def _tls(cluster: Entry, credentials: Credentials) -> ssl.SSLContext:
    authority = kube_credentials.content(cluster, "certificate-authority").decode("ascii", "ignore")
    tls = ssl.create_default_context(cadata=authority or None)
    # Go accepts CAs without key identifiers, which older clusters have, and an intermediate CA as the only one.
    tls.verify_flags = tls.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if cluster.get("insecure-skip-tls-verify"):
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if credentials.certificate:
        with tempfile.NamedTemporaryFile() as file:  # `ssl` reads keys only from files
            file.write(credentials.certificate)
            file.flush()
            tls.load_cert_chain(file.name, password="")
    return tls


def _pools(proxy: str | None, tls: ssl.SSLContext, server_name: str | None) -> urllib3.PoolManager:
    options: dict[str, Any] = {"ssl_context": tls, "cert_reqs": tls.verify_mode, "retries": False, "maxsize": 8}
    options |= {"server_hostname": server_name} if server_name else {}
    if not proxy:
        return urllib3.PoolManager(**options)
    url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    place, user, password = url.netloc.rpartition("@")[2], unquote(url.username or ""), unquote(url.password or "")
    if url.scheme in ("socks5", "socks5h"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # Go lets a SOCKS proxy look up the name, under either scheme.
        return SOCKSProxyManager(f"socks5h://{place}", user or None, password or None, **options)
    if url.scheme not in ("http", "https"):
        raise ValueError("a proxy's URL must start with http://, https:// or socks5://")
    login = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}") if user else None
    return urllib3.ProxyManager(f"{url.scheme}://{place}", proxy_headers=login, proxy_ssl_context=tls, **options)


def environment_proxy(server: str) -> str | None:
    """The proxy that Go takes from `HTTPS_PROXY` or `HTTP_PROXY`, and `NO_PROXY`. Loopback never has one."""

    def variable(name: str) -> str:
        return os.environ.get(name.upper()) or os.environ.get(name, "")

    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    exceptions = [each.strip().lower() for each in variable("no_proxy").split(",") if each.strip()]
    if host == "localhost" or any(_covers(each, host, port) for each in ("127.0.0.0/8", "::1", *exceptions)):
        return None
    return variable(f"{url.scheme}_proxy") or None


def _covers(exception: str, host: str, port: int) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(exception, strict=False)
    name = exception.removesuffix(f":{port}").strip("[]")
    return name in ("*", host) or host.endswith("." + name.removeprefix("*").removeprefix("."))
