"""Sessions, answers, hooks and budgets, against the scripted agent."""

from __future__ import annotations

import asyncio
import enum
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Literal, NotRequired

from hmz.flows import *
from pydantic import BaseModel, Field, field_validator


class Worker(Agent, SteeringAgentMixin, AskUserHookAgentMixin):
    pass


class Agents(AgentCollection):
    worker: Worker
    plain: Agent
    spare: NotRequired[Agent]


class Pace(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Inner(BaseModel):
    depth: int = 1


class Params(FlowParams):
    rounds: int = Field(3, ge=1, description="How often.")
    pace: Pace = Pace.SLOW
    mode: Literal["a", "b"] = "a"
    pause: timedelta = timedelta(seconds=5)
    names: tuple[str, ...] = ()
    ratio: float | None = None
    inner: Inner = Field(default_factory=Inner)


class Score(BaseModel):
    score: int

    @field_validator("score")
    @classmethod
    def is_even(cls, score):
        if score % 2:
            raise ValueError("it is odd")
        return score


@contextmanager
def raises(kind):
    caught = []
    try:
        yield caught
    except kind as error:
        caught.append(error)
    assert caught, f"no {kind.__name__}"


@flow(agents=Agents, envs=EnvCollection, params=Params)
async def turns(task, *, agents, envs, params, ctx):
    worker, plain = agents["worker"], agents["plain"]
    assert "spare" not in agents and ctx.state is None and ctx.budget.output_tokens == 99999
    assert params == Params(rounds=7, pace=Pace.FAST, pause=90, names=("x", "y"), inner=Inner(depth=4)), params

    print('{"type": "return", "id": 1}')
    subprocess.run("cat; echo from a child; printf 'no end \\377' >&2; echo", shell=True, check=True)  # noqa: ASYNC221
    await asyncio.to_thread(lambda: print("from a thread", ctx.usage.output_tokens, file=sys.stderr))

    session = await worker.spawn()
    assert await worker.run(f"SAY<<{task}>>", session=session) == task
    assert session.usage.output_tokens == ctx.usage.output_tokens == 100
    fork = await worker.fork(session)
    assert await worker.run('SAY<<{"score": 2}>>', session=session, output_schema=Score) == Score(score=2)
    assert await worker.run("HISTORY<<>>", session=fork) == f"SAY<<{task}>>"
    with raises(OutputSchemaError):
        await worker.run('SAY<<{"score": 3}>>', session=session, output_schema=Score)
    with raises(HarnessRefused):
        await worker.run("FAIL<<refused>>", session=session)
    with raises(SessionError):
        await plain.run("hello", session=session)
    with raises(SessionError):
        await worker.steer("hello", session=session)
    with raises(CapabilityNotGranted):
        await plain.steer("hello", session=session)
    with raises(CapabilityNotGranted):
        await worker.run("/goal win", session=session)

    reader = plain.derive(permission=Permission("read-only"))
    with raises(CapabilityNotGranted):
        reader.derive(permission=Permission())
    await reader.run("RUN<<touch written>>", session=await reader.spawn())

    working = asyncio.Event()

    async def watch(call):
        assert call.session is session and call.ctx is ctx
        working.set()
        return PreToolUseHookResult(block="vetoed" in call.input["command"], reason="not that")

    async def start(prompt):
        working.clear()
        turn = asyncio.create_task(worker.run(prompt, session=session))
        await working.wait()
        return turn

    worker.on_pre_tool_use(watch)
    assert await worker.run("RUN<<touch vetoed>>", session=session) == "blocked: not that"
    turn = await start("RUN<<until test -e steered; do sleep 0.02; done>>")
    with raises(SessionError):
        await worker.run("hello", session=session)
    await worker.steer("SAY<<steered>>", session=session)
    Path("steered").touch()
    assert await turn == "steered"
    turn = await start("RUN<<true>> HANG<<600>>")
    turn.cancel()
    with raises(asyncio.CancelledError):
        await turn

    with raises(DurationExceeded) as caught:
        await worker.run("HANG<<600>>", session=session, budget=Budget(duration=0.05, graceful=False))
    assert caught[0].own

    async def once_more(end):
        other = await plain.run("SAY<<more>>", session=await plain.spawn())
        return StopHookResult(block=end.again == 0, reason=other)

    async def answer(question):
        return AskUserHookResult(answer=question.question.upper())

    async def broken(prompt):
        raise KeyError(prompt.prompt)

    async def farewell(end):
        print("the session has ended")

    worker.on_stop(once_more)
    assert await worker.run("SAY<<first>>", session=session) == "more"
    worker.on_stop(None)
    worker.on_ask_user(answer)
    assert await worker.run("ASK<<why>>", session=session) == "answer: WHY"
    worker.on_user_prompt_submit(broken)
    with raises(KeyError):
        await worker.run("hello", session=session)
    worker.on_session_end(farewell)
    print("the last line", end="")
    return Score(score=4)
