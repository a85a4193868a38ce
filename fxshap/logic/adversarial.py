"""Closest adversarial examples. Under the norm 0, one changes exactly a smallest CXp."""

import math
from collections.abc import Callable
from fractions import Fraction

from fxshap.logic.reasoner import Reasoner
from fxshap.logic.smallest import smallest
from fxshap.oracles.base import Closest, Geometry
from fxshap.space import Space


def closest(
    reasoner: Reasoner,
    space: Space,
    fixed: int,
    norm: float,
    radius: Fraction | None,
    geometry: Callable[[], Geometry],
) -> Closest | None:
    """A closest dissimilar point with `fixed` unchanged, unless there is none within the radius."""
    if reasoner.is_weak_axp(fixed):
        return None
    found: Closest | None
    if norm == 0 or space.is_boolean:
        found = _fewest_changes(reasoner, fixed, norm)
    else:
        found = geometry().closest(fixed, norm, radius)
    if found is None or radius is None:
        return found
    limit = float(radius) if isinstance(found.distance, float) and radius < 1e300 else radius
    # Where the least distance is not attained, no point lies at it.
    is_within = found.distance < limit or (found.distance == limit and not found.tolerance)
    return found if is_within else None


def _fewest_changes(reasoner: Reasoner, fixed: int, norm: float) -> Closest:
    # A fixed feature costs more than all the free ones, and those are known to be enough.
    costs = [reasoner.count + 1 if fixed >> i & 1 else 1 for i in range(reasoner.count)]
    cxp = smallest(reasoner, costs, abductive=False)
    changes = Fraction(1 if norm == math.inf else cxp.bit_count())
    return Closest.of_power(reasoner.witness(cxp), changes, 2 if norm == 2 else 1)
