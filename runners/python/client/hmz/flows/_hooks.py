"""What a hook is given at each moment, and what it answers."""

import enum
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

if TYPE_CHECKING:
    from ._blocks import Block
    from ._context import FlowContext
    from ._person_face import Face
    from ._session import Session

type HookFn[P, R] = Callable[[P], Awaitable[R]]


class HookKind(enum.StrEnum):
    """A moment at which a hook is called."""

    SESSION_START = "session_start"
    USER_PROMPT_SUBMIT = "user_prompt_submit"
    PRE_TOOL_USE = "pre_tool_use"
    PERMISSION_REQUEST = "permission_request"
    NOTIFICATION = "notification"
    STOP = "stop"
    SESSION_END = "session_end"
    SUBAGENT_START = "subagent_start"
    SUBAGENT_STOP = "subagent_stop"
    ASK_USER = "ask_user"
    OUTWORLDER_RUN = "outworlder_run"


@dataclass(frozen=True, kw_only=True)
class HookParams:
    """What every hook is given."""

    ctx: "FlowContext"
    session: "Session"


@dataclass(frozen=True, kw_only=True)
class HookResult:
    """The base of every hook's answer."""


@dataclass(frozen=True, kw_only=True)
class SessionStartHookParams(HookParams):
    """A session is about to take its first turn."""


@dataclass(frozen=True, kw_only=True)
class SessionStartHookResult(HookResult):
    """`context` goes before the prompt."""

    context: str = ""


@dataclass(frozen=True, kw_only=True)
class UserPromptSubmitHookParams(HookParams):
    """A prompt is about to be sent."""

    prompt: str


@dataclass(frozen=True, kw_only=True)
class UserPromptSubmitHookResult(HookResult):
    """`block` fails the turn, and `context` goes after the prompt."""

    block: bool = False
    reason: str = ""
    context: str = ""


@dataclass(frozen=True, kw_only=True)
class PreToolUseHookParams(HookParams):
    """The agent is about to use a tool."""

    tool: str
    input: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class PreToolUseHookResult(HookResult):
    """`block` forbids it, and the agent is told the reason."""

    block: bool = False
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class PermissionRequestHookParams(HookParams):
    """The CLI would ask a person before it uses a tool."""

    tool: str
    input: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class PermissionRequestHookResult(HookResult):
    """Whether the tool may be used."""

    allow: bool = True
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class NotificationHookParams(HookParams):
    """The CLI has a notice."""

    message: str


@dataclass(frozen=True, kw_only=True)
class NotificationHookResult(HookResult):
    """There is nothing to answer."""


@dataclass(frozen=True, kw_only=True)
class StopHookParams(HookParams):
    """The agent has answered. `again` counts the blocks so far."""

    said: str
    again: int = 0


@dataclass(frozen=True, kw_only=True)
class StopHookResult(HookResult):
    """`block` prolongs the turn, with `reason` as the next prompt."""

    block: bool = False
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class SessionEndHookParams(HookParams):
    """A session has closed."""


@dataclass(frozen=True, kw_only=True)
class SessionEndHookResult(HookResult):
    """There is nothing to answer."""


@dataclass(frozen=True, kw_only=True)
class SubagentStartHookParams(HookParams):
    """The agent has started a sub-agent."""

    subagent: str
    task: str = ""


@dataclass(frozen=True, kw_only=True)
class SubagentStartHookResult(HookResult):
    """The answer has no effect."""

    context: str = ""


@dataclass(frozen=True, kw_only=True)
class SubagentStopHookParams(HookParams):
    """A sub-agent has finished."""

    subagent: str
    said: str = ""


@dataclass(frozen=True, kw_only=True)
class SubagentStopHookResult(HookResult):
    """The answer has no effect."""

    block: bool = False
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class AskUserHookParams(HookParams):
    """The agent has a question."""

    question: str
    options: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class AskUserHookResult(HookResult):
    """With no answer, the person is asked."""

    answer: str | None = None


@dataclass(frozen=True, kw_only=True)
class OutworlderRunHookParams(HookParams):
    """A stand-in for the person is asked something."""

    prompt: str
    output_schema: type[BaseModel] | None = None
    context: "Sequence[Block]" = ()
    face: "Face | None" = None


@dataclass(frozen=True, kw_only=True)
class OutworlderRunHookResult(HookResult):
    """The stand-in's answer."""

    output: str | BaseModel


HOOK_TYPES: Mapping[HookKind, tuple[type[HookParams], type[HookResult]]] = MappingProxyType(
    {
        HookKind.SESSION_START: (SessionStartHookParams, SessionStartHookResult),
        HookKind.USER_PROMPT_SUBMIT: (UserPromptSubmitHookParams, UserPromptSubmitHookResult),
        HookKind.PRE_TOOL_USE: (PreToolUseHookParams, PreToolUseHookResult),
        HookKind.PERMISSION_REQUEST: (PermissionRequestHookParams, PermissionRequestHookResult),
        HookKind.NOTIFICATION: (NotificationHookParams, NotificationHookResult),
        HookKind.STOP: (StopHookParams, StopHookResult),
        HookKind.SESSION_END: (SessionEndHookParams, SessionEndHookResult),
        HookKind.SUBAGENT_START: (SubagentStartHookParams, SubagentStartHookResult),
        HookKind.SUBAGENT_STOP: (SubagentStopHookParams, SubagentStopHookResult),
        HookKind.ASK_USER: (AskUserHookParams, AskUserHookResult),
        HookKind.OUTWORLDER_RUN: (OutworlderRunHookParams, OutworlderRunHookResult),
    }
)
