"""The roles that a flow declares, as types here and as the arguments of agent() and env() to hmz."""

import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NotRequired, Required, TypedDict

from . import _mixins as mixins
from . import _tools as tools
from ._agent import Agent
from ._env import Env
from ._errors import FlowDefinitionError
from ._grant import grant_of
from ._permission import Permission


class AgentCollection(TypedDict):
    """The base of a flow's agents: one key for each role."""


class EnvCollection(TypedDict):
    """The base of a flow's environments: one key for each role."""


@dataclass(frozen=True)
class Role[T]:
    """One key of a collection."""

    name: str
    type: type[T]
    optional: bool


def roles_of[T](collection: Any, base: type[T], names: Mapping[str, Any]) -> list[Role[T]]:
    """Read a collection's roles. `names` are the local names where the flow was declared."""
    try:
        hints = typing.get_type_hints(collection, localns=dict(names), include_extras=True)
    except Exception as error:  # An annotation is any expression.
        raise FlowDefinitionError(f"the roles of {collection.__name__} cannot be read: {error}") from error
    roles = []
    for name, hint in hints.items():
        optional = name in collection.__optional_keys__
        while (origin := typing.get_origin(hint)) in (Annotated, Required, NotRequired) or getattr(origin, "_name", "") == "ReadOnly":
            optional = {Required: False, NotRequired: True}.get(origin, optional)
            hint = typing.get_args(hint)[0]
        if not (isinstance(hint, type) and issubclass(hint, base)):
            raise FlowDefinitionError(f"role {name} of {collection.__name__} is {hint!r}; its type must inherit {base.__name__}")
        roles.append(Role(name, hint, optional))
    return roles


def declare_agent(role: Role[Agent]) -> dict[str, Any]:
    """Return the role as hmz declares it."""
    kind = role.type
    if not isinstance(kind._permission, Permission):
        raise FlowDefinitionError(f"_permission of role {role.name} must be a Permission")
    if isinstance(kind._skills, str):
        raise FlowDefinitionError(f"_skills of role {role.name} is one string; write ({kind._skills!r},)")
    try:
        grant = grant_of(kind._permission)
    except FlowDefinitionError as error:
        raise FlowDefinitionError(f"role {role.name}: {error}") from None
    needs = {need for mixin, need in mixins.AGENT_MIXINS.items() if need and issubclass(kind, mixin)}
    args = {**grant, "skills": list(kind._skills), "needs": sorted(needs.union(tools.needs(kind))), "optional": role.optional}
    if kind._harness is not None:
        args["cli"] = kind._harness.value
    return {"name": role.name, "args": args}


def resources_of(kind: type[Env]) -> dict[str, int]:
    """Return the least that the machine of such an environment must have."""
    resources = {}
    if issubclass(kind, mixins.CPUEnvMixin):
        resources["cpus"] = kind._cpu_count
    if issubclass(kind, mixins.MemoryEnvMixin):
        resources["memory"] = kind._memory
    if issubclass(kind, mixins.GPUEnvMixin):
        resources["gpus"] = kind._gpu_count
    return resources


def declare_env(role: Role[Env]) -> dict[str, Any]:
    """Return the role as hmz declares it."""
    args: dict[str, object] = {**resources_of(role.type), "optional": role.optional}
    if issubclass(role.type, mixins.ImageEnvMixin) and role.type._image:
        args["image"] = role.type._image
    return {"name": env_name(role), "args": args}


def env_name(role: Role[Env]) -> str:
    """Return the role's name to hmz, where "workspace" always means the folder that the run started in."""
    return "workspace_" if role.name == "workspace" else role.name
