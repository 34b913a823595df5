"""An agent's answer as an instance of a pydantic model."""

import functools
import json
from typing import Any

from pydantic import BaseModel, ValidationError

from ._errors import OutputSchemaError


@functools.lru_cache(maxsize=256)
def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    """Return the JSON Schema that the answer must fit."""
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise TypeError(f"output_schema is {model!r}; pass a subclass of pydantic's BaseModel")
    return model.model_json_schema()


def parse_answer[M: BaseModel](model: type[M], value: object) -> M:
    """Validate the answer. It fits the schema already, but the model's own validators may refuse it."""
    try:
        return model.model_validate_json(json.dumps(value))
    except ValidationError as error:
        raise OutputSchemaError(f"the answer does not fit {model.__name__}: {faults_of(error)}") from error


def faults_of(error: ValidationError) -> str:
    """Say on one line what pydantic has refused."""
    return "; ".join(": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"]))) for fault in error.errors())
