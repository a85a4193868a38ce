"""The closest point at which a rival beats a linear model's sample.

Real features slide, and their best moves have a closed form. Listed values and missing ones are
jumps, which make it a knapsack problem: of all sets of jumps, only those are kept that no other
beats in both cost and gain. A change of label, or to or from a missing value, is a distance of 1.
Long lists of numbers are too many to try, and are searched in `steps`.
"""

import math
from operator import itemgetter
from typing import Any

from gmpy2 import mpq, sqrt

from fxshap import deadline
from fxshap.domains import Finite
from fxshap.errors import LimitError
from fxshap.models.lattice import float_beyond, nearest_float
from fxshap.oracles.base import Closest
from fxshap.oracles.linear.moves import Jumps, Slides, gap, joined
from fxshap.oracles.linear.race import Race
from fxshap.oracles.linear.steps import Steps

MAX_JUMP_SETS = 200_000
_FEW_JUMPS = 32


def closest_win(race: Race, fixed: int, norm: float) -> Closest:
    """The rival must be able to win with these features fixed."""
    free = [feature for feature in race.order if not fixed >> feature & 1]
    domains, own = race.model.space.domains, race.point
    listed = {f: domain.values for f in free if isinstance(domain := domains[f], Finite)}
    numeric = [f for f in listed if not race.model.is_categorical(f)]
    long = [f for f in numeric if len(listed[f]) > _FEW_JUMPS]
    sliding = [f for f in free if (f in long or f not in listed) and own[f] == own[f]]
    slides = Slides(race, sliding, norm)
    steps, start = Steps(slides, long), Jumps(mpq(0), race.start)
    (least, best), kept = _cheapest(steps, [start], math.inf, start), [start]
    for feature in free:
        values = race.form.extremes(feature)[2 * (feature in slides.rooms) :]
        values = values if feature in long else listed.get(feature, values)
        gone = frozenset([feature] if feature in slides.rooms else [])
        options = [
            (v, gap(own[feature], v), race.gain(feature, v)) for v in deadline.checked(values)
        ]
        options = [option for option in options if option[2] > 0]
        grown = []
        for jumps in kept if options else ():
            deadline.check()
            for value, length, gain in options:
                if (cost := joined(jumps.cost, length, norm)) < least:
                    moved = (*jumps.values, (feature, value))
                    grown.append(Jumps(cost, jumps.lead + gain, moved, jumps.gone | gone))
            if len(kept) + len(grown) > MAX_JUMP_SETS:
                raise LimitError(
                    f"the search passed {MAX_JUMP_SETS:,} combinations of listed values; fix some "
                    f"features, or give long lists of numbers as (low, high)"
                )
        kept = _unbeaten(kept + grown) if grown else kept
        new = [jumps for jumps in kept if jumps.values and jumps.values[-1][0] == feature]
        least, best = _cheapest(steps, new, least, best)
        kept = [jumps for jumps in kept if jumps.cost < least]
    return _at(race, slides, best, least)


def _cheapest(steps: Steps, found: list[Jumps], least: Any, best: Jumps) -> tuple[Any, Jumps]:
    """The best so far, after completing each of these jumps, the most promising first."""
    for bound, jumps in sorted(((steps.bound(jumps), jumps) for jumps in found), key=itemgetter(0)):
        if bound < least:
            least, best = steps.cheapest(bound, jumps, least) or (least, best)
    return least, best


def _at(race: Race, slides: Slides, jumps: Jumps, least: Any) -> Closest:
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
        cost = joined(cost, gap(race.point[feature], point[feature]), norm)
    distance, actual = (float(sqrt(c)) if norm == 2 else nearest_float(c) for c in (least, cost))
    tolerance = 0.0 if cost == least else actual - distance + 4 * math.ulp(actual)
    return Closest(tuple(point), distance, tolerance)


def _unbeaten(found: list[Jumps]) -> list[Jumps]:
    kept, leads = [], dict[frozenset[int], Any]()
    for jumps in sorted(found, key=lambda jumps: (jumps.cost, -jumps.lead)):
        if jumps.gone not in leads or jumps.lead > leads[jumps.gone]:
            leads[jumps.gone] = jumps.lead
            kept.append(jumps)
    return kept
