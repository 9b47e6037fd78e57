"""Carries each new join token from the control planes to new instances, through a secret in their pool's vault."""

from collections.abc import Sequence

import pulumi

from slipway.components.machines.azure.identity import ManagedIdentity
from slipway.host import shell


def with_token_read(
    script: pulumi.Input[str], token_url: pulumi.Input[str], reader: ManagedIdentity
) -> pulumi.Output[str]:
    """Returns a join script that first reads the current token. `script` is user data with an empty token."""
    values = pulumi.Output.all(token_url=token_url, client_id=reader.client_id)
    return pulumi.Output.concat(values.apply(lambda known: shell.compose("azure-read-token", known)), script)


def publishing(token_urls: Sequence[pulumi.Input[str]], writer: ManagedIdentity) -> pulumi.Output[str]:
    """Returns the script with which a control plane writes a token to each of these secrets."""
    values = pulumi.Output.all(token_urls=list(token_urls), client_id=writer.client_id)
    return values.apply(lambda known: shell.compose("azure-publish-token", known))
