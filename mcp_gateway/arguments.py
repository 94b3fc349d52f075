"""Between typed requests and what real clients send and accept: loose JSON in, flat schemas out."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import msgspec

from ledger.refusals import Invalid

Request = TypeVar("Request", bound=msgspec.Struct)

_ERROR_MAX_CHARACTERS = 200


@cache
def flat_schema(kind: type[msgspec.Struct]) -> dict[str, Any]:
    """A JSON Schema with a plain `type` on every property. Some clients drop a tool that has `$ref` or `anyOf`."""
    _, components = msgspec.json.schema_components([kind])
    schema = components[kind.__name__]
    properties = {}
    for name, field in schema["properties"].items():
        options = [option for option in field.get("anyOf", [field]) if option.get("type") != "null"]
        default = {} if field.get("default") in (None, [], "") else {"default": field["default"]}
        properties[name] = (
            {"type": "string"} | {key: value for key, value in options[0].items() if key != "default"} | default
        )
    required = {"required": schema["required"]} if schema.get("required") else {}
    return {"type": "object", "properties": properties, **required, "additionalProperties": False}


def parse(kind: type[Request], arguments: Mapping[str, object]) -> Request:
    """Null means absent. A number, boolean or list may come as a string, and a list as comma-separated items."""
    properties = flat_schema(kind)["properties"]
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, value in given.items():
        if isinstance(value, str) and name in properties and properties[name]["type"] == "array":
            given[name] = _items(value)
    try:
        return msgspec.convert(given, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        takes = f"The fields are: {', '.join(properties)}." if properties else "There are no fields."
        raise Invalid(f"{str(error)[:_ERROR_MAX_CHARACTERS].replace('`$.', '`')}. {takes}") from None


def _items(value: str) -> list[str]:
    with suppress(ValueError):
        return msgspec.json.decode(value, type=list[str])
    if value.lstrip().startswith("["):
        raise Invalid('A list must hold strings only, such as ["db", "ci"].')
    return [item.strip() for item in value.split(",") if item.strip()]
