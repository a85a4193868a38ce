"""The closest point at which a rival beats a linear model's sample.

Real features slide, and their best moves have a closed form. Listed values and missing ones are
jumps, which make it a knapsack problem: of all sets of jumps, only those are kept that no other
beats in both cost and gain. A change of label, or to or from a missing value, is a distance of 1.
"""

import math
from typing import Any, NamedTuple

from gmpy2 import mpq, sqrt

from fxshap import deadline
from fxshap.domains import Floats
from fxshap.errors import LimitError
from fxshap.models.lattice import float_beyond, nearest_float
from fxshap.oracles.base import Closest
from fxshap.oracles.linear.race import Race
from fxshap.values import Value, is_number

MAX_JUMP_SETS = 200_000


class _Jumps(NamedTuple):
    cost: Any
    lead: Any
    values: tuple[tuple[int, Value], ...] = ()
    gone: frozenset[int] = frozenset()  # sliding features that jumped to a missing value


def closest_win(race: Race, fixed: int, norm: float) -> Closest:
    """The rival must be able to win with these features fixed."""
    free = [feature for feature in race.order if not fixed >> feature & 1]
    domains, own = race.model.space.domains, race.point
    sliding = [f for f in free if isinstance(domains[f], Floats) and own[f] == own[f]]
    slides = _Slides(race, sliding, norm)
    best = start = _Jumps(mpq(0), race.start)
    least, kept = slides.total(start), [start]
    for feature in free:
        values = race.form.extremes(feature)[2 * (feature in slides.rooms) :]
        gone = frozenset([feature] if feature in slides.rooms else [])
        options = [(v, _gap(own[feature], v), race.gain(feature, v)) for v in values]
        options = [(value, gap, gain) for value, gap, gain in options if gain > 0]
        grown = []
        for jumps in kept if options else ():
            deadline.check()
            for value, gap, gain in options:
                if (cost := _joined(jumps.cost, gap, norm)) < least:
                    moved = (*jumps.values, (feature, value))
                    grown.append(_Jumps(cost, jumps.lead + gain, moved, jumps.gone | gone))
            if len(kept) + len(grown) > MAX_JUMP_SETS:
                raise LimitError(
                    f"the search passed {MAX_JUMP_SETS:,} combinations of listed values; fix some "
                    f"features, or give long lists of numbers as (low, high)"
                )
        kept = _unbeaten(kept + grown) if grown else kept
        for jumps in kept:
            is_new = jumps.values and jumps.values[-1][0] == feature
            if is_new and (total := slides.total(jumps)) < least:
                best, least = jumps, total
        kept = [jumps for jumps in kept if jumps.cost < least]
    return _at(race, slides, best, least)


def _at(race: Race, slides: "_Slides", jumps: _Jumps, least: Any) -> Closest:
    """The point itself goes a little farther, to win however the library rounds."""
    point, norm = list(race.point), slides.norm
    for feature, value in jumps.values:
        point[feature] = value
    if jumps.values and race.wins(jumps.lead) and race.point[feature] != race.point[feature]:
        enough = race.enough(feature, race.gain(feature, value) - jumps.lead)
        point[feature] = value if enough is None else enough
    cost, need = jumps.cost, 0 if race.wins(jumps.lead) else race.slack - jumps.lead
    for feature, move in slides.moves(jumps.gone, need).items():
        direction = 1 if race.form.slopes[feature] > 0 else -1
        point[feature] = float_beyond(mpq(point[feature]) + direction * move, direction)
        cost = _joined(cost, _gap(race.point[feature], point[feature]), norm)
    distance, actual = (float(sqrt(c)) if norm == 2 else nearest_float(c) for c in (least, cost))
    tolerance = 0.0 if cost == least else actual - distance + 4 * math.ulp(actual)
    return Closest(tuple(point), distance, tolerance)


def _gap(old: Value, new: Value) -> Any:
    return abs(mpq(float(new)) - mpq(float(old))) if is_number(old) and is_number(new) else mpq(1)


def _joined(cost: Any, gap: Any, norm: float) -> Any:
    """A cost is a distance, or under the 2-norm its square."""
    return max(cost, gap) if norm == math.inf else cost + gap ** int(norm)


def _unbeaten(found: list[_Jumps]) -> list[_Jumps]:
    kept, leads = [], dict[frozenset[int], Any]()
    for jumps in sorted(found, key=lambda jumps: (jumps.cost, -jumps.lead)):
        if jumps.gone not in leads or jumps.lead > leads[jumps.gone]:
            leads[jumps.gone] = jumps.lead
            kept.append(jumps)
    return kept


class _Slides:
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

    def total(self, jumps: _Jumps) -> Any:
        """The cost of these jumps and the slides that complete them, or infinity."""
        deadline.check()
        reach = sum(self.rooms[f] * self.slopes[f] for f in self.order if f not in jumps.gone)
        if not self.race.wins(jumps.lead + reach):
            return math.inf
        cost = jumps.cost
        for move in self.moves(jumps.gone, -jumps.lead).values():
            cost = _joined(cost, move, self.norm)
        return cost
