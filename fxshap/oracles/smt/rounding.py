"""Solver points that meet the constraints in floats, and not just in real numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fxshap.domains import Floats
from fxshap.errors import Undecided
from fxshap.sample import Sample
from fxshap.space import Point

if TYPE_CHECKING:
    from fxshap.oracles.smt import SmtSolver


def allowed_point(solver: SmtSolver, terms: Sequence[str], sample: Sample) -> Point | list[int]:
    """As `solver.solve`. If rounding breaks a constraint, pin features to floats one by one."""
    found, rules, space = solver.solve(terms, sample), solver.constraints, solver.model.space
    if rules is None or isinstance(found, list) or rules.evaluate(found):
        return found
    pins = list(terms)
    for position in sorted(
        {space.position(name) for atom in rules.atoms for name in atom.features}
    ):
        value = found[position]
        if not isinstance(space.domains[position], Floats) or value != value:
            continue
        for nearby in value, math.nextafter(value, -math.inf), round(value, 3):
            pin = solver.encoding.equals(position, nearby)
            if not isinstance(pinned := solver.solve([*pins, pin], sample), list):
                found = pinned
                pins.append(pin)
                break
    if not rules.evaluate(found):
        raise Undecided("the constraints leave a dissimilar point, but no floats were found for it")
    return found
