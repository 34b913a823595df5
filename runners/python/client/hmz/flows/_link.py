"""The running flow's use of the wire: its requests to hmz, and hmz's calls of its functions."""

import asyncio
import contextvars
import errno
import inspect
import itertools
import os
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from ._errors import OTHER, Failure, FlowCancelled, FlowException, Kinds, from_failure
from ._output import Output
from ._values import Function, Remote, decode, encode
from ._wire import Message, Wire

type Handler = Callable[..., Awaitable[object]]

_CLIENT = os.path.dirname(os.path.dirname(__file__)) + os.sep
_ASYNCIO = os.path.dirname(asyncio.__file__) + os.sep
_STRAY_SECONDS = 5  # How long the tasks that a flow leaves behind have to end.

_current: contextvars.ContextVar["Scope"] = contextvars.ContextVar("scope")
_works: contextvars.ContextVar[tuple[tuple["Scope", int], ...]] = contextvars.ContextVar("works", default=())


class Scope:
    """One call from hmz that has not returned: the run, a sub-flow, a hook or a tool."""

    def __init__(self, link: "Link", number: int, outer: "Scope | None") -> None:
        self.link = link
        self.number = number
        self.outer = outer  # For a hook or a tool, the flow that set it.
        self.open = True
        self.stopped: Failure | None = None
        self.task: asyncio.Task[None] | None = None

    def stop(self, cause: Failure) -> None:
        """Cancel the scope's task, but only once, so that its finally blocks can await."""
        if self.stopped is None and self.open:
            self.stopped = cause
            if self.task is not None:
                self.task.cancel()

    def call(self, on: Remote | None, name: str, /, *args: object, kinds: Kinds = OTHER, **kwargs: object) -> Any:
        """Call a method of hmz's object, or a global function, and block until it has ended."""
        _, result = self._acting()._send(on, name, args, kwargs)
        return _outcome(result.result(), kinds)

    async def ask(self, on: Remote | None, name: str, /, *args: object, kinds: Kinds = OTHER, **kwargs: object) -> Any:
        """Do as `call` does, without blocking. If the task is cancelled, the request is interrupted."""
        scope = self._acting()
        was_stopped = scope.stopped is not None
        number, result = scope._send(on, name, args, kwargs)
        ended = asyncio.wrap_future(result)
        try:
            message = await asyncio.shield(ended)
        except asyncio.CancelledError:
            if not result.done():
                self.link.wire.send({"type": "cancel", "id": number})
                await asyncio.shield(ended)  # The session must be free before the flow goes on.
            raise
        failure = message.get("error")
        if failure and failure["kind"] == "stopped" and not was_stopped:
            # The interrupted request can be heard of before the stop itself.
            self.link.loop.call_soon_threadsafe(scope.stop, failure)
            await asyncio.sleep(0)
            raise asyncio.CancelledError
        return _outcome(message, kinds)

    @contextmanager
    def working_on(self, number: int) -> Iterator[None]:
        """Make this task's requests, and those of the tasks that it starts, part of an item on the board."""
        token = _works.set((*_works.get(), (self, number)))
        try:
            yield
        finally:
            _works.reset(token)

    def function(self, handler: Handler) -> Function:
        """Offer hmz a hook or a tool of this flow. It gets the arguments of each call, decoded."""
        return self.link.offer(handler, self)

    def release(self, remote: Remote) -> None:
        """Tell hmz that an object of this flow is no longer used. The garbage collector may call this at any point."""
        if self.open:
            self.link.loop.call_soon_threadsafe(self._release, remote)

    def _release(self, remote: Remote) -> None:
        if self.open:
            self.link.wire.send({"type": "release", "object": remote.id})

    def _acting(self) -> "Scope":
        """Return the scope in which this flow's objects are used: the running hook's, or else its own."""
        scope = _current.get(self)
        if scope.outer is self and scope.open:
            return scope
        if not self.open or not (scope.open or scope.outer):
            raise FlowCancelled("the flow that this belongs to has ended")
        return self

    def _send(self, on: Remote | None, name: str, args: tuple[object, ...], kwargs: Mapping[str, object]) -> tuple[int, Future[Message]]:
        self.link.output.drain()  # What was printed before the request is shown before it.
        return self.link.wire.request(
            {
                "in": self.number,
                "work": next((number for scope, number in reversed(_works.get()) if scope is self), 0),
                "object": on.id if on else 0,
                "name": name,
                "where": _where(),
                "args": encode(args),
                "kwargs": {key: encode(value) for key, value in kwargs.items()},
            }
        )


class Link:
    """Runs each call from hmz as a task of one event loop."""

    def __init__(self, wire: Wire, loop: asyncio.AbstractEventLoop, run: Handler) -> None:
        self.wire = wire
        self.loop = loop
        self.returned = False
        self._run = run
        self._scopes: dict[int, Scope] = {}
        self._ids = itertools.count(1)
        self._functions: dict[int, tuple[Handler, Scope | None, contextvars.Context]] = {}
        self.output = Output(self._print)

    def offer(self, handler: Handler, outer: Scope | None) -> Function:
        """Number a function for hmz. With no outer scope, it is a flow of its own."""
        number = next(self._ids)
        self._functions[number] = (handler, outer, contextvars.copy_context())
        return Function(number)

    def withdraw(self, function: Function) -> None:
        """Forget a function that hmz will not call again."""
        del self._functions[function.id]

    def receive(self, message: Message) -> None:
        """Act on a message of hmz's, in the loop's thread."""
        if message["type"] == "stop":
            if scope := self._scopes.get(message["id"]):
                scope.stop(message.get("error") or {"kind": "stopped", "message": "stopped"})
            return
        if message["type"] == "run":
            handler, outer, context = self._run, None, contextvars.Context()
            message["kwargs"] = {"path": message["path"], "name": message["name"]}
        else:
            handler, outer, context = self._functions[message["function"]]
        scope = Scope(self, message["id"], outer)
        self._scopes[scope.number] = scope
        context = context.copy()
        context.run(_current.set, scope)
        self.loop.create_task(self._serve(scope, handler, message), context=context)

    async def _serve(self, scope: Scope, handler: Handler, message: Message) -> None:
        reply: Message = {"type": "return", "id": scope.number}
        scope.task = asyncio.current_task()
        try:
            if scope.stopped is not None:
                raise asyncio.CancelledError
            kwargs = {key: decode(value) for key, value in message.get("kwargs", {}).items()}
            reply["value"] = encode(await handler(*decode(message.get("args", [])), **kwargs))
        except asyncio.CancelledError as error:
            reply["error"] = scope.stopped or to_failure(error)
        except BaseException as error:  # Even SystemExit ends only the call.
            reply["error"] = to_failure(error)
        scope.open = False
        if scope.outer is None:
            await _cancel_strays(scope)
        self.output.flush()
        del self._scopes[scope.number]
        self.returned |= message["type"] == "run"
        try:
            self.wire.send(reply)
        except (FlowException, TypeError, ValueError) as error:
            self.wire.send({"type": "return", "id": scope.number, "error": to_failure(error)})

    def _print(self, line: str) -> bool:
        for number in list(self._scopes)[:1]:
            _, result = self.wire.request({"in": number, "name": "print", "args": [line]})
            return "error" not in result.result()
        return False


def current() -> Scope:
    """Return the scope of the running task."""
    return _current.get()


def to_failure(error: BaseException) -> Failure:
    """Return an exception as hmz reports it. An error that came from hmz stays what it was."""
    while isinstance(error, BaseExceptionGroup) and _is_one_failure(error):
        error = error.exceptions[0]
    if isinstance(error, FlowException) and error._failure is not None:
        return {"trace": _trace(error), **error._failure}
    message = type(error).__name__
    if str(error):
        message += f": {error}"
    if isinstance(error, OSError) and error.errno == errno.EROFS:
        message += "; the fence lets a flow write its workspace, its own home and TMPDIR, but not what hmz or git obeys"
    return {"kind": "failed", "message": message, "trace": _trace(error)}


def _is_one_failure(group: BaseExceptionGroup[BaseException]) -> bool:
    """Report whether the tasks of a group all met one kind of error, such as the spent budget."""
    return len({type(error) for error in group.exceptions}) == 1 and (
        len(group.exceptions) == 1 or getattr(group.exceptions[0], "_failure", None) is not None
    )


def _trace(error: BaseException) -> str:
    """Format the traceback, without the frames that are not the flow's own."""
    whole = traceback.TracebackException.from_exception(error)
    parts = [whole]
    for part in parts:
        part.stack[:] = [frame for frame in part.stack if _is_flows(frame.filename)]
        parts += [inner for inner in (part.__cause__, part.__context__) if inner is not None]
        parts += part.exceptions or []
    return "".join(whole.format()).rstrip()


def _is_flows(filename: str) -> bool:
    return not filename.startswith((_CLIENT, _ASYNCIO, "<frozen "))


def _where() -> str:
    frame = inspect.currentframe()
    while frame is not None and not _is_flows(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""


def _outcome(message: Message, kinds: Kinds) -> Any:
    if failure := message.get("error"):
        raise from_failure(failure, kinds)
    return decode(message.get("value"))


async def _cancel_strays(scope: Scope) -> None:
    strays = [
        task
        for task in asyncio.all_tasks()
        if task is not scope.task
        and (home := task.get_context().get(_current)) is not None
        and (home is scope or (home.outer is scope and not home.open and task is not home.task))
    ]
    for task in strays:
        task.cancel()
    if strays:
        await asyncio.wait(strays, timeout=_STRAY_SECONDS)
