"""Changes the type of a node's server in place. pulumi-hcloud would cut its power, so it ignores the type."""

import contextlib

from slipway.contract import properties
from slipway.contract.hetzner import ServerTypeSpec, ServerTypeState
from slipway.contract.kubeadm import NodeSpec
from slipway.contract.properties import Change, Properties, is_known
from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.provider.hetzner import checks
from slipway.provider.hetzner.api import PAUSE, Hetzner, Resource
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import drain, maintain, rolling_update
from slipway.provider.kubeadm.decide.preflight import problems
from slipway.provider.runtime.handler import Handler, Operation, UnfinishedError

_UNFINISHED = "a change of its type did not finish"


async def _server(api: Hetzner, spec: ServerTypeSpec) -> Resource:
    if server := await api.get("servers", spec.server_id):
        return server
    raise SlipwayError(f"Hetzner no longer has the server of {spec.name}.", "Run `pulumi up --refresh`.")


async def _available_type(api: Hetzner, spec: ServerTypeSpec) -> Resource:
    types = await checks.server_types(api)
    if errors := [
        each for each in checks.type_problems(types, spec.name, spec.type, spec.location) if not each.warning
    ]:
        raise problems.refusal(f"The server of {spec.name} is left as it is.", errors)
    return types[spec.type]


async def _check_change(api: Hetzner, spec: ServerTypeSpec, server: Resource) -> Resource:
    """Returns the new type, unless the server cannot take it."""
    old, new = server["server_type"], await _available_type(api, spec)
    if old["architecture"] != new["architecture"]:
        reason = f"it is {old['architecture']}, and {spec.type} is {new['architecture']}"
    elif new["disk"] < server["primary_disk_size"]:
        reason = f"its disk has {server['primary_disk_size']:g} GB, and that of {spec.type} only {new['disk']:g}"
    else:
        return new
    raise SlipwayError(
        f"{spec.name} cannot change from {old['name']} to {spec.type} in place: {reason}.",
        "Add nodes of the new type, and remove the old ones. Or give one node at a time the new `size`, and replace "
        f"its server, which loses its local data: pulumi up --replace '{spec.server_urn}'",
    )


async def _reaches(api: Hetzner, spec: ServerTypeSpec, *wanted: str, limit: int) -> Resource | None:
    """Waits until the server has one of the `wanted` statuses, and no action locks it."""
    async for _ in retry.poll(limit, pause=2 * PAUSE):
        if (server := await _server(api, spec))["status"] in wanted and not server["locked"]:
            return server
    return None


async def _start(op: Operation, api: Hetzner, spec: ServerTypeSpec) -> None:
    server = await _reaches(api, spec, "running", "off", limit=1800)
    if server and server["status"] == "off":
        await op.step("starting the server")
        await api.act("servers", server, "poweron")


async def _change(op: Operation, api: Hetzner, spec: ServerTypeSpec) -> None:
    # An interrupted run may have left it on the way.
    server = await _reaches(api, spec, "running", "off", limit=1800) or await _server(api, spec)
    if server["server_type"]["name"] == spec.type:
        return
    if server["status"] != "off":
        await op.step("shutting down")
        await api.act("servers", server, "shutdown")
        if not await _reaches(api, spec, "off", limit=300):
            raise SlipwayError(
                f"its server has not shut down after {retry.scaled(300):.0f} s, and Slipway does not cut its power",
                f"Shut it down with `slipway ssh {spec.name} poweroff`, and run `pulumi up` again.",
            )
    await op.step(f"changing the type to {spec.type}")
    await api.act("servers", server, "change_type", {"server_type": spec.type, "upgrade_disk": True}, limit=1800)


async def _return_to_service(op: Operation, api: Hetzner, spec: ServerTypeSpec, node: NodeSpec, *, ready: bool) -> None:
    await _start(op, api, spec)
    await op.step("waiting for the node to be healthy")
    boot_id = await maintain.await_boot(op.remote(node.name, node))
    if node.role == "control-plane":
        await rolling_update.await_serving(op, node)
    cluster = await apis.find(op, node.cluster_id, node.control_planes)
    # The Ready condition from before the shutdown lingers.
    facts = await cluster.wait_for_node(
        node.name, lambda it: it.boot_id == boot_id and (it.ready if ready else it.alive)
    )
    await drain.uncordon(op, cluster, node, facts)


async def _drain(op: Operation, node: NodeSpec) -> bool:
    """Returns whether the node was Ready."""
    cluster = await apis.find(op, node.cluster_id, node.control_planes, avoid=node.name)
    etcd_address = node.private_address if node.role == "control-plane" else None
    await rolling_update.wait_until_disruptable(op, cluster, node.name, etcd_address)
    nodes = await cluster.nodes()
    if not (facts := nodes.get(node.name)):
        return False
    # A lone node has nowhere to drain to.
    await drain.drain(op, cluster, node, "reconfigure", responsive=facts.alive, evicts=len(nodes) > 1)
    return facts.ready


class ServerType(Handler[ServerTypeSpec, ServerTypeState]):
    spec, state = ServerTypeSpec, ServerTypeState
    unstored = ("node",)

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        if replaced := properties.changes(olds, news, ["serverId"]):
            return replaced
        if news.get("isHeld"):
            return []
        return ([Change(("type",), of_input=False)] if state["type"] != news["type"] else []) + properties.drift(state)

    async def preview_update(self, op: Operation, news: Properties) -> None:
        spec = ServerTypeSpec.model_validate(news)
        api = Hetzner(spec.token)
        if not is_known(spec.server_id):  # only this shows that `--replace` is about to delete the server
            await _available_type(api, spec)
        elif (server := await _server(api, spec))["server_type"]["name"] != spec.type:
            disk = (await _check_change(api, spec, server))["disk"]
            if disk > server["primary_disk_size"]:
                await op.warn(f"The disk of {spec.name} grows to {disk:g} GB, and cannot shrink again in place.")

    async def create(self, op: Operation, spec: ServerTypeSpec) -> ServerTypeState:
        return await self.update(op, spec, ServerTypeState(type=spec.type), spec.model_copy(update={"server_id": ""}))

    async def update(
        self, op: Operation, spec: ServerTypeSpec, state: ServerTypeState, old: ServerTypeSpec
    ) -> ServerTypeState:
        api = Hetzner(spec.token)
        server = await _server(api, spec)
        actual = server["server_type"]["name"]
        if spec.is_held or (actual == spec.type and old.server_id != spec.server_id):
            return ServerTypeState(type=actual)
        if actual != spec.type:
            await _check_change(api, spec, server)
        assert spec.node
        # Waiting before taking a slot lets the node that an earlier run left out of service go first.
        if server["status"] == "running":
            cluster = await apis.find(op, spec.node.cluster_id, spec.node.control_planes)
            await rolling_update.wait_until_disruptable(op, cluster, spec.name, None)
        await op.step("waiting for other nodes to finish")
        async with op.session.rollout.slot(spec.name):
            await self._resize(op, api, spec, spec.node)
        return ServerTypeState(type=spec.type)

    async def _resize(self, op: Operation, api: Hetzner, spec: ServerTypeSpec, node: NodeSpec) -> None:
        """Starts from what Hetzner and the cluster show, so it also finishes what an earlier run began."""
        server = await _server(api, spec)
        actual, was_ready = server["server_type"]["name"], False
        if actual != spec.type:
            await _check_change(api, spec, server)  # the wait for a slot may have been long
            was_ready = server["status"] == "running" and await _drain(op, node)
        try:
            try:
                await _change(op, api, spec)
            except SlipwayError as error:
                error.step = op.current_step
                with contextlib.suppress(SlipwayError):  # the first failure stays the error
                    await _return_to_service(op, api, spec, node, ready=False)
                raise
            actual = spec.type
            await _return_to_service(op, api, spec, node, ready=was_ready)
        except SlipwayError as error:
            error.host = spec.name
            raise UnfinishedError(error, ServerTypeState(type=actual, drift=_UNFINISHED)) from None

    async def read(self, op: Operation, spec: ServerTypeSpec, state: ServerTypeState) -> ServerTypeState:
        server = await Hetzner(spec.token).get("servers", spec.server_id)
        return state.model_copy(update={"type": server["server_type"]["name"]}) if server else state
