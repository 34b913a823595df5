"""The connection to hmz: one JSON message on each line.

A thread of its own reads, so that a request can be waited for from any thread, and even while
the event loop is blocked.
"""

import itertools
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, BinaryIO

from ._errors import FlowRuntimeError

type Message = dict[str, Any]

_MAX_MESSAGE = 64 << 20


class Wire:
    """Sends messages, and pairs each request with its result."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._writing = threading.RLock()
        self._ids = itertools.count(1)
        self._open: dict[int, Future[Message]] = {}

    def send(self, message: Message) -> None:
        """Write one message."""
        line = json.dumps(message, separators=(",", ":"), allow_nan=False).encode() + b"\n"
        if len(line) > _MAX_MESSAGE:
            raise FlowRuntimeError(f"{len(line)} bytes are too many to pass to hmz at once; the limit is 64 MiB")
        with self._writing:
            self._outgoing.write(line)
            self._outgoing.flush()

    def request(self, message: Message) -> tuple[int, Future[Message]]:
        """Send a request, and return its id and its future result."""
        result: Future[Message] = Future()
        result.set_running_or_notify_cancel()  # Only hmz ends a request.
        with self._writing:
            number = next(self._ids)
            self._open[number] = result
            try:
                self.send({"type": "request", "id": number, **message})
            except BaseException:
                del self._open[number]
                raise
        return number, result

    def read(self, deliver: Callable[[Message], None]) -> None:
        """Read until hmz hangs up. Every message but a result goes to `deliver`, which must not block."""
        for line in self._incoming:
            message = json.loads(line)
            if message["type"] == "result":
                self._open.pop(message["id"]).set_result(message)
            else:
                deliver(message)
