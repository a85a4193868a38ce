"""SHAP of tree ensembles against the definitions, and against shap and XGBoost."""

from fractions import Fraction

import brute
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fxshap as fx
from fxshap.domains import Finite, Floats
from fxshap.models.cells import Cells
from fxshap.models.decision import Decision
from fxshap.models.ensemble import Ensemble
from fxshap.models.inputs import Labels, Numbers
from fxshap.models.trees import Trees
from fxshap.space import Space

NUMBERS, LABELS = [0.0, 1.0, 2.0, 3.0, np.nan], ["a", "b", "c", "new", np.nan]


def random_ensemble(random, features, classes):
    """Repeated features, sets, dead leaves, empty covers, and values of very different sizes."""
    labelled = random.random(features) < 0.3
    inputs = [Labels(("a", "b", "c")) if label else Numbers() for label in labelled]
    domains = [Finite(("a", "b", "c"), True) if label else Floats() for label in labelled]
    space = Space(tuple(f"f{i}" for i in range(features)), tuple(domains))
    cells = Cells(space, inputs, [np.arange(0.5, 0 if label else 3) for label in labelled])
    roots, left = [], []
    for _ in range(random.integers(1, 5)):
        roots.append(len(left))
        end = len(left) + 1
        while len(left) < end:
            splits = end - roots[-1] < 24 and random.random() < 0.75
            left.append(end if splits else -1)
            end += 2 * splits
    left, size = np.array(left), len(left)
    feature = np.where(left >= 0, random.integers(features, size=size), -1)
    by_set = (left >= 0) & (labelled[feature] | (random.random(size) < 0.1))
    sets, set_at = random.random(20) < 0.5, np.where(by_set, random.integers(16, size=size), -1)
    width = 1 if classes == 2 else classes
    columns = random.choice([1, width])
    values = random.choice([0, 1, -0.1, 1e-30, 2.7, 1 / 3], (size, columns)) * (left < 0)[:, None]
    trees = Trees(
        roots,
        random.integers(width - columns + 1, size=len(roots)),
        feature,
        left,
        left + (left >= 0),
        random.integers(-1, 4, size),
        np.where(by_set, sets[set_at + 4], random.random(size) < 0.5),
        set_at,
        sets,
        np.zeros(size),
        values,
    )
    trees.cover[:] = random.choice([0, 1, 2, 0.3], size)
    for node in np.flatnonzero(left >= 0)[::-1]:
        trees.cover[node] = trees.cover[left[node]] + trees.cover[left[node] + 1]
    decision = Decision(tuple(range(classes)), width, divisor=int(random.integers(1, 4)))
    choices = [LABELS if label else NUMBERS for label in labelled]
    return Ensemble(cells, trees, random.normal(size=width), decision), choices


def exact_score(model, target, point, fixed=None):
    """The score in rationals. Features that are not `fixed` follow the covers."""
    trees, cells = model.trees, model.cells.of_point(tuple(point))
    output, sign = model.decision.target(target)

    def value(node, column):
        feature, left = trees.feature[node], trees.left[node]
        if feature < 0:
            return Fraction(trees.values[node, column])
        if fixed is not None and model.features[feature] not in fixed:
            cover = Fraction(trees.cover[node])
            return sum(
                value(child, column)
                * (Fraction(trees.cover[child]) / cover if cover else Fraction(1, 2))
                for child in (left, left + 1)
            )
        if trees.set_at[node] >= 0:
            goes_left = trees.sets[trees.set_at[node] + cells[feature]]
        elif cells[feature] == model.cells.counts[feature] - 1:
            goes_left = trees.missing_left[node]
        else:
            goes_left = cells[feature] <= trees.cut[node]
        return value(left + (not goes_left), column)

    total = Fraction(model.base[output]) + sum(
        value(root, output - first)
        for root, first in zip(trees.roots, trees.output, strict=True)
        if 0 <= output - first < trees.values.shape[1]
    )
    return sign * total / model.decision.divisor


def check_game(explainer, points, game):
    """`game(point, fixed)` is the definition. The first point is checked exactly."""
    problem, names = explainer.explain(points[0]), explainer.features
    scores = problem.shap()
    assert scores == brute.shapley(names, lambda fixed: game(points[0], fixed))
    assert {type(x.numerator) for x in (*scores.values(), scores.base)} == {int}
    assert scores.exact
    assert scores.base == game(points[0], ())
    for fixed in (), names[:1], names[1:], names:
        assert problem.expected(fixed) == game(points[0], fixed)
    exact = [list(map(float, explainer.explain(point).shap().values())) for point in points]
    np.testing.assert_allclose(explainer.shap_values(points), exact, rtol=0, atol=1e-13)
    np.testing.assert_allclose(explainer.shap_values(points[:1]), exact[:1], rtol=0, atol=1e-13)


@st.composite
def cases(draw):
    """A model, a target, a source of points, and the generator behind it."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    model, choices = random_ensemble(random, draw(st.integers(1, 4)), draw(st.integers(2, 3)))

    def points(count):
        return [tuple(values[random.integers(5)] for values in choices) for _ in range(count)]

    return model, int(random.choice(model.classes)), points, random


def random_weights(random, count):
    if random.random() < 0.5:
        return None, [Fraction(1, count)] * count
    weights = [1, *random.choice([0, 2, 0.1234567890123, 1e-25], count - 1).tolist()]
    exact = [Fraction(str(weight)) for weight in weights]
    return weights, [weight / sum(exact) for weight in exact]


def under_marginals(model, target, marginals):
    def game(point, fixed):
        domains = dict.fromkeys(model.features, (None,))
        truth = brute.Brute(lambda p: exact_score(model, target, p), domains, point)
        return truth.expected(fixed, marginals)

    return game


@pytest.fixture(autouse=True)
def short_slices(monkeypatch):
    """A slice of work may end anywhere in a tree."""
    monkeypatch.setattr("fxshap.deadline.ITEMS_PER_SLICE", 7)


@given(cases())
def test_path(case):
    model, target, points, _ = case
    explainer = fx.Explainer(model, target=target)
    check_game(explainer, points(20), lambda point, fixed: exact_score(model, target, point, fixed))


@given(cases())
def test_background(case):
    model, target, points, random = case
    data = points(random.integers(1, 9))
    weights, chances = random_weights(random, len(data))

    def game(point, fixed):
        keeps = [name in fixed for name in model.features]
        return sum(
            chance
            * exact_score(
                model, target, [(b, v)[k] for b, v, k in zip(row, point, keeps, strict=True)]
            )
            for row, chance in zip(data, chances, strict=True)
        )

    check_game(fx.Explainer(model, target=target, data=data, weights=weights), points(20), game)


@given(cases())
def test_independent(case):
    model, target, points, random = case
    data = points(random.integers(1, 5))
    weights, chances = random_weights(random, len(data))
    marginals = {name: {} for name in model.features}
    for row, chance in zip(data, chances, strict=True):
        for marginal, value in zip(marginals.values(), row, strict=True):
            marginal[value] = marginal.get(value, 0) + chance
    options = {"data": data, "weights": weights, "distribution": "independent"}
    explainer = fx.Explainer(model, target=target, **options)
    check_game(explainer, points(5), under_marginals(model, target, marginals))


@given(cases())
def test_uniform_and_custom(case):
    model, target, _, random = case
    third, ranges = Fraction(1, 3), {}
    ranges[0, 2] = {0.0: Fraction(1, 4), 1.0: Fraction(1, 2), 2.0: Fraction(1, 4)}
    ranges[1, 1] = {1.0: 1}
    ranges[0.5, 8] = {1.0: Fraction(2, 15), 2.0: Fraction(2, 15), 3.0: Fraction(11, 15)}
    domains, marginals, custom = {}, {}, {}
    for name, domain in zip(model.features, model.space.domains, strict=True):
        if isinstance(domain, Finite):
            marginals[name] = dict.fromkeys("abc", third)
        else:
            domains[name] = list(ranges)[random.integers(3)]
            marginals[name] = ranges[domains[name]]
    point = [next(iter(marginal)) for marginal in marginals.values()]
    if random.random() < 0.5:
        custom["f0"] = marginals["f0"] = {point[0]: third, np.nan: 2 * third}
    options = {"domains": domains, "distribution": custom or "uniform"}
    explainer = fx.Explainer(model, target=target, **options)
    check_game(explainer, [point], under_marginals(model, target, marginals))
