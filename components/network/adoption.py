"""Taking a resource that another tool made into the stack, in a run that leaves it as it is."""

from collections.abc import Sequence

import pulumi

OBJECT = ("metadata", "spec", "data", "type")
RELEASE = (
    "atomic",
    "chart",
    "cleanupOnFail",
    "createNamespace",
    "dependencyUpdate",
    "description",
    "devel",
    "disableCRDHooks",
    "disableOpenapiValidation",
    "disableWebhooks",
    "forceUpdate",
    "keyring",
    "lint",
    "maxHistory",
    "postrender",
    "recreatePods",
    "renderSubchartNotes",
    "replace",
    "repositoryOpts",
    "resetValues",
    "reuseValues",
    "skipAwait",
    "skipCrds",
    "takeOwnership",
    "timeout",
    "values",
    "verify",
    "version",
    "waitForJobs",
)


def importing(opts: pulumi.ResourceOptions, identifier: str, inputs: Sequence[str]) -> pulumi.ResourceOptions:
    """Where `inputs` differ from what runs, an older Pulumi would refuse the import, and a newer one update at once.

    Ignored, they enter the state as they run, and so the first preview without this option shows the difference.
    """
    return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(import_=identifier, ignore_changes=list(inputs)))
