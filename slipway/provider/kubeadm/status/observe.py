"""Looks at a cluster for `slipway status`. Nothing is tried twice and every wait is short, so there is always a report.

The control planes read the API while the connections to the hosts are being made. Each host then runs one script.
"""

import asyncio
import base64
import contextlib
import json
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from slipway.errors import SlipwayError
from slipway.host import files as host_files
from slipway.host import timeouts
from slipway.host.files import kubeadm_config
from slipway.host.remote import Remote
from slipway.provider.addons import kube
from slipway.provider.kubeadm.decide import network_check
from slipway.provider.kubeadm.kubelet_tls import certificates
from slipway.provider.kubeadm.observe.kubelet_facts import Served
from slipway.provider.kubeadm.status import api_facts, drift
from slipway.provider.kubeadm.status.api_facts import ApiFacts
from slipway.provider.kubeadm.status.checks import bgp
from slipway.provider.kubeadm.status.expected import Expected, Workload
from slipway.provider.kubeadm.status.facts import Observed
from slipway.provider.kubeadm.status.host_facts import HostHealth
from slipway.provider.runtime.handler import Operation

CONNECT_SECONDS = 5
_API_SECONDS, _SCRIPT_SECONDS = 5, 8
_FEW_HOSTS = 50
"""With more, the logins would slow down the reading of the API, so they wait for it."""
_FOLDERS = ("/etc/kubernetes", "/var/lib/kubelet", "/var/lib/etcd", "/var/log")
Result = TypeVar("Result")


async def _read(remote: Remote, paths: Sequence[str]) -> ApiFacts:
    output = await remote.run("api-read", limit=_SCRIPT_SECONDS, paths=paths)
    parts = re.split(r"\nstatus=(\d+)\n", output)

    def body(text: str) -> Any:
        return json.loads(text) if text.startswith("{") else {}  # a group that is not served answers in plain text

    return ApiFacts.parse(zip(paths, map(int, parts[1::2]), map(body, parts[:-1:2]), strict=True))


async def _first(
    remotes: Sequence[Remote], ask: Callable[[Remote], Awaitable[Result]], failures: dict[str, SlipwayError]
) -> tuple[Remote, Result] | None:
    """Asks all at once, and returns the first answer."""

    async def attempt(remote: Remote) -> tuple[Remote, Result] | None:
        try:
            return remote, await ask(remote)
        except SlipwayError as error:
            failures[remote.name] = error
            return None

    attempts = [asyncio.create_task(attempt(remote)) for remote in remotes]
    try:
        for finished in asyncio.as_completed(attempts):
            if result := await finished:
                return result
        return None
    finally:
        for task in attempts:
            task.cancel()


def _paths(workloads: Sequence[Workload]) -> list[str]:
    shared = [api_facts.NODES, api_facts.VERSION, *api_facts.CILIUM_BGP, api_facts.METALLB_PEERS]
    return [*shared, *(each.path for each in workloads)]


def _pod_paths(api: ApiFacts, workloads: Sequence[Workload]) -> list[str]:
    """Pods are many, so only those are read that explain a shortage or that should have BGP sessions."""
    return sorted({api_facts.pods_path(live) for live in (*api.lacking_pods(workloads), *bgp.speakers(api, workloads))})


class _Observer:
    def __init__(self, op: Operation, expected: Expected) -> None:
        self.expected, self.settings = expected, expected.spec.settings
        self.remotes = {
            name: op.remote(name, expected.nodes.get(name, each)) for name, each in expected.spec.roster.items()
        }
        self.servers = [self.remotes[name] for name in expected.spec.control_planes]
        self.api, self.api_failures = ApiFacts(), dict[str, SlipwayError]()
        self.api_is_read = asyncio.Event()
        self.hosts: dict[str, HostHealth] = {}
        self.unreachable: dict[str, SlipwayError] = {}
        self.kubelets: dict[str, Served] = {}
        self.archives: Sequence[str] | SlipwayError | None = None

    async def read_api(self) -> None:
        workloads = self.expected.workloads
        paths = [*_paths(workloads), api_facts.KUBELET_CONFIG, api_facts.DNS_PODS, api_facts.DNS_SERVICES]
        paths.append(api_facts.KUBELET_REQUESTS)
        paths += [path for path in (*drift.OBJECT_PATHS, api_facts.UNWIPED) if path not in paths]
        paths += api_facts.LEASES.values()
        paths += api_facts.ROUTED_POLICIES if self.settings.network == "routed" else api_facts.DNS_POLICIES
        try:
            answer = await _first(self.servers, lambda remote: _read(remote, paths), self.api_failures)
        finally:
            self.api_is_read.set()
        if answer:
            server, self.api = answer
            self.api_failures.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeouts.stretched(_API_SECONDS)):
                    await asyncio.gather(self.read_pods(server), self.call_kubelets(server))

    async def read_pods(self, server: Remote) -> None:
        if paths := _pod_paths(self.api, self.expected.workloads):
            with contextlib.suppress(SlipwayError):
                self.api |= await _read(server, paths)

    async def call_kubelets(self, server: Remote) -> None:
        with contextlib.suppress(SlipwayError):
            self.kubelets = await certificates.served(server, (node for node in self.api.nodes.values() if node.alive))

    async def list_archives(self) -> None:
        backup, failures = self.expected.backup, dict[str, SlipwayError]()
        if not (backup and backup.s3):
            return
        storage = host_files.storage_values(backup.s3, self.expected.spec.cluster_id, self.settings)
        answer = await _first(
            self.servers, lambda remote: remote.run("list-backups", limit=_SCRIPT_SECONDS, **storage), failures
        )
        self.archives = answer[1].split() if answer else next(reversed(failures.values()))

    async def look_at(self, remote: Remote, targets: "asyncio.Task[ApiFacts]") -> None:
        expected, settings = self.expected, self.expected.nodes.get(remote.name, self.expected.spec).settings
        try:
            if len(self.remotes) <= _FEW_HOSTS:
                await remote.connect()
            api = await targets
            output = await remote.run(
                "health",
                limit=_SCRIPT_SECONDS,
                settle=False,
                tidy=False,
                folders=[*_FOLDERS, settings.containerd.data_dir or "/var/lib/containerd"],
                api_endpoint=kubeadm_config.with_port(expected.state.endpoint, settings),
                api_service=expected.api_service,
                dns_service=api.dns_service,
                dns_pods=list(api.dns_pods),
                dns_query=base64.b64encode(network_check.dns_query(expected.api_service_name)).decode(),
                # A policy may forbid a pod these calls, and other networks have kinds of their own.
                from_pods=settings.network == "routed" and not api.items(api_facts.ANY_POLICY),
            )
            self.hosts[remote.name] = HostHealth.parse(output, time.time())
        except SlipwayError as error:
            self.unreachable[remote.name] = error

    async def targets(self) -> ApiFacts:
        """Returns the API's facts, or none if the hosts have no time left to wait for them."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.api_is_read.wait(), timeouts.stretched(_API_SECONDS))
        return self.api

    async def run(self) -> Observed:
        reading = asyncio.gather(self.read_api(), self.list_archives())
        targets = asyncio.create_task(self.targets())
        await asyncio.gather(reading, *(self.look_at(remote, targets) for remote in self.remotes.values()))
        return Observed(
            now=datetime.now(UTC),
            api=self.api,
            api_failures={name: error.cause for name, error in sorted(self.api_failures.items())},
            hosts=dict(sorted(self.hosts.items())),
            unreachable=dict(sorted(self.unreachable.items())),
            tested_traffic=bool((await targets).objects),
            archives=self.archives,
            kubelets=self.kubelets,
        )


async def cluster(op: Operation, expected: Expected) -> Observed:
    op.session.connections.connect_seconds = CONNECT_SECONDS
    return await _Observer(op, expected).run()


def existing_cluster(kubeconfig: str, workloads: Sequence[Workload]) -> Observed:
    """Reads a cluster that Slipway did not build, from this computer."""

    def get(api: kube.Kube, path: str) -> tuple[str, int, Any]:
        try:
            return path, 200, api.call("GET", path)
        except kube.RefusedError as error:
            return path, error.status, {"message": error.cause}

    try:
        with kube.Kube(kubeconfig, timeout=timeouts.stretched(CONNECT_SECONDS)) as api:
            facts = ApiFacts.parse(get(api, path) for path in _paths(workloads))
            facts |= ApiFacts.parse(get(api, path) for path in _pod_paths(facts, workloads))
    except kube.NoAnswerError as error:
        return Observed(datetime.now(UTC), api_failures={"this computer": error.cause})
    return Observed(datetime.now(UTC), facts)
