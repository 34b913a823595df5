"""Checks that what a caller passes covers what the called flow declares.

hmz checks this too, and decides. The checks here are for raising the exception that names the fault.
"""

from collections.abc import Mapping
from typing import Any

from ._agent import Agent
from ._env import Env
from ._errors import CapabilityMissing, HarnessMismatch, MissingRole, PermissionTooNarrow, RequirementError, ResourceUnmet
from ._mixins import AGENT_MIXINS, ENV_MIXINS
from ._person import Outworlder
from ._roles import Role, resources_of


def agent_for(role: Role[Agent], given: Mapping[str, Any]) -> Agent | None:
    """Return the agent that was passed for a role, or None if an optional one is left empty."""
    agent = _passed(role, given, Agent, "agents")
    if agent is None:
        return None
    if isinstance(agent, Outworlder):
        raise CapabilityMissing(f"role {role.name} needs a coding agent, and was given the person")
    if role.type._harness not in (None, agent.harness):
        raise HarnessMismatch(f"role {role.name} allows only {role.type._harness}, and {agent.role} is {agent.harness}")
    for mixin in AGENT_MIXINS:
        if issubclass(role.type, mixin) and not agent._has(mixin):
            raise CapabilityMissing(f"role {role.name} needs {mixin.__name__}; add it to the type of {agent.role}")
    if not agent._granted.covers(role.type._permission):
        raise PermissionTooNarrow(f"role {role.name} may do more than {agent.role}; widen _permission in the type of {agent.role}")
    return agent


def env_for(role: Role[Env], given: Mapping[str, Any]) -> Env | None:
    """Return the environment that was passed for a role, or None if an optional one is left empty."""
    env = _passed(role, given, Env, "envs")
    if env is None:
        return None
    for mixin in ENV_MIXINS:
        if role.type._has(mixin) and not env._has(mixin):
            raise CapabilityMissing(f"role {role.name} needs {mixin.__name__}; add it to the type of {env.role}")
    has = resources_of(type(env))
    for resource, least in resources_of(role.type).items():
        if has.get(resource, 0) < least:
            raise ResourceUnmet(f"role {role.name} needs {resource}={least}; declare as much in the type of {env.role}")
    return env


def _passed[T](role: Role[T], given: Mapping[str, Any], base: type[T], argument: str) -> T | None:
    value = given.get(role.name)
    if value is None and not role.optional:
        raise MissingRole(f"role {role.name} is not filled; pass {argument}={{{role.name!r}: ...}}")
    if value is not None and not isinstance(value, base):
        raise RequirementError(f"role {role.name} was given {type(value).__name__}; pass one of the flow's own {argument}")
    return value
