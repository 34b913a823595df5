"""An agent: the type of a role, and what the flow gets for it."""

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, overload

from pydantic import BaseModel

from . import _hooks as hooks
from . import _mixins as mixins
from ._answers import parse_answer, schema_of
from ._budget import Budget, limits_of
from ._env import Env, remote_of
from ._errors import TURN, CapabilityNotGranted, FlowException, SessionError, UnsupportedOperation
from ._grant import check_workdir, grant_of
from ._harness import HarnessKind, harness_of
from ._hooking import set_hook
from ._hooks import HookFn, HookKind
from ._permission import Permission
from ._session import Session
from ._values import Remote, text

if TYPE_CHECKING:
    from ._context import FlowContext


class Agent:
    """A coding agent. Declare a role's type by inheriting this, and the mixins that the flow uses."""

    _permission: ClassVar[Permission] = Permission()
    _skills: ClassVar[Sequence[str]] = ()
    _tools: ClassVar[Sequence[Any]] = ()
    _clis: ClassVar[Sequence[Any]] = ()
    _harness: ClassVar[HarnessKind | None] = None

    role: str
    harness: HarnessKind
    model: str
    effort: str
    provider: str

    _ctx: "FlowContext"
    _remote: Remote
    _granted: Permission  # The role's permission, or what `derive` has left of it.
    _narrowing: Mapping[str, object]  # The arguments of hmz's derive() that lead here from the role.

    @classmethod
    def _filled(cls, role: str, ctx: "FlowContext", remote: Remote) -> Self:
        """Return hmz's agent as an instance of the role's type."""
        agent = object.__new__(cls)
        agent.role = role
        agent.harness = harness_of(remote.fields["cli"])
        agent.model = remote.fields["model"]
        agent.effort = remote.fields["effort"]
        agent.provider = remote.fields.get("account", "")
        agent._ctx = ctx
        agent._remote = remote
        agent._granted = cls._permission
        agent._narrowing = {}
        return agent

    @classmethod
    def _has(cls, mixin: type) -> bool:
        return issubclass(cls, mixin) or cls._harness is not None

    def _require(self, mixin: type, what: str) -> None:
        if not self._has(mixin):
            raise CapabilityNotGranted(f"role {self.role} cannot use {what}; add {mixin.__name__} to its type")

    def _own(self, session: Session) -> Remote:
        """Return hmz's side of a session of this role."""
        if not isinstance(session, Session) or session._remote is None:
            raise SessionError(f"role {self.role} was given no open session; pass what its spawn() returned")
        if session.agent._ctx is not self._ctx or session.agent.role != self.role:
            raise SessionError(f"the session belongs to another agent than {self.role}; pass what its own spawn() returned")
        if session.agent._narrowing != self._narrowing:
            raise SessionError(f"the session has another permission or other skills; spawn one from this derived {self.role}")
        return session._remote

    async def spawn(self, *, env: Env | None = None) -> Session:
        """Start a conversation. Its turns run in `env` unless they name another, and by default in the workspace."""
        remote = await self._ctx._scope.ask(self._remote, "session", env=remote_of(env), kinds=TURN)
        return Session(self, remote, env)

    @overload
    async def run(
        self, prompt: str, *, session: Session, env: Env | None = None, output_schema: None = None, budget: Budget | None = None
    ) -> str: ...

    @overload
    async def run[M: BaseModel](
        self, prompt: str, *, session: Session, env: Env | None = None, output_schema: type[M], budget: Budget | None = None
    ) -> M: ...

    async def run(
        self,
        prompt: str,
        *,
        session: Session,
        env: Env | None = None,
        output_schema: type[BaseModel] | None = None,
        budget: Budget | None = None,
    ) -> str | BaseModel:
        """Take one turn, and return the agent's last message, or the instance of `output_schema` that it holds."""
        remote = self._own(session)
        self._check_command(prompt)
        if session._busy:
            raise SessionError(f"the session of {self.role} is in a turn already; give each task a session of its own")
        place = remote_of(env or session._env) or self._ctx._workspace
        for folder in place, self._ctx._workspace:  # In the fence, a copy lies at the workspace's path too.
            check_workdir(self._granted, folder.fields["workdir"])
        schema = schema_of(output_schema) if output_schema else None
        limits = limits_of(budget, turn=True)
        session._busy = True
        try:
            answer = await self._ctx._scope.ask(remote, "turn", prompt, env=place, schema=schema, budget=limits, kinds=TURN)
        except FlowException:
            if session._hook_error is None:
                raise
            raise session._hook_error from session._hook_error.__cause__
        finally:
            session._busy = False
            session._hook_error = None
        return parse_answer(output_schema, answer["value"]) if output_schema else text(answer["text"])

    def _check_command(self, prompt: str) -> None:
        if not isinstance(prompt, str):
            raise TypeError(f"the prompt is {type(prompt).__name__}; pass a string")
        command = prompt[:6].split()[:1]
        if command == ["/goal"]:
            self._require(mixins.GoalCommandAgentMixin, "/goal")
        if command == ["/loop"]:
            self._require(mixins.LoopCommandAgentMixin, "/loop")
            raise UnsupportedOperation("hmz does not run a CLI's /loop; call run() in a loop, with asyncio.sleep() between turns")

    async def fork(self, session: Session, *, env: Env | None = None) -> Session:
        """Return a new session that knows all that this one does. It must have finished a turn."""
        remote = await self._ctx._scope.ask(self._own(session), "fork", env=remote_of(env), kinds=TURN)
        return Session(self, remote, env or session._env)

    async def steer(self, prompt: str, *, session: Session, queued: bool = True) -> None:
        """Speak into the session's running turn. Unless the words are `queued`, they cut its current step."""
        self._require(mixins.SteeringAgentMixin, "steer")
        kinds = {**TURN, "failed": SessionError}
        await self._ctx._scope.ask(self._own(session), "steer", prompt, interrupt=not queued, kinds=kinds)

    def derive(self, *, permission: Permission | None = None, skills: Sequence[str] | None = None) -> Self:
        """Return the same agent with a narrower permission, or with fewer skills."""
        narrowing: dict[str, object] = {}
        if permission is not None:
            if not self._granted.covers(permission):
                raise CapabilityNotGranted(f"derive() can only narrow; widen _permission in the type of role {self.role}")
            narrowing |= grant_of(permission)
        if skills is not None:
            narrowing["skills"] = list(skills)
        derived = self._narrowed(narrowing)
        derived._granted = permission or self._granted
        return derived

    def _narrowed(self, narrowing: Mapping[str, object]) -> Self:
        derived = copy.copy(self)
        derived._remote = self._ctx._scope.call(self._remote, "derive", kinds={"": CapabilityNotGranted}, **narrowing)
        derived._narrowing = {**self._narrowing, **narrowing}
        return derived

    def on_session_start(self, fn: HookFn[hooks.SessionStartHookParams, hooks.SessionStartHookResult] | None) -> None:
        """Set the hook before a session's first turn."""
        set_hook(self, HookKind.SESSION_START, fn)

    def on_user_prompt_submit(self, fn: HookFn[hooks.UserPromptSubmitHookParams, hooks.UserPromptSubmitHookResult] | None) -> None:
        """Set the hook before each turn."""
        set_hook(self, HookKind.USER_PROMPT_SUBMIT, fn)

    def on_pre_tool_use(self, fn: HookFn[hooks.PreToolUseHookParams, hooks.PreToolUseHookResult] | None) -> None:
        """Set the hook before each use of a tool."""
        set_hook(self, HookKind.PRE_TOOL_USE, fn)

    def on_permission_request(self, fn: HookFn[hooks.PermissionRequestHookParams, hooks.PermissionRequestHookResult] | None) -> None:
        """Set the hook for when the CLI would ask a person for permission."""
        self._require(mixins.PermissionRequestHookAgentMixin, "on_permission_request")
        set_hook(self, HookKind.PERMISSION_REQUEST, fn)

    def on_notification(self, fn: HookFn[hooks.NotificationHookParams, hooks.NotificationHookResult] | None) -> None:
        """Set the hook for the CLI's notices."""
        set_hook(self, HookKind.NOTIFICATION, fn)

    def on_stop(self, fn: HookFn[hooks.StopHookParams, hooks.StopHookResult] | None) -> None:
        """Set the hook for when the agent has answered."""
        set_hook(self, HookKind.STOP, fn)

    def on_session_end(self, fn: HookFn[hooks.SessionEndHookParams, hooks.SessionEndHookResult] | None) -> None:
        """Set the hook for when a session closes."""
        set_hook(self, HookKind.SESSION_END, fn)

    def on_subagent_start(self, fn: HookFn[hooks.SubagentStartHookParams, hooks.SubagentStartHookResult] | None) -> None:
        """Set the hook for the start of a sub-agent."""
        self._require(mixins.SubagentStartHookAgentMixin, "on_subagent_start")
        set_hook(self, HookKind.SUBAGENT_START, fn)

    def on_subagent_stop(self, fn: HookFn[hooks.SubagentStopHookParams, hooks.SubagentStopHookResult] | None) -> None:
        """Set the hook for the end of a sub-agent."""
        self._require(mixins.SubagentStopHookAgentMixin, "on_subagent_stop")
        set_hook(self, HookKind.SUBAGENT_STOP, fn)

    def on_ask_user(self, fn: HookFn[hooks.AskUserHookParams, hooks.AskUserHookResult] | None) -> None:
        """Set the hook for the agent's questions."""
        self._require(mixins.AskUserHookAgentMixin, "on_ask_user")
        set_hook(self, HookKind.ASK_USER, fn)
