"""The running query's time limit, visible to every engine without being passed around.

Engines work in short slices and call `check` between them. Python handles Ctrl-C at the same
moments, so no solver is ever stopped halfway through a step. A library call that cannot be sliced
runs `detached`.
"""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar, copy_context
from itertools import islice
from time import monotonic
from typing import Any, TypeVar

from fxshap.errors import Timeout

SLICE_SECONDS = 0.03
ITEMS_PER_SLICE = 1 << 15
"""As many as numpy gets through in that time, even if they are Python objects."""

T = TypeVar("T")

_limit: ContextVar[tuple[float, float]] = ContextVar("limit", default=(math.inf, math.inf))
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class within:
    """Limit a block to some seconds (`None`: no limit), less those already `spent`.

    An outer limit that ends earlier still holds, unless the block is to `override` it.
    """

    def __init__(self, seconds: float | None, spent: float = 0, override: bool = False) -> None:
        self._seconds = math.inf if seconds is None else seconds
        self._spent, self._override = spent, override

    def __enter__(self) -> None:
        limit = monotonic() + self._seconds - self._spent, self._seconds
        self._token = _limit.set(limit if self._override else min(_limit.get(), limit))

    def __exit__(self, *_: object) -> None:
        _limit.reset(self._token)


def remaining() -> float:
    """Seconds left, or infinity."""
    return _limit.get()[0] - monotonic()


def check() -> None:
    """Raise `Timeout` once the time is up."""
    end, seconds = _limit.get()
    abandoned = _abandoned.get()
    if monotonic() >= end or (abandoned and abandoned.is_set()):
        raise Timeout(f"no answer within the timeout of {seconds:g} s")


def slices(count: int, size: int | None = None) -> Iterator[slice]:
    """Slices that cover `count` items, with a check before each."""
    size = size or ITEMS_PER_SLICE
    for start in range(0, count, size):
        check()
        yield slice(start, start + size)


def filled(array: Any, make: Callable[[slice], Any]) -> Any:
    """The array, after setting each of its `slices` to what `make` gives for it."""
    for part in slices(len(array)):
        array[part] = make(part)
    return array


def checked(items: Iterable[T]) -> Iterator[T]:
    """The items, with a check after every thousand."""
    rest = iter(items)
    while some := list(islice(rest, 1000)):
        yield from some
        check()


def detached(work: Callable[[], T], stop: Callable[[], object] | None = None) -> T:
    """Run work that releases the interpreter lock in a thread, and watch the time from this one.

    On a time-out or Ctrl-C the caller goes on at once, and must drop whatever the work uses. The
    work ends through `stop`, or at its next `check`.
    """
    check()
    outcome: dict[str, Any] = {}
    abandoned, done = threading.Event(), threading.Event()

    def run() -> None:
        _abandoned.set(abandoned)
        try:
            outcome["result"] = work()
        except BaseException as error:
            outcome["error"] = error
        done.set()

    def keep_stopping() -> None:
        # A solver forgets an interruption that comes just before it starts.
        while stop and not done.is_set():
            stop()
            done.wait(SLICE_SECONDS)

    try:
        threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
        while not done.wait(SLICE_SECONDS):
            check()
    except BaseException:
        abandoned.set()
        threading.Thread(target=keep_stopping, daemon=True).start()
        done.wait(SLICE_SECONDS)
        raise
    if "error" in outcome:
        raise outcome.pop("error")
    return outcome["result"]
