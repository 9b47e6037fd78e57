"""What reviewers call resources and components, and what it costs to lose one.

A type that is in no table is called by its own name, and deleting or replacing it counts as destructive.
"""

from slipway import features
from slipway.cli.review.steps import Step
from slipway.contract import tokens

RELEASE = "kubernetes:helm.sh/v3:Release"

ADD_ONS = {kind: title for row in features.ALL for kind, title in row.review_titles.items()}
"""By the component's kind."""
NETWORKING = ("Calico", "Cilium", "kube-vip", "MetalLB")

NOUNS = {
    **{type_: noun for row in features.ALL for type_, noun in row.review_nouns.items()},
    "command:local:Command": "script",
    "command:remote:Command": "script",
    tokens.GROUP_BINDINGS: "set of role bindings",
    tokens.RUNTIME_CLASSES: "set of RuntimeClasses",
    tokens.ICP_UNINSTALLER: "installation",
    tokens.IPSEC_KEY: "IPsec key",
    tokens.JOIN_TOKEN: "join token",
    tokens.LOCAL_FILE: "file",
    tokens.NODE_POOL: "autoscaled pool",
    tokens.TOKEN_ROTATION: "join token rotation",
    "tls:index/certRequest:CertRequest": "certificate request",
    "tls:index/locallySignedCert:LocallySignedCert": "certificate",
    "tls:index/privateKey:PrivateKey": "private key",
    "tls:index/selfSignedCert:SelfSignedCert": "certificate authority",
    tokens.ICP_HOST: "node",
    RELEASE: "Helm release",
}
MACHINES = [type_ for type_, noun in NOUNS.items() if noun == "machine"]

LOSSES = {
    "machine": "with the local disks",
    "node": "with the pods and the data there",
    "installation": "with every workload",
    "scale set": "with every instance",
    "disk": "with the data",
    "public address": "and another may get the address",
    "address block": "and another may get the addresses",
    "autoscaled pool": "and drains and removes the nodes",
    "Helm release": "with the objects that Helm installed",
    "Namespace": "with every object inside",
    "CustomResourceDefinition": "with every object of the kind",
    "PersistentVolume": "with the data, if its reclaim policy says so",
    "PersistentVolumeClaim": "with the data",
    "ResourceGroup": "with every resource inside",
    "StorageAccount": "with the data",
    "FileShare": "with the data",
}
"""By noun: what goes with a deletion."""

_RECORDS = (
    "ApplicationsRecord",
    "CalicoRecord",
    "ChartRetention",
    "CiliumRecord",
    "Connection",
    "Fleet",
    "KubeletVerification",
    "NetworkCheck",
    "Identity",
    "Installation",
    "Member",
    "Permanent",
    "PodNetwork",
    "PoolRoster",
    "Revocation",
    "Wait",
)
_RENEWED = ("certificate", "certificate request", "join token")


def noun(step: Step) -> str:
    return NOUNS.get(step.type, step.kind)


def is_bookkeeping(step: Step) -> bool:
    """Whether the resource represents nothing outside Pulumi's state."""
    record = step.type.startswith("slipway:") and step.kind in _RECORDS
    record = record or any(step.type in row.review_records for row in features.ALL)
    return record or not step.custom or step.type.startswith("pulumi:providers:")


def is_renewal(step: Step) -> bool:
    """Whether the step is a routine replacement that loses nothing."""
    token = tokens.AUTOSCALER_TOKEN in step.lineage
    return step.action == "replace" and (token or noun(step) in _RENEWED)


def is_patch(step: Step) -> bool:
    """Whether it is a Patch resource, whose deletion removes some fields and leaves the object."""
    return step.type.startswith("kubernetes:") and step.kind.endswith("Patch")
