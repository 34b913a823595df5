"""Names for a flow's work, which put it on the run's board."""

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from ._context import is_running, running
from ._errors import BudgetExceeded, FlowCancelled, FlowRuntimeError
from ._link import Scope, to_failure

_numbers = itertools.count(1)


@contextmanager
def work(name: object) -> Iterator[None]:
    """Make what happens in the block, and in the tasks that it starts, one item on the board."""
    scope = _scope()
    number = next(_numbers)
    scope.call(None, "add_work", number, str(name))
    scope.call(None, "begin_work", number)
    state, why = "done", ""
    try:
        with scope.working_on(number):
            yield
    except (asyncio.CancelledError, FlowCancelled, GeneratorExit):
        state = "stopped"
        raise
    except BaseException as error:
        state = "stopped" if isinstance(error, BudgetExceeded) else "failed"
        why = to_failure(error)["message"]
        raise
    finally:
        with suppress(FlowCancelled):  # hmz ends the items of a flow that has ended.
            scope.call(None, "end_work", number, state, why)


def phase(title: str | None) -> None:
    """Begin a stage of the current item, or of the run, and end the one before. None only ends it."""
    _scope().call(None, "phase", title)


def status(text: object, *, state: Literal["done", "failed", "stopped"] | None = None, of: object = None) -> None:
    """Say what the current item is doing, and with `state` how it ends. `of` names one of its items instead."""
    _scope().call(None, "status", None if text is None else str(text), state=state, of=None if of is None else str(of))


def winner(name: object) -> None:
    """Mark one of the items that `work` has named here as the chosen one."""
    _scope().call(None, "winner", str(name))


def _scope() -> Scope:
    if not is_running():
        raise FlowRuntimeError("work can be named only while a flow runs; move this from the top level into the flow's function")
    return running()._scope._acting()
