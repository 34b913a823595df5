"""Calls one Python flow from another. hmz checks, budgets and records the call, while its values stay in this process."""

import json
from collections.abc import Mapping
from typing import Any

from ._budget import Budget, limits_of
from ._context import FlowContext, running
from ._cover import agent_for, env_for
from ._declaration import declaration_of
from ._env import Env, LocalEnv
from ._errors import FlowDepthExceeded, FlowException, FlowRuntimeError, Kinds, RequirementError
from ._flow import PythonFlow
from ._params import check_params
from ._person import Outworlder
from ._roles import declare_env, env_name
from ._start import start
from ._values import Remote, plain

_MAX_DEPTH = 64
_CALL: Kinds = {"script": RequirementError, "": FlowRuntimeError}


async def call_python(
    flow: PythonFlow, task: str, agents: Mapping[str, Any], envs: Mapping[str, Any], params: object, budget: Budget | None
) -> Any:
    """Run the flow as a call of the running one. Its value and its exception come back as they are."""
    caller = running()
    if caller._depth >= _MAX_DEPTH:
        raise FlowDepthExceeded(f"flows call each other more than {_MAX_DEPTH} deep; is a recursion missing its end?")
    checked = check_params(flow.expected_params, params)
    people = _people_for(flow, agents, caller)
    returned: list[object] = []
    raised: list[BaseException] = []

    async def run(remote: Remote) -> object:
        try:
            returned.append(await start(flow, remote, task, checked, caller, people))
        except (Exception, SystemExit) as error:
            raised.append(error)
            raise
        return plain(returned[0])

    # hmz only compares the params of this call with those of earlier runs, so each goes as a text.
    texts = {name: json.dumps(plain(value), sort_keys=True) for name, value in checked}
    places = _envs_for(flow, envs, caller)
    declaration = declaration_of(flow) | {
        "task": "optional",
        "endless": False,
        "envs": [declare_env(role) for role in flow.env_roles if env_name(role) in places],
        "params": [{"name": name, "type": "string"} for name in texts],
    }
    cast = _agents_for(flow, agents)
    function = caller._scope.link.offer(run, None)
    try:
        await caller._scope.ask(
            None,
            "call",
            task=task,
            run=function,
            declaration=declaration,
            path=flow.path,
            agents=cast,
            envs=places,
            params=texts,
            budget=limits_of(budget, turn=False),
            kinds=_CALL,
        )
    except FlowException:
        if not raised:
            raise
    finally:
        caller._scope.link.withdraw(function)
    if raised:
        raise raised.pop()
    return returned.pop()


def inherited_workspace(caller: FlowContext, name: str) -> Env | None:
    """Return the workspace that a callee gets if it is passed none: the caller's of that name, or else its first."""
    local = {role: env for role, env in caller._envs.items() if isinstance(env, LocalEnv)}
    return local.get(name) or next(iter(local.values()), None)


def _agents_for(flow: PythonFlow, given: Mapping[str, Any]) -> dict[str, Remote | None]:
    cast = {role.name: agent_for(role, given) for role in flow.agent_roles if not issubclass(role.type, Outworlder)}
    return {name: agent._remote if agent else None for name, agent in cast.items()}


def _people_for(flow: PythonFlow, given: Mapping[str, Any], caller: FlowContext) -> dict[str, Outworlder]:
    own = {name: agent for name, agent in caller._agents.items() if isinstance(agent, Outworlder)}
    people = {}
    for role in flow.agent_roles:
        if issubclass(role.type, Outworlder):
            person = given.get(role.name) or own.get(role.name) or next(iter(own.values()), None)
            if isinstance(person, Outworlder):
                people[role.name] = person
            elif person is not None:
                raise RequirementError(f"role {role.name} is the person's; pass an Outworlder, or leave it out")
    return people


def _envs_for(flow: PythonFlow, given: Mapping[str, Any], caller: FlowContext) -> dict[str, Remote]:
    places = {}
    for role in flow.env_roles:
        is_inherited = issubclass(role.type, LocalEnv) and given.get(role.name) is None
        env = inherited_workspace(caller, role.name) if is_inherited else env_for(role, given)
        if env is not None:
            places[env_name(role)] = env._remote
    return places
