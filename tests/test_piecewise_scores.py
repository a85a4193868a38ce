"""Exact integration, against quadrature, brute force and closed forms."""

import math
from fractions import Fraction

import brute
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pieces import Twin

import fxshap as fx
from fxshap.shapley.piecewise import integration, slabs

seeds = st.integers(0, 10**6)


def cube(count):
    return {f"x{i}": (0, 1) for i in range(count)}


@given(seeds, st.integers(1, 4), st.integers(0, 1), st.integers(0, 3))
def test_expected_values_match_quadrature_and_give_the_scores(seed, reals, listed, degree):
    twin = Twin(seed, min(reals, 4 - listed), listed, degree)
    problem = fx.explain(twin.model, twin.instance)
    assert problem.prediction == twin(twin.instance)
    for fixed in brute.subsets(twin.names):
        assert problem.expected(fixed) == pytest.approx(twin.quadrature(fixed), abs=0.02)
    assert problem.shap() == brute.shapley(twin.names, problem.expected)
    assert problem.shap().base == problem.expected()
    assert all(type(score) is Fraction for score in problem.shap().values())
    assert type(problem.shap().base.numerator) is int


@given(seeds, st.integers(1, 3), st.integers(0, 1))
def test_similarity_of_linear_pieces_matches_quadrature(seed, reals, listed):
    twin = Twin(seed, reals, listed, degree=1)
    problem = fx.explain(twin.model, twin.instance, delta=0.5, output="similarity")
    own = float(problem.prediction)
    for fixed in brute.subsets(twin.names):
        share = twin.quadrature(fixed, lambda outputs: abs(outputs - own) <= 0.5)
        assert problem.expected(fixed) == pytest.approx(share, abs=0.005)
    assert problem.shap() == brute.shapley(twin.names, problem.expected)


@given(seeds, st.sampled_from(["background", "independent", "custom"]), st.booleans())
def test_listed_distributions_match_brute_force(seed, name, similarity):
    twin = Twin(seed, reals=3, listed=1)
    rows = [twin.point() for _ in range(3)]
    columns = dict(zip(twin.names, zip(*rows, strict=True), strict=True))
    marginals = {x: {v: Fraction(c.count(v), 3) for v in c} for x, c in columns.items()}
    own = twin(twin.instance)
    payoff = (lambda output: Fraction(abs(output - own) <= 1)) if similarity else Fraction
    truth = brute.Brute(twin, columns, twin.instance, payoff=payoff)
    options = (
        {"distribution": marginals} if name == "custom" else {"data": rows, "distribution": name}
    )
    output = "similarity" if similarity else None
    problem = fx.explain(twin.model, twin.instance, delta=1, output=output, **options)
    law = {"background": rows} if name == "background" else {"marginals": marginals}
    assert problem.shap() == truth.shap(**law)
    assert problem.expected(["x1", "k0"]) == truth.expected({"x1", "k0"}, **law)


def test_a_custom_feature_mixes_with_uniform_ones():
    model = fx.piecewise([("a*b", "a >= b"), (0, "true")], {"a": (0, 1), "b": (0, 1)})
    problem = fx.explain(model, [1, 1], distribution={"a": {0.5: 0.25, 1: 0.75}})
    assert problem.expected() == Fraction(1, 4) * Fraction(1, 16) + Fraction(3, 4) * Fraction(1, 2)


def test_a_tie_counts_once_both_features_are_fixed():
    square = {"a": (0, 1), "b": (0, 1)}
    for test, tie in ("a >= b", 1), ("a > b", 0):
        problem = fx.explain(fx.piecewise([(1, test), (0, "true")], square), [0.1, 0.1])
        values = [problem.expected(fixed) for fixed in brute.subsets("ab")]
        assert values == [Fraction(1, 2), Fraction(1, 10), Fraction(9, 10), tie]


def test_a_plane_over_many_features_follows_irwin_and_hall():
    def below(count, room):
        terms = (
            (-1) ** k * math.comb(count, k) * max(room - k, 0) ** count for k in range(count + 1)
        )
        return Fraction(sum(terms), math.factorial(count))

    model = fx.piecewise([(1, " + ".join(cube(30)) + " <= 13"), (0, "true")], cube(30))
    problem = fx.explain(model, [Fraction(1, 4)] * 30)
    assert problem.expected(["x0", "x7"]) == below(28, Fraction(25, 2))
    assert set(problem.shap().values()) == {(1 - below(30, 13)) / 30}


def test_the_greatest_of_many_features():
    names = list(cube(7))
    pieces = [(x, " and ".join(f"{x} >= {y}" for y in names)) for x in names]
    point = [Fraction(k, 9) for k in range(7)]

    def mean(fixed):
        free, top = 7 - len(fixed), max((point[names.index(x)] for x in fixed), default=0)
        return Fraction(free + top ** (free + 1), free + 1)

    assert fx.explain(fx.piecewise(pieces, cube(7)), point).shap() == brute.shapley(names, mean)


def test_fifty_features_cost_as_much_as_their_terms():
    chain = " + ".join(f"x{i}*x{i + 1} + x{i}^2" for i in range(2, 49))
    model = fx.piecewise([(f"{chain} + 1", "x0 >= x1"), (chain, "true")], cube(50))
    scores = fx.explain(model, [1] * 50).shap()
    assert scores["x10"] == 2 * Fraction(3, 8) + Fraction(2, 3)
    assert (scores["x0"], scores["x1"]) == (Fraction(3, 4), Fraction(-1, 4))


def test_many_pieces_are_a_table_of_their_cells():
    values = np.random.default_rng(0).integers(0, 9, (12, 12))
    pieces = [
        (int(v), f"x0 <= {i + 1}/12 & x1 <= {j + 1}/12") for (i, j), v in np.ndenumerate(values)
    ]
    scores = fx.explain(fx.piecewise(pieces, cube(2)), [0.3, 0.9]).shap()
    assert list(scores.values()) == list(fx.explain(fx.table(values), [3, 10]).shap().values())


def test_labels_are_scored_by_their_indicator():
    domains = {"a": (0, 1), "colour": ["red", "green", "blue"]}
    model = fx.piecewise([("stop", "colour == red"), ("slow", "a > 0.75"), ("go", "true")], domains)
    explainer = fx.Explainer(model)
    scores = explainer.explain([0.5, "blue"]).shap()
    assert (scores.target, scores.base) == ("go", Fraction(1, 2))
    assert scores == {"a": Fraction(5, 24), "colour": Fraction(7, 24)}
    np.testing.assert_allclose(
        explainer.shap_values([[0.5, "blue"], [0, "red"]]), [[5 / 24, 7 / 24], [0, 2 / 3]]
    )


def test_similarity_of_a_curved_piece_is_exact_or_says_why_not():
    domains = {"a": (0, 1), "b": (0, 1), "k": [1, 2]}
    options = {"delta": 0.25, "output": "similarity"}
    scaled = fx.explain(fx.piecewise([("k*a", "true")], domains), [0.5, 0, 1], **options)
    assert scaled.shap().base == Fraction(3, 8)
    curved = fx.explain(fx.piecewise([("a*b", "true")], domains), [0.5, 1, 1], **options)
    assert curved.expected("b") == Fraction(1, 2)
    with pytest.raises(fx.InputError, match="curved boundary"):
        curved.shap()


def test_limits_name_the_way_out(monkeypatch):
    monkeypatch.setattr(integration, "MAX_INTEGRALS", 20)
    monkeypatch.setattr(slabs, "MAX_STATES", 20)
    plane = " + ".join(cube(6)) + " <= 3"
    for condition in plane, f"{plane} and x0 + x1 >= 2*x2 + x3":
        model = fx.piecewise([("x0", condition), (0, "true")], cube(6))
        with pytest.raises(fx.LimitError, match="samples"):
            fx.explain(model, [0.3] * 6).shap()
