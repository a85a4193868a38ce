"""The conditional and gaussian games, black boxes and estimates, against their definitions."""

import itertools
import random
from fractions import Fraction

import brute
import contract
import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from trained_models import encoded, mixed_data

import fxshap as fx


def conditional_value(f, names, instance, rows, weights):
    def value(fixed):
        matches = [
            (Fraction(weight), Fraction(f(row)))
            for row, weight in zip(rows, weights, strict=True)
            if weight
            and all(brute.same(row[i], instance[i]) for i, n in enumerate(names) if n in fixed)
        ]
        if not matches:
            return Fraction(f(instance))
        return sum(w * paid for w, paid in matches) / sum(w for w, _ in matches)

    return value


def assert_near(scores, truth, bias=1e-9):
    assert not scores.exact
    for name, value in truth.items():
        assert abs(scores[name] - value) <= 4 * scores.error[name] + bias


def assert_efficient(scores, output):
    assert sum(scores.values()) + scores.base == pytest.approx(output, abs=1e-7)


@st.composite
def discrete_cases(draw):
    generator = random.Random(draw(st.integers(0, 10**6)))
    shape = [generator.randint(2, 3) for _ in range(draw(st.integers(1, 4)))]
    points = list(itertools.product(*map(range, shape)))
    table = np.reshape([generator.randint(-3, 3) for _ in points], shape)
    rows = generator.choices(points, k=generator.randint(1, 12))
    weights = [1, *(generator.choice([0, 1, 5, 10**20]) for _ in rows[1:])]
    return table, generator.choice(points), rows, draw(st.sampled_from([None, weights]))


@given(discrete_cases())
def test_conditional_is_its_definition(case):
    table, instance, rows, weights = case
    model = fx.table(table)
    explainer = fx.Explainer(model, data=rows, weights=weights, distribution="conditional")
    value = conditional_value(
        lambda x: int(table[x]), model.features, instance, rows, weights or [1] * len(rows)
    )
    problem, truth = explainer.explain(instance), brute.shapley(model.features, value)
    scores = problem.shap()
    assert scores == truth
    assert scores.exact
    assert {(type(s), type(s.numerator)) for s in scores.values()} == {(Fraction, int)}
    assert sum(scores.values()) + scores.base == table[instance]
    assert all(problem.expected(s) == value(s) for s in brute.subsets(model.features))
    np.testing.assert_allclose(
        explainer.shap_values(instance)[0], np.array([*truth.values()], float), atol=1e-12
    )


def test_conditional_matches_missing_values_of_a_trained_model():
    generator = np.random.default_rng(0)
    X = generator.choice([0, 1, np.nan], (60, 3))
    forest = RandomForestClassifier(4, random_state=0).fit(X, generator.integers(2, size=60))
    instance, rows = (np.nan, 1.0, 0.0), list(map(tuple, X))
    paid = dict(zip(rows, forest.predict_proba(X)[:, 1], strict=True))
    value = conditional_value(
        lambda x: paid.get(x, forest.predict_proba([instance])[0, 1]),
        ["x1", "x2", "x3"],
        instance,
        rows,
        [1] * 60,
    )
    scores = fx.explain(forest, instance, data=X, distribution="conditional").shap()
    assert scores == brute.shapley(["x1", "x2", "x3"], value)


@pytest.mark.parametrize("distribution", ["uniform", "background", "independent", "conditional"])
def test_estimates_lie_within_their_errors(distribution):
    generator = np.random.default_rng(1)
    table, rows = generator.integers(9, size=(3, 3, 3, 3)), generator.integers(3, size=(40, 4))
    options = {"data": rows, "weights": np.arange(40), "distribution": distribution}
    exact = fx.explain(fx.table(table), rows[5], **options)
    one, same, other = (
        fx.explain(fx.table(table), rows[5], samples=3000, seed=seed, **options)
        for seed in (0, 0, 1)
    )
    assert_near(one.shap(), exact.shap())
    assert_efficient(one.shap(), exact.prediction)
    assert 0 < max(one.shap().error.values()) < 0.1
    assert one.shap() == same.shap() != other.shap()
    assert one.expected(["x2", "x4"]) == pytest.approx(exact.expected(["x2", "x4"]), abs=0.2)


def correlated(rows, seed=0):
    mixing = [[1, 0.8, 0.3], [0, 0.6, -0.5], [0, 0, 0.7]]
    return np.random.default_rng(seed).normal(size=(rows, 3)) @ mixing * [1, 10, 0.1] + [1, 2, 3]


def normal_value(X, instance, of_moments):
    """By the textbook's formulas, with the pseudo-inverse of the correlations."""
    means, spreads = X.mean(axis=0), np.where(X.std(axis=0) > 1e-12, X.std(axis=0), 1)
    correlation = np.cov((X / spreads).T, bias=True).round(14)

    def value(fixed):
        s = [int(name[1:]) - 1 for name in fixed]
        gain = correlation[:, s] @ np.linalg.pinv(correlation[s][:, s], 1e-10)
        centre = means + spreads * (gain @ ((instance - means) / spreads)[s])
        covariance = (correlation - gain @ correlation[s]) * np.outer(spreads, spreads)
        centre[s] = instance[s]
        return of_moments(centre, covariance)

    return value


def test_gaussian_linear_is_exact():
    X = correlated(12)
    fitted = LogisticRegression().fit(X, X[:, 0] > 1)
    data, own = (sympy.Matrix(a).applyfunc(sympy.Rational) for a in (X, X[0] + 1))
    means = (sympy.ones(1, 12) * data).T / 12
    covariance = data.T * data / 12 - means * means.T

    def value(fixed):
        s = [int(name[1:]) - 1 for name in fixed]
        x = means + covariance[:, s] * covariance[s, s].inv() * (own - means)[s, :] if s else means
        terms = zip([*fitted.coef_[0], *fitted.intercept_], [*x, sympy.S.One], strict=True)
        return sum(Fraction(w) * Fraction(int(v.p), int(v.q)) for w, v in terms)

    explainer = fx.Explainer(fitted, data=X, distribution="gaussian")
    problem = explainer.explain(X[0] + 1)
    assert problem.shap() == brute.shapley(explainer.features, value)
    assert problem.shap().exact
    assert problem.expected("x2") == value({"x2"})
    floats = np.array([*problem.shap().values()], float)
    np.testing.assert_allclose(explainer.shap_values(X[:1] + 1)[0], floats, atol=1e-10)


@pytest.mark.parametrize("shift", [0, 0.5])
@pytest.mark.parametrize("samples", [None, 500])
def test_gaussian_with_singular_covariance(shift, samples):
    X = correlated(50)
    X = np.column_stack([X, 0.1 * X[:, 0] - X[:, 2], np.full(50, 0.3)])
    fitted, instance = LinearRegression().fit(X, X[:, 0]), X[3] + shift
    fitted.coef_ = np.array([1.0, -0.2, 3, 2, 1])
    scores = fx.explain(fitted, instance, data=X, distribution="gaussian", samples=samples).shap()
    value = normal_value(X, instance, lambda centre, _: fitted.predict([centre])[0])
    assert_near(scores, brute.shapley(list(scores), value), 1e-6)
    assert_efficient(scores, fitted.predict([instance])[0])
    assert samples or max(scores.error.values()) < 1e-3


def product(table):
    return table[:, 0] * table[:, 1] + 10 * table[:, 2]


def mean_product(centre, covariance):
    return product(centre[None])[0] + covariance[0, 1]


def test_gaussian_sampled():
    X = correlated(200)
    scores = fx.explain(product, X[0], data=X, distribution="gaussian", samples=4000).shap()
    assert_near(scores, brute.shapley(list(scores), normal_value(X, X[0], mean_product)))
    assert_efficient(scores, product(X[:1])[0])
    assert max(scores.error.values()) < 0.3


@pytest.mark.parametrize("samples", [None, 100])
def test_distance_weighting_finds_the_true_conditionals(samples):
    X = correlated(20_000)
    instance = np.array([1.5, 4.0, 3.0])
    scores = fx.explain(product, instance, data=X, distribution="conditional", samples=samples)
    truth = brute.shapley(list(scores.shap()), normal_value(X, instance, mean_product))
    marginal = fx.explain(product, instance, data=X[:500]).shap()
    assert_near(scores.shap(), truth, 0.03)
    assert_efficient(scores.shap(), product(instance[None])[0])
    assert max(abs(marginal[name] - truth[name]) for name in truth) > 1
    assert samples or max(scores.shap().error.values()) < 0.15


def test_distance_weighting_is_its_definition():
    X = correlated(3000)[:, :2]
    weights = np.exp(-(((X[:, 0] - 1) / X[:, 0].std() / 0.1) ** 2) / 2)
    problem = fx.explain(lambda t: t[:, 0] * t[:, 1], [1, 5], data=X, distribution="conditional")
    assert problem.expected("x1") == pytest.approx(weights @ X[:, 1] / weights.sum(), abs=0.005)


def test_distance_weighting_with_labels_gaps_and_an_outlier():
    X, y = mixed_data(missing=0.1)
    fitted = encoded(LogisticRegression()).fit(X, y)
    for row in X.iloc[:1], X.iloc[:1].assign(city="Graz"), X.iloc[:1].assign(age=900):
        scores = fx.explain(fitted, row, data=X, distribution="conditional").shap()
        assert_efficient(scores, fitted.decision_function(row)[0])
        assert min(scores.error.values()) > 0


def test_gaussian_refuses_what_is_not_real():
    with pytest.raises(fx.InputError, match="'a' takes only listed values"):
        fx.explain(fx.formula("a & b"), [1, 1], data=[[0, 1]], distribution="gaussian").shap()
    with pytest.raises(fx.InputError, match="'x2' has a missing value"):
        fx.explain(product, [1, np.nan, 1], data=correlated(9), distribution="gaussian").shap()


def test_black_box_is_exact():
    X = correlated(7) * [1e-30, 1, 1e20]
    domains = dict.fromkeys(["x1", "x2", "x3"], ())
    truth = brute.Brute(lambda x: product(np.array([x]))[0], domains, X[0])
    problem = fx.explain(product, X[0], data=X)
    assert problem.shap() == truth.shap(background=X.tolist())
    assert problem.expected("x2") == truth.expected(["x2"], background=X.tolist())
    marginals = {name: dict.fromkeys(X[:, i], Fraction(1, 7)) for i, name in enumerate(domains)}
    independent = fx.explain(product, X[0], data=X, distribution="independent")
    assert independent.shap() == truth.shap(marginals=marginals)


@pytest.mark.parametrize(
    ("method", "classes"), [("predict", 2), ("predict_proba", 2), ("predict_proba", 3)]
)
def test_black_box_gets_the_kind_of_table_it_was_fitted_on(method, classes):
    X, y = mixed_data(classes, missing=0.1)
    fitted = encoded(RandomForestClassifier(3, random_state=0)).fit(X, np.array([*"abc"])[y])
    scores = fx.explain(getattr(fitted, method), X.iloc[30], data=X[:9]).shap()
    column = fitted.classes_.tolist().index(scores.target)

    def paid(table):
        if method == "predict":
            return fitted.predict(table) == scores.target
        return fitted.predict_proba(table)[:, column]

    truth = brute.shapley(list(X), lambda s: paid(X[:9].assign(**X.iloc[30][[*s]])).mean())
    assert scores == pytest.approx(truth, abs=1e-12)


def test_black_box_written_for_arrays_takes_labelled_data():
    X = correlated(5)
    scores = fx.explain(product, X[0], data=pd.DataFrame(X, columns=[*"abc"])).shap()
    assert list(scores.values()) == list(fx.explain(product, X[0], data=X).shap().values())


def test_wide_black_box_needs_samples():
    X = np.random.default_rng(0).normal(size=(30, 70))
    with pytest.raises(fx.LimitError, match="samples="):
        fx.explain(product, X[0], data=X).shap()
    problem = fx.explain(product, X[0], data=X, samples=300)
    assert_near(problem.shap(), fx.explain(product, X[0, :3], data=X[:, :3]).shap())
    assert problem.shap()["x70"] == 0
    assert problem.expected(["x1", "x2", "x3", "x70"]) == pytest.approx(product(X[:1])[0])


@pytest.mark.parametrize("query", ["axp", "cxp", "relevant", "audit", "nu_shap"])
def test_black_box_refuses_logic_over_reals(query):
    X = correlated(5)
    with pytest.raises(fx.InputError, match="black box over the real feature 'x1'"):
        getattr(fx.explain(product, X[0], data=X), query)()


@pytest.mark.parametrize("oracle", ["auto", "sat", "smt"])
@pytest.mark.parametrize("with_scores", [False, True])
def test_black_box_over_finite_domains(oracle, with_scores):
    domains = {"size": ["S", "M", "L"], "n": [0, 1, 2], "b": [0, 1]}

    def f(table):
        holds = np.array((table["size"] == "M") | (table.n > table.b), int)
        return np.eye(2)[holds] if with_scores else holds

    truth = brute.Brute(lambda x: int(x[0] == "M" or x[1] > x[2]), domains, ("M", 1, 0))
    explainer = fx.Explainer(f, domains=domains, oracle=oracle)
    contract.check_logic(explainer.explain(truth.instance), truth)
    contract.check_shap(explainer, truth)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (product, {}, "give `data` or `domains`"),
        (lambda a, b, c: a, {"data": np.eye(3)}, "fx.function"),
        (np.sum, {"data": np.eye(3)}, "one output for each row"),
        (lambda t: np.where(t[:, 0], np.nan, 0), {"data": np.eye(3)}, "not finite"),
    ],
)
def test_bad_black_boxes(function, options, message):
    with pytest.raises(fx.InputError, match=message):
        fx.explain(function, [1, 1, 1], **options).shap()
