"""Closest adversarial examples. Under the norm 0, one changes exactly a smallest CXp."""

import math
from fractions import Fraction

from fxshap.errors import InputError
from fxshap.logic.reasoner import Reasoner
from fxshap.logic.smallest import smallest
from fxshap.oracles.base import Closest
from fxshap.space import Space


def closest(
    reasoner: Reasoner, space: Space, fixed: int, norm: float, radius: Fraction | None
) -> Closest | None:
    """A closest dissimilar point with `fixed` unchanged, unless there is none within the radius."""
    if reasoner.is_weak_axp(fixed):
        return None
    found = _closest(reasoner, space, fixed, norm)
    limit = float(radius) if radius is not None and isinstance(found.distance, float) else radius
    return found if limit is None or found.distance <= limit else None


def _closest(reasoner: Reasoner, space: Space, fixed: int, norm: float) -> Closest:
    if norm != 0 and not space.is_boolean:
        found = reasoner.native.closest(fixed, norm)
        if found is None:
            raise InputError("this model has adversarial examples only under the norm 0")
        return found
    # A fixed feature costs more than all the free ones, and those are known to be enough.
    costs = [reasoner.count + 1 if fixed >> i & 1 else 1 for i in range(reasoner.count)]
    cxp = smallest(reasoner, costs, abductive=False)
    changes = Fraction(1 if norm == math.inf else cxp.bit_count())
    return Closest.of_power(reasoner.witness(cxp), changes, 2 if norm == 2 else 1)
