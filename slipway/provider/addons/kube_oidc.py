"""Renews the token of a kubeconfig's `oidc` auth provider, as kubectl does.

Kubernetes' Python client can do so too, but it needs a client secret, and skips the check of a public issuer.
"""

import base64
import json
import ssl
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import quote_plus, urlencode

from slipway.errors import SlipwayError

_EARLY_SECONDS = 10
_REMEDY = "Log in again, so that `kubectl get nodes` works with the same kubeconfig."


def expiry(token: str | None) -> float:
    """When the token must be renewed."""
    if not token:
        return 0
    return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"]) - _EARLY_SECONDS


def renew(config: dict[str, Any], refresh_token: str | None, authority: bytes) -> tuple[str, str]:
    """Returns the new ID token, and the refresh token for the next time."""
    if not refresh_token:
        raise SlipwayError("The kubeconfig's OIDC token has expired, and it has no `refresh-token`.", _REMEDY)
    tls = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") or None)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as in Go

    def ask(url: str, form: dict[str, str] | None = None, login: str = "") -> Any:
        request = urllib.request.Request(url, urlencode(form).encode() if form else None)
        if login:
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
        with urllib.request.urlopen(request, timeout=30, context=tls) as response:
            return json.load(response)

    issuer, client, secret = config["idp-issuer-url"], config["client-id"], config.get("client-secret") or ""
    form = {"grant_type": "refresh_token", "refresh_token": refresh_token}
    try:
        endpoint = ask(f"{issuer.rstrip('/')}/.well-known/openid-configuration")["token_endpoint"]
        try:
            answer = ask(endpoint, form, f"{quote_plus(client)}:{quote_plus(secret)}")
        except urllib.error.HTTPError as refusal:  # some issuers take the client's login only in the form
            refusal.close()
            answer = ask(endpoint, form | {"client_id": client} | ({"client_secret": secret} if secret else {}))
        return answer["id_token"], answer.get("refresh_token") or refresh_token
    except (OSError, ValueError, KeyError) as error:
        cause = f"its answer has no {error}" if isinstance(error, KeyError) else error
        raise SlipwayError(f"{issuer} did not renew the kubeconfig's OIDC token: {cause}.", _REMEDY) from None
