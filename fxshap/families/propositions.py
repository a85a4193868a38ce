"""The constructions of the paper's appendix, from the user's own sub-functions and point.

A sub-function is a Boolean model or formula text. The point covers the sub-functions' features, by
name or in order of first appearance. `options` are those of `Explainer`. With `check=False` the
side conditions are taken on trust.
"""

from typing import Any

from fxshap.errors import InputError, listed
from fxshap.explainer import explain
from fxshap.families.conditions import Construction, boolean
from fxshap.models.circuit import Combinable
from fxshap.problem import Problem


def proposition1(kappa1: Any, f: Any, point: Any, *, check: bool = True, **options: Any) -> Problem:
    """I1: `kappa1 if xn else kappa1 | f`. The new feature is irrelevant, and scores below zero."""
    parts = Construction(1, {"kappa1": kappa1, "f": f}, point, options)
    kappa1, f = parts.literals.values()
    kappa0 = parts.gates.any_of([kappa1, f])
    if check:
        parts.require_non_constant()
        parts.require_disjoint("kappa1", "f")  # so kappa1 and kappa1 | f differ
        parts.require_value("kappa1", 0)
        parts.require_value("f", 0)
        parts.require_same_cxps({"kappa1": kappa1, "kappa1 | f": kappa0})
    return parts.member(parts.gates.ite(parts.new_feature(), kappa1, kappa0))


def proposition2(
    kappa0: Any, kappa1: Any, point: Any, *, check: bool = True, **options: Any
) -> Problem:
    """I3: `kappa1 if xn else kappa0`, for twins. The new feature is relevant, and scores zero."""
    parts = Construction(2, {"kappa0": kappa0, "kappa1": kappa1}, point, options)
    kappa0, kappa1 = parts.literals.values()
    if check:
        parts.require_non_constant()
        parts.require_twins("kappa0", "kappa1")
        parts.require_value("kappa0", 1)
    return parts.member(parts.gates.ite(parts.new_feature(), kappa1, kappa0))


def proposition3(
    kappa00: Any, kappa01: Any, f: Any, point: Any, *, check: bool = True, **options: Any
) -> Problem:
    """I4: Proposition 2 of the twins, or `xn & f`.

    Feature n - 1 is relevant and scores zero; feature n is irrelevant and scores above zero.
    """
    parts = Construction(3, {"kappa00": kappa00, "kappa01": kappa01, "f": f}, point, options)
    gates, (kappa00, kappa01, f) = parts.gates, parts.literals.values()
    if check:
        twins = {*parts.circuits["kappa00"].features, *parts.circuits["kappa01"].features}
        if others := [name for name in parts.point if name not in twins]:
            raise InputError(f"f must keep to the features of the twins, but has {listed(others)}")
        parts.require_non_constant()
        parts.require_twins("kappa00", "kappa01")
        parts.require_disjoint("kappa00", "f")
        parts.require_disjoint("kappa01", "f")
        parts.require_value("kappa00", 1)
    kappa0 = gates.ite(parts.new_feature(), kappa01, kappa00)
    kappa1 = gates.any_of([kappa0, f])
    if check:
        parts.require_same_cxps({"kappa0": kappa0, "kappa0 | f": kappa1})
    return parts.member(gates.ite(parts.new_feature(), kappa1, kappa0))


def proposition4(kappa1: Any, point: Any, *, check: bool = True, **options: Any) -> Problem:
    """I5: `xn & kappa1`, where `kappa1` is 1 exactly at the point's neighbours.

    The new feature is irrelevant, and has the largest score.
    """
    parts = Construction(4, {"kappa1": kappa1}, point, options)
    gates, (kappa1,) = parts.gates, parts.literals.values()
    if len(parts.point) < 3:
        raise InputError("Proposition 4 needs n >= 4, so kappa1 must have 3 features or more")
    if check:
        near = gates.exactly(1, parts.changed())
        parts.require_value("kappa1", 0)
        missed, stray = gates.all_of([near, -kappa1]), gates.all_of([-near, kappa1])
        parts.require_never("kappa1 is 1 at distance 1 from the point", missed, "it is 0 at")
        parts.require_never("kappa1 is 0 at every other distance", stray, "it is 1 at")
    return parts.member(gates.all_of([parts.new_feature(), kappa1]))


def proposition5(
    kappa: Any, f: Any, g: Any, point: Any, *, check: bool = True, **options: Any
) -> Problem:
    """I6: `kappa | x(n-1) & f | xn & g`.

    Feature n - 1 is relevant and feature n is not, yet both score above zero.
    """
    parts = Construction(5, {"kappa": kappa, "f": f, "g": g}, point, options)
    gates, (kappa, f, g) = parts.gates, parts.literals.values()
    if check:
        parts.require_non_constant()
        for pair in ("kappa", "f"), ("kappa", "g"), ("f", "g"):  # so kappa0 and kappa1 differ
            parts.require_disjoint(*pair)
        parts.require_value("f", 1)  # so kappa and g are 0 there
    kappa0 = gates.any_of([kappa, gates.all_of([parts.new_feature(), f])])
    kappa1 = gates.any_of([kappa0, g])
    if check:
        parts.require_same_cxps({"kappa0": kappa0, "kappa1": kappa1})
    return parts.member(gates.ite(parts.new_feature(), kappa1, kappa0))


def proposition6(member: Problem, **options: Any) -> Problem:
    """The negated classifier at the same point. It has the same issues, and opposite scores."""
    if not isinstance(member, Problem) or not isinstance(member.model, Combinable):
        raise InputError("Proposition 6 takes the problem of a Boolean classifier")
    options = {"timeout": member.engines.timeout} | options
    return explain(~boolean("the model", member.model), member.instance, **options)
