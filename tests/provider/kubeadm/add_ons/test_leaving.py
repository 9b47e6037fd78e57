"""A cloud's machine that does not answer is deleted all the same, and its local volumes would go with it."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from slipway.errors import SlipwayError, UnreachableError
from slipway.provider.kubeadm.act import leave
from tests.provider.cases import node, node_spec


def test_it_stays_for_as_long_as_its_node_is_ready(monkeypatch, op):
    api = AsyncMock(remote=Mock())
    monkeypatch.setattr(leave.apis, "find", AsyncMock(return_value=api))
    monkeypatch.setattr(leave.hosts, "observe", AsyncMock(side_effect=UnreachableError("cannot connect")))
    monkeypatch.setattr(leave.volumes, "by_node", AsyncMock(return_value={"n": ["data"]}))

    def remove(*, ready):
        api.node.return_value = node(ready=ready)
        asyncio.run(leave._leave(op, node_spec(machineId="42")))

    with pytest.raises(SlipwayError, match="only copy of the local volumes data"):
        remove(ready=True)
    api.delete_node.assert_not_called()
    remove(ready=False)
    api.delete_node.assert_called_once_with("n")
    assert "Their pods cannot start" in op.warnings[0]
