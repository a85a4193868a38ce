"""Long lists of numbers, as domains and as a table's outputs, which no engine walks one by one."""

import itertools
import math
import pickle
from fractions import Fraction
from operator import eq, ge, gt, le, lt, ne
from unittest.mock import patch

import brute
import contract
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from test_limits import cut_short
from test_linear import LIKE, by_hand, check_closest, check_widened, small
from trained_models import truth

import fxshap as fx
from fxshap.readers.formula import condition
from fxshap.report.records import record

pytestmark = pytest.mark.filterwarnings("ignore")

NORMS = 1, 2, math.inf
_DRAWN = np.random.default_rng(0).normal(size=(4, 3, 4))
OUTPUTS = {
    "floats": _DRAWN.round(2),
    "integers": (_DRAWN * 100).astype(int) * 10**15,
    "fractions": (_DRAWN * 100).astype(int) * Fraction(1, 99),
}


@pytest.mark.parametrize("oracle", ["auto", "sat", "smt"])
@pytest.mark.parametrize("kind", OUTPUTS)
def test_a_table_with_many_outputs(kind, oracle):
    outputs, row = OUTPUTS[kind], (1, 0, 2)
    exact = np.frompyfunc(lambda output: Fraction(str(output)), 1, 1)(outputs)
    domains = {f"x{number}": range(size) for number, size in enumerate(outputs.shape, 1)}
    gaps = sorted(abs(exact - exact[row]).flat)
    for delta in gaps[0], gaps[30], gaps[-3], gaps[-1]:  # each exactly at another output
        known = brute.Brute(exact.__getitem__, domains, row, delta)
        with patch("fxshap.deadline.ITEMS_PER_SLICE", 5):
            explainer = fx.Explainer(fx.table(outputs), delta=delta, oracle=oracle)
            problem = explainer.explain(row)
            assert set(problem.cxps()) == known.cxps
            assert problem.shap() == known.shap()
            similarity = fx.explain(explainer.model, row, delta=delta, output="similarity")
        known.payoff = lambda output, known=known: Fraction(known.similar(output))
        assert similarity.shap() == known.shap()


def test_the_outputs_of_a_table_are_read_under_the_clock():
    model = fx.table(np.random.default_rng(0).normal(size=[16] * 4))
    problem = fx.explain(model, [0] * 4, delta=1)
    with cut_short(8, fx.Timeout("out of time")), pytest.raises(fx.Timeout):
        problem.shap()
    assert problem.shap().base == sum(Fraction(repr(c)) for c in model.classes) / 16**4


@st.composite
def listed_problems(draw):
    outputs, regressor = draw(st.sampled_from([(1, False), (3, False), (1, True)]))
    weights = [draw(st.lists(small, min_size=3, max_size=3)) for _ in range(outputs)]
    estimator = by_hand(weights, [4 * draw(small) for _ in range(outputs)], regressor)
    lists = [range(-6, 7), range(9, -9, -2), [4, -7, 0.5, 0, 1.25, -2, 11], [0, 3], (-1.0, 3.0)]
    domains = {f"x{number}": draw(st.sampled_from(lists)) for number in range(1, 4)}
    row = [draw(st.sampled_from(list(domain))) for domain in domains.values()]
    return estimator, row, domains, draw(st.integers(0, 20)) if regressor else None


@given(listed_problems())
def test_a_linear_model_steps_through_lists(case):
    estimator, row, domains, delta = case
    problem = fx.explain(estimator, row, domains=domains, delta=delta)
    known = truth(estimator, problem, LIKE, delta or 0)
    contract.check_logic(problem, known)
    check_widened(problem, known)
    with patch("fxshap.oracles.linear.closest._FEW_JUMPS", 2):
        for norm in NORMS:
            check_closest(problem, known, norm)


@pytest.mark.parametrize("oracle", ["auto", "smt"])
def test_a_linear_model_over_ranges(oracle):
    estimator, domains = by_hand([[3, -2]], [-250]), {"x1": range(150), "x2": range(220, 0, -2)}
    explainer = fx.Explainer(estimator, domains=domains, oracle=oracle)
    problem = explainer.explain((140, 30))
    known = truth(estimator, problem, LIKE)
    contract.check_logic(problem, known)
    for norm in NORMS:
        check_closest(problem, known, norm)
    check_widened(problem, known)
    assert str(problem.widen()) == "IF 104 <= x1 AND x2 <= 30 THEN 1"
    assert record(problem.widen())["regions"]["x1"] == {
        "bounds": [[104, {"float": "inf"}]],
        "missing": False,
    }
    assert problem.shap() == {"x1": 3 * (140 - Fraction(149, 2)), "x2": -2 * (30 - 111)}
    data = [(value, 2) for value in range(120)]
    assert fx.explain(estimator, (140, 30), domains=domains, data=data).shap() == {
        "x1": 3 * (140 - Fraction(119, 2)),
        "x2": -2 * (30 - 2),
    }


@pytest.mark.parametrize("constraints", [None, "x1 <= 150 | x2 == 0"])
def test_a_tree_over_ranges(constraints):
    X = np.array(list(itertools.product([*range(300), np.nan], range(3))))
    y = ~((X[:, 0] >= 20) & (X[:, 0] < 90) | (X[:, 0] > 200))
    estimator, domains = DecisionTreeClassifier().fit(X, y), {"x1": range(300), "x2": range(3)}
    problem = fx.explain(estimator, (120, 1), domains=domains, data=X, constraints=constraints)
    known = truth(
        estimator, problem, X, allowed=constraints and (lambda p: p[0] <= 150 or not p[1])
    )
    contract.check_logic(problem, known)
    for norm in NORMS:
        check_closest(problem, known, norm)
    if not constraints:
        check_widened(problem, known)
        rule = pickle.loads(pickle.dumps(problem.widen()))
        assert str(rule) == "IF (x1 <= 19 or 90 <= x1 <= 200 or missing) THEN True"
        uniform = fx.explain(estimator, (120, 1), domains=domains, distribution="uniform")
        assert uniform.shap() == truth(estimator, uniform, X).shap(), "the leaves are pure"


@pytest.mark.parametrize("oracle", ["auto", "smt"])
@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(max_depth=4), LogisticRegression()])
def test_a_constraint_that_links_ranges(estimator, oracle):
    domains = {"x1": range(330, 0, -3), "x2": range(-5, 15), "x3": range(2)}
    X = np.array(list(itertools.product(*domains.values())), float)
    estimator.fit(X, X @ [1, -9, 40] > 100.5)
    rule = "x1 < 20 * x2 + 90 & x1 != 3 * x2"
    explainer = fx.Explainer(estimator, domains=domains, constraints=rule, oracle=oracle)
    assert len(explainer.engines.constraints.atoms) == 3, "not one for each value"
    for row in (30, 14, 0), (300, 11, 1):
        problem = explainer.explain(row)
        known = truth(
            estimator, problem, X, allowed=lambda p: p[0] < 20 * p[1] + 90 and p[0] != 3 * p[1]
        )
        assert set(problem.axps()) == known.axps


@pytest.mark.parametrize("sign", ["<", "<=", "==", "!=", ">=", ">"])
@pytest.mark.parametrize("weight", [10, -10])
def test_a_comparison_over_a_list(sign, weight):
    values = [0.3, -0.3, 2, 0.1, Fraction(1, 3), -7]
    space = fx.function(lambda x: 0, {"x": values}).space
    passes = condition(f"{weight} * x {sign} 3", space).truth_table().tolist()
    tests = {"<": lt, "<=": le, "==": eq, "!=": ne, ">=": ge, ">": gt}
    assert passes == [tests[sign](weight * Fraction(str(value)), 3) for value in values]


def test_categories_and_scattered_numbers_print_as_sets():
    X = np.arange(30).repeat(20)[:, None]
    estimator = LGBMClassifier(n_estimators=9, verbose=-1, min_data_per_group=1, learning_rate=1)
    estimator.fit(X, X[:, 0] < 12, categorical_feature=[0])
    assert " in {" in str(fx.explain(estimator, [3]).widen())
    odd = fx.explain(fx.function(lambda x: x % 2, {"x": range(20)}), [1])
    assert str(odd.widen()) == "IF x in {1, 3, 5, 7, 9, 11, 13, 15, 17, 19} THEN 1"
