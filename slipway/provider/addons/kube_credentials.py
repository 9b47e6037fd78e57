"""The credentials of a kubeconfig's user, also those that an `exec` helper issues, as kubectl gets them."""

import base64
import json
import math
import os
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any

from slipway.errors import SlipwayError
from slipway.maps import lookup
from slipway.text import read_named_file

Entry = dict[str, Any]
"""A kubeconfig's `cluster` or `user`."""

REMEDY = "Check that `kubectl get nodes` works from this computer with the same kubeconfig."
_HELPER_SECONDS = 180  # a person may have to log in with a browser
_CLUSTER_INFO = ("server", "tls-server-name", "insecure-skip-tls-verify", "certificate-authority-data", "proxy-url")
_ISSUING = threading.Lock()  # so that one login serves all resources
_issued: dict[str, "Credentials"] = {}


@dataclass
class Credentials:
    authorization: str | None = None
    certificate: bytes = b""
    """With its key, in PEM."""
    expires: float = math.inf
    refresh_token: str | None = None

    @property
    def has_expired(self) -> bool:
        return self.expires <= time.time()


def content(entry: Entry, name: str) -> bytes:
    """That of `NAME-data`, or else of the file `NAME`."""
    if data := entry.get(f"{name}-data"):
        return base64.b64decode(data)
    return read_named_file(entry[name]) if entry.get(name) else b""


def of(user: Entry, cluster: Entry) -> Credentials:
    """A helper runs only if the user has no credentials of its own, and again when what it issued expires."""
    token = read_named_file(user["tokenFile"]).decode().strip() if user.get("tokenFile") else user.get("token")
    own = Credentials(f"Bearer {token}" if token else None)
    if certificate := content(user, "client-certificate"):
        own.certificate = certificate + b"\n" + content(user, "client-key")
    if user.get("username"):
        own.authorization = (
            "Basic " + base64.b64encode(f"{user['username']}:{user.get('password', '')}".encode()).decode()
        )
    if own.authorization or not (user.get("auth-provider") or (user.get("exec") and not own.certificate)):
        return own
    with _ISSUING:
        key = json.dumps([user, cluster])
        if key not in _issued or _issued[key].has_expired:
            if provider := user.get("auth-provider"):
                _issued[key] = _from_auth_provider(provider, own.certificate, _issued.get(key))
            else:
                _issued[key] = _from_helper(user["exec"], cluster)
        return _issued[key]


def forget(refused: Credentials) -> None:
    """Makes a helper run again, since the API has refused what it issued."""
    if any(refused is each for each in list(_issued.values())):
        refused.expires = 0


def _from_auth_provider(provider: Entry, certificate: bytes, earlier: Credentials | None) -> Credentials:
    from slipway.provider.addons import kube_oidc  # slow to import

    if provider["name"] != "oidc":
        raise SlipwayError(f"kubectl no longer has the auth provider {provider['name']}.", "Use an `exec` helper.")
    config = provider["config"]
    token, refresh_token = config.get("id-token"), earlier.refresh_token if earlier else config.get("refresh-token")
    if kube_oidc.expiry(token) <= time.time():
        token, refresh_token = kube_oidc.renew(config, refresh_token, content(config, "idp-certificate-authority"))
    return Credentials(f"Bearer {token}", certificate, kube_oidc.expiry(token), refresh_token)


def _from_helper(helper: Entry, cluster: Entry) -> Credentials:
    name = f"The kubeconfig's helper `{helper['command']}`"
    if helper.get("interactiveMode") == "Always":
        raise SlipwayError(
            f"{name} needs a terminal, which Pulumi's plugins lack.", "Set `interactiveMode: IfAvailable`."
        )
    spec: Entry = {"interactive": False}
    if helper.get("provideClusterInfo"):
        spec["cluster"] = {key: cluster[key] for key in _CLUSTER_INFO if cluster.get(key)}
        extensions = {each["name"]: each["extension"] for each in cluster.get("extensions") or ()}
        spec["cluster"]["config"] = extensions.get("client.authentication.k8s.io/exec")
    request = {"kind": "ExecCredential", "apiVersion": helper["apiVersion"], "spec": spec}
    variables = {each["name"]: each["value"] for each in helper.get("env") or ()}
    # A browser that the helper starts may keep its error output open, so that cannot be a pipe.
    with tempfile.TemporaryFile() as errors:
        try:
            done = subprocess.run(
                [helper["command"], *(helper.get("args") or ())],
                env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": json.dumps(request)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                timeout=_HELPER_SECONDS,
            )
        except OSError as error:
            remedy = helper.get("installHint") or "Install it, so that it is on the PATH."
            raise SlipwayError(f"{name} cannot be run: {error.strerror}.", remedy) from None
        except subprocess.TimeoutExpired:
            raise SlipwayError(f"{name} did not finish in {_HELPER_SECONDS} s{_words(errors)}", REMEDY) from None
        if done.returncode:
            raise SlipwayError(f"{name} failed with exit status {done.returncode}{_words(errors)}", REMEDY)
        try:
            return _read_answer(json.loads(done.stdout), helper["apiVersion"])
        except (ValueError, TypeError, KeyError):
            # Its output is not quoted, since it may hold a token.
            cause = f"{name} printed no ExecCredential of {helper['apiVersion']}{_words(errors)}"
            raise SlipwayError(cause, REMEDY) from None


def _words(errors: IO[bytes]) -> str:
    errors.seek(0)
    return f": {text[-1500:]}" if (text := errors.read().decode(errors="replace").strip()) else "."


def _read_answer(answer: Any, api_version: str) -> Credentials:
    token, certificate = lookup(answer, "status.token"), lookup(answer, "status.clientCertificateData")
    if answer["apiVersion"] != api_version or not (token or certificate):
        raise ValueError
    expires = lookup(answer, "status.expirationTimestamp")
    return Credentials(
        f"Bearer {token}" if token else None,
        f"{certificate}\n{answer['status']['clientKeyData']}".encode() if certificate else b"",
        datetime.fromisoformat(expires).timestamp() if expires else math.inf,
    )
