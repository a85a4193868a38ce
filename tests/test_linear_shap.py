"""SHAP of linear models against the definitions, and against shap."""

import itertools
import math
from fractions import Fraction

import brute
import numpy as np
import pytest
import shap
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from trained_models import encoded, mixed_data, numeric_data

import fxshap as fx
from fxshap.domains import Finite
from fxshap.models.decision import Decision
from fxshap.models.inputs import Numbers
from fxshap.models.linear import Linear
from fxshap.shapley import linear_class
from fxshap.space import Space, numbered


def check(explainer, truth, **distribution):
    problem, scores = explainer.explain(truth.instance), truth.shap(**distribution)
    assert problem.shap() == scores
    assert {type(score) for score in (*problem.shap().values(), problem.shap().base)} == {Fraction}
    assert problem.shap().base == truth.expected((), **distribution)
    assert problem.expected(truth.names[1:]) == truth.expected(truth.names[1:], **distribution)
    floats = [list(map(float, scores.values()))]
    np.testing.assert_allclose(explainer.shap_values([truth.instance]), floats, atol=1e-12)


def score_of(model, target):
    output, sign = model.decision.target(target)
    return lambda point: (
        sign * Fraction(*map(int, model.exact_sums(point)[output].as_integer_ratio()))
    )


@pytest.mark.parametrize("name", ["background", "independent"])
@pytest.mark.parametrize(("classes", "target"), [(None, None), (2, 0), (2, 1), (3, 1)])
def test_pipeline_scores_over_data(classes, target, name):
    X, y = mixed_data(classes, missing=0.3)
    estimator = encoded(LogisticRegression() if classes else Ridge()).fit(X, y)
    data, weights = X[:6].assign(city=["Bern", "Rome", None, "Oslo", "Rome", "Lyon"]), [3, 0, 1] * 2
    assert data["net pay"].isna().any()
    for given_weights in None, weights, [weight * 0.1234567890123 for weight in weights]:
        options = {"distribution": name, "target": target, "weights": given_weights}
        explainer = fx.Explainer(estimator, data=data, **options)
        model, rows = explainer.model, list(explainer.model.space.rows(data))
        shares = [Fraction(str(weight)) for weight in given_weights or [1] * 6]
        marginals = {feature: {} for feature in model.features}
        for row, share in zip(rows, shares, strict=True):
            for marginal, value in zip(marginals.values(), row, strict=True):
                marginal[value] = marginal.get(value, 0) + share / sum(shares)
        point = model.space.point(X.iloc[7])
        truth = brute.Brute(score_of(model, target), marginals, point)
        check(explainer, truth, marginals=marginals)


def test_uniform_ranges_lists_and_custom():
    X, y = numeric_data(3, None)
    domains = {"x1": (0.1, 4), "x2": [1, 2, 7], "x3": (-9, 9)}
    custom = {"x3": {0.1: Fraction(1, 3), 2.5: Fraction(2, 3)}}
    explainer = fx.Explainer(Ridge().fit(X, y), domains=domains, distribution=custom)
    truth = brute.Brute(score_of(explainer.model, None), domains, (3.0, 2, 1.0))
    check(explainer, truth, marginals=custom)


def test_floats_agree_with_shap():
    X, y = numeric_data(6, 3)
    estimator = LogisticRegression().fit(X, y)
    theirs = shap.LinearExplainer(estimator, shap.maskers.Independent(X, len(X))).shap_values(X)
    ours = fx.Explainer(estimator, data=X).shap_values(X)
    np.testing.assert_allclose(ours, theirs[np.arange(len(X)), :, estimator.predict(X)], atol=1e-12)


def test_exact_means_survive_cancellation():
    data = np.array([[1e300], [1e-300], [-1e300]])
    scores = fx.explain(finite_model([[1.0]], [0.0], None, None), [0.0], data=data).shap()
    assert scores["x1"] == -Fraction(1e-300) / 3


def test_values_that_the_model_refuses():
    X, y = numeric_data(2)
    estimator, gap = LogisticRegression().fit(X, y), [np.nan, 1.0]
    with pytest.raises(fx.InputError, match="missing"):
        fx.explain(estimator, gap, data=X).shap()
    with pytest.raises(fx.InputError, match="missing"):
        fx.Explainer(estimator, data=X).shap_values([gap])


def finite_model(slopes, intercept, classes, values=(0, 1, 2)):
    count, width = np.shape(slopes)
    domain = Finite(values, open=True) if values else fx.domains.Floats()
    space, tables = Space(numbered(count), (domain,) * count), [np.ones((1, width))] * count
    return Linear(space, [Numbers()] * count, slopes, tables, intercept, Decision(classes, width))


@given(
    st.integers(0, 10**6), st.sampled_from([None, (3, 5), (0, 1, 4)]), st.booleans(), st.booleans()
)
def test_class_and_similarity_with_ties(seed, classes, similarity, background):
    random = np.random.default_rng(seed)
    count, width = random.integers(1, 5), 3 if classes == (0, 1, 4) else 1
    numbers = random.choice([-2, -1, 0, 1, 0.5, 0.1], (count + 1, width))
    model = finite_model(numbers[1:], numbers[0], classes)
    data = random.integers(3, size=(5, count)).tolist() if background else None
    output, delta = "similarity" if similarity else "class", 0 if classes else 1.0
    explainer = fx.Explainer(model, data=data, output=output, delta=delta)
    for choices in (0, 1, 2), (0, math.nan):
        point = [choices[random.integers(len(choices))] for _ in range(count)]
        f = model.evaluate if classes or similarity else score_of(model, None)
        truth = brute.Brute(f, dict.fromkeys(model.features, (0, 1, 2)), point, delta)
        truth.payoff = (lambda out, t=truth: Fraction(t.similar(out))) if similarity else Fraction
        check(explainer, truth, background=data)


def test_class_of_a_fitted_model_on_many_features():
    X, y = numeric_data(12, levels=2)
    estimator = LogisticRegression().fit(X, y)
    domains = {name: [0, 1] for name in numbered(12)}
    table = estimator.predict(list(itertools.product([0, 1], repeat=12))).reshape((2,) * 12)
    ours = fx.explain(estimator, X[0], domains=domains, output="class").shap()
    assert ours == fx.explain(fx.table(table), X[0]).shap()


def test_class_of_a_vote_stays_small():
    model = finite_model(np.ones((101, 1)), [-50.5], (0, 1), (0, 1))
    scores = fx.explain(model, [1] * 101, output="class").shap()
    assert set(scores.values()) == {Fraction(1, 202)}


def test_few_real_features_are_exact_and_many_are_refused():
    X, y = numeric_data(3, None)
    estimator = PoissonRegressor().fit(X, np.exp(y / 4))
    explainer = fx.Explainer(estimator, data=X[:4], output="class")
    truth = brute.Brute(explainer.model.evaluate, dict.fromkeys(numbered(3)), X[9])
    check(explainer, truth, background=X[:4])
    X, y = numeric_data(30)
    estimator = LogisticRegression().fit(X, y)
    for name in ("background", "independent"):
        with pytest.raises(fx.LimitError, match=r"linear model.*output='score'.*samples"):
            fx.explain(estimator, X[0], data=X, output="class", distribution=name).shap()


def test_large_diagram_is_refused(monkeypatch):
    monkeypatch.setattr(linear_class, "MAX_EDGES", 1000)
    model = finite_model(np.random.default_rng(0).normal(size=(30, 1)), [0.0], (0, 1))
    with pytest.raises(fx.LimitError, match="samples"):
        fx.explain(model, [1] * 30, output="class").shap()
