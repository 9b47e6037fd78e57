"""What a check yields, and the commands that several of them advise."""

from typing import Literal

from slipway.contract.base import PropertyModel

REPAIR = "Run `pulumi up --refresh`."


class Finding(PropertyModel):
    severity: Literal["problem", "warning"]
    """A warning is a risk, which does not make the cluster unhealthy."""
    check: str
    subject: str
    """A node, an object, or `cluster`."""
    cause: str
    remedy: str


def problem(check: str, subject: str, cause: str, remedy: str) -> Finding:
    return Finding(severity="problem", check=check, subject=subject, cause=cause, remedy=remedy)


def warning(check: str, subject: str, cause: str, remedy: str) -> Finding:
    return Finding(severity="warning", check=check, subject=subject, cause=cause, remedy=remedy)


def logs(node: str, unit: str) -> str:
    return f"See `slipway logs {node} {unit}`."


def because(cause: str, reason: str) -> str:
    return f"{cause}: {reason}" if reason else cause
