"""The running query's time limit, visible to every engine without being passed around.

Engines work in short slices and call `check` between them. Python handles Ctrl-C at the same
moments, so no solver is ever stopped halfway through a step.
"""

import math
from contextvars import ContextVar
from time import monotonic

from fxshap.errors import Timeout

SLICE_SECONDS = 0.03

_limit: ContextVar[tuple[float, float]] = ContextVar("limit", default=(math.inf, math.inf))


class within:
    """Limit a block to some seconds (`None`: no limit). An earlier outer limit still holds."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = math.inf if seconds is None else seconds

    def __enter__(self) -> None:
        self._token = _limit.set(min(_limit.get(), (monotonic() + self._seconds, self._seconds)))

    def __exit__(self, *_: object) -> None:
        _limit.reset(self._token)


def remaining() -> float:
    """Seconds left, or infinity."""
    return _limit.get()[0] - monotonic()


def check() -> None:
    """Raise `Timeout` once the time is up."""
    end, seconds = _limit.get()
    if monotonic() >= end:
        raise Timeout(f"no answer within the timeout of {seconds:g} s")
