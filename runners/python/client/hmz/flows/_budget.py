"""Budgets, and what has been spent of them."""

import math
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

_LIMITS = ("duration", "cost", "output_tokens")


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Graceful(_Frozen):
    """For each limit, whether a turn that passes it may finish. For a sub-flow, one that is false makes all false."""

    duration: bool = True
    cost: bool = True
    output_tokens: bool = True


class Budget(_Frozen):
    """Limits on wall-clock time, US dollars and output tokens. At least one must be set."""

    duration: timedelta | None = Field(default=None, ge=timedelta(0))
    cost: float | None = Field(default=None, ge=0)
    output_tokens: int | None = Field(default=None, ge=0)
    graceful: bool | Graceful = True

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if all(getattr(self, limit) is None for limit in _LIMITS):
            raise ValueError("a budget needs one of duration, cost and output_tokens")
        return self

    @property
    def graces(self) -> Graceful:
        """`graceful`, for each limit."""
        if isinstance(self.graceful, Graceful):
            return self.graceful
        return Graceful(duration=self.graceful, cost=self.graceful, output_tokens=self.graceful)


class Usage(_Frozen):
    """What has been spent. `duration` is the sum of the turns."""

    duration: timedelta = timedelta(0)
    cost: float = 0
    output_tokens: int = 0


def limits_of(budget: Budget | None, *, turn: bool) -> dict[str, object] | None:
    """Return the budget as hmz takes it, where all limits are graceful or none is."""
    if budget is None:
        return None
    seconds = None if budget.duration is None else budget.duration.total_seconds()
    given = zip(_LIMITS, (seconds, budget.cost, budget.output_tokens), strict=True)
    limits = {name: limit for name, limit in given if limit is not None and limit != math.inf}
    hard = {name: limit for name, limit in limits.items() if not getattr(budget.graces, name)}
    if not limits:
        return None
    if hard and turn:  # A graceful limit would never have cut the turn.
        limits = hard
    return {**limits, "graceful": not hard}


def budget_of(limits: Mapping[str, Any], outer: Budget | None) -> Budget:
    """Return hmz's limits of a call, or those of its caller where they are tighter."""
    seconds = limits.get("duration")
    own = {**limits, "duration": None if seconds is None else timedelta(seconds=seconds)}
    tightest: dict[str, Any] = {"cost": math.inf}
    for name in _LIMITS:
        both = [limit for limit in (own.get(name), getattr(outer, name, None)) if limit is not None]
        if both:
            tightest[name] = min(both)
    return Budget(**tightest, graceful=bool(limits.get("graceful", True)))


def usage_of(spent: Mapping[str, Any]) -> Usage:
    """Return hmz's usage of a session or a call. A model with no price costs nothing."""
    seconds = spent.get("turn_seconds", spent["seconds"])
    return Usage(duration=timedelta(seconds=seconds), cost=spent["cost"] or 0, output_tokens=spent["output_tokens"])
