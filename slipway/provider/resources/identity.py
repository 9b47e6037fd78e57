"""A random id, in state before any host is touched.

Hosts are stamped with it. That tells an interrupted first run, which may go on, from a stranger's cluster.
"""

import secrets

from slipway.provider import archive
from slipway.provider.handler import Handler, Operation
from slipway.provider.properties import Change, Properties
from slipway.provider.specs import IdentitySpec, IdentityState


class Identity(Handler[IdentitySpec, IdentityState]):
    spec, state = IdentitySpec, IdentityState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return []

    async def create(self, op: Operation, spec: IdentitySpec) -> IdentityState:
        # After a loss of state, the surviving workers still carry the id that the archive records.
        restoring = op.session.restoring
        return IdentityState(cluster_id=archive.manifest(restoring).cluster.id if restoring else secrets.token_hex(12))
