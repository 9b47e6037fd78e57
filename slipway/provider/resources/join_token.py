"""The value of a lasting bootstrap token. Another `revision` draws another."""

from pydantic import SecretStr

from slipway.provider import kubeadm, properties
from slipway.provider.handler import Handler, Operation
from slipway.provider.properties import Change, Properties
from slipway.provider.specs import Record


class TokenState(Record):
    token_id: str
    token_secret: SecretStr


class JoinToken(Handler[Record, TokenState]):
    spec, state = Record, TokenState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["revision"], replaces=True)

    async def create(self, op: Operation, spec: Record) -> TokenState:
        public, private = kubeadm.new_token()
        return TokenState(token_id=public, token_secret=SecretStr(private))
