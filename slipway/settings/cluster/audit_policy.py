"""The default audit policy, and validation of a user's own, which could stop the API server."""

from typing import Any

from slipway.settings.core.scalars import is_dns_name
from slipway.text import read_named_file

Policy = dict[str, Any]
_HEADER = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy"}
_LEVELS = ("None", "Metadata", "Request", "RequestResponse")
_STAGES = ("RequestReceived", "ResponseStarted", "ResponseComplete", "Panic")
_LISTS = ("users", "userGroups", "verbs", "namespaces", "nonResourceURLs", "omitStages")
_NAMES = ("resources", "resourceNames")
_READS = ["get", "list", "watch"]
_WRITES = ["create", "update", "patch", "delete", "deletecollection"]
_COMPONENTS = ["system:apiserver", "system:kube-controller-manager", "system:kube-proxy", "system:kube-scheduler"]
_LEASES = [{"group": "coordination.k8s.io", "resources": ["leases"]}]

# The first rule that matches decides. Only bodies that cannot hold a credential are logged.
DEFAULT: Policy = {
    **_HEADER,
    "omitStages": ["RequestReceived"],
    "omitManagedFields": True,
    "rules": [
        {"level": "Metadata", "resources": [{"group": "", "resources": ["secrets", "serviceaccounts/token"]}]},
        {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version"]},
        {"level": "None", "users": _COMPONENTS, "verbs": _READS},
        {"level": "None", "userGroups": ["system:nodes"], "verbs": _READS},
        {"level": "None", "users": _COMPONENTS, "resources": _LEASES},
        {"level": "None", "userGroups": ["system:nodes", "system:serviceaccounts"], "resources": _LEASES},
        {
            "level": "None",
            "userGroups": ["system:nodes"],
            "resources": [{"group": "", "resources": ["events", "nodes/status", "pods/status"]}],
        },
        {"level": "RequestResponse", "verbs": _WRITES, "resources": [{"group": "rbac.authorization.k8s.io"}]},
        {"level": "Metadata"},
    ],
}


def _check_keys(where: str, entry: Any, known: tuple[str, ...], lists: tuple[str, ...] = _LISTS) -> None:
    """Refuses unknown keys. The API server ignores them, and a rule without its condition matches everything."""
    if not isinstance(entry, dict):
        raise ValueError(f"{where} must be a map, with keys from {', '.join(known)}")
    for key, value in entry.items():
        if key not in known:
            raise ValueError(f"{where} has the unknown key `{key}`; the keys there are {', '.join(known)}")
        is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
        if key in lists and value is not None and not is_texts:
            raise ValueError(f"`{key}` of {where} must be a list of text")
    if not isinstance(entry.get("omitManagedFields"), bool | None):
        raise ValueError(f"`omitManagedFields` of {where} must be true or false, without quotes")
    if unknown := sorted(set(entry.get("omitStages") or ()) - set(_STAGES)):
        raise ValueError(f"{where} omits {unknown[0]!r}, which is no stage; use {', '.join(_STAGES)}")


def _check_resources(where: str, entry: Any) -> None:
    _check_keys(where, entry, ("group", *_NAMES), _NAMES)
    group = entry.get("group") or "*"
    if group in ("core", "v1"):
        raise ValueError(f'{where} has the group `{group}`, which matches nothing; the core group is ""')
    if group != "*" and not (isinstance(group, str) and group.islower() and is_dns_name(group)):
        raise ValueError(f"{where} needs a `group` in lower case and without a version, such as `apps`")
    if entry.get("resourceNames") and not entry.get("resources"):
        raise ValueError(f"{where} needs `resources` beside its `resourceNames`")


def checked(policy: Policy) -> Policy:
    _check_keys("the policy", policy, (*_HEADER, "metadata", "rules", "omitStages", "omitManagedFields"))
    if any(policy.get(key, value) != value for key, value in _HEADER.items()):
        raise ValueError("must be a Policy of audit.k8s.io/v1")
    if not isinstance(policy.get("rules"), list) or not policy["rules"]:
        raise ValueError("needs a list of `rules`, as in `rules: [{level: Metadata}]`")
    for number, rule in enumerate(policy["rules"], 1):
        _check_keys(f"rule {number}", rule, ("level", "resources", *_LISTS, "omitManagedFields"))
        if rule.get("level") not in _LEVELS:
            raise ValueError(f"rule {number} needs a `level`: {', '.join(_LEVELS)}")
        resources = rule.get("resources") or []
        for entry in resources if isinstance(resources, list) else [None]:
            _check_resources(f"an entry in the `resources` of rule {number}", entry)
        for url in rule.get("nonResourceURLs") or ():
            if url != "*" and (not url.startswith("/") or "*" in url[:-1]):
                raise ValueError(f"rule {number} has the URL {url!r}; it must start with /, and only its end may be *")
        if rule.get("nonResourceURLs") and (resources or rule.get("namespaces")):
            raise ValueError(f"rule {number} has `nonResourceURLs` beside resources or namespaces; make it two rules")
    return _HEADER | {key: value for key, value in policy.items() if key != "metadata"}


def read(name: str) -> Policy:
    from slipway import yamlio  # the plugin needs no YAML for a preview

    try:
        documents = yamlio.load_all(read_named_file(name))
    except yamlio.YamlSyntaxError as error:
        raise ValueError(error.describe(name)) from None
    if len(documents) != 1:
        raise ValueError(f"{name} must hold one Policy, and has {len(documents)} documents")
    return checked(documents[0])
