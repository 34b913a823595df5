"""The person, in a role of the flow, and a caller's stand-in for them."""

import asyncio
import contextvars
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, overload

from pydantic import BaseModel, ValidationError

from ._agent import Agent
from ._answers import faults_of, parse_answer, schema_of
from ._blocks import Block, as_markdown, checked
from ._budget import Budget
from ._context import FlowContext, running
from ._env import Env
from ._errors import CapabilityNotGranted, OutputSchemaError, OutworlderAway, SessionError, UnsupportedOperation
from ._harness import harness_of
from ._hooks import HookFn, OutworlderRunHookParams, OutworlderRunHookResult
from ._permission import Permission
from ._person_face import Face
from ._session import Session
from ._values import text

type _Hook = HookFn[OutworlderRunHookParams, OutworlderRunHookResult]


@dataclass
class _StandIn:
    """Answers in the person's place. Every role that it was passed for shares it."""

    ctx: FlowContext
    context: contextvars.Context
    hook: _Hook | None = None

    async def answer(self, hook: _Hook, asked: OutworlderRunHookParams) -> str | BaseModel:
        async def call() -> OutworlderRunHookResult:
            return await hook(asked)

        # The hook's turns belong to the flow that made the stand-in, and not to the one that asks.
        result = await asyncio.create_task(call(), context=self.context.copy())
        if not isinstance(result, OutworlderRunHookResult):
            raise TypeError(f"the outworlder_run hook returned {type(result).__name__}; return an OutworlderRunHookResult")
        wanted = asked.output_schema or str
        if not isinstance(result.output, wanted):
            raise OutputSchemaError(f"the stand-in answered with {type(result.output).__name__}, but was asked for {wanted.__name__}")
        return result.output


class _Conversation(Session):
    face: Face | None = None


class Outworlder(Agent):
    """The person who runs the flow. hmz fills a role of this type."""

    _stand_in: _StandIn | None

    @classmethod
    def _fill(cls, role: str, ctx: FlowContext, given: "Outworlder | None") -> Self:
        person = object.__new__(cls)
        person.role = role
        person.harness = harness_of("")
        person.model = person.effort = person.provider = ""
        person._ctx = ctx
        person._stand_in = given._stand_in if given else None
        return person

    @classmethod
    def new(cls) -> Self:
        """Return a stand-in to pass to another flow. It is away until `on_outworlder_run` gives it a hook."""
        person = cls._fill("outworlder", running(), None)
        person._stand_in = _StandIn(person._ctx, contextvars.copy_context())
        return person

    def on_outworlder_run(self, fn: _Hook | None) -> None:
        """Set the function that answers for a stand-in."""
        if self._stand_in is None or self._stand_in.ctx is not self._ctx:
            raise CapabilityNotGranted(f"this flow cannot answer for role {self.role}; set the hook on what Outworlder.new() returns")
        self._stand_in.hook = fn

    @property
    def away(self) -> bool:
        """Whether nobody is there to answer. This may change during a run."""
        if self._stand_in is not None:
            return self._stand_in.hook is None
        return bool(self._ctx._scope.call(self._ctx._human, "away"))

    async def spawn(self, *, env: Env | None = None, face: Face | None = None) -> Session:
        """Start a conversation. Only a stand-in sees its face."""
        conversation = _Conversation(self)
        conversation.face = face
        return conversation

    @overload
    async def run(
        self,
        prompt: str,
        *,
        session: Session,
        env: Env | None = None,
        output_schema: None = None,
        budget: Budget | None = None,
        context: Sequence[Block] = (),
    ) -> str: ...

    @overload
    async def run[M: BaseModel](
        self,
        prompt: str,
        *,
        session: Session,
        env: Env | None = None,
        output_schema: type[M],
        budget: Budget | None = None,
        context: Sequence[Block] = (),
    ) -> M: ...

    async def run(
        self,
        prompt: str,
        *,
        session: Session,
        env: Env | None = None,
        output_schema: type[BaseModel] | None = None,
        budget: Budget | None = None,
        context: Sequence[Block] = (),
    ) -> str | BaseModel:
        """Ask a question. If nobody is there, return "" or the model's defaults, or raise OutworlderAway if those do not suffice."""
        face = self._conversation(session).face
        blocks = checked(context)
        if self._stand_in is None:
            question = f"{as_markdown(blocks)}\n\n{prompt}" if blocks else prompt
            if output_schema:
                return await self._ask_form(question, output_schema)
            return text(await self._ctx._scope.ask(self._ctx._human, "ask", question))
        if self._stand_in.hook is None:
            return _defaults(prompt, output_schema) if output_schema else ""
        asked = OutworlderRunHookParams(
            ctx=self._stand_in.ctx, session=session, prompt=prompt, output_schema=output_schema, context=blocks, face=face
        )
        return await self._stand_in.answer(self._stand_in.hook, asked)

    async def _ask_form(self, prompt: str, model: type[BaseModel]) -> BaseModel:
        """Ask until the model's own validators accept the answers. hmz holds them to its schema."""
        schema = schema_of(model)
        question = prompt
        while schema.get("properties"):
            try:
                return parse_answer(model, await self._ctx._scope.ask(self._ctx._human, "ask", question, schema=schema))
            except OutworlderAway:
                break  # The model may have defaults that its schema does not state.
            except OutputSchemaError as misfit:
                if self.away:
                    break
                question = f"{prompt}\n\nThat will not do: {misfit}."
        return _defaults(prompt, model)

    async def show(self, context: Sequence[Block], *, session: Session) -> None:
        """Print blocks for the person, if they are there."""
        self._conversation(session)
        blocks = checked(context)
        if blocks and self._stand_in is None and not self.away:
            await self._ctx._scope.ask(None, "print", as_markdown(blocks))

    def _conversation(self, session: Session) -> _Conversation:
        if not isinstance(session, _Conversation) or session.agent is not self:
            raise SessionError(f"the session belongs to another agent than {self.role}; pass what its own spawn() returned")
        return session

    async def fork(self, session: Session, *, env: Env | None = None) -> Session:
        """Refuse."""
        raise UnsupportedOperation(f"role {self.role} is a person, whose session cannot be forked; call spawn() for another")

    def derive(self, *, permission: Permission | None = None, skills: Sequence[str] | None = None) -> Self:
        """Return the same person, whom no permission binds."""
        if skills:
            raise CapabilityNotGranted(f"role {self.role} is a person, who takes no skills")
        return self

    def _ignore_hook(self, fn: Any) -> None:
        """Take a hook of a coding agent's, which a person never sets off."""

    on_session_start = on_user_prompt_submit = on_pre_tool_use = on_notification = on_stop = on_session_end = _ignore_hook


def _defaults(prompt: str, model: type[BaseModel]) -> BaseModel:
    try:
        return model()
    except ValidationError as error:
        raise OutworlderAway(
            f"nobody is there to answer {json.dumps(prompt[-200:], ensure_ascii=False)}, and the defaults of {model.__name__} "
            f"do not suffice ({faults_of(error)}); run the flow at a terminal, or with --human wait"
        ) from None
