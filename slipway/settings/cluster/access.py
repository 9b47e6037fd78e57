"""The `cluster.audit` and `cluster.oidc` settings."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from slipway.settings.cluster import audit_policy
from slipway.settings.core import scalars
from slipway.settings.core.base import Model, Path
from slipway.settings.core.effects import Effect
from slipway.settings.core.scalars import Count, Duration, Listed, Word
from slipway.text import normalize

AUDIT_FOLDER = "/var/log/kubernetes/audit"
AUDIT_VOLUME = "slipway-audit"
_ON_OR_OFF = "write `audit: {}` for the defaults, or `audit: {policy: {rules: [{level: None}]}}` to log nothing"


def _readable_policy(name: str) -> str:
    audit_policy.read(name)
    return name


def _whole_days(duration: str) -> str:
    if scalars.seconds(duration) % 86400:
        raise ValueError("the API server counts this in whole days; write it as in 30d")
    return duration


def _issuer(url: str) -> str:
    """Validates an issuer's URL without normalizing it, because a token's `iss` must equal it exactly."""
    parts = urlsplit(url)
    if parts.scheme != "https" or not parts.hostname or re.search(r"[\s?#]", url) or "@" in parts.netloc:
        raise ValueError("must be an https:// URL with no user, query or fragment, as in a token's `iss` claim")
    if "/.well-known/" in parts.path:
        raise ValueError(f"this is the discovery document; use the issuer itself, {url.partition('/.well-known/')[0]}")
    return url


def _ca_cert(text: str) -> str:
    if "PRIVATE KEY-----" in text:
        raise ValueError("holds a private key; give the certificate alone")
    lines = [line.strip() for line in normalize(text).strip().splitlines()]
    if not {"-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"} <= set(lines):
        raise ValueError("must be the PEM text of a certificate, with its line breaks, not a file name")
    return "\n".join(lines) + "\n"


def _prefix(prefix: str) -> str:
    if prefix == "-" or prefix.startswith("system:"):
        raise ValueError('Kubernetes reserves this; choose another, or "" for no prefix')
    return prefix


def _role(name: str) -> str:
    if re.search(r"[/%\s]", name):
        raise ValueError(f"{name!r} is not the name of a ClusterRole, such as `view`")
    return name


def _namespace(name: str) -> str:
    if not scalars.is_dns_name(name) or "." in name:
        raise ValueError(f"{name!r} is not the name of a namespace")
    return name


Name = Annotated[Word, Field(min_length=1)]
Prefix = Annotated[Word, AfterValidator(_prefix)]


def bare_key_error(path: Path) -> str | None:
    """The error for a key without a value, where the default would silently end auditing or widen a role."""
    if path == ("cluster", "audit"):
        return _ON_OR_OFF
    if path[:3] == ("cluster", "oidc", "groups") and len(path) > 4 and path[-1] == "namespaces":
        return "is empty; list a namespace, or delete this key to give the role in the whole cluster"
    return None


class Audit(Model):
    @model_validator(mode="before")
    @classmethod
    def _no_switch(cls, data: Any) -> Any:
        if isinstance(data, bool):
            raise ValueError(_ON_OR_OFF)
        return data

    policy: Annotated[dict[str, Any], AfterValidator(audit_policy.checked)] | None = Field(
        None, description="An audit Policy in place of Slipway's. `apiVersion` and `kind` may be left out."
    )
    policy_file: Annotated[Word, AfterValidator(_readable_policy)] | None = Field(
        None, description="The same, from a file on this computer."
    )
    max_age: Annotated[Duration, AfterValidator(_whole_days)] = Field("30d", description="How long old logs are kept.")
    max_backups: Annotated[Count, Field(ge=1)] = Field(10, description="How many old logs are kept.")
    max_size: Annotated[Count, Field(ge=1)] = Field(100, description="The size in MiB at which the log is rotated.")


class Grant(Model):
    role: Annotated[Name, AfterValidator(_role)] = Field(description="A ClusterRole.", examples=["view"])
    namespaces: Annotated[list[Annotated[Word, AfterValidator(_namespace)]], Listed, Field(min_length=1)] | None = (
        Field(None, description="Where it holds; by default in the whole cluster.")
    )


class Oidc(Model):
    issuer_url: Annotated[Word, AfterValidator(_issuer), Effect.RESTART_CONTROL_PLANE] = Field(
        description="The issuer, exactly as its tokens' `iss` claim has it.", examples=["https://login.example.net"]
    )
    client_id: Annotated[Name, Effect.RESTART_CONTROL_PLANE] = Field(
        description="The client that tokens must be issued for.", examples=["kubernetes"]
    )
    ca_cert: Annotated[Annotated[str, AfterValidator(_ca_cert)] | None, Effect.RESTART_CONTROL_PLANE] = Field(
        None, description="The CA certificate, in PEM, that signed the issuer's certificate; by default the hosts' own."
    )
    username_claim: Annotated[Name, Effect.RESTART_CONTROL_PLANE] = Field(
        "sub", description="The claim that names the user, such as `email`."
    )
    username_prefix: Annotated[Prefix, Effect.RESTART_CONTROL_PLANE] = Field(
        "oidc:", description="Put before each user's name."
    )
    groups_claim: Annotated[Name, Effect.RESTART_CONTROL_PLANE] = Field(
        "groups", description="The claim that lists the user's groups."
    )
    groups_prefix: Annotated[Prefix, Effect.RESTART_CONTROL_PLANE] = Field(
        "oidc:", description="Put before each group's name."
    )
    required_claims: Annotated[dict[Name, Word], Effect.RESTART_CONTROL_PLANE] = Field(
        {}, description="Claims that a token must have, with their values."
    )
    extra_scopes: Annotated[list[Name], Listed, Effect.NONE] = Field(
        [], description="What `oidcKubeconfig` asks for besides `openid`, such as `email` and `groups`."
    )
    groups: Annotated[
        dict[Name, Annotated[list[Annotated[Grant, scalars.short_for("role")]], Listed]],
        Effect.OTHER_RESOURCE,
    ] = Field(
        {},
        description="The roles of each group, by its name at the issuer. A role is a name, or `role` and `namespaces`.",
    )
