"""Values on the wire: JSON, with tags for what JSON has no form for."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pydantic_core

_TAG = "$hmz"


@dataclass(frozen=True)
class Remote:
    """An object of hmz's, such as a session. Requests call its methods."""

    id: int
    fields: Mapping[str, Any] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Function:
    """The number under which hmz can invoke a function of ours."""

    id: int


def encode(value: object) -> object:
    """Return the value as JSON can carry it."""
    match value:
        case Remote():
            return {_TAG: "object", "id": value.id}
        case Function():
            return {_TAG: "function", "id": value.id}
        case bytes():
            return {_TAG: "bytes", "base64": base64.b64encode(value).decode()}
        case list() | tuple():
            return [encode(item) for item in value]
        case dict():
            entries = {key: encode(item) for key, item in value.items()}
            return {_TAG: "dict", "fields": entries} if _TAG in entries else entries
    return value


def decode(value: Any) -> Any:
    """Undo `encode`, for what hmz has sent."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    tag = value.get(_TAG)
    if tag == "bytes":
        return base64.b64decode(value.get("base64", ""))
    entries = value if tag is None else value.get("fields") or {}
    entries = {key: decode(item) for key, item in entries.items()}
    return Remote(value["id"], entries) if tag == "object" else entries


def text(value: str | bytes) -> str:
    """Return a text of hmz's as a string. One that is not UTF-8 arrives as bytes."""
    return value if isinstance(value, str) else value.decode(errors="replace")


def plain(value: object) -> object:
    """Return any Python value as JSON data, for the record. What has no such form is given by name."""
    try:
        written = pydantic_core.to_json(value, fallback=_name_of)
        return json.loads(written, parse_constant=str)
    except (ValueError, TypeError, RecursionError):
        return _name_of(value)


def _name_of(value: object) -> str:
    return f"<{type(value).__name__}>"
