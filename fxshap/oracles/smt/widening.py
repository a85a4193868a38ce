"""The widest rule by SMT: each range ends where the nearest dissimilar point lies."""

import math
from fractions import Fraction

from gmpy2 import mpq

from fxshap.domains import Domain, Finite, Floats, Interval
from fxshap.errors import InputError
from fxshap.geometry.polytope import Span, closed_span
from fxshap.masks import mask_of
from fxshap.oracles.base import Proof
from fxshap.oracles.smt import SmtOracle
from fxshap.oracles.smt.closest import TOLERANCE, Ruler, least


def widen(oracle: SmtOracle, turns: list[int]) -> dict[int, Domain]:
    """A range whose end is itself dissimilar, or irrational, stops within `TOLERANCE` of it."""
    encoding, fixed = oracle.shared.encoding, mask_of(turns)
    if any(isinstance(encoding.space.domains[position], Floats) for position in turns):
        raise InputError("a trained model's ranges cannot be widened under `constraints`")
    regions: dict[int, Domain] = {}
    ranges: dict[int, Span] = {}
    also: list[str] = []
    for position in turns:
        fixed &= ~(1 << position)
        domain, own = encoding.space.domains[position], oracle.sample.point[position]
        if isinstance(domain, Finite):
            kept = list(dict.fromkeys([*domain.values, own]))
            while True:
                answer = oracle.check_within(fixed, ranges, [*also, encoding.among(position, kept)])
                if isinstance(answer, Proof):
                    break
                kept.remove(answer.point()[position])
            regions[position] = Finite(tuple(kept))
            also.append(encoding.among(position, kept))
            continue
        ruler, ends = Ruler(oracle, [position], math.inf), []
        for sign, end in (-1, domain.low), (1, domain.high):
            side = closed_span(*sorted([mpq(own), mpq(end)]))
            if (
                found := least(oracle, fixed, ruler, None, ranges | {position: side}, also)
            ) is not None:
                room = found.total if found.tolerance else max(Fraction(0), found.total - TOLERANCE)
                end = own + sign * room
            ends.append(Fraction(end))
        regions[position], ranges[position] = Interval(*ends), closed_span(*map(mpq, ends))
    return regions
