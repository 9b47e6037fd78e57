"""Creates a lasting bootstrap token, for a program that writes the token into user data itself."""

import pulumi
import pulumi_kubernetes as k8s

from slipway.components import plugin, resources
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.network import provider
from slipway.components.plugin import Args
from slipway.components.workloads import NAMESPACE
from slipway.contract import tokens
from slipway.contract.autoscaler import TokenSpec
from slipway.host.files.kubeadm_config import TOKEN_GROUP


class JoinToken(pulumi.ComponentResource):
    """A bootstrap token that does not expire, with which autoscaled nodes join the cluster.

    Prefer `KubeadmCluster.rotate_join_token`, whose tokens expire. This is for a cluster that Slipway did not build,
    and for a cloud whose user data only Pulumi can change.

    Args:
        name: The Pulumi name of the component.
        cluster: The cluster that accepts the token.
        revision: Change it to rotate the token. The old token is deleted at the end of that run, after everything that
            uses it has the new one.
        opts: Pulumi's resource options.
    """

    token_id: pulumi.Output[str]
    token_secret: pulumi.Output[str]

    def __init__(
        self, name: str, *, cluster: ClusterHandle, revision: int = 1, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__(tokens.AUTOSCALER_TOKEN, name, None, opts)
        options = pulumi.ResourceOptions(parent=self, provider=plugin.Provider(name, self))
        drawn = resources.JoinToken(name, Args(TokenSpec, revision=revision), options)
        token_id: pulumi.Output[str] = drawn.token_id
        token_secret: pulumi.Output[str] = pulumi.Output.secret(drawn.token_secret.apply(str))
        # The revision is in the name, so a rotation creates a new resource. A replacement would delete the old Secret
        # first.
        secret = k8s.core.v1.Secret(
            f"{name}-token-{revision}",
            metadata=k8s.meta.v1.ObjectMetaArgs(
                name=pulumi.Output.concat("bootstrap-token-", token_id), namespace=NAMESPACE
            ),
            type="bootstrap.kubernetes.io/token",
            string_data={
                "description": "Slipway's autoscaled nodes join with this",
                "token-id": token_id,
                "token-secret": token_secret,
                "usage-bootstrap-authentication": "true",
                "usage-bootstrap-signing": "true",
                "auth-extra-groups": TOKEN_GROUP,
            },
            opts=provider.options(cluster, self),
        )
        # Whatever uses the token then depends on its Secret.
        self.token_id = pulumi.Output.all(token_id, secret.urn).apply(lambda known: str(known[0]))
        self.token_secret = token_secret
        self.register_outputs({})
