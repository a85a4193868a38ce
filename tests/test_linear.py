"""Explanations of linear models against brute force over scikit-learn's own predict."""

import itertools
import math
from fractions import Fraction

import contract
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from trained_models import encoded, library_predict, mixed_data, numeric_data, truth

import fxshap as fx
from fxshap.domains import Finite
from fxshap.masks import members
from fxshap.oracles.linear import knapsack
from fxshap.readers.fitted import read
from fxshap.values import is_number

pytestmark = pytest.mark.filterwarnings("ignore")

LIKE = np.zeros((1, 4))
ORACLES = ("auto", "smt")
small = st.integers(-3, 3)


def by_hand(weights, intercept, regressor=False):
    """Small whole coefficients add exactly in any order, and tie often."""
    estimator = LinearRegression() if regressor else LogisticRegression()
    estimator.coef_, estimator.intercept_ = np.array(weights, float), np.array(intercept, float)
    estimator.n_features_in_ = len(weights[0])
    if not regressor:
        estimator.classes_ = np.arange(max(2, len(weights)))
    return estimator


@st.composite
def problems(draw):
    outputs, regressor = draw(st.sampled_from([(1, False), (3, False), (1, True)]))
    weights = [draw(st.lists(small, min_size=4, max_size=4)) for _ in range(outputs)]
    estimator = by_hand(weights, [draw(small) for _ in range(outputs)], regressor)
    options = st.sampled_from([[0, 1], [-1, 0, 2], (-1, 1), (0, 3), (0, 0)])
    domains = {f"x{number}": draw(options) for number in range(1, 5)}
    row = [draw(st.sampled_from([0, *domain])) for domain in domains.values()]
    return (
        estimator,
        row,
        {"domains": domains, "delta": draw(st.integers(0, 5)) if regressor else None},
    )


@given(problems())
def test_bounded_domains_and_exact_ties(case):
    estimator, row, options = case
    for oracle in ORACLES:
        problem = fx.explain(estimator, row, oracle=oracle, **options)
        known = truth(estimator, problem, LIKE, options["delta"] or 0)
        contract.check_logic(problem, known)
    contract.check_verify(problem, known)


def distance(first, second, norm):
    gaps = [
        abs(a - b) if is_number(a) and is_number(b) else float(a is not b and a != b)
        for a, b in zip(first, second, strict=True)
    ]
    return np.linalg.norm(gaps, norm)


def check_closest(problem, known, norm):
    """No point of the grid is closer, and shortening any slide loses the change."""
    found = problem.adversarial(norm)
    if not known.cxps:
        assert found is None
        return
    point = tuple(found.point.values())
    assert not known.similar(known.f(point))
    actual = distance(point, known.instance, norm)
    assert actual - found.tolerance - 1e-12 <= found.distance <= actual + 1e-12
    assert found.tolerance < 1e-6
    on_grid = min(distance(other, known.instance, norm) for other in known.adversarial_points)
    assert found.distance <= on_grid + 1e-12


def check_widened(problem, known):
    """The rule holds at its corners, and no listed value or step past an end can be added."""
    regions, axes, beyond = problem.widen().regions or {}, dict(known.domains), []
    for name, region in regions.items():
        if isinstance(region, Finite):
            axes[name] = list(region.values)
            beyond += [(name, v) for v in known.domains[name] if v == v and v not in region.values]
        else:
            numbers = [value for value in known.domains[name] if value == value]
            axes[name] = [region.low, region.high] + [math.nan] * region.missing
            steps = (region.low - 1e-6, region.high + 1e-6)
            beyond += [(name, step) for step in steps if min(numbers) <= step <= max(numbers)]

    def holds(axes):
        return all(known.similar(known.f(point)) for point in itertools.product(*axes.values()))

    assert problem.space.is_boolean or holds(axes)
    assert not any(holds(axes | {name: [value]}) for name, value in beyond)


@given(problems())
def test_closest_points_and_widened_rules(case):
    estimator, row, options = case
    problem = fx.explain(estimator, row, **options)
    known = truth(estimator, problem, LIKE, options["delta"] or 0)
    for norm in (1, 2, math.inf):
        check_closest(problem, known, norm)
    check_widened(problem, known)


@pytest.mark.parametrize(
    ("norm", "free", "boxed"),
    [(1, 3, 11 / 3), (2, 12 / 5, (1 + 64 / 9) ** 0.5), (math.inf, 12 / 7, 8 / 3)],
)
def test_distances_to_a_plane(norm, free, boxed):
    estimator = by_hand([[3, 4]], [-12])
    assert fx.explain(estimator, (0, 0)).adversarial(norm).distance == pytest.approx(free)
    problem = fx.explain(estimator, (0, 0), domains={"x2": (0, 1)})
    assert problem.adversarial(norm).distance == pytest.approx(boxed)


@pytest.mark.parametrize(
    ("final", "classes"),
    [
        (LogisticRegression(), 2),
        (LogisticRegression(), 3),
        (Ridge(), None),
        (PoissonRegressor(), None),
    ],
)
def test_pipelines_with_gaps_and_unseen_labels(final, classes):
    X, y = mixed_data(classes, missing=0.1)
    pipeline, delta = encoded(final).fit(X, abs(y)), None if classes else 1.5
    options = {"data": X, "domains": {"net pay": (0, 6000), "age": (18, 70)}, "delta": delta}
    for row in [X.iloc[0], (None, "Graz", 30, True), (5000, None, 60, False)]:
        for oracle in ORACLES:
            problem = fx.explain(pipeline, row, oracle=oracle, **options)
            known = truth(pipeline, problem, X, delta or 0)
            known.prediction = pytest.approx(known.prediction) if delta else known.prediction
            assert problem.prediction == known.prediction
            known.prediction = problem.prediction
            contract.check_logic(problem, known)
        check_widened(problem, known)
        for norm in (1, 2, math.inf):
            check_closest(problem, known, norm)


@pytest.mark.parametrize("oracle", ORACLES)
@pytest.mark.parametrize("classes", [2, 3])
def test_unbounded_features_are_each_a_cxp(classes, oracle):
    X, y = numeric_data(classes=classes)
    estimator = LogisticRegression().fit(X, y)
    estimator.coef_[:, 1], estimator.coef_[:, 2] = 0, estimator.coef_[:, 2] * 1e-9
    for row in X[:5]:
        problem = fx.explain(estimator, row, oracle=oracle)
        assert problem.axp() == problem.relevant() == {"x1", "x3", "x4"}
        for cxp in problem.cxps():
            assert library_predict(estimator, [list(cxp.witness.values())], X) == [cxp.outcome]
            assert cxp.outcome != problem.prediction


def test_a_witness_is_short_and_near():
    problem = fx.explain(by_hand([[3, 0]], [-1]), (0, 7))
    assert str(problem.cxp()) == "CHANGE x1 from 0 to 0.34 TO GET 1 instead of 0"


def test_sums_are_exact_and_rounded_once(tmp_path):
    X, y = numeric_data(30, None)
    estimator = Ridge().fit(X, y)
    X[0], X[1] = X[0] * 1e300, X[1] * 1e-310
    exact = [
        sum(
            (Fraction(w) * Fraction(x) for w, x in zip(estimator.coef_, row, strict=True)),
            Fraction(estimator.intercept_),
        )
        for row in X
    ]
    assert read(estimator).predict(X).tolist() == list(map(float, exact))
    X, y = mixed_data(3, missing=0.1)
    contract.check_model(read(encoded(LogisticRegression()).fit(X, y), X), X, tmp_path)


def test_contributions_add_up_to_the_margin():
    X, y = mixed_data(3, missing=0.1)
    pipeline = encoded(LogisticRegression()).fit(X, y)
    model = read(pipeline, X)
    totals = model.contributions(model.space.rows(X)).sum(axis=1) + model.intercept
    assert totals == pytest.approx(pipeline.decision_function(X))


@given(st.data(), st.integers(1, 3))
def test_knapsacks(data, count):
    numbers = st.lists(st.integers(0, 9), min_size=7, max_size=7)
    costs, tables = data.draw(numbers), [data.draw(numbers) for _ in range(count)]
    rows = [knapsack.Row(gains, data.draw(st.integers(0, sum(gains)))) for gains in tables]
    filled = [[sum(g[f] for f in members(s)) >= need for g, need in rows] for s in range(128)]

    def cost(features):
        return sum(costs[feature] for feature in members(features))

    found = knapsack.cheapest_cover(rows, costs, math.inf)
    assert all(filled[found])
    assert cost(found) == min(cost(s) for s in range(128) if all(filled[s]))
    tipping = [
        f for f in range(7) if any(any(filled[s | 1 << f]) > any(filled[s]) for s in range(128))
    ]
    assert members(knapsack.relevant(rows, range(7), math.inf)) == tipping


def test_many_features():
    """A search over sets would not finish here."""
    weights = np.random.default_rng(0).integers(1, 1000, 300)
    domains = {f"x{number}": (0, 1) for number in range(1, 301)}
    problem = fx.explain(by_hand([weights], [-50_000]), [0] * 300, domains=domains, timeout=30)
    totals = np.sort(weights)[::-1].cumsum()
    assert len(problem.smallest_cxp()) == 1 + (totals <= 50_000).sum()
    assert len(problem.smallest_axp()) == 1 + (totals[-1] - totals > 50_000).sum()
    assert len(problem.relevant()) == 300
    assert f"x{weights.argmin() + 1}" in problem.axp_with(f"x{weights.argmin() + 1}")


@settings(max_examples=15)
@given(problems())
def test_the_circuit_of_finite_domains(case):
    estimator, row, options = case
    domains = {name: sorted({0, *domain}) for name, domain in options["domains"].items()}
    problem = fx.explain(estimator, row, oracle="sat", domains=domains, delta=options["delta"])
    contract.check_logic(problem, truth(estimator, problem, LIKE, options["delta"] or 0))


def test_the_circuit_of_fitted_weights():
    X, y = numeric_data(levels=2)
    estimator, domains = LogisticRegression().fit(X, y), {f"x{n}": [0, 1] for n in range(1, 5)}
    problem = fx.explain(estimator, X[0], oracle="sat", domains=domains)
    contract.check_logic(problem, truth(estimator, problem, X))


def test_constraints():
    estimator, domains = by_hand([[1, 2, -1, 1]], [-1]), {f"x{n}": [0, 1, 2] for n in range(1, 5)}
    problem = fx.explain(estimator, (2, 1, 0, 0), domains=domains, constraints="x3 <= x1")
    contract.check_logic(problem, truth(estimator, problem, LIKE, allowed=lambda p: p[2] <= p[0]))
