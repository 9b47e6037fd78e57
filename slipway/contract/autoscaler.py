"""The inputs and outputs of the autoscaler's join token and node pools."""

from pydantic import Field, SecretStr

from slipway.contract.base import ApiSpec, PropertyModel
from slipway.contract.kubeadm import Access

TOKEN_SECRET = "cluster-autoscaler-join-token"
"""The Secret in `kube-system` that has the current token, as BOOTSTRAP_TOKEN_ID and BOOTSTRAP_TOKEN_SECRET."""
CONFIG_KEY = "cloud-config"
TOKEN_PLACEHOLDER = "slipway-current-join-token"
"""Stands for the token in a configuration, which the control planes complete and keep in that Secret as CONFIG_KEY."""


class TokenSpec(PropertyModel):
    revision: int = 1


class TokenState(PropertyModel):
    token_id: str
    token_secret: SecretStr


class NodePoolSpec(ApiSpec):
    name: str
    version: str
    drain_timeout: str = "10m"
    ignore_label: str | None = None
    """The label with which the autoscaler ignores a Node."""
    name_prefix: str = ""
    """For a part of the pool: how the names of its Nodes start."""


class PoolRosterSpec(ApiSpec):
    pools: list[str]
    ignore_label: str | None = None
    blocks_metadata: bool = False
    """Whether new nodes keep pods from the cloud's metadata service."""


class TokenRotationSpec(PropertyModel):
    cluster_id: str
    control_planes: dict[str, Access]
    joins: dict[str, str]
    """Each control plane's `join_id`, or an empty text. One that joins again has lost its timer."""
    revision: int = 1
    restart: bool = False
    publish: str = ""
    config: str | None = Field(None, repr=False)
    """`KubeadmCluster.rotate_join_token` describes these four."""


class TokenRotationState(PropertyModel):
    drift: str | None = None
