"""A flow's params: a pydantic model here, and a list of typed settings to hmz."""

import enum
import json
import math
import types
import typing
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo

from ._answers import faults_of
from ._errors import FlowDefinitionError, ParamsError
from ._values import plain

_TYPES: dict[str, Any] = {"bool": bool, "int": int, "float": float, "string": str, "duration": timedelta, "list": list[str]}


class FlowParams(BaseModel):
    """The base of a flow's params. Each field is set with -p."""

    model_config = ConfigDict(extra="forbid", populate_by_name=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "budget" in cls.model_fields:
            raise FlowDefinitionError(f"{cls.__name__} has a field budget, which is reserved for the run's budget; rename it")


def declare_params(model: type[FlowParams]) -> list[dict[str, Any]]:
    """Return the params as hmz declares them. The model itself checks what these cannot say."""
    model.model_rebuild()
    return [_declare(name, field) for name, field in model.model_fields.items()]


def bind_params(model: type[FlowParams], bound: Mapping[str, object]) -> FlowParams:
    """Return the model for what hmz has read. A value that the user did not change is left to the model's default."""
    defaults = {param["name"]: param["args"].get("default", ...) for param in declare_params(model)}
    given = {name: value for name, value in bound.items() if value != defaults.get(name, ...)}
    try:
        return model.model_validate_json(json.dumps(given))
    except ValidationError as error:
        raise ParamsError(f"{faults_of(error)}; set a param with -p NAME=VALUE") from None


def check_params(model: type[FlowParams], given: object) -> FlowParams:
    """Return the model for what a caller has passed."""
    if isinstance(given, model):
        return given
    if isinstance(given, BaseModel):
        given = given.model_dump(exclude_unset=type(given).model_fields.keys() - model.model_fields.keys() != set())
    try:
        return model.model_validate({} if given is None else given)
    except ValidationError as error:
        raise ParamsError(f"the params do not fit {model.__name__}: {faults_of(error)}") from None


def wire_params(params: FlowParams) -> dict[str, object]:
    """Return the params that were set, as hmz takes them."""
    return {name: _wire(getattr(params, name)) for name in params.model_fields_set}


def model_of(declared: Sequence[Mapping[str, Any]]) -> type[FlowParams]:
    """Return a model for the params of a flow in another language."""
    fields: dict[str, Any] = {}
    for param in declared:
        args = param.get("args") or {}
        annotation = _TYPES.get(param["type"], Any)
        if param["type"] == "choice":
            annotation = Literal[tuple(args["choices"])]
        default = args.get("default", ...)
        fields[param["name"]] = (
            annotation if default is not None else annotation | None,
            Field(default, description=args.get("help"), validate_default=True),
        )
    return create_model("Params", __base__=FlowParams, **fields)


def _declare(name: str, field: FieldInfo) -> dict[str, Any]:
    kind, choices = _kind_of(field.annotation)
    args: dict[str, Any] = {}
    if choices:
        args["choices"] = choices
    if field.description:
        args["help"] = " ".join(field.description.split())
    if not field.is_required():
        default = None if field.default_factory else _wire(field.default)
        args["default"] = default if _fits(kind, choices, default) else None
    if kind in ("int", "float", "duration"):
        args |= _bounds(field, kind, args.get("default"))
    return {"name": name, "type": kind, "args": args}


def _kind_of(annotation: Any) -> tuple[str, list[str]]:
    """Return hmz's type for an annotation, and its choices if it has any."""
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(annotation, typing.TypeAliasType):
        return _kind_of(annotation.__value__)
    if origin is Annotated:
        return _kind_of(inner[0])
    if origin in (typing.Union, types.UnionType):
        others = [option for option in inner if option is not types.NoneType]
        return _kind_of(others[0]) if len(others) == 1 else ("json", [])
    if (origin in (list, Sequence, set, frozenset) and inner == (str,)) or (origin is tuple and inner == (str, ...)):
        return "list", []
    is_class = origin is None and isinstance(annotation, type)
    if origin is Literal or (is_class and issubclass(annotation, enum.Enum)):
        choices = [plain(choice) for choice in inner or annotation]
        words = [choice for choice in choices if isinstance(choice, str)]
        return ("choice", words) if words == choices else ("json", [])
    if is_class and issubclass(annotation, PurePath):
        return "string", []
    return next((kind for kind, exact in _TYPES.items() if annotation is exact), "json"), []


def _fits(kind: str, choices: list[str], default: object) -> bool:
    """Report whether hmz can show the default. pydantic lets one be of any type."""
    match kind:
        case "choice":
            return default in choices
        case "float" | "duration":
            return type(default) in (int, float)
        case "int":
            return type(default) is int and abs(default) < 1 << 63
        case "list":
            return isinstance(default, list)
    return kind == "json" or type(default) is _TYPES[kind]


def _bounds(field: FieldInfo, kind: str, default: float | None) -> dict[str, float]:
    """Return the field's inclusive bounds, so that a value outside them is refused before the run."""
    bounds: dict[str, float] = {}
    for constraint in field.metadata:
        for key, attribute, step in ("min", "ge", 0), ("max", "le", 0), ("min", "gt", 1), ("max", "lt", -1):
            bound: Any = _wire(getattr(constraint, attribute, None))
            if _fits(kind, [], bound):
                bounds[key] = bound + step if kind == "int" else bound
    is_within = default is None or bounds.get("min", -math.inf) <= default <= bounds.get("max", math.inf)
    return bounds if is_within else {}


def _wire(value: object) -> object:
    return value.total_seconds() if isinstance(value, timedelta) else plain(value)
