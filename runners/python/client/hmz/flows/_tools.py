"""Functions of a flow that its agents may call. hmz offers them over MCP."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import to_json

from ._agent import Agent
from ._errors import TURN, FlowDefinitionError
from ._mixins import FakeToolAgentMixin

type Outcome = tuple[int, str, str]  # a program's status, stdout and stderr


@dataclass(frozen=True)
class _Function:
    name: str
    about: str
    call: Callable[..., Any]
    takes: type[BaseModel] | None = None

    def schema(self) -> dict[str, Any]:
        """Return the JSON Schema of the arguments."""
        if self.takes is None:
            return {"type": "object", "properties": {}}
        # A model that refers to itself has no type at its root.
        return {"type": "object", **self.takes.model_json_schema()}

    def _arguments(self, given: Mapping[str, Any]) -> tuple[BaseModel, ...]:
        # Through JSON, so that a strict model takes what JSON has no type for, such as a date.
        return () if self.takes is None else (self.takes.model_validate_json(to_json(given)),)


class FakeTool(_Function):
    """A tool. `call` gets an instance of `takes`, or nothing, and may be async.

    The agent reads a string as it is, None as "done", and any other value as JSON.
    """

    def called(self, given: Mapping[str, Any]) -> Any:
        """Check the arguments and call the function. The result is awaitable if the function is async."""
        return self.call(*self._arguments(given))

    async def _answer(self, /, **given: object) -> str:
        """Return what the agent reads. hmz tells it of an exception, and the turn goes on."""
        value = await _settled(self.called(given))
        return "done" if value is None else _text(value)


class FakeCommand(_Function):
    """One command of a `FakeCli`. The fields of `takes` are its flags."""


@dataclass(frozen=True)
class FakeCli:
    """A program with commands. It is not on the agent's PATH: the agent gets a tool that takes its arguments."""

    name: str
    about: str
    commands: Sequence[FakeCommand]

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name, re.ASCII):
            raise ValueError(f"{self.name!r} cannot name a program; use letters, digits and _, and after the first also . and -")
        names = [command.name for command in self.commands]
        if not names or len(set(names)) < len(names):
            raise ValueError(f"the program {self.name} needs at least one command, and another name for each; it has {names}")

    def run(self, argv: Sequence[str]) -> Outcome:
        """Run a command whose function is not async. `argv` is what follows the program's name.

        The status is 2 for bad arguments, and 1 for an exception.
        """
        running = self._run(argv, may_wait=False)
        try:
            running.send(None)
        except StopIteration as ended:
            outcome: Outcome = ended.value
            return outcome
        raise AssertionError("a command that may not wait has waited")

    async def _run(self, argv: Sequence[str], *, may_wait: bool) -> Outcome:
        from ._tools_flags import UsageExit, parse  # argparse is slow to import, and few flows need it

        try:
            command, arguments = parse(self, argv)
        except UsageExit as refused:
            return refused.outcome
        try:
            value = command.call(*arguments)
            if inspect.iscoroutine(value) and not may_wait:
                value.close()
                raise TypeError(f"the command {command.name} is async, so only an agent can run it")
            value = await _settled(value)
            text = "" if value is None else _text(value)
        except SystemExit as ended:
            return (ended.code or 0, "", "") if isinstance(ended.code, int | None) else (1, "", f"{ended.code}\n")
        except Exception as error:  # The agent is told, and the turn goes on.
            return 1, "", f"{self.name}: {error}\n"
        return 0, text if not text or text.endswith("\n") else text + "\n", ""


def needs(role: type[Agent]) -> list[str]:
    """Check the tools and programs of a role's type, and return the capabilities that they need."""
    tools = _tools_of(role)
    if role._tools and not role._has(FakeToolAgentMixin):
        raise FlowDefinitionError(f"{role.__name__} has _tools; add FakeToolAgentMixin to its bases")
    names = [tool.name for tool in tools]
    for name in names:
        if names.count(name) > 1:
            raise FlowDefinitionError(f"{role.__name__} has two tools or programs named {name}; rename one")
        if not re.fullmatch(r"[\w-]{1,48}", name, re.ASCII):
            raise FlowDefinitionError(f"{role.__name__} has a tool named {name!r}; use up to 48 letters, digits, _ and -")
    return ["mcp"] if tools else []


def offer(agent: Agent) -> None:
    """Give an agent the tools and programs of its role."""
    scope = agent._ctx._scope
    for tool in _tools_of(type(agent)):
        answer = scope.function(tool._answer)
        scope.call(agent._remote, "tool", answer, name=tool.name, description=tool.about, schema=tool.schema(), kinds=TURN)


def _tools_of(role: type[Agent]) -> list[FakeTool]:
    for name, kind in (("_tools", FakeTool), ("_clis", FakeCli)):
        declared = getattr(role, name)
        if not isinstance(declared, tuple | list) or not all(isinstance(item, kind) for item in declared):
            raise FlowDefinitionError(f"{name} of {role.__name__} must be a tuple of {kind.__name__}")
    return [*role._tools, *map(_as_tool, role._clis)]


def _as_tool(program: FakeCli) -> FakeTool:
    class Line(BaseModel):
        args: list[str] = Field(description=f"The words that follow `{program.name}`.")

    async def run(line: Line) -> str | None:
        status, stdout, stderr = await program._run(line.args, may_wait=True)
        if status != 0:
            raise RuntimeError(f"exit status {status}\n{stderr}")
        return stdout or None

    commands = "".join(f"\n  {command.name}: {command.about}" for command in program.commands)
    about = (
        f"Runs the program `{program.name}`, which a shell cannot find: wherever you would run it, call this tool instead. "
        f"{program.about}\nIts commands, each of which takes --help:{commands}"
    )
    return FakeTool(program.name.replace(".", "_"), about, run, Line)


async def _settled(value: object) -> object:
    return await value if inspect.isawaitable(value) else value


def _text(value: object) -> str:
    return value if isinstance(value, str) else to_json(value, fallback=str).decode()
