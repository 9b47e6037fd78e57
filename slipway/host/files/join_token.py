"""The job with which control planes rotate the join token of autoscaled nodes."""

from slipway.contract.autoscaler import CONFIG_KEY, TOKEN_PLACEHOLDER, TOKEN_SECRET, TokenRotationSpec
from slipway.host import files as host_files
from slipway.host import shell
from slipway.host.files.kubeadm_config import TOKEN_GROUP
from slipway.settings.autoscaler import TOKEN_LIFETIME

SCRIPT = "rotate-join-token"
LABEL = "slipway/join-token"
"""On each Secret that the job writes. Its value is the token's id."""


def values(spec: TokenRotationSpec, mode: str) -> dict[str, shell.Value]:
    storing = {"config": spec.config or "", "placeholder": TOKEN_PLACEHOLDER, "secret": TOKEN_SECRET, "key": CONFIG_KEY}
    return {
        "mode": mode,
        "lifetime": TOKEN_LIFETIME,
        "group": TOKEN_GROUP,
        "current": TOKEN_SECRET,
        "label": LABEL,
        "restart": spec.restart,
        "publish": shell.compose("publish-config", storing) if spec.config else spec.publish,
    }


def job(spec: TokenRotationSpec) -> host_files.FileSet:
    return host_files.job(SCRIPT, 60, 300, **values(spec, "timer"))
