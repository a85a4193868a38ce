"""Branch and bound over long lists of numbers, for the closest point of a linear model.

Letting the undecided features slide gives a lower bound, which is convex in each feature. So a
feature tries its values outwards from where it would slide to, until the bound is too high.
"""

import heapq
import math
from bisect import bisect_right
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from gmpy2 import mpq

from fxshap.oracles.linear.moves import Jumps, Slides, gap, joined


class Steps:
    """The `features` are among those of `slides`, but may stop only at their listed numbers."""

    def __init__(self, slides: Slides, features: list[int]) -> None:
        self.slides, self.race = slides, slides.race
        domains: Any = self.race.model.space.domains
        self.numbers = {f: domains[f].ascending for f in features if f in slides.order}
        self.order = sorted(self.numbers, key=self._stride, reverse=True)
        self.whole = len(self.order) == len(slides.order) and not any(
            (domains[f].floats % 1 > 0).any() for f in self.order
        )

    def bound(self, jumps: Jumps) -> Any:
        """A lower bound on the cost of completing the jumps, and exact once all steps are made."""
        if (rest := self.slides.rest(jumps)) == math.inf:
            return rest
        if self.whole and not self.race.wins(jumps.lead):
            rest = math.ceil(rest) if self.race.wins(0) else math.floor(rest) + 1
        return max(jumps.cost, rest) if self.slides.norm == math.inf else jumps.cost + rest

    def cheapest(self, bound: Any, jumps: Jumps, least: Any) -> tuple[Any, Jumps] | None:
        """The cost and the steps that complete the jumps best, if that costs less than `least`."""
        best, stack = None, [iter([(bound, jumps)])]
        while stack:
            bound, jumps = next(stack[-1], (least, jumps))
            if bound >= least:
                stack.pop()
            elif (feature := next((f for f in self.order if f not in jumps.gone), None)) is None:
                best, least = (bound, jumps), bound
            else:
                stack.append(self._outwards(jumps, feature))
        return best

    def _outwards(self, jumps: Jumps, feature: int) -> Iterator[tuple[Any, Jumps]]:
        race, numbers, own = self.race, self.numbers[feature], self.race.point[feature]
        home = bisect_right(numbers, own) - 1
        line = range(home, len(numbers)) if race.form.slopes[feature] > 0 else range(home, -1, -1)
        ideal = self.slides.moves(jumps.gone, -jumps.lead).get(feature, 0)
        past = bisect_right(line, ideal, key=lambda place: gap(own, numbers[place]))

        def step(place: int) -> tuple[Any, Jumps]:
            value = numbers[place]
            cost = joined(jumps.cost, gap(own, value), self.slides.norm)
            lead, values = jumps.lead + race.gain(feature, value), ((feature, value), *jumps.values)
            made = Jumps(cost, lead, values, jumps.gone | {feature})
            return self.bound(made), made

        sides = map(step, line[past:]), map(step, line[:past][::-1])
        return iter(heapq.merge(*sides, key=itemgetter(0)))

    def _stride(self, feature: int) -> Any:
        """What a typical step gains. Fine steps go last, where they can make up the difference."""
        numbers = self.numbers[feature]
        return self.slides.slopes[feature] * gap(numbers[0], numbers[-1]) / mpq(len(numbers))
