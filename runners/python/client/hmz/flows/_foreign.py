"""A flow that runs outside this process, such as a shipped one, as Python calls it."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from ._agent import Agent
from ._budget import Budget, limits_of
from ._call import inherited_workspace
from ._context import running
from ._env import Env, LocalEnv, remote_of
from ._errors import TURN, FlowException, Kinds, MissingRole, RequirementError
from ._flow import Flow
from ._params import check_params, model_of, wire_params
from ._person import Outworlder

_CALL: Kinds = {**TURN, "script": RequirementError, "": FlowException}


class ForeignFlow(Flow):
    """A flow that hmz runs itself. Its value comes back as JSON data."""

    def __init__(self, ref: str, declaration: Mapping[str, Any]) -> None:
        self._ref = ref
        self._agents = _optional_by_name(declaration.get("agents") or ())
        self._envs = _optional_by_name(declaration.get("envs") or ())
        self.name = declaration["name"]
        self.description = declaration.get("description")
        self.resumable = True
        self.expected_agents = _collection("Agents", self._agents, Agent)
        self.expected_envs = _collection("Envs", self._envs, Env)
        self.expected_params = model_of(declaration.get("params") or ())

    async def __call__(
        self,
        task: str,
        *,
        agents: Mapping[str, Any] | None = None,
        envs: Mapping[str, Any] | None = None,
        params: object = None,
        budget: Budget | None = None,
    ) -> Any:
        caller = running()
        cast = self._pick("agents", self._agents, agents or {})
        places = self._pick("envs", self._envs, envs or {})
        for name, agent in cast.items():
            if agent is not None and (not isinstance(agent, Agent) or isinstance(agent, Outworlder)):
                raise RequirementError(f"role {name} of {self.name} needs one of the flow's coding agents")
        spare = {name: env for name, env in (envs or {}).items() if name not in places}
        workspace = spare.get("workspace") or next((env for env in spare.values() if isinstance(env, LocalEnv)), None)
        return await caller._scope.ask(
            None,
            "call",
            self._ref,
            task,
            agents={name: agent and agent._remote for name, agent in cast.items()},
            envs={name: remote_of(env) for name, env in places.items()},
            workspace=remote_of(workspace or inherited_workspace(caller, "workspace")),
            params=wire_params(check_params(self.expected_params, params)),
            budget=limits_of(budget, turn=False),
            kinds=_CALL,
        )

    def _pick(self, argument: str, roles: Mapping[str, bool], given: Mapping[str, Any]) -> dict[str, Any]:
        for name, optional in roles.items():
            if given.get(name) is None and not optional:
                raise MissingRole(f"role {name} of {self.name} is not filled; pass {argument}={{{name!r}: ...}}")
        return {name: given.get(name) for name in roles}


def _optional_by_name(roles: Sequence[Mapping[str, Any]]) -> dict[str, bool]:
    return {role["name"]: bool((role.get("args") or {}).get("optional")) for role in roles}


def _collection(name: str, roles: Mapping[str, bool], base: type) -> Any:
    make: Any = TypedDict
    return make(name, {role: NotRequired[base] if optional else base for role, optional in roles.items()})
