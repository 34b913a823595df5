"""A conversation with an agent."""

import weakref
from typing import TYPE_CHECKING

from ._budget import Usage, usage_of
from ._values import Remote

if TYPE_CHECKING:
    from ._agent import Agent
    from ._env import Env


class Session:
    """A conversation. It closes when its flow returns, or when nothing refers to it any more."""

    def __init__(self, agent: "Agent", remote: Remote | None = None, env: "Env | None" = None) -> None:
        self.agent = agent
        self._remote = remote
        self._env = env  # Where its turns run if they name no environment.
        self._busy = False
        self._usage = Usage()
        self._hook_error: Exception | None = None
        if remote is not None:
            agent._ctx._sessions[remote.id] = self
            weakref.finalize(self, agent._ctx._scope.release, remote)

    @property
    def usage(self) -> Usage:
        """What the session has spent so far, the running turn included."""
        scope = self.agent._ctx._scope
        if self._remote is not None and scope.open:
            self._usage = usage_of(scope.call(self._remote, "usage"))
        return self._usage
