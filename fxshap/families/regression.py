"""The paper's regression models. In each, x1 alone is relevant at (1, 1), yet only x2 has a score.

All of them have the expected values 1 - alpha, 1, 1 + alpha and 1 for the fixed sets {}, {x1}, {x2}
and {x1, x2}. Further options are those of `Explainer`.
"""

import math
from fractions import Fraction
from numbers import Integral
from typing import Any

from fxshap.errors import InputError, LimitError
from fxshap.explainer import explain
from fxshap.models.base import Model
from fxshap.models.gates import Gates
from fxshap.models.piecewise import Piecewise, at_most
from fxshap.models.polynomial import Polynomial
from fxshap.problem import Problem
from fxshap.readers.piecewise import piecewise
from fxshap.readers.tables import table
from fxshap.values import rational, show

MAX_ORDER = 40

_SQUARE = {"x1": (0, 2), "x2": (0, 2)}
_DELTA = Fraction(1, 5)  # with x2 = 1, x1 moves each piecewise model by 1 or more
_BAND = Fraction(1, 4)  # half the width of the band in which a kink is rounded off
_ONE = Polynomial.constant(1)


def tabular(alpha: Any = 1, **options: Any) -> Problem:
    """Figure 1: a classifier where its outputs are whole numbers, and else a regressor."""
    alpha = _alpha(alpha)
    whole = (2 * alpha).denominator == 1
    number = int if whole else Fraction
    model = table([[number(1 - 6 * alpha), number(1 + 2 * alpha)], [number(1), number(1)]])
    return _problem(model, 0 if whole else abs(alpha) / 2, options)


def discontinuous(**options: Any) -> Problem:
    """The model rho2, whose alpha is 1/2."""
    pieces = [("x1", "x1 >= 1/2"), ("x2 - 2", "x2 < 1/2"), ("x2 + 1", "true")]
    return _problem(piecewise(pieces, dict.fromkeys(_SQUARE, ("-1/2", "3/2"))), _DELTA, options)


def lipschitz(alpha: Any = 1, **options: Any) -> Problem:
    """The model rho3 of Figure 2."""
    alpha = _alpha(alpha)
    size = f"a := {show(abs(alpha))}; "
    near, far = ("x1 <= 1", "x1 >= 1") if alpha > 0 else ("x1 >= 1", "x1 <= 1")
    pieces = [
        ("x1", f"x2 <= 1 and {near}"),
        (size + "(1 + 4*a)*x1 - 4*a", f"x2 <= 1 and {far}"),
        (size + "28*a*x1*x2 + (1 - 28*a)*x1 - 28*a*x2 + 28*a", near),
        (size + "-4*a*x1*x2 + (1 + 8*a)*x1 + 4*a*x2 - 8*a", "true"),
    ]
    return _problem(piecewise(pieces, _SQUARE), _DELTA, options)


def smooth(alpha: Any = 1, order: int | None = None, **options: Any) -> Problem:
    """Proposition 9: rho3 with `order` continuous derivatives, or with no order one polynomial.

    With u = x1 - 1, w = x2 - 1 and h the hinge max(., 0), rho3 is x1 + 4|alpha|(g + h(w)(7u - 8g)),
    where g is h(u) for a positive alpha and u - h(u) for a negative one. A rounder hinge with the
    same integral, and the same value at 0, keeps all four expected values.
    """
    alpha = _alpha(alpha)
    if order is None:
        bowl = f"1 + 3 * ({show(alpha)}) * (x1 - 1)^2 * (1 - 6 * (x2 - 1)^2)"
        return _problem(piecewise([(bowl, "true")], _SQUARE), abs(alpha), options)
    if not isinstance(order, Integral) or order < 0:
        raise InputError(f"order must be a whole number that is not negative, not {order!r}")
    if order > MAX_ORDER:
        raise LimitError(
            f"order {order} is past the limit of {MAX_ORDER}; leave it out for a model that has "
            "derivatives of every order"
        )
    gates, conditions, pieces = Gates(), [], []
    x1 = Polynomial.variable("x1")
    u, w = x1 - _ONE, Polynomial.variable("x2") - _ONE
    for hinge_u, where_u in _hinge(gates, u, int(order)):
        g = hinge_u if alpha > 0 else u - hinge_u
        for hinge_w, where_w in _hinge(gates, w, int(order)):
            bend = g + hinge_w * (u.scaled(7) - g.scaled(8))
            pieces.append(x1 + bend.scaled(4 * abs(alpha)))
            conditions.append(gates.all_of([where_u, where_w]))
    space = piecewise([(0, "true")], _SQUARE).space
    return _problem(Piecewise(space, gates, conditions, pieces), _DELTA, options)


def _hinge(gates: Gates, u: Polynomial, order: int) -> list[tuple[Polynomial, int]]:
    """The pieces of max(u, 0) = (u + |u|) / 2, rounded off within the band."""
    size = _rounded_size(order).substituted("s", u.scaled(1 / _BAND)).scaled(_BAND)
    return [
        (Polynomial.constant(0), at_most(gates, u, -_BAND)),
        ((u + size).scaled(Fraction(1, 2)), at_most(gates, u, _BAND)),
        (u, gates.true),
    ]


def _rounded_size(order: int) -> Polynomial:
    """An even polynomial with the integral of |s| on [-1, 1], its value at 0, and its first
    derivatives at both ends.

    With z = 1 - s^2, |s| is the root of 1 - z, whose series matches the derivatives. Multiples of
    the next power of z do not disturb them.
    """
    square = Polynomial.variable("s") ** 2
    z, power, coefficient, size = _ONE - square, _ONE, Fraction(1), Polynomial.constant(0)
    for n in range(order + 1):
        size += power.scaled(coefficient)
        power, coefficient = power * z, coefficient * Fraction(2 * n - 1, 2 * n + 2)
    size -= power.scaled(size.offset)
    bump = power * square
    return size + bump.scaled((Fraction(1, 2) - _mean(size)) / _mean(bump))


def _mean(polynomial: Polynomial) -> Fraction:
    """Over [0, 1]."""
    means = (n / math.prod(power + 1 for _, power in m) for m, n in polynomial.terms.items())
    return sum(means, Fraction(0))


def _alpha(given: Any) -> Fraction:
    alpha = rational(given, "alpha")
    if not alpha:
        raise InputError("alpha must not be 0")
    return alpha


def _problem(model: Model, delta: Fraction | int, options: dict[str, Any]) -> Problem:
    if options.get("delta") is None:
        options["delta"] = delta
    return explain(model, (1, 1), **options)
