"""One feature's distribution along its axis, and its value in the instance."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

from fxshap.geometry.polytope import Span
from fxshap.shapley.piecewise.tape import ZERO


class Spread:
    """Listed `masses`, as (place, probability) in order, or else a uniform `density`."""

    def __init__(self, span: Span, masses: Iterable[tuple[Any, Any]] | None) -> None:
        self.masses = None if masses is None else sorted(masses)
        self.density = 1 / (span.high[0] - span.low[0]) if masses is None else ZERO
        self._running: dict[int, list[Any]] = {}

    def moment(self, span: Span, power: int) -> Any:
        """The expected value of what is x^power in the span, and 0 elsewhere."""
        if self.masses is None:
            low, high = span.ends
            return self.density * (high ** (power + 1) - low ** (power + 1)) / (power + 1)
        if power not in self._running:
            terms = (mass * place**power for place, mass in self.masses)
            self._running[power] = list(accumulate(terms, initial=ZERO))
        first, end = (bisect_left(self.masses, cut, key=lambda m: (m[0], False)) for cut in span)
        return self._running[power][end] - self._running[power][first]


class Law(NamedTuple):
    """`is_fixed` is `None` where both cases are wanted, for Shapley values."""

    spread: Spread
    own: Any
    is_fixed: bool | None
