"""flow(), which declares a flow, and what every flow has whatever its language."""

import abc
import functools
import inspect
import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, is_typeddict

from ._agent import Agent
from ._budget import Budget
from ._env import Env
from ._errors import FlowDefinitionError
from ._params import FlowParams
from ._roles import Role, roles_of
from ._vet import FIRST_GENERATION

type FlowFn = Callable[..., Awaitable[Any]]

importing: list[str] = []
"""The files of the flows that are being imported, the innermost last."""


class Flow(abc.ABC):
    """A flow that another can call."""

    name: str
    description: str | None
    resumable: bool
    expected_agents: Any
    expected_envs: Any
    expected_params: type[FlowParams]

    @abc.abstractmethod
    async def __call__(
        self,
        task: str,
        *,
        agents: Mapping[str, Any] | None = None,
        envs: Mapping[str, Any] | None = None,
        params: object = None,
        budget: Budget | None = None,
    ) -> Any:
        """Run the flow, and return what it returns."""


class PythonFlow(Flow):
    """A flow whose function runs in this process."""

    def __init__(self, fn: FlowFn, names: Mapping[str, Any], *, hidden: bool) -> None:
        self.fn = fn
        self.hidden = hidden
        self.path = importing[-1] if importing else ""
        self._names = names
        self.__doc__ = fn.__doc__

    @functools.cached_property
    def agent_roles(self) -> list[Role[Agent]]:
        """The roles for agents and for the person. Their types may be defined after the flow."""
        return roles_of(self.expected_agents, Agent, self._names)

    @functools.cached_property
    def env_roles(self) -> list[Role[Env]]:
        """The roles for environments."""
        return roles_of(self.expected_envs, Env, self._names)

    async def __call__(
        self,
        task: str,
        *,
        agents: Mapping[str, Any] | None = None,
        envs: Mapping[str, Any] | None = None,
        params: object = None,
        budget: Budget | None = None,
    ) -> Any:
        from ._call import call_python  # That module needs this class.

        return await call_python(self, task, agents or {}, envs or {}, params, budget)


def flow(
    *bare: object,
    agents: Any = None,
    envs: Any = None,
    params: type[FlowParams] | None = None,
    name: str | None = None,
    description: str | None = None,
    hidden: bool = False,
    resumable: bool = False,
) -> Callable[[FlowFn], Flow]:
    """Declare `async def fn(task, *, agents, envs, params, ctx)` as a flow."""
    if bare or (agents is None and envs is None and params is None):
        raise FlowDefinitionError(FIRST_GENERATION)
    for argument, collection, base in ("agents", agents, "AgentCollection"), ("envs", envs, "EnvCollection"):
        if not is_typeddict(collection):
            raise FlowDefinitionError(f"flow({argument}=) is {collection!r}; pass a subclass of {base}")
    if not (isinstance(params, type) and issubclass(params, FlowParams)):
        raise FlowDefinitionError(f"flow(params=) is {params!r}; pass a subclass of FlowParams")

    def declare(fn: FlowFn) -> Flow:
        _check_signature(fn)
        declared = PythonFlow(fn, _callers_locals(), hidden=hidden)
        declared.name = name or fn.__name__
        declared.description = description or (inspect.getdoc(fn) or "").partition("\n")[0] or None
        declared.resumable = resumable
        declared.expected_agents = agents
        declared.expected_envs = envs
        declared.expected_params = params
        return declared

    return declare


def _check_signature(fn: FlowFn) -> None:
    wanted = f"write async def {getattr(fn, '__name__', 'run')}(task, *, agents, envs, params, ctx)"
    if not inspect.iscoroutinefunction(fn):
        raise FlowDefinitionError(f"a flow's function must be async; {wanted}")
    try:
        inspect.signature(fn).bind("", agents=None, envs=None, params=None, ctx=None)
    except TypeError as error:
        raise FlowDefinitionError(f"the flow's function cannot be called ({error}); {wanted}") from None


def _callers_locals() -> Mapping[str, Any]:
    """Return the local names of the function that applies the decorator, since an annotation may use them."""
    frame = sys._getframe(2)
    return {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)
