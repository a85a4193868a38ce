"""Continuity, differentiability and Lipschitz constants, against known answers and sampling."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pieces import Twin

import fxshap as fx

SPACE = {"a": (-1, 1), "b": (-1, 1), "k": [0, 1]}
TINY = Fraction(1, 10**12)


@pytest.mark.parametrize(
    ("pieces", "order"),
    [
        ([("a*b", "true")], math.inf),
        ([("a", "k == 1"), ("b + 5", "true")], math.inf),
        ([("a - b", "a >= b"), (0, "true")], 0),
        ([("(a - b)^3 * a", "a >= b"), (0, "true")], 2),
        ([("(a - k/2)^2", "a > k/2"), (0, "true")], 1),
        ([("k*(k - 1) + a^2", "a > 0"), (0, "true")], 1),
        ([("k*a + a^2", "a > 0"), (0, "true")], 0),
        ([(0, "a == 0"), ("a*b", "true")], math.inf),
        ([("a^2 * b^3", "a > 0 and b > 0"), (0, "true")], 1),
        ([(7, "a > 1"), ("a", "true")], math.inf),
        ([(7, "a >= 1"), ("a", "true")], -1),
        ([(1, "a == 0 and b == 0 and k == 1"), (0, "true")], -1),
        ([("a*(a - 1)*(a + 1)", "b > 0"), (0, "true")], -1),
        ([("up", "a + b > 0"), ("down", "true")], -1),
    ],
)
def test_the_order_of_differentiability(pieces, order):
    model = fx.piecewise(pieces, SPACE)
    assert model.differentiability() == order
    assert model.is_continuous() == (order >= 0)
    assert (model.lipschitz_constant(1) == math.inf) == (order < 0)


@given(st.integers(0, 10**6), st.integers(0, 1))
def test_a_jump_is_shown_or_no_sample_has_one(seed, listed):
    twin = Twin(seed, 2, listed, most=2)
    jump = twin.model.discontinuity()
    if jump is None:
        for point in itertools.product(*twin.grid(8).values()):
            for steps in itertools.product((-TINY, 0, TINY), repeat=2):
                near = [min(1, max(-1, v + s)) for v, s in zip(point, [*steps, 0], strict=False)]
                assert abs(twin(near) - twin(point)) < 100 * TINY
    else:
        near = [v + TINY * (jump.towards[x] - v) for x, v in jump.point.items()]
        assert twin(list(jump.point.values())) == jump.value != jump.limit
        assert abs(twin(near) - jump.limit) < 100 * TINY


@given(st.integers(0, 10**6), st.sampled_from([1, 2, math.inf]), st.integers(1, 3))
def test_lipschitz_constants_match_sampled_gradients(seed, norm, power):
    (first, _), (second, _), *_ = Twin(seed, degree=2).texts
    pieces = [(f"{first} + (2*x0 - x1)^{power} * ({second})", "2*x0 > x1"), (first, "true")]
    model = fx.piecewise(pieces, {"x0": (-1, 1), "x1": (-1, 1)})
    bounds, line = model.lipschitz_constant(norm), np.linspace(-1, 1, 401)
    at = dict(zip(["x0", "x1"], np.meshgrid(line, line), strict=True))
    steepest = 0
    for sign, piece in zip((1, -1), model.pieces, strict=True):
        floats = type(piece)({monomial: float(n) for monomial, n in piece.terms.items()})
        slopes = [np.imag(floats(at | {x: at[x] + 1e-30j}) + 0 * at[x]) * 1e30 for x in at]
        sizes = np.linalg.norm(slopes, {1: math.inf, 2: 2, math.inf: 1}[norm], axis=0)
        steepest = max(steepest, sizes[sign * (2 * at["x0"] - at["x1"]) >= -1e-12].max())
    assert bounds.high - bounds.low <= bounds.low / 1000
    assert steepest - 1e-9 <= bounds.high <= steepest * 1.002


def test_bounds_are_exact_where_they_can_be():
    plane = fx.piecewise([("3*a + 4*b*k + 100*k", "true")], SPACE)
    assert [plane.lipschitz_constant(norm) for norm in (1, 2, "inf")] == [4, 5, 7]
    root = fx.piecewise([("a + b", "true")], SPACE).lipschitz_constant(2)
    assert not root.exact
    assert root.low**2 < 2 < root.high**2
    assert float(root) == math.sqrt(2)
    with pytest.raises(fx.InputError, match="norm"):
        plane.lipschitz_constant(0)


def test_a_flat_piece_has_no_slope_of_its_own():
    model = fx.piecewise([("100*a*k", "a + k <= 0 and a >= 0 or a == 0"), ("a", "true")], SPACE)
    assert model.lipschitz_constant(1) == 1
