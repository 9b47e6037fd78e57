"""Keeps the exported kubeconfig at a control plane that stays, in a cluster whose only endpoint is the local proxy."""

import contextlib
from collections.abc import Mapping

from pydantic import SecretStr

from slipway.contract.kubeadm import ClusterSpec, ClusterState
from slipway.contract.properties import UNKNOWN, Properties
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.local_proxy import decide
from slipway.provider.runtime.handler import Operation
from slipway.settings.cluster.local_proxy import ENDPOINT


def _at(state: ClusterState, url: str) -> ClusterState:
    text = state.kubeconfig.get_secret_value().replace(state.url, url)
    return state.model_copy(update={"url": url, "kubeconfig": SecretStr(text)})


def planned(state: Properties, olds: Properties, news: Properties) -> Properties:
    """Returns the outputs that an update will change. The add-ons' preview must not call a lost control plane."""
    outputs = {"endpoint": ENDPOINT} if decide.is_introduced(olds, news) else {}
    known = (url for url in decide.successors(state["url"], olds, news).values() if UNKNOWN not in url)
    if url := next(known, None):
        outputs |= _at(ClusterState.model_validate(state), url).model_dump(include={"url", "kubeconfig"})
    return outputs


def kept(spec: ClusterSpec, issued: ClusterState, earlier: ClusterState | None) -> ClusterState:
    """Returns a kubeconfig that was just issued, with the server of the `earlier` one if that can stay."""
    return _at(issued, earlier.url) if earlier and earlier.url in decide.urls(spec.model_dump()).values() else issued


async def _serving(op: Operation, spec: ClusterSpec, urls: Mapping[str, str]) -> str | None:
    """Returns the first of the control planes' URLs at which the API is ready."""
    for name, url in urls.items():
        with contextlib.suppress(SlipwayError):
            await apis.probe(op, spec.cluster_id, name, spec.roster[name])
            return url
    return None


async def moved(op: Operation, spec: ClusterSpec, state: ClusterState, old: ClusterSpec) -> ClusterState:
    """Moves the kubeconfig away from a control plane that leaves, or goes into maintenance."""
    if not (urls := decide.successors(state.url, old.model_dump(), spec.model_dump())):
        return state
    state = _at(state, await _serving(op, spec, urls) or min(urls.values()))
    await op.log("info", f"The kubeconfig now names {state.url}. Run `slipway kubeconfig --merge` to update yours.")
    return state


async def refreshed(op: Operation, spec: ClusterSpec, state: ClusterState) -> ClusterState:
    """Moves the kubeconfig away from a control plane that does not serve, if another does."""
    urls = sorted(decide.urls(spec.model_dump()).items(), key=lambda each: each[1] != state.url)
    url = await _serving(op, spec, dict(urls))
    if url is None or url == state.url:
        return state
    await op.warn(f"The API at {state.url} is not ready, so the kubeconfig now names {url}.")
    return _at(state, url)
