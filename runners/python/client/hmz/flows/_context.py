"""ctx: one call of a flow."""

import contextvars
import weakref
from typing import TYPE_CHECKING

from ._budget import Budget, Usage, budget_of, usage_of
from ._errors import FlowRuntimeError
from ._link import Scope
from ._state import FlowState
from ._values import Remote

if TYPE_CHECKING:
    from ._agent import Agent
    from ._env import Env
    from ._flow import PythonFlow
    from ._session import Session

_running: contextvars.ContextVar["FlowContext"] = contextvars.ContextVar("ctx")
_outermost: list["FlowContext"] = []  # Empty until the run's own flow has started.


class FlowContext:
    """What a flow knows of its own call."""

    flow: "PythonFlow"
    budget: Budget
    resumed: bool
    state: FlowState | None

    def __init__(self, flow: "PythonFlow", scope: Scope, remote: Remote, caller: "FlowContext | None") -> None:
        self.flow = flow
        self.budget = budget_of(remote.fields["budget"], caller.budget if caller else None)
        self.resumed = False
        self.state = None
        self._scope = scope
        self._remote = remote
        self._depth: int = caller._depth + 1 if caller else 0
        self._human: Remote = remote.fields["human"]
        self._workspace: Remote = remote.fields["workspace"]
        self._agents: dict[str, Agent] = {}
        self._envs: dict[str, Env] = {}
        self._sessions: weakref.WeakValueDictionary[int, Session] = weakref.WeakValueDictionary()
        self._usage = Usage()
        if flow.resumable:
            store = remote.fields.get("state")
            saved = scope.call(store, "load") if store else {}
            self.resumed = saved.get("resumed", False)
            self.state = FlowState(self, store, saved.get("values") or {})

    @property
    def usage(self) -> Usage:
        """What this call and its sub-flows have spent so far."""
        if self._scope.open:
            self._usage = usage_of(self._scope.call(self._remote, "usage", live=True))
        return self._usage


def enter(ctx: FlowContext) -> None:
    """Make this the call that the running task, and the tasks that it starts, belong to."""
    _running.set(ctx)
    if not _outermost:
        _outermost.append(ctx)


def is_running() -> bool:
    """Report whether a flow has started."""
    return bool(_outermost)


def running() -> FlowContext:
    """Return the call that the running code belongs to. A plain thread belongs to the outermost."""
    if not _outermost:
        raise FlowRuntimeError("another flow can be used only while a flow runs; move this from the top level into the flow's function")
    return _running.get(_outermost[0])
