"""Says, from another tool's files, whether Slipway can adopt the cluster that they describe."""

import shlex
from dataclasses import dataclass, field
from typing import Any

from slipway.maps import lookup
from slipway.settings.versions import NEWEST_MINOR, OLDEST_MINOR, Version


@dataclass
class Obstacles:
    lasting: list[str] = field(default_factory=list)
    """Each completes "The cluster must be rebuilt, since ...". """
    steps: list[str] = field(default_factory=list)
    """Each completes "The cluster can be adopted in place, after you ...". """


def _destination(user: Any, address: Any, port: Any) -> str:
    port = "" if str(port) in ("None", "22") else f":{port}"
    return f"{f'{user}@' if user else ''}{address}{port}"


def _command(sections: dict[str, Any], node: dict[str, Any]) -> str:
    ssh = sections.get("ssh", {}) | node.get("ssh", {})
    words = ["--from-cluster", _destination(ssh.get("user"), node.get("address", "HOST"), ssh.get("port"))]
    if bastion := ssh.get("bastion"):
        words += ["--bastion", _destination(bastion.get("user"), bastion["address"], bastion.get("port"))]
    if key := ssh.get("privateKeyFile"):
        words += ["--ssh-key", str(key)]
    return f"slipway import {shlex.join(words)} --output STACK_FILE"


def verdict(tool: str, obstacles: Obstacles, sections: dict[str, Any]) -> str:
    cluster = sections["cluster"]
    version = Version.find(str(lookup(cluster, "version")))
    supported = f"1.{OLDEST_MINOR} to 1.{NEWEST_MINOR}"
    unsupported = version and not (version.major == 1 and OLDEST_MINOR <= version.minor <= NEWEST_MINOR)
    if obstacles.lasting:
        return (
            f"The cluster must be rebuilt, since {' and '.join(dict.fromkeys(obstacles.lasting))}.\n"
            "Build the new one with this file, on other machines or after you have reset these, and move the workloads."
        )
    control_planes = [node for node in sections.get("nodes", {}).values() if node["role"] == "control-plane"]
    steps = list(dict.fromkeys(obstacles.steps))
    if unsupported or not version:
        steps.insert(0, f"{'bring it to' if version else 'check that it runs'} Kubernetes {supported} with {tool}")
    if len(control_planes) > 1 and not (cluster.get("endpoint") or cluster.get("virtualIp")):
        steps.append("give its control planes one shared address, since Slipway takes over no other tool's local proxy")
    after = f", after you {', and '.join(steps)}" if steps else ""
    return (
        f"The cluster can be adopted in place{after}.\n"
        f"This file builds a new cluster like it. Adoption also needs the flags that {tool} added by itself, "
        "which this command reads from the hosts:\n"
        f"  {_command(sections, control_planes[0] if control_planes else {})}"
    )
