"""The branch and bound, against brute force over every cell of random ensembles."""

import itertools
import math

import contract
import numpy as np
import pytest
from brute import Brute, same
from pivot_searches import EXHAUSTIVE, only
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeClassifier
from trained_models import numeric_data
from xgboost import XGBClassifier

import fxshap as fx

LEVELS = [0.0, 1.0, 2.0, 3.0]
ESTIMATORS = {
    "tree": lambda: DecisionTreeClassifier(random_state=0),
    "pure forest with ties": lambda: RandomForestClassifier(6, random_state=0),
    "shallow forest": lambda: RandomForestClassifier(15, max_depth=3, random_state=0),
    "booster": lambda: XGBClassifier(n_estimators=12, max_depth=3, n_jobs=1),
    "categorical": lambda: HistGradientBoostingClassifier(
        max_iter=8, min_samples_leaf=3, learning_rate=0.5, categorical_features=[0, 2]
    ),
    "regressor": lambda: RandomForestRegressor(4, random_state=0),
}


def cases(kind, seed, rows=4, **options):
    """Problems with their truth: the estimator's own predict at every point of the grid."""
    missing = seed % 2 * 0.1
    X, y = numeric_data(5, 2 + seed % 3 // 2 * 2, 120, seed, missing, len(LEVELS))
    estimator = ESTIMATORS[kind]().fit(X, y)
    domains = {f"x{i}": LEVELS + [math.nan] * bool(missing) for i in range(1, 6)}
    points = list(itertools.product(*domains.values()))
    outputs = dict(zip(points, estimator.predict(np.array(points)).tolist(), strict=True))
    delta = seed % 3 / 4 if kind == "regressor" else 0
    explainer = fx.Explainer(estimator, domains=domains, delta=delta, **options)
    for number in np.random.default_rng(seed).choice(len(points), rows):
        truth = Brute(outputs.__getitem__, domains, points[number], delta)
        yield explainer, truth


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("seed", range(6))
def test_every_logical_query(kind, seed):
    for explainer, truth in cases(kind, seed):
        contract.check_logic(explainer.explain(truth.instance), truth)


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if kind != "tree"])
@pytest.mark.parametrize("seed", range(6))
def test_each_pivot_search_alone_decides_relevancy(kind, seed):
    for explainer, truth in cases(kind, seed, rows=8):
        for search in EXHAUSTIVE:
            with only(search):
                assert explainer.explain(truth.instance).relevant() == truth.relevant, search


@pytest.mark.parametrize("kind", ["shallow forest", "booster", "categorical"])
@pytest.mark.parametrize("seed", range(3))
def test_annealing_alone_finds_the_relevant_features(kind, seed):
    for explainer, truth in cases(kind, seed):
        with only("annealing"):
            assert explainer.explain(truth.instance).relevant() == truth.relevant


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("seed", range(4))
def test_closest_adversarial_examples(kind, seed):
    for explainer, truth in cases(kind, seed):
        problem = explainer.explain(truth.instance)
        for norm, fixed in itertools.product([1, 2, math.inf], [(), ("x1", "x4")]):
            points = [p for p in truth.adversarial_points if not truth.changed(p) & set(fixed)]
            found = problem.adversarial(norm, fixed)
            assert (found is None) == (not points)
            if points:
                point = tuple(found.point.values())
                least = min(distance(p, truth.instance, norm) for p in points)
                assert point in points
                assert (
                    found.distance == pytest.approx(least) == distance(point, truth.instance, norm)
                )


def distance(point, instance, norm):
    pairs = zip(point, instance, strict=True)
    gaps = [0 if same(a, b) else 1 if a != a or b != b else abs(a - b) for a, b in pairs]
    return np.linalg.norm(gaps, norm)


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("seed", range(4))
def test_widened_rules_hold_and_cannot_grow(kind, seed):
    for explainer, truth in cases(kind, seed):
        rule = explainer.explain(truth.instance).widen()
        box = {name: set(region.values) for name, region in (rule.regions or {}).items()}
        outside = [
            [
                name
                for name, value in zip(truth.names, point, strict=True)
                if name in box and value not in box[name]
            ]
            for point in truth.adversarial_points
        ]
        assert all(outside)
        blocked = {
            (names[0], point[truth.names.index(names[0])])
            for names, point in zip(outside, truth.adversarial_points, strict=True)
            if len(names) == 1
        }
        assert blocked == {
            (name, v) for name in box for v in truth.domains[name] if v not in box[name]
        }


def test_widened_real_intervals_end_at_the_thresholds():
    X, y = numeric_data(3)
    forest = RandomForestClassifier(8, max_depth=3, random_state=0).fit(X, y)
    explainer = fx.Explainer(forest)
    for row in X[:5]:
        problem = explainer.explain(row)
        ranges = {name: (r.low, r.high) for name, r in problem.widen().regions.items()}
        inside = fx.explain(forest, row, domains=ranges)
        assert inside.cxp() is None
        for name, (low, high) in ranges.items():
            for wider in (np.nextafter(low, -np.inf), high), (low, np.nextafter(high, np.inf)):
                if wider != (low, high) and abs(wider[0]) != np.finfo(float).max != wider[1]:
                    cxp = fx.explain(forest, row, domains=ranges | {name: wider}).cxp()
                    assert forest.predict([list(cxp.witness.values())]) != problem.prediction


RULES = {
    "x1 <= x2": lambda x: x[0] <= x[1],
    "x1 >= 2 -> x3 in {0, 1}": lambda x: not x[0] >= 2 or x[2] in (0, 1),
    "x2 + x4 + x5 <= 5 & x1 != x4": lambda x: x[1] + x[3] + x[4] <= 5 and x[0] != x[3],
}


@pytest.mark.parametrize("kind", ["tree", "shallow forest", "booster"])
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", [0, 1])
def test_constraints_on_listed_values(kind, rule, seed):
    for explainer, truth in cases(kind, seed, constraints=rule):
        truth.allowed = RULES[rule]
        if truth.allowed(truth.instance):
            contract.check_logic(explainer.explain(truth.instance), truth)


@pytest.mark.parametrize("rule", ["x1 <= x2", "x1 > 0.1 -> x3 <= 0.3", "x1 + x2 + x3 <= 1.5"])
def test_constraints_on_real_features_agree_with_smt(rule):
    X, y = numeric_data(4)
    forest = RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, y)
    ours, z3s = (fx.Explainer(forest, constraints=rule, oracle=name) for name in ("auto", "smt"))
    rows = [
        row
        for row in [(0.1, 0.1, 0.3, 0.0), *X[:12]]
        if ours.engines.constraints.evaluate(tuple(row))
    ]
    for row in rows:
        problem = ours.explain(row)
        assert set(problem.cxps()) == set(z3s.explain(row).cxps())
        for cxp in problem.cxps():
            witness = tuple(cxp.witness.values())
            assert ours.engines.constraints.evaluate(witness)
            assert forest.predict([witness]) != problem.prediction
    assert len(rows) > 3


@pytest.mark.parametrize("seed", range(6))
def test_deeper_searches_on_a_larger_grid(seed):
    """Here the search has to branch and to change its rate, which the small grids seldom need."""
    random, levels = np.random.default_rng(seed), np.arange(6.0)
    X = random.choice(levels, (600, 6))
    y = (X @ random.normal(size=6) + np.sin(X[:, 0] * X[:, 1]) * 2) // 6 % (2 + seed % 3 // 2)
    forest = RandomForestClassifier(30, max_depth=6, random_state=0)
    fitted = (forest if seed % 2 else XGBClassifier(n_estimators=30, max_depth=4)).fit(X, y)
    grid = np.array(list(itertools.product(levels, repeat=6)))
    names, outputs = [f"x{i}" for i in range(1, 7)], fitted.predict(grid)
    explainer = fx.Explainer(fitted, domains=dict.fromkeys(names, levels.tolist()))
    for number in random.choice(len(grid), 10):
        problem, gaps = (
            explainer.explain(grid[number]),
            grid[outputs != outputs[number]] - grid[number],
        )
        changes = {
            frozenset(itertools.compress(names, row)) for row in np.unique(gaps != 0, axis=0)
        }
        cxps = {change for change in changes if not any(other < change for other in changes)}
        costs = dict(zip(names, random.integers(9, size=6).tolist(), strict=True))
        assert sum(map(costs.get, problem.smallest_cxp(costs))) == min(
            sum(map(costs.get, c)) for c in cxps
        )
        for norm in 1, 2:
            least = np.linalg.norm(gaps, norm, axis=1).min()
            assert problem.adversarial(norm).distance == pytest.approx(least)
        for search in "probing", "branching":
            with only(search):
                assert explainer.explain(grid[number]).relevant() == frozenset().union(*cxps)
        assert set(problem.cxps()) == cxps
