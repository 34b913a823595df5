"""load(), which finds another flow."""

import functools
import os
from collections.abc import Mapping
from typing import Any

from ._budget import Budget
from ._context import is_running, running
from ._errors import FlowDefinitionError, FlowNotFound, FlowRefError, Kinds
from ._flow import Flow, importing
from ._foreign import ForeignFlow
from ._module import flow_in

_FIND: Kinds = {"not_found": FlowNotFound, "": FlowDefinitionError}


def load(ref: str) -> Flow:
    """Return the flow that a ref names, in whatever language it is written.

    An endless flow of another language returns None when the budget of the call itself is spent.
    """
    if not isinstance(ref, str) or not ref.strip(": ") or ref.endswith(":"):
        raise FlowRefError(f"{ref!r} names no flow; write NAME, NAME:FLOW, :FLOW or a path")
    if importing or not is_running():
        return _Later(ref, importing[-1] if importing else "")
    return _find(ref, running().flow.path)


def _find(ref: str, path: str) -> Flow:
    if ref.startswith(":") and path:
        return flow_in(path, ref[1:])
    found = running()._scope.call(None, "find", ref, kinds=_FIND)
    # A Python flow that this fence hides runs as those of other languages do, in a fence of its own.
    if found["runner"] == "python" and os.access(found["path"], os.R_OK):
        return flow_in(found["path"], found["name"])
    return ForeignFlow(ref, found["declaration"])


class _Later(Flow):
    """A flow that was loaded at a module's top level, where hmz cannot be asked. It is found at its first use."""

    def __init__(self, ref: str, path: str) -> None:
        self._ref = ref
        self._path = path

    @functools.cached_property
    def _flow(self) -> Flow:
        return _find(self._ref, self._path)

    def __getattr__(self, name: str) -> Any:
        if name not in Flow.__annotations__:
            raise AttributeError(name)
        return getattr(self._flow, name)

    async def __call__(
        self,
        task: str,
        *,
        agents: Mapping[str, Any] | None = None,
        envs: Mapping[str, Any] | None = None,
        params: object = None,
        budget: Budget | None = None,
    ) -> Any:
        return await self._flow(task, agents=agents, envs=envs, params=params, budget=budget)
