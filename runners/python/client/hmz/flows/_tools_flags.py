"""Reads the command line of a FakeCli."""

from __future__ import annotations

import argparse
import contextlib
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from pydantic import BaseModel, ValidationError

if TYPE_CHECKING:
    from ._tools import FakeCli, FakeCommand, Outcome

_COMMAND = "the command"  # no field can have this name


class UsageExit(Exception):
    """The line asks for help, or is wrong."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class _Parser(argparse.ArgumentParser):
    """Raises what argparse would print."""

    def print_help(self, file: object = None) -> NoReturn:
        raise UsageExit((0, self.format_help(), ""))

    def error(self, message: str) -> NoReturn:
        raise UsageExit((2, "", f"{self.format_usage()}{self.prog}: error: {message}\n"))


def parse(program: FakeCli, argv: Sequence[str]) -> tuple[FakeCommand, tuple[BaseModel, ...]]:
    """Return the command that a line names and the arguments of its function, or raise UsageExit."""
    parser = _Parser(prog=program.name, description=program.about, allow_abbrev=False)
    choices = parser.add_subparsers(dest=_COMMAND, metavar="COMMAND", required=True)
    parsers = {}
    for command in program.commands:
        parsers[command.name] = choices.add_parser(
            command.name, help=_literal(command.about), description=command.about, allow_abbrev=False
        )
        _add_flags(parsers[command.name], command.schema())

    given = vars(parser.parse_args(list(argv)))
    name = given.pop(_COMMAND)
    command = next(command for command in program.commands if command.name == name)
    try:
        return command, command._arguments(given)
    except ValidationError as misfit:
        parsers[name].error(
            "; ".join(f"{_flag(str(fault['loc'][0])) if fault['loc'] else name}: {fault['msg']}" for fault in misfit.errors())
        )


def _add_flags(parser: argparse.ArgumentParser, schema: Mapping[str, Any]) -> None:
    for name, field in schema.get("properties", {}).items():
        shape = _shape(field, schema)
        about = field.get("description", "")
        if "default" in field:
            about += f" (default: {json.dumps(field['default'])})"
        options: dict[str, Any] = {}
        if shape.get("type") == "boolean":
            options["action"] = argparse.BooleanOptionalAction
        else:
            if shape.get("type") == "array":
                options["nargs"] = "*"
                shape = _shape(shape.get("items", {}), schema)
            options["type"] = str if shape.get("type") == "string" else _json_or_text
            options["choices"] = shape.get("enum")
        required = name in schema.get("required", ())
        parser.add_argument(_flag(name), dest=name, default=argparse.SUPPRESS, required=required, help=_literal(about), **options)


def _shape(field: Mapping[str, Any], schema: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a field's own schema, behind a reference or beside null."""
    others = [choice for choice in field.get("anyOf", ()) if choice.get("type") != "null"]
    if len(others) == 1:
        field = others[0]
    if "$ref" in field:
        field = schema["$defs"][field["$ref"].rpartition("/")[2]]
    return field


def _json_or_text(word: str) -> object:
    with contextlib.suppress(ValueError):
        return json.loads(word)
    return word


def _flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def _literal(text: str) -> str:
    """argparse takes a help text for a format."""
    return text.replace("%", "%%")
