"""ctx.state: what a resumable flow keeps for its next start."""

import json
from typing import TYPE_CHECKING, Any

from ._errors import TURN, StateNotSerializable
from ._session import Session
from ._values import Remote

if TYPE_CHECKING:
    from ._context import FlowContext

_SESSION = "$hmz.session"  # The only key of a dict that stands for a session.


class FlowState:
    """Values by name. They pass through JSON, so a read is a copy, and a write is on the disk when it returns."""

    __iter__ = None  # Without this, Python would iterate by asking for the key 0.

    def __init__(self, ctx: "FlowContext", remote: Remote | None, texts: dict[str, str]) -> None:
        self._ctx = ctx
        self._remote = remote
        self._texts = texts  # hmz gets each value as one text, so that a dict keeps its order.

    def __contains__(self, key: str) -> bool:
        return key in self._texts

    def __getitem__(self, key: str) -> Any:
        return json.loads(self._texts[key], object_hook=self._restore)

    def get(self, key: str, default: object = None) -> Any:
        """Return the value of that key, or else the default."""
        return self[key] if key in self._texts else default

    def __setitem__(self, key: str, value: object) -> None:
        if not isinstance(key, str):
            raise StateNotSerializable(f"a key of ctx.state is a string, not {type(key).__name__}")
        try:
            written = json.dumps(value, default=self._keep)
        except (TypeError, ValueError, RecursionError) as error:
            raise StateNotSerializable(f"ctx.state[{key!r}]: {error}") from None
        if self._remote is not None:
            self._ctx._scope.call(self._remote, "set", key, written, kinds={"": StateNotSerializable})
        self._texts[key] = written

    def __delitem__(self, key: str) -> None:
        if key in self._texts and self._remote is not None:
            self._ctx._scope.call(self._remote, "delete", key)
        del self._texts[key]

    def _keep(self, value: object) -> object:
        if not isinstance(value, Session):
            raise TypeError(f"{type(value).__name__} has no JSON form; store plain values, such as a model's model_dump(mode='json')")
        agent = value.agent
        if value._remote is None or agent._ctx is not self._ctx:
            raise TypeError("only an open session of this flow's own agents can be stored")
        token = self._ctx._scope.call(value._remote, "keep", kinds={"": StateNotSerializable})
        return {_SESSION: {"role": agent.role, "narrowing": agent._narrowing, "token": token}}

    def _restore(self, entries: dict[str, Any]) -> object:
        if entries.keys() != {_SESSION}:
            return entries
        kept = entries[_SESSION]
        agent = self._ctx._agents.get(kept["role"])
        if agent is None:
            raise StateNotSerializable(f"ctx.state has a session of role {kept['role']}, which is not filled now")
        if kept["narrowing"]:
            agent = agent._narrowed(kept["narrowing"])
        return Session(agent, self._ctx._scope.call(agent._remote, "session", kept=kept["token"], kinds=TURN))
