"""A polynomial's expected value on one side of a hyperplane over many features, within a box.

Write T_j(r) for max(r, 0)^j / j!, where r is the room left below the plane; T_0 is the step.
Integrating x^e T_j(r - w x) by parts gives terms T_k(r - w x) at the two ends of x, with k > j. So
the features are taken one after another, and a state holds only the room used, j, the number of
free features, and what is left of the polynomial. Equal states merge: with weights and values on
a common grid there are few of them, even for 50 features.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from gmpy2 import mpq

from fxshap import deadline
from fxshap.errors import LimitError
from fxshap.geometry.polytope import Side, Span, reach
from fxshap.models.polynomial import Polynomial
from fxshap.shapley.piecewise.law import Law
from fxshap.shapley.piecewise.tape import ONE, ZERO, Amount, Tape, dot

MAX_STATES = 4_000_000
_STATES_PER_CHECK = 1 << 12

Layer = dict[Polynomial, dict[int, Any]]
"""For each rest of the polynomial, the coefficients by (room, j, free), packed in one integer."""


class _Move(NamedTuple):
    source: Polynomial
    target: Polynomial
    step: int
    factor: Any
    fixes: bool


def below_plane(
    tape: Tape, laws: Mapping[str, Law], spans: Mapping[str, Span], side: Side, of: Polynomial
) -> Amount:
    sweep = _Sweep(laws, spans, side, of)
    count, by_free = len(spans), sweep.totals()
    if any(laws[name].is_fixed is not None for name in spans):
        return sum(by_free)
    series = [ZERO] * (count + 1)
    for free, amount in enumerate(by_free):
        for power, coefficient in enumerate(_bernstein(count - free, free)):
            series[power] += amount * coefficient

    def back(moments: list[Any]) -> None:
        # Fixing a feature earns the weight of the others' coalition, and freeing it costs as much.
        weights = [dot(moments, _bernstein(count - 1 - free, free)) for free in range(count)]
        earned, spent = [*weights, ZERO], [ZERO, *weights]
        cost = dot(spent, by_free)
        for name, flow in sweep.flows([a + b for a, b in zip(earned, spent, strict=True)]):
            tape.shares[name] += flow - cost

    return tape.node(series, back)


def _bernstein(fixed: int, free: int) -> list[int]:
    """The coefficients of t^fixed (1 - t)^free."""
    return [0] * fixed + [(-1) ** k * math.comb(free, k) for k in range(free + 1)]


class _Sweep:
    def __init__(
        self, laws: Mapping[str, Law], spans: Mapping[str, Span], side: Side, of: Polynomial
    ) -> None:
        form, (end, self.closed) = side
        self.laws, self.spans, self.names = laws, spans, [name for name, _ in form]
        room = end - reach(form, spans).low[0]
        used = [room] + [term[0] for name, w in form for term in self._terms(name, w, 0)]
        self.grid = math.lcm(*(int(number.denominator) for number in used))
        self.room = int(room * self.grid)
        self.frees, self.orders = len(form) + 1, len(form) + of.degree + 1
        self.layers: list[Layer] = [{of: {0: ONE}}]
        self.moves: list[list[_Move]] = []
        self.size = 0
        for name, weight in form:
            self.moves.append(list(self._moves(name, weight)))
            self.layers.append(self._advanced())

    def _terms(self, name: str, weight: Any, power: int) -> Iterator[tuple[Any, int, Any, bool]]:
        """The room used, the rise in j, the factor, and whether the feature is fixed."""
        (spread, own, is_fixed), span = self.laws[name], self.spans[name]
        least = min(weight * end for end in span.ends)
        points = [] if is_fixed is False else [(own, ONE, True)]
        points += [] if is_fixed else [(*mass, False) for mass in spread.masses or ()]
        for place, mass, fixes in points:
            if span.holds(place):
                yield weight * place - least, 0, mass * place**power, fixes
        if not is_fixed and spread.masses is None:
            for sign, place in zip((1, -1), span.ends, strict=True):
                for lost in range(power + 1):
                    factor = math.perm(power, lost) * place ** (power - lost) / weight ** (lost + 1)
                    yield weight * place - least, lost + 1, sign * spread.density * factor, False

    def _moves(self, name: str, weight: Any) -> Iterator[_Move]:
        for source in self.layers[-1]:
            deadline.check()
            for power, rest in source.by_power(name).items():
                unit = rest.terms[min(rest.terms)]
                target = rest.scaled(1 / unit)
                for used, rise, factor, fixes in self._terms(name, weight, power):
                    step = (int(used * self.grid) * self.orders + rise) * self.frees + (not fixes)
                    if factor:
                        yield _Move(source, target, step, unit * factor, fixes)

    def _advanced(self) -> Layer:
        layer: Layer = defaultdict(dict)
        past = (self.room + 1) * self.orders * self.frees
        for source, target, step, factor, _ in self.moves[-1]:
            reached = layer[target]
            self.size -= len(reached)
            for some in _slices(self.layers[-1][source]):
                for state, amount in some:
                    if (state := state + step) < past:
                        reached[state] = reached.get(state, ZERO) + amount * factor
            self.size += len(reached)
            if self.size > MAX_STATES:
                raise LimitError(
                    f"exact scores for a condition over {len(self.names)} features would take more "
                    f"than {MAX_STATES:,} states; give its weights and the instance fewer digits, "
                    "or ask for an estimate with `samples`"
                )
        return layer

    def _outcomes(self) -> Iterator[tuple[Polynomial, int, int, Any]]:
        """Each last state, its number of free features, and its T_j."""
        for rest, states in self.layers[-1].items():
            for some in _slices(states):
                for state, _ in some:
                    packed, free = divmod(state, self.frees)
                    used, order = divmod(packed, self.orders)
                    left = mpq(self.room - used, self.grid)
                    counts = left or self.closed
                    yield rest, state, free, left**order / math.factorial(order) if counts else ZERO

    def totals(self) -> list[Any]:
        """The sum of the expected values over all sets, for each number of free features."""
        totals = [ZERO] * self.frees
        for rest, state, free, outcome in self._outcomes():
            totals[free] += self.layers[-1][rest][state] * outcome
        return totals

    def flows(self, weights: list[Any]) -> Iterator[tuple[str, Any]]:
        """For each feature, that sum over the sets that fix it, weighted by the number free."""
        after: Layer = defaultdict(dict)
        for rest, state, free, outcome in self._outcomes():
            after[rest][state] = outcome * weights[free]
        for at in reversed(range(len(self.names))):
            before: Layer = defaultdict(dict)
            flow = ZERO
            for source, target, step, factor, fixes in self.moves[at]:
                later, worths = after[target], before[source]
                for some in _slices(self.layers[at][source]):
                    for state, amount in some:
                        if worth := later.get(state + step):
                            worth *= factor
                            worths[state] = worths.get(state, ZERO) + worth
                            if fixes:
                                flow += amount * worth
            after = before
            yield self.names[at], flow


def _slices(states: dict[int, Any]) -> Iterator[list[tuple[int, Any]]]:
    items = iter(states.items())
    while some := list(islice(items, _STATES_PER_CHECK)):
        deadline.check()
        yield some
