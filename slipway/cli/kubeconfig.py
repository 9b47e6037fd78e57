"""`slipway kubeconfig`."""

import base64
import contextlib
import os
import pathlib
import re
import shlex
import sys
from collections.abc import Callable
from typing import Annotated, Any

import pydantic
import typer

from slipway import yamlio
from slipway.cli import private_files
from slipway.cli.deployed import Deployed, StackOption
from slipway.errors import SlipwayError
from slipway.host.files import audit_oidc
from slipway.provider.kubeadm.access import admins, users
from slipway.provider.kubeadm.authority import keys
from slipway.provider.runtime.handler import Operation
from slipway.settings.core import scalars

_CA_DATA = "certificate-authority-data"
_LISTS = ("clusters", "users", "contexts")
_KEYS = {*_LISTS, "apiVersion", "kind", "current-context", "preferences", "extensions"}


def _users_file() -> pathlib.Path:
    first = next(filter(None, os.environ.get("KUBECONFIG", "").split(os.pathsep)), "~/.kube/config")
    return pathlib.Path(first).expanduser()


def _kubectl(path: pathlib.Path, context: str) -> str:
    """A first command for a context that was just written."""
    file = [] if path.resolve() == _users_file().resolve() else ["--kubeconfig", str(path)]
    return shlex.join(["kubectl", *file, "--context", context, "get", "nodes"])


def _read(path: pathlib.Path) -> Any:
    try:
        config = (yamlio.load_round_trip(path.read_bytes()) if path.exists() else None) or {}
        entries = [entry for key in _LISTS for entry in config.get(key) or []]
        if set(config) <= _KEYS and all(isinstance(entry["name"], str) for entry in entries):
            return config
    except (yamlio.YamlSyntaxError, AttributeError, KeyError, TypeError):
        pass
    raise SlipwayError(f"{path} is not a kubeconfig, and was left as it is.", "Fix it, or choose another file.")


def _lineage(cluster: Any) -> str:
    """Identifies a cluster by its CA, also across rotations."""
    encoded = str((cluster.get("cluster") or {}).get(_CA_DATA))
    with contextlib.suppress(ValueError):
        return keys.lineage(base64.b64decode(encoded).decode())
    return encoded


def write(config: Any, path: pathlib.Path, *, merge: bool = False, force: bool = False) -> None:
    """Writes or merges a kubeconfig. It replaces only entries of the same cluster, which it recognises by the CA."""
    existing = {} if force and not merge else _read(path)
    ours = config["clusters"][0]
    for entry in [] if force else existing.get("clusters") or []:
        if (entry["name"] == ours["name"] or not merge) and _lineage(entry) != _lineage(ours):
            raise SlipwayError(
                f"{path} has another cluster, named {entry['name']}.",
                f"Replace it with --force, or keep both with {'another cluster.name' if merge else '--merge'}.",
            )
    if merge and existing:
        for key in _LISTS:
            entry = config[key][0]
            entries = existing[key] = existing.get(key) or []
            old = next((each for each in entries if each["name"] == entry["name"]), None)
            if old is None:
                entries.append(entry)
            elif key == "contexts":
                old["context"] = {
                    **(old.get("context") or {}),
                    **entry["context"],
                }  # keeps the user's namespace
            else:
                old.update(entry)
        existing["current-context"] = existing.get("current-context") or config["current-context"]
        config = existing
    with private_files.replacing(path) as temporary:
        temporary.write_text(yamlio.dump_round_trip(config), encoding="utf-8")


def exported(deployed: Deployed) -> Any:
    return yamlio.load_round_trip(deployed.state.kubeconfig.get_secret_value())


def _request(user: str | None, groups: list[str], ttl: str | None, *, oidc: bool) -> users.Request | None:
    if user is None:
        if groups or ttl is not None:
            raise SlipwayError("--group and --ttl describe a user's certificate.", "Name the user with --user.")
        return None
    if oidc:
        raise SlipwayError("With --oidc, the issuer says who the user is.", "Give either --user or --oidc.")
    try:
        duration = pydantic.TypeAdapter(scalars.Duration).validate_python("8h" if ttl is None else ttl)
    except pydantic.ValidationError as error:
        raise SlipwayError(f"--ttl: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
    return users.Request(user, list(dict.fromkeys(groups)), scalars.seconds(duration))


async def _for_user(deployed: Deployed, op: Operation, admin: Any, request: users.Request) -> Any:
    """The cluster of the `admin` kubeconfig with a new certificate, in entries that can stand beside the admin's."""
    api = await deployed.api(op)
    is_bound = await admins.bindings_of(api, request.user, request.groups)
    issued = await users.issue(api, request)
    print(f"The certificate of {request.user} expires at {issued.certificate.not_valid_after_utc:%Y-%m-%d %H:%M} UTC.")
    if issued.is_shortened:
        limits = "the controller manager's cluster-signing-duration, or the expiry of the CA"
        print(f"warning: That is sooner than you asked for. The limit is {limits}.", file=sys.stderr)
    if not is_bound:
        example = shlex.join(["kubectl", "create", "clusterrolebinding", "NAME", "--clusterrole=view"])
        subject = shlex.quote(f"--group={request.groups[0]}" if request.groups else f"--user={request.user}")
        lack = "No role binding names this user or one of the groups"
        print(f"warning: {lack}. To grant a role: {example} {subject}", file=sys.stderr)
    cluster = admin["clusters"][0]["name"]
    name = f"{request.user}@{cluster}"
    return {
        **admin,
        "users": [{"name": name, "user": issued.credentials}],
        "contexts": [{"name": name, "context": {"cluster": cluster, "user": name}}],
        "current-context": name,
    }


def _default_file(context: str) -> pathlib.Path:
    """A user's name may hold a slash."""
    return pathlib.Path(re.sub(r"^[.-]|[^\w@.-]", "_", context) + ".kubeconfig")


async def _tunnel(deployed: Deployed, op: Operation, port: int, opened: Callable[[int], None]) -> None:
    api = await deployed.api(op)
    connection, spec = (await api.remote.connect()).connection, deployed.spec
    target = spec.roster[api.remote.name].private_address
    listener = await connection.forward_local_port("127.0.0.1", port, target, spec.settings.api_port)
    opened(listener.get_port())
    print(
        f"The tunnel to {api.remote.name} is open on 127.0.0.1:{listener.get_port()}. Ctrl-C ends it.",
        flush=True,
    )
    await connection.wait_closed()
    raise api.remote.error("the tunnel's SSH connection was lost", "Run the command again.")


def kubeconfig(
    stack: StackOption = None,
    output: Annotated[pathlib.Path | None, typer.Option("--output", "-o", help="By default NAME.kubeconfig.")] = None,
    merge: Annotated[bool, typer.Option("--merge", help="Add it to your kubeconfig, or to --output.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace another cluster's entry or file.")] = False,
    tunnel: Annotated[bool, typer.Option("--tunnel", help="Reach the API through SSH, until Ctrl-C.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The tunnel's local port; by default a free one.")] = 0,
    oidc: Annotated[bool, typer.Option("--oidc", help="Log in through cluster.oidc, with no credential.")] = False,
    user: Annotated[str | None, typer.Option(help="Issue a certificate for this user, with a key made here.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="One of the user's groups. It can be repeated.")] = None,
    ttl: Annotated[str | None, typer.Option(help="How long the user's certificate lasts; by default 8h.")] = None,
) -> None:
    """Write the admin's kubeconfig or a user's with mode 0600, or merge it into yours."""
    request = _request(user, group or [], ttl, oidc=oidc)
    deployed = Deployed.load(stack)
    config = exported(deployed)
    if oidc:
        if not deployed.spec.settings.oidc:
            raise SlipwayError("This stack has no single sign-on.", "Add cluster.oidc, and run `pulumi up`.")
        config = audit_oidc.kubeconfig(config, deployed.spec.settings.oidc)
    if request:
        config = deployed.run(lambda op: _for_user(deployed, op, config, request))
    path = (output or (_users_file() if merge else _default_file(config["current-context"]))).expanduser()

    def save(local_port: int | None = None) -> None:
        if local_port:
            config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{local_port}"
        write(config, path, merge=merge, force=force)
        print(f"Wrote the context {config['current-context']} to {path}.")
        print(f"Try it: {_kubectl(path, config['current-context'])}", flush=True)

    if not tunnel:
        return save()
    with contextlib.suppress(KeyboardInterrupt):
        deployed.run(lambda op: _tunnel(deployed, op, port, save))
    return None
