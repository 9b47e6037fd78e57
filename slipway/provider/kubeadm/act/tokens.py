"""Bootstrap tokens. Each join has its own, but those of nodes that join together are made and deleted together."""

import contextlib
import json
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from typing import Any

from slipway.errors import SlipwayError
from slipway.host import timeouts
from slipway.host.facts import timestamp
from slipway.host.files import kubeadm_config
from slipway.host.remote import ScriptError
from slipway.provider.kubeadm.act.api import Api

_LIFE_SECONDS = 900


def _name(public: str) -> str:
    return f"bootstrap-token-{public}"


def _secret(node: str, public: str, private: str, now: datetime) -> dict[str, Any]:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "bootstrap.kubernetes.io/token",
        "metadata": {"name": _name(public), "namespace": "kube-system"},
        "stringData": {
            "description": f"Slipway joins {node}",
            "token-id": public,
            "token-secret": private,
            "expiration": timestamp(now + timedelta(seconds=timeouts.stretched(_LIFE_SECONDS))),
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": kubeadm_config.TOKEN_GROUP,
        },
    }


async def clock_offset(api: Api) -> timedelta:
    """Returns how far the control plane's clock is ahead of ours. That clock decides when a token expires."""
    printed = await api.requests.run(api.kind("clock"), lambda: api.remote.run("clock"))
    return datetime.fromtimestamp(int(printed), UTC) - datetime.now(UTC)


@contextlib.asynccontextmanager
async def for_join(api: Api, node: str, offset: timedelta) -> AsyncIterator[str]:
    """Yields a bootstrap token and deletes it when the join ends. It is kept if the join may still be running."""

    async def create(secrets: list[dict[str, Any]]) -> None:
        listed = {"apiVersion": "v1", "kind": "List", "items": secrets}
        await api.kubectl("apply", "--server-side", "--validate=false", "--filename=-", stdin=json.dumps(listed))

    async def delete(names: list[str]) -> None:
        with contextlib.suppress(SlipwayError):
            flags = "--namespace=kube-system", "--ignore-not-found", "--wait=false"
            await api.kubectl("delete", "secret", *names, *flags)

    public, private = kubeadm_config.new_token()
    api.remote.redactor.learn(private)
    secret = _secret(node, public, private, datetime.now(UTC) + offset)
    await api.requests.add(api.kind("create tokens"), secret, create)
    try:
        yield f"{public}.{private}"
    except ScriptError:
        await api.requests.add(api.kind("delete tokens"), _name(public), delete)
        raise
    await api.requests.add(api.kind("delete tokens"), _name(public), delete)
