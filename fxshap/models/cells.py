"""Each feature of a tree ensemble, cut into the cells that no split tells apart.

Cells are numbered from 0, and the LAST cell of every feature is "missing".

- A `Numbers` feature with bounds b[0] < ... < b[m-1] has m + 2 cells. Cell c <= m holds the
  floats x with b[c-1] < x <= b[c], in the user's units; the library's rounding and any scalers
  are folded into the bounds.
- A `Labels` feature with m labels has m + 2 cells: one per label, then one for unseen labels.

For a sample, a free feature ranges over its `allowed` cells and the sample's own cell.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from operator import call

import numpy as np

from fxshap import deadline
from fxshap.domains import FEW_VALUES, Domain, Finite, Floats, nearest_number
from fxshap.errors import InputError
from fxshap.models.inputs import Input, Labels, Numbers, check_domains, check_rows, check_value
from fxshap.models.lattice import short_decimal
from fxshap.space import Point, Rows, Space
from fxshap.values import MISSING, Value, is_number

_FEW_ROWS = 12


class Cells:
    """The cells of all features.

    `counts[f]` (int32) is the number of cells of feature f, "missing" included, and `offsets` its
    running sum from 0. `allowed[offsets[f] + c]` says that cell c holds a value of f's domain.
    `bounds[f]` is empty for a `Labels` feature.
    """

    def __init__(self, space: Space, inputs: Sequence[Input], bounds: Sequence[np.ndarray]) -> None:
        check_domains(space, inputs)
        self.space, self.inputs, self.bounds = space, tuple(inputs), tuple(bounds)
        counts = []
        for accepted, cuts in zip(inputs, bounds, strict=True):
            if isinstance(accepted, Numbers):
                edges = np.concatenate([[math.nextafter(accepted.low, -math.inf)], cuts])
                if not ((edges[:-1] < cuts).all() and edges[-1] < accepted.high):
                    raise InputError("a feature's thresholds are out of order")
            counts.append(len(accepted.labels if isinstance(accepted, Labels) else cuts) + 2)
        self.counts = np.array(counts, np.int32)
        self.offsets = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
        self._listed: dict[int, np.ndarray] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Cells, (self.space, self.inputs, self.bounds)

    def of_point(self, point: Point) -> np.ndarray:
        """The int32 cell of each feature. What the library refuses is an `InputError`."""
        return np.array(list(map(call, self._finders, point)), np.int32)

    def of_value(self, feature: int, value: Value) -> int:
        return self._finders[feature](value)

    def of_rows(self, rows: Rows) -> np.ndarray:
        """The int32 cells of shape (rows, features), C-contiguous."""
        if len(rows) <= _FEW_ROWS:
            return np.array(list(map(self.of_point, rows)), np.int32).reshape(rows.matrix.shape)
        check_rows(rows, self.inputs)
        cells = np.empty(rows.matrix.shape[::-1], np.int32)
        for feature, column in enumerate(np.ascontiguousarray(rows.matrix.T)):
            missing = self.counts[feature] - 1
            if isinstance(self.space.domains[feature], Floats):
                found = self.bounds[feature].searchsorted(column)
            else:  # the code -1 is an unseen label
                codes = np.nan_to_num(column).astype(np.intp)
                found = np.append(self.of_codes(feature), missing - 1)[codes]
            cells[feature] = np.where(np.isnan(column), missing, found)
        return np.ascontiguousarray(cells.T)

    def of_codes(self, feature: int) -> np.ndarray:
        """The cell of each value of a feature whose domain is `Finite`."""
        if feature not in self._listed:
            domain, cuts = self.space.domains[feature], self.bounds[feature]
            assert isinstance(domain, Finite)
            if isinstance(self.inputs[feature], Labels):
                cells = np.array(list(map(self._finders[feature], domain.values)))
            else:
                deadline.check()
                cells = cuts.searchsorted(domain.floats) + np.isnan(domain.floats)
            self._listed[feature] = cells.astype(np.int32)
        return self._listed[feature]

    @cached_property
    def allowed(self) -> np.ndarray:
        allowed = np.zeros(self.offsets[-1], np.bool_)
        for feature, domain in enumerate(self.space.domains):
            own = allowed[self.offsets[feature] : self.offsets[feature + 1]]
            if isinstance(domain, Floats):
                first, last = self.bounds[feature].searchsorted([domain.low, domain.high])
                own[first : last + 1] = True
                own[-1] = domain.missing
            else:
                own[self.of_codes(feature)] = True
        return allowed

    def span(self, feature: int, cell: int) -> tuple[float, float]:
        """The least and greatest float of an ordered cell, within a `Floats` domain."""
        domain, cuts = self.space.domains[feature], self._cuts[feature]
        assert isinstance(domain, Floats)
        low = math.nextafter(cuts[cell - 1], math.inf) if cell else -math.inf
        return max(low, domain.low), min(cuts[cell] if cell < len(cuts) else math.inf, domain.high)

    def nearest(self, feature: int, cell: int, value: Value) -> Value:
        """The domain's value in an allowed cell that is nearest to the sample's `value`.

        In the sample's own cell, that is `value` itself.
        """
        if self.of_value(feature, value) == cell:
            return value
        if cell == self.counts[feature] - 1:
            return MISSING
        domain = self.space.domains[feature]
        anchor = value if value == value else 0.0
        if isinstance(domain, Floats):
            low, high = self.span(feature, cell)
            return min(max(anchor, low), high)
        assert isinstance(domain, Finite)
        if isinstance(self.inputs[feature], Labels):
            return domain.values[np.argmax(self.of_codes(feature) == cell)]
        cuts, numbers = self._cuts[feature], domain.ascending
        start = bisect_right(numbers, cuts[cell - 1], key=float) if cell else 0
        end = bisect_right(numbers, cuts[cell], key=float) if cell < len(cuts) else len(numbers)
        return nearest_number(numbers, start, end, anchor)

    def gaps(self, feature: int, value: Value) -> np.ndarray:
        """How far each allowed cell's `nearest` is. A change that is not between numbers is 1."""
        domain, cuts = self.space.domains[feature], self.bounds[feature]
        gaps = np.ones(self.counts[feature])
        if isinstance(domain, Floats) and value == value:
            lows = np.maximum(np.append(-np.inf, np.nextafter(cuts, np.inf)), domain.low)
            highs = np.minimum(np.append(cuts, np.inf), domain.high)
            gaps[:-1] = np.abs(np.clip(value, lows, highs) - value)
        elif is_number(value):
            allowed = self.allowed[self.offsets[feature] : self.offsets[feature + 1]]
            for cell in deadline.checked(np.flatnonzero(allowed).tolist()):
                if is_number(other := self.nearest(feature, cell, value)):
                    gaps[cell] = abs(other - value)
        gaps[self.of_value(feature, value)] = 0
        return gaps

    def readable(self, feature: int, cell: int, value: Value) -> Value:
        """Like `nearest`, but a little farther into the cell if that saves digits."""
        edge, accepted = self.nearest(feature, cell, value), self.inputs[feature]
        if edge is value or edge is MISSING or isinstance(self.space.domains[feature], Finite):
            return edge
        assert isinstance(accepted, Numbers)
        low, high = self.span(feature, cell)
        if low < edge < high:  # the sample's value is missing
            return edge
        reach = max(abs(edge - value) / 8 if value == value else 0.0, abs(edge) / 4096)
        if reach < 1e-30:  # a split that only tells zero from the rest
            reach = min(0.01, (high - low) / 8)
        far = (
            min(edge + reach, high, accepted.high)
            if edge == low
            else max(edge - reach, low, accepted.low)
        )
        return short_decimal(edge + (far - edge) / 64, far)  # clear of the edge in float32 too

    def region(self, feature: int, cells: Iterable[int], value: Value) -> Domain:
        """The part of the domain in these cells, with the sample's `value`.

        The ordered cells of a `Floats` feature must be a run without gaps. If there are none, the
        region is `Finite((MISSING,))`.
        """
        chosen, domain = set(cells), self.space.domains[feature]
        if isinstance(domain, Finite):
            return domain.part(np.isin(self.of_codes(feature), list(chosen)), value)
        ordered = chosen - {int(self.counts[feature]) - 1}
        if not ordered:
            return Finite((MISSING,))
        low, high = self.span(feature, min(ordered))[0], self.span(feature, max(ordered))[1]
        return Floats(low, high, ordered != chosen)

    @cached_property
    def _cuts(self) -> list[list[float]]:
        return [cuts.tolist() for cuts in self.bounds]

    @cached_property
    def _finders(self) -> list[Callable[[Value], int]]:
        return [self._finder(feature) for feature in range(len(self.space))]

    def _finder(self, feature: int) -> Callable[[Value], int]:
        domain, accepted = self.space.domains[feature], self.inputs[feature]
        space, cuts = self.space, self._cuts[feature]

        def checked(value: Value) -> int:
            check_value(space, feature, accepted, value)
            if isinstance(accepted, Labels):
                return accepted.place(value)
            return bisect_left(cuts, float(value)) if value == value else len(cuts) + 1

        if isinstance(domain, Finite):
            known = {value: checked(value) for value in domain.values[:FEW_VALUES]}
            return lambda value: known[value] if value in known else checked(value)
        assert isinstance(accepted, Numbers)
        low, high = accepted.low, accepted.high
        return lambda value: bisect_left(cuts, value) if low <= value <= high else checked(value)
