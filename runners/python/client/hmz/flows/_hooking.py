"""Carries hmz's calls of a hook to the flow's function, and its answer back."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._errors import TURN, UnsupportedOperation
from ._hooks import HOOK_TYPES, HookFn, HookKind, HookResult, StopHookResult
from ._session import Session

if TYPE_CHECKING:
    from ._agent import Agent


def set_hook(agent: "Agent", kind: HookKind, fn: HookFn[Any, Any] | None) -> None:
    """Set the agent's one hook for a moment, or take it off."""
    scope = agent._ctx._scope
    if fn is None:
        scope.call(agent._remote, "on", kind.value, None)
        return
    if not callable(fn):
        raise TypeError(f"on_{kind} takes an async function or None, not {type(fn).__name__}")

    async def handle(event: Mapping[str, Any]) -> dict[str, object] | None:
        session = agent._ctx._sessions.get(event["session"].id) or Session(agent)
        params_type, result_type = HOOK_TYPES[kind]
        fields = {field.name: event[field.name] for field in dataclasses.fields(params_type) if field.name in event}
        if "options" in fields:
            fields["options"] = tuple(fields["options"] or ())
        try:
            result = await fn(params_type(**{**fields, "ctx": agent._ctx, "session": session}))
            if result is not None and not isinstance(result, result_type):
                raise TypeError(f"the {kind} hook returned {type(result).__name__}; return a {result_type.__name__}")
        except Exception as error:
            session._hook_error = error  # hmz fails the turn, and `run` raises this in its place.
            raise
        return _verdict(result)

    try:
        scope.call(agent._remote, "on", kind.value, scope.function(handle), kinds=TURN)
    except UnsupportedOperation as error:
        if kind is not HookKind.PRE_TOOL_USE:
            raise
        # Any agent may be given this hook, though only some CLIs call it.
        print(f"hmz: the pre_tool_use hook will not be called: {error}")


def _verdict(result: HookResult | None) -> dict[str, object] | None:
    if result is None or (isinstance(result, StopHookResult) and not (result.reason or "").strip()):
        return None
    return {name: bool(value) if name in ("block", "allow") else value for name, value in dataclasses.asdict(result).items()}
