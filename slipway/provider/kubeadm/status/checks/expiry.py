"""Checks what goes stale with time: certificates and backups."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from slipway.errors import SlipwayError
from slipway.host.facts import timestamp
from slipway.provider.kubeadm.decide import backups as backup_risks
from slipway.provider.kubeadm.status.checks.finding import Finding, logs, problem, warning
from slipway.provider.kubeadm.status.expected import Expected
from slipway.provider.kubeadm.status.facts import Observed
from slipway.settings.core.scalars import seconds

_KUBELET_RENEWS_BY = 0.95
"""A kubelet renews its certificate when 70 to 90 % of its life has passed."""


def certificates(expected: Expected, observed: Observed) -> Iterator[Finding]:
    # Half of the renewal window has passed, so whatever should have renewed has failed to.
    window = timedelta(seconds=seconds(expected.spec.settings.certificates.renew_before))
    overdue, state = timestamp(observed.now + window / 2), expected.state
    for name, host in observed.hosts.items():
        if "" < (expiry := host.facts.certificates_expire) < overdue:
            cause = f"the certificates of {name} expire on {expiry[:10]} and have not renewed"
            remedy = f"Run `slipway ssh {name} -- /opt/slipway/bin/renew-certificates`."
            yield problem("certificates", name, cause, remedy)
        if len(host.kubelet_certificate) == 2:
            start, end = host.kubelet_certificate
            if observed.now > start + (end - start) * _KUBELET_RENEWS_BY:
                cause = f"the kubelet's certificate on {name} expires on {end:%Y-%m-%d} and has not renewed"
                yield problem("certificates", name, cause, f"See `kubectl get csr`. {logs(name, 'kubelet')}")
    if state.kubeconfig_expires < overdue:
        cause = f"the kubeconfig expires on {state.kubeconfig_expires[:10]}"
        yield problem("certificates", "cluster", cause, "`pulumi up` renews it.")
    if state.authority_expires < overdue:
        cause = f"the cluster's certificate authority expires on {state.authority_expires[:10]}"
        yield problem("certificates", "cluster", cause, "Raise cluster.ca.revision, and run `pulumi up`.")


def newest_backup(observed: Observed) -> tuple[str, int] | tuple[None, None]:
    """Returns its name, and its age in seconds."""
    if not observed.archives or isinstance(observed.archives, SlipwayError):
        return None, None
    newest = max(observed.archives)
    return newest, max(0, int((observed.now - datetime.strptime(newest[:16], "%Y%m%dT%H%M%S%z")).total_seconds()))


def backups(expected: Expected, observed: Observed) -> Iterator[Finding]:
    backup, archives, age = expected.backup, observed.archives, newest_backup(observed)[1]
    servers = sorted(observed.hosts.keys() & expected.spec.control_planes.keys())
    if isinstance(archives, SlipwayError):
        if servers:
            cause = f"the backups cannot be listed: {archives.cause}"
            yield problem("backup", "cluster", cause, "Check backup.s3, and that the control planes can reach it.")
        archives = None
    elif backup and archives is not None and (age is None or age > 2 * seconds(backup.interval)):
        cause = f"there is no backup from the last two intervals of {backup.interval}"
        remedy = f"Take one with `slipway backup`. {logs(min(servers, default='NODE'), 'slipway-scheduled-backup')}"
        yield problem("backup", "cluster", cause, remedy)
    copies = {name: observed.hosts[name].copies for name in servers}
    revision = expected.spec.settings.encryption.key_revision
    for cause, remedy in backup_risks.warnings(backup, revision, archives or (), copies):
        yield warning("backup", "cluster", cause, remedy)
