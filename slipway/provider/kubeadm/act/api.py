"""The cluster's API and etcd, reached through a control plane over SSH. The API itself may be private."""

import asyncio
import json
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from slipway.contract.kubeadm import Access
from slipway.errors import ConnectionLostError, SlipwayError
from slipway.host import retry
from slipway.host.remote import Remote, ScriptError
from slipway.provider.kubeadm.decide import admin_access, etcd, quorum
from slipway.provider.kubeadm.decide.update_validation import RESTORE
from slipway.provider.kubeadm.observe.cluster_facts import EtcdMember, NodeFacts
from slipway.provider.runtime.coalescing import RequestCoalescer
from slipway.provider.runtime.handler import Operation, gather_all
from slipway.settings.versions import Version

Patch = dict[str, Any]
_FULL = "etcd is full\n"
_MAX_SINGLE_READS = 4  # more Nodes than this are read as one list
# An API server that has only just started answers Forbidden, even to an administrator, until it has read the roles.
_DENIED = re.compile(r'cannot \w+ resource "')
_RESTARTING = re.compile(
    rf"{_DENIED.pattern}|not yet ready to handle request|apiserver is shutting down"
    r"|connection refused|connection to the server \S+ was refused|etcdserver: (leader changed|no leader)"
)


class NoApiServerError(SlipwayError):
    """No control plane's API server answers."""


def is_restarting(error: ScriptError) -> bool:
    """Whether kubectl failed only because the API server or etcd was away for a moment."""
    return bool(_RESTARTING.search(error.cause))


@dataclass
class Api:
    """Runs kubectl and etcdctl on one control plane."""

    remote: Remote
    ca_cert: str
    """The cluster's CA certificate."""
    requests: RequestCoalescer = field(default_factory=RequestCoalescer)
    etcd_is_full: bool = False

    def require_writable(self) -> None:
        """Call it before work that would wait for a write, rather than fail on one."""
        if self.etcd_is_full:
            raise etcd.EtcdFullError

    def kind(self, request: Hashable) -> Hashable:
        """Returns the key under which equal requests are coalesced. Requests to different control planes never are."""
        return request, self.remote.access.login

    async def kubectl(self, *arguments: str, stdin: str = "") -> str:
        """Runs kubectl, and retries during an etcd election or an API server restart.

        The request must be idempotent.
        """
        was_ready = False
        async for _ in retry.poll(45, pause=2):
            try:
                arguments_with_limit = ["--request-timeout=20s", *arguments]
                return await self.remote.run("kubectl", arguments=arguments_with_limit, input=stdin)
            except ScriptError as error:
                failure = error
                if "database space exceeded" in error.cause:
                    raise etcd.EtcdFullError from None
                if re.search("Conflict|Invalid|Forbidden|NotFound", error.cause) and not is_restarting(error):
                    break
                if was_ready and _DENIED.search(error.cause):
                    error.remedy = (
                        f"The ClusterRoleBinding {admin_access.GROUP} was deleted or edited. "
                        "`slipway status` prints the command that puts it back."
                    )
                    break
                was_ready = bool(_DENIED.search(error.cause)) and await self._is_ready()
        raise failure

    async def apply(self, manifest: str) -> None:
        """Applies objects on the server, as Slipway, and takes over the fields that others have set."""
        flags = ("--server-side", "--field-manager=slipway", "--force-conflicts", "--validate=false")
        await self.kubectl("apply", *flags, "--filename=-", stdin=manifest)

    async def _is_ready(self) -> bool:
        """A ready API server has read the roles, so what it then denies, it would go on denying."""
        try:
            await self.requests.run(self.kind("ready"), lambda: self.remote.run("api-ready", limit=60))
        except ScriptError:
            return False
        return True

    async def node(self, name: str) -> NodeFacts | None:
        return (await self.requests.add(self.kind("node"), name, self._named)).get(name)

    async def _named(self, names: list[str]) -> dict[str, NodeFacts]:
        if len(names) > _MAX_SINGLE_READS:
            return await self.nodes()
        reads = (self.kubectl("get", "node", name, "--ignore-not-found", "--output=json") for name in names)
        nodes = [NodeFacts.parse(json.loads(text)) for text in await asyncio.gather(*reads) if text.strip()]
        return {node.name: node for node in nodes}

    async def nodes(self) -> dict[str, NodeFacts]:
        async def read() -> list[NodeFacts]:
            items = json.loads(await self.kubectl("get", "nodes", "--output=json"))["items"]
            return list(map(NodeFacts.parse, items))

        return {node.name: node for node in await self.requests.run(self.kind("nodes"), read)}

    async def wait_for_node(self, name: str, wanted: Callable[[NodeFacts], object], seconds: float = 300) -> NodeFacts:
        node = None
        async for _ in retry.poll(seconds, pause=0.5):
            if (node := await self.node(name)) and wanted(node):
                return node
        state = f"is not Ready: {node.reason}" if node and not node.ready else "has not reported as expected"
        raise SlipwayError(
            f"after {retry.scaled(seconds):.0f} s the node {state}",
            f"See `slipway logs {name} kubelet`, fix the cause, and run `pulumi up` again.",
        )

    async def edit_node(
        self, name: str, edit: Callable[[NodeFacts], Patch | None], *, just_read: NodeFacts | None = None
    ) -> None:
        """Patches a Node with the result of `edit`, which is called again if the Node changed meanwhile."""
        for attempts_left in reversed(range(10)):
            node, just_read = just_read or await self.node(name), None
            if node is None or (patch := edit(node)) is None:
                return
            try:
                await self.kubectl(
                    "patch", "node", name, "--type=merge", "--patch-file=/dev/stdin", stdin=json.dumps(patch)
                )
                return
            except ScriptError as error:
                if "Conflict" not in error.cause or not attempts_left:
                    raise

    async def delete_node(self, name: str) -> None:
        await self.kubectl("delete", "node", name, "--ignore-not-found", "--wait=false")

    async def version(self) -> Version:
        """Returns the version in kubeadm's ClusterConfiguration.

        It changes when the first control plane is upgraded.
        """
        stored = await self.kubectl(
            "get", "configmap/kubeadm-config", "--namespace=kube-system", "--output=jsonpath={.data}"
        )
        return Version.parse(stored.partition("kubernetesVersion:")[2])

    async def members(self) -> tuple[EtcdMember, ...]:
        async for _ in retry.poll(20, pause=2):
            try:
                return EtcdMember.parse_all(await self.remote.run("etcd-members"))
            except ScriptError as error:
                failure = error
        raise failure

    async def remove_member(self, member: EtcdMember) -> None:
        # etcd refuses for some seconds after any change of membership.
        async for _ in retry.poll(45, pause=2):
            try:
                await self.remote.run("etcdctl", arguments=["member", "remove", f"{member.id:x}"])
                return
            except ScriptError as error:
                failure = error
                if "member not found" in error.cause:
                    return
        raise failure


async def probe(op: Operation, cluster_id: str, name: str, access: Access) -> Api:
    """Returns the API of one control plane, or raises if it is not serving."""
    remote = op.remote(name, access)
    kind = "serving", cluster_id, access.login, frozenset(access.host_keys.items())
    output = await op.session.requests.run(kind, lambda: remote.run("serving", cluster_id=cluster_id, limit=60))
    api = Api(remote, output.removesuffix(_FULL), op.session.requests, etcd_is_full=output.endswith(_FULL))
    if api.etcd_is_full and not op.session.knows_etcd_is_full:
        op.session.knows_etcd_is_full = True
        await op.warn(f"{etcd.FULL}. {etcd.RECOVER}")
    return api


async def find(
    op: Operation, cluster_id: str, control_planes: Mapping[str, Access], *, avoid: str = "", wait: float = 45
) -> Api:
    """Returns the API of any control plane that is serving. The one named `avoid` is used only if no other is."""
    if op.session.leader and op.session.leader[0] != avoid:
        try:
            return await probe(op, cluster_id, *op.session.leader)
        except SlipwayError:
            op.session.leader = None
    reasons: dict[str, str] = {}
    others = {name: access for name, access in control_planes.items() if name != avoid}
    async for _ in retry.poll(wait, pause=2):
        for group in (others, {name: control_planes[name] for name in control_planes.keys() - others}):
            if api := await _first_serving(op, cluster_id, group, reasons):
                op.session.leader = api.remote.name, api.remote.access
                return api
    raise NoApiServerError(
        "\n".join(["no control plane answers", *(f"{name}: {reason}" for name, reason in sorted(reasons.items()))]),
        f"Bring them back; Slipway never starts a new cluster in their place. If they are lost, {RESTORE}.",
    )


async def _first_serving(
    op: Operation, cluster_id: str, candidates: Mapping[str, Access], reasons: dict[str, str]
) -> Api | None:
    async def ask(name: str) -> Api | None:
        try:
            return await probe(op, cluster_id, name, candidates[name])
        except SlipwayError as error:
            reasons[name] = error.cause
            return None

    asking = [asyncio.create_task(ask(name)) for name in candidates]
    try:
        for answer in asyncio.as_completed(asking):
            if api := await answer:
                return api
        return None
    finally:
        for task in asking:
            task.cancel()


async def wait_for_running_scripts(op: Operation, control_planes: Mapping[str, Access]) -> None:
    """Waits for scripts that an interrupted run left running on control planes, which our locks do not cover."""

    async def wait(name: str) -> None:
        try:
            await op.remote(name, control_planes[name]).run("await-scripts", limit=1500)
        except SlipwayError as error:  # etcd's health check deals with a broken host
            if isinstance(error, ConnectionLostError) or "an earlier step still runs" in error.cause:
                raise

    await gather_all(*map(wait, control_planes))


async def members_that_stay(op: Operation, api: Api) -> tuple[EtcdMember, ...]:
    """Removes etcd members that are both dead and no longer wanted, and returns the rest."""
    members = await api.members()
    while gone := quorum.abandoned(members, op.session.roster):
        quorum.check_removal(members, gone[0])
        await api.remove_member(gone[0])
        members = await api.members()
    return members


async def retry_health_check(check: Callable[[], Any], seconds: float = 60) -> None:
    """Repeats a health check until it passes, since the previous node may only just have come back."""
    async for _ in retry.poll(seconds, pause=2):
        try:
            await check()
            return
        except SlipwayError as error:
            failure = error
    raise failure
