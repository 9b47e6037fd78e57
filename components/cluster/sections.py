"""Finds the sections that a stack file has lost since the last run, and refuses the loss of its cluster.

Pulumi would delete that section's resources, and it asks no provider about a deletion during a preview.
"""

import os
from typing import Any, NamedTuple

import pulumi

from slipway.components import own_stack
from slipway.contract import tokens
from slipway.contract.kubeadm import RESTORE_VARIABLE
from slipway.settings.stack import Settings


class _Section(NamedTuple):
    outputs: set[str]
    """Outputs that only a stack with this section has all of."""
    resource: str
    """The type that shows the same in a stack whose runs have all failed, and which therefore has no outputs."""
    removal: str = ""
    """What its removal would do, if that is refused here."""


_SECTIONS = {
    "cluster": _Section({"certificatesExpire", "nodes"}, tokens.CLUSTER, "reset every node and erase the cluster"),
    "icp": _Section({"icp_boot_node"}, tokens.ICP_UNINSTALLER, "uninstall IBM Cloud Private from every node"),
    "load_balancer": _Section({"loadBalancerAddresses"}, tokens.POD_NETWORK),
}


class EarlierRuns(NamedTuple):
    outputs: dict[str, Any]
    """Those of the last run that succeeded."""
    sections: set[str]
    """Those of the sections above that state has resources of."""

    @property
    def creates_cluster(self) -> bool:
        """Whether this run begins with no cluster in state, and restores none."""
        return not (self.outputs or "cluster" in self.sections or os.environ.get(RESTORE_VARIABLE))


def earlier_runs() -> EarlierRuns:
    if outputs := own_stack.outputs():
        return EarlierRuns(outputs, {name for name, section in _SECTIONS.items() if section.outputs <= outputs.keys()})
    types = {each["type"] for each in own_stack.resources().values()} if own_stack.has_state() else set()
    return EarlierRuns({}, {name for name, section in _SECTIONS.items() if section.resource in types})


def removed(settings: Settings, earlier: EarlierRuns) -> set[str]:
    """The sections above that an earlier run had and these settings lack. It raises if one built the cluster."""
    names = {name for name in earlier.sections if getattr(settings, name) is None}
    for name in sorted(names):
        if effect := _SECTIONS[name].removal:
            raise pulumi.RunError(
                f"This edit is refused: without its `{name}` section, the stack would {effect}.\n"
                "Put the section back. To keep the cluster running without it, follow 'Handing a cluster over' in "
                f"docs/how-to/destroy.md. To erase the cluster, set {name}.protect to false, run `pulumi up`, "
                "and then `pulumi destroy`."
            )
    return names
