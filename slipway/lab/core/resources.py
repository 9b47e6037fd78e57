"""The lab's resource types. A refresh notices what has stopped, as after a reboot, and `up` starts it again."""

import asyncio
import shutil
from abc import abstractmethod
from typing import Generic, TypeVar

from pydantic import SecretStr

from slipway.contract import properties, tokens
from slipway.contract.lab import (
    BalancerSpec,
    BalancerState,
    MachineSpec,
    MachineState,
    MirrorSpec,
    NetworkSpec,
    NetworkState,
    PartSpec,
    PartState,
    RouterSpec,
)
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.lab.core import archives, debian, images, system, upstream
from slipway.lab.core.machine import Machine
from slipway.lab.core.network import Lab
from slipway.lab.core.router import Router
from slipway.lab.vm import image
from slipway.lab.vm.machine import Vm, load
from slipway.provider.runtime.handler import Handler, Operation
from slipway.provider.runtime.server import Handlers
from slipway.settings.lab import LabMachine

Spec = TypeVar("Spec", bound=PartSpec)
State = TypeVar("State", bound=PartState)


class Part(Handler[Spec, State], Generic[Spec, State]):
    """Something that runs in a lab. Its work blocks, so it happens in a thread."""

    replaced_by: tuple[str, ...] = ()
    updated_by: tuple[str, ...] = ()

    @abstractmethod
    def start(self, spec: Spec, earlier: State | None, say: system.Say) -> State: ...

    @abstractmethod
    def running(self, spec: Spec, state: State) -> bool: ...

    @abstractmethod
    def remove(self, spec: Spec, state: State) -> None: ...

    def exists(self, spec: Spec, state: State) -> bool:
        return Lab(spec.lab).folder.exists()

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        replaced = properties.changes(olds, news, ["lab", *self.replaced_by], replaces=True)
        return replaced + properties.changes(olds, news, self.updated_by) + properties.drift(state)

    async def preview_create(self, op: Operation, news: Properties) -> Properties:
        system.require_root()
        return {}

    async def _start(self, op: Operation, spec: Spec, earlier: State | None) -> State:
        system.require_root()
        loop = asyncio.get_running_loop()
        return await asyncio.to_thread(
            self.start,
            spec,
            earlier,
            lambda text: asyncio.run_coroutine_threadsafe(op.step(text), loop).result(),
        )

    async def create(self, op: Operation, spec: Spec) -> State:
        return await self._start(op, spec, None)

    async def update(self, op: Operation, spec: Spec, state: State, old: Spec) -> State:
        return await self._start(op, spec, state)

    async def read(self, op: Operation, spec: Spec, state: State) -> State | None:
        system.require_root()
        if not self.exists(spec, state):
            return None
        return state.model_copy(update={"drift": None if self.running(spec, state) else "stopped"})

    async def delete(self, op: Operation, spec: Spec, state: State) -> None:
        system.require_root()
        await asyncio.to_thread(self.remove, spec, state)


class NetworkPart(Part[NetworkSpec, NetworkState]):
    spec, state = NetworkSpec, NetworkState

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        if olds and olds["cidr"] != news["cidr"]:
            raise SlipwayError("lab.cidr cannot change under running machines.", "Run `pulumi destroy` first.")

    def start(self, spec: NetworkSpec, earlier: NetworkState | None, say: system.Say) -> NetworkState:
        lab = Lab(earlier.lab) if earlier else Lab.create(spec.cidr, say)
        lab.start()
        return NetworkState(lab=lab.id, private_key=SecretStr(lab.key_file.read_text()))

    def exists(self, spec: NetworkSpec, state: NetworkState) -> bool:
        return Lab(state.lab).folder.exists()

    def running(self, spec: NetworkSpec, state: NetworkState) -> bool:
        return Lab(state.lab).unit("net").running

    def remove(self, spec: NetworkSpec, state: NetworkState) -> None:
        Lab(state.lab).destroy()


class MirrorPart(Part[MirrorSpec, PartState]):
    spec, state = MirrorSpec, PartState
    updated_by = ("version", "registries", "imagesDigest")

    def start(self, spec: MirrorSpec, earlier: PartState | None, say: system.Say) -> PartState:
        artifacts = debian.artifacts(say)
        Lab(spec.lab).start_mirror(artifacts, images.release(spec.version, artifacts, say), upstream.store())
        archives.serve(Lab(spec.lab), spec.images, say)
        upstream.connect(Lab(spec.lab), spec.registries)
        return PartState()

    def running(self, spec: MirrorSpec, state: PartState) -> bool:
        return Lab(spec.lab).unit("mirror").running

    def remove(self, spec: MirrorSpec, state: PartState) -> None:
        Lab(spec.lab).unit("mirror").stop()
        upstream.connect(Lab(spec.lab), {})


class MachinePart(Part[MachineSpec, MachineState]):
    spec, state = MachineSpec, MachineState
    replaced_by, updated_by = ("options",), ("names",)

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        """Checks a new VM image, before the machine that it would replace is deleted."""
        options = news.get("options") or {}
        if options != olds.get("options") and (vm := LabMachine.model_validate(options).vm) and vm.image:
            path = image.find(vm.image)
            if shutil.which("qemu-img"):
                image.Image.inspect(path)

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        moved = news.get("address", state["address"]) != state["address"]
        return super().diff(op, state, olds, news) + (
            [Change(("address",), replaces=True, of_input=False)] if moved else []
        )

    def start(self, spec: MachineSpec, earlier: MachineState | None, say: system.Say) -> MachineState:
        lab = Lab(spec.lab)
        kind = Vm if spec.options and spec.options.vm else Machine
        machine = (
            kind(lab, spec.name)
            if earlier
            else kind.create(lab, spec.name, say, spec.address, spec.reserved, spec.options)
        )
        if spec.dual_stack and not earlier:
            machine.give_ipv6(spec.ipv6_address)
        say("booting")
        machine.boot(spec.names)
        port = machine.publish_ssh(earlier.ssh_port if earlier else 0)
        return MachineState(machine_id=machine.id, address=machine.address, ssh_port=port, host_key=machine.host_key)

    def exists(self, spec: MachineSpec, state: MachineState) -> bool:
        return Machine(Lab(spec.lab), spec.name).folder.exists()

    def running(self, spec: MachineSpec, state: MachineState) -> bool:
        return load(Lab(spec.lab), spec.name).running

    def remove(self, spec: MachineSpec, state: MachineState) -> None:
        load(Lab(spec.lab), spec.name).destroy()


class RouterPart(Part[RouterSpec, PartState]):
    spec, state = RouterSpec, PartState
    updated_by = ("peer.asn", "peer.password", "internal")

    def start(self, spec: RouterSpec, earlier: PartState | None, say: system.Say) -> PartState:
        Router(Lab(spec.lab), spec.peer.address).start(spec.peer, spec.internal, say)
        return PartState()

    def running(self, spec: RouterSpec, state: PartState) -> bool:
        return Router(Lab(spec.lab), spec.peer.address).running

    def remove(self, spec: RouterSpec, state: PartState) -> None:
        Router(Lab(spec.lab), spec.peer.address).stop()


class BalancerPart(Part[BalancerSpec, BalancerState]):
    spec, state = BalancerSpec, BalancerState
    replaced_by, updated_by = ("listen",), ("targets",)

    def start(self, spec: BalancerSpec, earlier: BalancerState | None, say: system.Say) -> BalancerState:
        if spec.listen:
            Lab(spec.lab).balance(spec.name, spec.targets, spec.listen)
            return BalancerState(endpoint=spec.listen)
        port = int(earlier.endpoint.partition(":")[2]) if earlier else 0
        return BalancerState(endpoint=f"127.0.0.1:{Lab(spec.lab).publish(spec.name, spec.targets, port)}")

    def running(self, spec: BalancerSpec, state: BalancerState) -> bool:
        return Lab(spec.lab).unit(f"forward.{spec.name}").running

    def remove(self, spec: BalancerSpec, state: BalancerState) -> None:
        Lab(spec.lab).unit(f"forward.{spec.name}").stop()


HANDLERS: Handlers = {
    tokens.LAB_NETWORK: NetworkPart(),
    tokens.LAB_MIRROR: MirrorPart(),
    tokens.LAB_MACHINE: MachinePart(),
    tokens.LAB_ROUTER: RouterPart(),
    tokens.LAB_BALANCER: BalancerPart(),
}
