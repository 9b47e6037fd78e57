"""Every place in the settings that holds text, found in the models, and stacks with a value put there."""

import functools
import json
import types
import typing
from dataclasses import dataclass

from pydantic import BaseModel, SecretStr, TypeAdapter, ValidationError

from slipway.settings.stack import Settings

KEY, ENTRY, ITEM = "<key>", "*", "[]"
_NOT_TEXT = (int, float, bool, types.NoneType)


@dataclass(frozen=True)
class Place:
    path: tuple[str, ...]
    annotation: object

    def __str__(self):
        return ".".join(self.path)

    @functools.cached_property
    def _adapter(self):
        return TypeAdapter(self.annotation)

    def admits(self, text):
        """By its own type. Checks across settings may still refuse it."""
        try:
            self._adapter.validate_python(text)
        except ValidationError:
            return False
        return True

    def put(self, sections, text):
        """An entry of a map is the first that `sections` has there, and a key is that entry's under a new name."""
        holder = sections = json.loads(json.dumps(sections))
        for part, following in zip(self.path, [*self.path[1:], None], strict=True):
            if part == KEY:
                holder[text] = holder.pop(next(iter(holder))) if holder else "value"
                break
            if part == ITEM:
                holder[:] = holder[:1] or [{}]
            key = {ITEM: 0, ENTRY: next(iter(holder), "name")}.get(part, part)
            if following is None:
                holder[key] = text
            elif part == ITEM:
                holder = holder[key]
            else:
                holder = holder.setdefault(key, [] if following == ITEM else {})
        return sections


def _below(annotation, path, validators=()):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        yield from _below(arguments[0], path, (*arguments[1:], *validators))
    elif origin in (typing.Union, types.UnionType):
        for choice in arguments:
            yield from _below(choice, path, validators)
    elif origin is dict:
        yield from _below(arguments[0], (*path, KEY))
        yield from _below(arguments[1], (*path, ENTRY))
    elif origin is list:
        yield from _below(arguments[0], (*path, ITEM))
    elif annotation in (str, SecretStr, typing.Any):
        yield Place(path, typing.Annotated[(annotation, *validators)] if validators else annotation)
    elif origin is not typing.Literal and annotation not in _NOT_TEXT:
        assert issubclass(annotation, BaseModel), f"{'.'.join(path)} has a type that may hold text"
        for field in annotation.model_fields.values():
            yield from _below(field.annotation, (*path, field.alias), tuple(field.metadata))


@functools.cache
def places():
    return list({str(place): place for place in _below(Settings, ())}.values())
