"""The exceptions of a flow, and which of hmz's kinds of failure each one stands for."""

from collections.abc import Mapping
from typing import Any

type Failure = dict[str, Any]
"""An error as it is written on the wire."""


class FlowException(Exception):
    """The base of all that hmz raises, and of a flow's own errors."""

    _failure: Failure | None = None  # Set if hmz reported the error.


class FlowRuntimeError(FlowException):
    """The flow could not be found, called or kept running."""


class FlowNotFound(FlowRuntimeError):
    """No flow has that ref."""


class FlowRefError(FlowRuntimeError, ValueError):
    """The text is not a ref."""


class FlowDefinitionError(FlowRuntimeError):
    """The flow is declared wrongly."""


class FlowLoadConflict(FlowRuntimeError):
    """Two flows have a sibling module of one name."""


class CapabilityNotGranted(FlowRuntimeError):
    """The flow used something that the role's type does not declare."""


class ParamsError(FlowRuntimeError, ValueError):
    """The params do not fit the flow's model."""


class FlowDepthExceeded(FlowRuntimeError, RecursionError):
    """Flows call each other too deeply."""


class FlowCancelled(FlowRuntimeError):
    """The call that this code belongs to is over."""


class StateNotSerializable(FlowRuntimeError, TypeError):
    """The value cannot be kept in ctx.state."""


class OutworlderAway(FlowRuntimeError):
    """A question needs a person, and nobody is there."""


class RequirementError(FlowRuntimeError):
    """What was passed to a flow does not cover what it declares."""


class MissingRole(RequirementError):
    """A required role was not filled."""


class CapabilityMissing(RequirementError):
    """The agent or environment lacks a mixin that the role declares."""


class PermissionTooNarrow(RequirementError):
    """The agent may do less than the role asks for."""


class ResourceUnmet(RequirementError):
    """The environment has less than the role asks for."""


class HarnessMismatch(RequirementError):
    """The role allows only another CLI."""


class BudgetExceeded(FlowRuntimeError):
    """A budget is spent. `own` is true if it is the budget of the turn itself."""

    own: bool = False


class DurationExceeded(BudgetExceeded, TimeoutError):
    """The time has run out."""


class CostExceeded(BudgetExceeded):
    """The money is spent."""


class OutputTokensExceeded(BudgetExceeded):
    """The output tokens are spent."""


class HarnessError(FlowException):
    """A turn failed."""


class HarnessNotInstalled(HarnessError):
    """The CLI cannot start."""


class HarnessContended(HarnessError):
    """Another process holds the CLI's store."""


class HarnessThrottled(HarnessError):
    """The account has met a rate limit, or has used up its quota."""


class HarnessRefused(HarnessError):
    """The credential is missing, wrong or expired."""


class HarnessMissing(HarnessError):
    """The CLI no longer has the conversation."""


class HarnessSandboxed(HarnessError):
    """The fence, or the CLI's own sandbox, could not be set up."""


class HarnessKilled(HarnessError):
    """The CLI died, or its turn was ended."""


class HarnessDropped(HarnessError):
    """The connection broke, or went silent."""


class HarnessUnrecoverable(HarnessError):
    """The conversation cannot go on."""


class ModelUnavailable(HarnessError):
    """There is no such model, or the account may not use it."""


class OutputSchemaError(HarnessError, ValueError):
    """The answer does not fit the model. The session can still be used."""


class SessionError(HarnessError):
    """The session is busy, closed or another agent's, or a hook refused the prompt."""


class UnsupportedOperation(HarnessError):
    """The agent cannot do that."""


class EnvError(FlowException):
    """An environment failed."""


class EnvUnavailable(EnvError):
    """The environment cannot be used."""


class EnvConnectionError(EnvError, ConnectionError):
    """The connection to the environment's machine broke."""


class EnvCommandTimeout(EnvError, TimeoutError):
    """A command ran out of time. `stdout` and `stderr` have its output so far."""

    stdout: str = ""
    stderr: str = ""


class EnvFileNotFound(EnvError, FileNotFoundError):
    """There is no such file."""


class EnvPermissionDenied(EnvError, PermissionError):
    """The fence, or the file's own permissions, forbid it."""


class WorktreeError(EnvError):
    """The worktree could not be made."""


class TempCloneBusy(EnvError):
    """Another run holds the clone of that id."""


class ScratchError(EnvError):
    """The scratch folder could not be made or removed."""


class RewindError(EnvError):
    """A snapshot could not be taken or restored."""


type Kinds = Mapping[str, type[FlowException]]
"""The exception for each kind of failure. The key "" stands for all other kinds."""

TURN: Kinds = {
    "refused": HarnessRefused,
    "throttled": HarnessThrottled,
    "spent": HarnessThrottled,
    "unlisted": ModelUnavailable,
    "retired": ModelUnavailable,
    "overflow": HarnessUnrecoverable,
    "lost": HarnessMissing,
    "missing": HarnessNotInstalled,
    "killed": HarnessKilled,
    "adapter": HarnessKilled,
    "interrupted": HarnessKilled,
    "dropped": HarnessDropped,
    "timeout": HarnessDropped,
    "contended": HarnessContended,
    "sandboxed": HarnessSandboxed,
    "unsupported": UnsupportedOperation,
    "schema": OutputSchemaError,
    "denied": SessionError,
    "script": SessionError,
    "not_found": EnvUnavailable,
    "": HarnessError,
}

ENV: Kinds = {
    "timeout": EnvCommandTimeout,
    "not_found": EnvFileNotFound,
    "denied": EnvPermissionDenied,
    "dropped": EnvConnectionError,
    "missing": EnvUnavailable,
    "sandboxed": EnvUnavailable,
    "": EnvError,
}

OTHER: Kinds = {"": FlowRuntimeError}

_ANYWHERE: Kinds = {"stopped": FlowCancelled, "storage": FlowRuntimeError, "away": OutworlderAway}

_LIMITS: Mapping[str, type[BudgetExceeded]] = {
    "duration": DurationExceeded,
    "cost": CostExceeded,
    "output_tokens": OutputTokensExceeded,
}


def from_failure(failure: Failure, kinds: Kinds) -> FlowException:
    """Return the exception for an error of hmz's."""
    kind = failure["kind"]
    error: FlowException
    if kind == "budget":
        error = _LIMITS.get(failure.get("limit", ""), BudgetExceeded)(failure["message"])
        error.own = failure.get("own", False)
    else:
        error = (kinds.get(kind) or _ANYWHERE.get(kind) or kinds[""])(failure["message"])
    error._failure = failure
    return error
