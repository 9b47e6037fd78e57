"""Declares the short ways to write a setting, for validation and for the JSON Schema together."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler, WithJsonSchema
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

KEY = "x-key"
JsonType = Literal["array", "boolean", "integer", "null", "number", "object", "string"]


class ShortForm:
    """An annotation that runs `expand` before validation, and adds what that accepts to the JSON Schema.

    Args:
        expand: Turns a short form into the full form, and returns any other value as it is.
        types: JSON types of which any value is accepted.
        words: Single strings that are accepted.
        key: A lone value is accepted for this key of the section, as files spell it.
        item: A lone item of the list, or a lone value of the map, is accepted.
    """

    def __init__(
        self,
        expand: Callable[[Any], Any],
        *types: JsonType,
        words: Sequence[str] = (),
        key: str | None = None,
        item: bool = False,
    ) -> None:
        self._expand, self._types, self._words, self._key, self._item = expand, types, words, key, item

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_before_validator_function(self._expand, handler(source))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        forms = alternatives(handler(schema))
        full = forms[0]
        if self._key:
            # The section may not be generated yet, so `schema.py` turns this into a reference to its key.
            forms.append(full | {KEY: self._key})
        if self._item:
            forms += alternatives(full["items" if full["type"] == "array" else "additionalProperties"])
        if self._words:
            forms.append({"enum": list(self._words)})
        return {"anyOf": [*forms, *({"type": name} for name in self._types)]}


def switched(value: Any) -> Any:
    """`true` is the section with its defaults, and `false` is none. Either may come as text, also as `yes` or `off`."""
    word = str(value).lower() if isinstance(value, bool | str) else ""
    if word in ("true", "yes", "on"):
        return {}
    return None if word in ("false", "no", "off") else value


Switch = ShortForm(switched, "boolean")


def alternatives(schema: JsonSchemaValue) -> list[JsonSchemaValue]:
    """The choices of an `anyOf`, or else the schema alone."""
    return list(schema["anyOf"]) if set(schema) == {"anyOf"} else [schema]


def written_as(pattern: str, *, or_list: bool = False) -> WithJsonSchema:
    """An annotation that tells editors the form of a string. The setting's validator remains the judge."""
    text = {"type": "string", "pattern": rf"^\s*{pattern}\s*$"}
    return WithJsonSchema({"anyOf": [text, {"type": "array"}]} if or_list else text)
