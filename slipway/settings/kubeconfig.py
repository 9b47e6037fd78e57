"""The `kubeconfig` section: a cluster that exists already."""

from pydantic import Field

from slipway.settings.base import Model
from slipway.settings.scalars import Cidr, Secret, Word


class Kubeconfig(Model):
    file: Word | None = Field(
        None, description="The kubeconfig; `~` and project-relative paths work. By default `~/.kube/config`."
    )
    content: Secret | None = Field(None, description="The kubeconfig itself, in place of `file`.")
    context: Word | None = Field(None, description="The context to use; by default the current one.")
    pod_cidr: Cidr | None = Field(None, description="The cluster's pod network.")
    service_cidr: Cidr | None = Field(None, description="The cluster's service network.")
    protect: bool = Field(False, description="Makes `pulumi destroy` fail before it removes anything.")
