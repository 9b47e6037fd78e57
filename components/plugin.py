"""Declaring resources of Slipway's own plugin."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar, cast

import pulumi
from pulumi.resource import DependencyResource
from pulumi.runtime import resource as registration
from pulumi.runtime.proto import source_pb2
from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from slipway.components import compact
from slipway.components.values import Detached, as_input, with_outputs
from slipway.settings.ssh import Ssh

Spec = TypeVar("Spec", bound=BaseModel)
Fields = ParamSpec("Fields")
Value = TypeVar("Value")


class Args(dict[str, Any], Generic[Spec]):
    """The inputs that the provider will parse as `spec`, such as `Args(NodeSpec, name="a", version=an_output)`.

    The keywords are the model's fields, and mypy checks their names. A value may be an Output, so only the provider
    checks its type. None leaves an input out. `**other_args` adds the inputs of another `Args`.
    """

    def __init__(self, spec: Callable[Fields, Spec], /, *_: Fields.args, **values: Fields.kwargs) -> None:
        names = _property_names(cast(type[BaseModel], spec))
        if unknown := values.keys() - names.keys():
            raise TypeError(f"{spec.__name__} has no field {', '.join(sorted(unknown))}")
        super().__init__({names[key]: value for key, value in values.items()})


@functools.cache
def _property_names(spec: type[BaseModel]) -> dict[str, str]:
    """The name in state of each field, by that name and by the one in Python."""
    names = {name: field.alias or to_camel(name) for name, field in spec.model_fields.items()}
    return names | {stored: stored for stored in names.values()}


def stand_in(resource: pulumi.CustomResource) -> pulumi.Output[pulumi.Resource]:
    """The same dependency for `depends_on`, without the SDK's search for a cycle through all that lies behind it."""
    return Detached(resource.urn).output().apply(DependencyResource)


@contextlib.contextmanager
def _without_stack_trace() -> Iterator[None]:
    """Keeps Slipway's own source lines out of state. The SDK has no option for that.

    They take room and time, and move with every release, after which the engine writes state once for each resource.
    """
    sdk = vars(registration)
    capture, sdk["_get_stack_trace"] = sdk.get("_get_stack_trace"), source_pb2.StackTrace
    try:
        yield
    finally:
        sdk["_get_stack_trace"] = capture


class Provider(pulumi.ProviderResource):
    """Always explicit: a default provider would be handed every `slipway:` setting.

    It carries the shared SSH settings. A resource that is being deleted sees their newest values,
    so a key can be rotated and a node removed in the same run.
    """

    def __init__(self, name: str, parent: pulumi.Resource | None, ssh: Ssh | None = None) -> None:
        super().__init__("slipway", name, {"ssh": as_input(ssh or Ssh())}, pulumi.ResourceOptions(parent=parent))


class OutputProperty(Generic[Value]):
    """An output of a resource. The attribute has the name of a field in the handler's state model."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = to_camel(name)

    def __get__(self, resource: pulumi.Resource, owner: type) -> pulumi.Output[Value]:
        output: pulumi.Output[Value] = vars(resource)[self.name]
        return output


class Resource(pulumi.CustomResource, Generic[Spec]):
    """The base of the classes in `resources`. `Spec` is the model of the inputs."""

    token: ClassVar[str]

    def __init__(self, name: str, args: Args[Spec], opts: pulumi.ResourceOptions, unread: str = "") -> None:
        """`unread` is an output that the program does not need. The SDK takes several kB for each of the others."""
        outputs = [it.name for key, it in vars(type(self)).items() if isinstance(it, OutputProperty) and key != unread]
        packs = compact.PACKS.get() and not opts.ignore_changes
        inputs = (compact.packed if packs else with_outputs)(as_input(args))
        with _without_stack_trace():
            super().__init__(self.token, name, dict.fromkeys(outputs) | inputs, opts)
