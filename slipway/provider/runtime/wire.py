"""Pulumi's encoding of properties: protobuf structs with marked secrets and unknowns."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from google.protobuf import json_format, struct_pb2

from slipway.contract.properties import PACKED, Properties
from slipway.errors import SlipwayError

_SIGNATURE = "4dabf18193072939515e22adb298388d"
_SECRET = "1b47061264138c4ac30d75fd1eb44270"


def decode(struct: struct_pb2.Struct, on_secret: Callable[[Any], None]) -> Properties:
    """Walks the struct itself, because `json_format` is slower and the engine waits for each call."""

    def entries(inner: struct_pb2.Struct) -> Any:
        fields = inner.fields
        whole = {key: plain(fields[key]) for key in fields}
        if whole.get(_SIGNATURE) != _SECRET:
            return whole
        on_secret(whole["value"])
        return whole["value"]

    def plain(value: struct_pb2.Value) -> Any:
        match value.WhichOneof("kind"):
            case "string_value":
                return value.string_value
            case "struct_value":
                return entries(value.struct_value)
            case "list_value":
                return [plain(item) for item in value.list_value.values]
            case "bool_value":
                return value.bool_value
            case "number_value":
                # protobuf has only doubles, and kubeadm wants whole numbers whole.
                return int(number) if (number := value.number_value).is_integer() else number
        return None

    return dict(entries(struct))


def unpack(inputs: struct_pb2.Struct) -> None:
    """Replaces the packed input with those that it stands for."""
    if PACKED in inputs.fields:
        plain, others = inputs.fields[PACKED].list_value.values
        values = json.loads(plain.string_value)
        if twice := sorted({*inputs.fields} & {*values, *others.struct_value.fields}):
            raise SlipwayError(
                f"A transformation sets or ignores `{twice[0]}`, which would have no effect on packed inputs.",
                "Remove `pack_inputs=True` from the program.",
            )
        inputs.update(values)
        inputs.MergeFrom(others.struct_value)
        del inputs[PACKED]


def secret(value: Any) -> Properties:
    return {_SIGNATURE: _SECRET, "value": value}


def encode(properties: Mapping[str, Any]) -> struct_pb2.Struct:
    from pydantic import SecretStr  # the plugin answers its first calls without pydantic

    def marked(value: Any) -> Any:
        if isinstance(value, SecretStr):
            return secret(value.get_secret_value())
        if isinstance(value, Mapping):
            return {key: marked(item) for key, item in value.items() if item is not None}
        return [marked(item) for item in value] if isinstance(value, list | tuple) else value

    return json_format.ParseDict(marked(properties), struct_pb2.Struct())
