"""The ways in which a linear model's features move towards a win, and what they cost."""

import math
from typing import Any, NamedTuple

from gmpy2 import mpq

from fxshap import deadline
from fxshap.oracles.linear.race import Race
from fxshap.values import Value, is_number


class Jumps(NamedTuple):
    cost: Any
    lead: Any
    values: tuple[tuple[int, Value], ...] = ()
    gone: frozenset[int] = frozenset()  # features that have jumped, and so no longer slide


def gap(old: Value, new: Value) -> Any:
    return abs(mpq(float(new)) - mpq(float(old))) if is_number(old) and is_number(new) else mpq(1)


def joined(cost: Any, gap: Any, norm: float) -> Any:
    """A cost is a distance, or under the 2-norm its square."""
    return max(cost, gap) if norm == math.inf else cost + gap ** int(norm)


class Slides:
    """Under the 1-norm, the steepest feature goes first. Otherwise all go at once until they hit
    their ends: at equal speed for the max-norm, and at their slopes for the 2-norm.
    """

    def __init__(self, race: Race, features: list[int], norm: float) -> None:
        self.race, self.norm = race, norm
        self.slopes = slopes = {feature: abs(race.form.slopes[feature]) for feature in features}
        self.speeds = speeds = slopes if norm == 2 else dict.fromkeys(features, mpq(1))
        self.rooms = rooms = {
            f: max(race.gain(f, end) for end in race.form.extremes(f)[:2]) / (slopes[f] or 1)
            for f in features
        }
        self.order = sorted(
            (feature for feature in features if rooms[feature] > 0),
            key=lambda f: -slopes[f] if norm == 1 else rooms[f] / speeds[f],
        )

    def moves(self, gone: frozenset[int], need: Any) -> dict[int, Any]:
        """How far each feature goes to gain `need`, or as much of it as they can."""
        order = [feature for feature in self.order if feature not in gone]
        rate, moves = sum(self.slopes[f] * self.speeds[f] for f in order), {}
        for feature in order if need > 0 else ():
            slope, speed = self.slopes[feature], self.speeds[feature]
            moves[feature] = min(
                self.rooms[feature], speed * need / (slope if self.norm == 1 else rate)
            )
            need, rate = need - moves[feature] * slope, rate - slope * speed
        return moves

    def rest(self, jumps: Jumps) -> Any:
        """The cost of the slides that complete these jumps, or infinity."""
        deadline.check()
        reach = sum(self.rooms[f] * self.slopes[f] for f in self.order if f not in jumps.gone)
        if not self.race.wins(jumps.lead + reach):
            return math.inf
        cost = mpq(0)
        for move in self.moves(jumps.gone, -jumps.lead).values():
            cost = joined(cost, move, self.norm)
        return cost
