"""Starts a flow's function on the ctx that hmz has sent."""

from collections.abc import Mapping
from typing import Any

from . import _tools as tools
from ._context import FlowContext, enter
from ._env import LocalEnv
from ._flow import PythonFlow
from ._link import current
from ._params import FlowParams
from ._person import Outworlder
from ._roles import env_name
from ._values import Remote


async def start(
    flow: PythonFlow, remote: Remote, task: str, params: FlowParams, caller: FlowContext | None, people: Mapping[str, Outworlder]
) -> Any:
    """Fill the flow's roles, and run its function. `people` are what its caller has given for the person's roles."""
    ctx = FlowContext(flow, current(), remote, caller)
    enter(ctx)
    for role in flow.agent_roles:
        if issubclass(role.type, Outworlder):
            ctx._agents[role.name] = role.type._fill(role.name, ctx, people.get(role.name))
        elif agent := remote.fields["agents"].get(role.name):
            ctx._agents[role.name] = role.type._filled(role.name, ctx, agent)
            tools.offer(ctx._agents[role.name])
    for place in flow.env_roles:
        default = ctx._workspace if issubclass(place.type, LocalEnv) else None
        if env := remote.fields["envs"].get(env_name(place)) or default:
            ctx._envs[place.name] = place.type._filled(place.name, ctx, env)
    return await flow.fn(task, agents=dict(ctx._agents), envs=dict(ctx._envs), params=params, ctx=ctx)
