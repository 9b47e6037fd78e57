"""Starts and deletes the pods from which the NetworkCheck tests the network."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator

from slipway.errors import SlipwayError
from slipway.host.files import kubeadm_config
from slipway.provider.kubeadm.act import hosts
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide import network_check
from slipway.provider.kubeadm.decide.preflight.problems import is_waived
from slipway.settings.cluster import Cluster


async def start(api: Api, settings: Cluster) -> None:
    images = await hosts.image_names(api.remote, settings.version, kubeadm_config.image_settings(settings))
    await api.apply(json.dumps(network_check.daemon_set(images["pause"])))


async def delete(api: Api) -> None:
    flags = "--namespace=kube-system", "--ignore-not-found", "--wait=false"
    with contextlib.suppress(SlipwayError):
        await api.requests.run(
            api.kind("delete check pods"), lambda: api.kubectl("delete", "daemonset", network_check.NAME, *flags)
        )


@contextlib.asynccontextmanager
async def starting(api: Api, settings: Cluster) -> AsyncIterator[None]:
    """Lets the pods start while a node joins. If that fails, no NetworkCheck follows to delete them, so this does."""

    async def attempt() -> None:
        with contextlib.suppress(SlipwayError):  # the NetworkCheck tries again, and reports it
            await api.requests.once("start check pods", lambda: start(api, settings))

    # Only the routed network is sure to have a NetworkCheck.
    if settings.network != "routed" or is_waived(settings, "PodNetwork"):
        yield
        return
    started = asyncio.create_task(attempt())
    try:
        yield
    except Exception:
        await started
        await delete(api)
        raise
    else:
        await started
    finally:
        started.cancel()
