"""The LocalProxy resource, with a stand-in for the question whether a control plane serves."""

import asyncio
from unittest import mock

import pytest

from slipway.contract.kubeadm import Access
from slipway.contract.local_proxy import LocalProxySpec
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.resources.local_proxy import LocalProxy
from slipway.provider.runtime.handler import Operation, Session


def test_no_node_gets_a_list_in_which_no_control_plane_serves(monkeypatch):
    """A refresh has found cp-1, which this run removes, and cp-2 has never joined."""
    leaving, staying = (Access(login={"address": f"192.0.2.{number}"}) for number in (1, 2))

    async def probe(op, cluster_id, name, access):
        if access != leaving:
            raise SlipwayError("it has not joined")
        return mock.AsyncMock()

    monkeypatch.setattr(apis, "probe", probe)
    monkeypatch.setenv("SLIPWAY_TIMEOUT_SCALE", "0.01")
    spec = LocalProxySpec(cluster_id="c", control_planes={"cp-2": staying}, servers=["192.0.2.2:6443"])
    op = Operation(Session(leader=("cp-1", leaving)), mock.AsyncMock())
    with pytest.raises(apis.NoApiServerError, match="cp-2: it has not joined"):
        asyncio.run(LocalProxy().create(op, spec))
