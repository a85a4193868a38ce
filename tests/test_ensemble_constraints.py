"""Ensembles under constraints that cut through cells, against brute force."""

import itertools
import math
from unittest.mock import patch

import contract
import numpy as np
import pytest
from brute import Brute
from lightgbm import LGBMClassifier
from pivot_searches import only
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from trained_models import mixed_data, numeric_data, truth
from xgboost import XGBClassifier

import fxshap as fx

pytestmark = pytest.mark.filterwarnings("ignore")

ESTIMATORS = {
    "tree": lambda: DecisionTreeClassifier(random_state=0),
    "forest": lambda: RandomForestClassifier(7, max_depth=3, random_state=0),
    "booster": lambda: XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1),
}
# The data has the levels 0 to 3, so the cells end at halves or, in XGBoost, at the levels.
VALUES = [0.0, 0.6, 1.0, 1.2, 1.3, 1.5, math.nextafter(1.5, 2), 1.6, 2.0, 2.6, 3.0, math.nan]
RULES = {
    "x1 >= 1.2": lambda x: x[0] >= 1.2,
    "x1 > 1.5 & ~(x2 > 1.2) & 2 * x3 < 3": lambda x: x[0] > 1.5 and not x[1] > 1.2 and x[2] < 1.5,
    "(x1 <= 0.6 | x1 >= 2.6) & x3 != 1": lambda x: (x[0] <= 0.6 or x[0] >= 2.6) and x[2] != 1,
    "x2 == 1 | x2 == 1.3 | x2 == 3": lambda x: x[1] in (1, 1.3, 3),
    "~(x1 < 1 | x1 >= 1) & x2 == 2": lambda x: x[0] != x[0] and x[1] == 2,
    "true": lambda x: True,
    "x1 >= 1.2 & (x1 <= 2 | x3 <= 1.2)": lambda x: x[0] >= 1.2 and (x[0] <= 2 or x[2] <= 1.2),
}


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("listed", [False, True])
def test_conditions_that_cut_through_cells(kind, rule, listed):
    X, y = numeric_data(3, seed=1, missing=0.1, levels=4)
    estimator, domains = ESTIMATORS[kind]().fit(X, y), {f"x{n}": VALUES for n in (1, 2, 3)}
    options = {"domains": domains} if listed else {"data": X}
    explainer = fx.Explainer(estimator, constraints=rule, **options)
    points = list(filter(RULES[rule], itertools.product(*domains.values())))
    outputs = dict(zip(points, estimator.predict(np.array(points)).tolist(), strict=True))

    def predict(point):
        return outputs[point] if point in outputs else estimator.predict(np.array([point]))[0]

    for number in np.random.default_rng(0).choice(len(points), 6):
        known = Brute(predict, domains, points[number], allowed=RULES[rule])
        contract.check_logic(explainer.explain(known.instance), known)
        with patch("fxshap.logic.relevancy._steer"):
            assert explainer.explain(known.instance).relevant() == known.relevant
    contract.check_verify(explainer.explain(known.instance), known)


LINKS = {
    "x1 <= x2": lambda x: x[0] <= x[1],
    "x1 == x3": lambda x: x[0] == x[2],
    "x1 + x4 == 3": lambda x: x[0] + x[3] == 3,
    "x2 > 1.25 -> x3 <= 1.25": lambda x: x[1] <= 1.25 or x[2] <= 1.25,
}


@pytest.mark.parametrize("kind", ["forest", "booster"])
@pytest.mark.parametrize("rule", LINKS)
@pytest.mark.parametrize("seed", range(2))
def test_a_linked_feature_may_change_within_its_cell_or_unseen_by_the_trees(kind, rule, seed):
    X, y = numeric_data(4, seed=seed, levels=4)
    X[:, 3] *= seed
    estimator = ESTIMATORS[kind]().fit(X, y)
    domains = {f"x{n}": [0, 1, 1.25, 1.75, 2, 3] for n in (1, 2, 3, 4)}
    points = list(filter(LINKS[rule], itertools.product(*domains.values())))
    outputs = dict(zip(points, estimator.predict(np.array(points)).tolist(), strict=True))
    explainer = fx.Explainer(estimator, domains=domains, constraints=rule)
    for number in np.random.default_rng(seed).choice(len(points), 8):
        known = Brute(outputs.__getitem__, domains, points[number], allowed=LINKS[rule])
        for search in "probing", "branching":
            with only(search), patch("fxshap.logic.relevancy.Seeds", None):
                assert explainer.explain(known.instance).relevant() == known.relevant


@pytest.mark.parametrize("city", ["Oslo", "Graz", None])
def test_conditions_on_labels(city):
    X, y = mixed_data(categorical=True)
    estimator = LGBMClassifier(n_estimators=4, max_depth=2, learning_rate=0.8, verbose=-1).fit(X, y)
    problem = fx.explain(
        estimator, (3000, city, 40, True), constraints="city != Lyon & member == 1"
    )
    contract.check_logic(
        problem, truth(estimator, problem, X, allowed=lambda p: p[1] != "Lyon" and p[3])
    )


@pytest.mark.parametrize("oracle", ["auto", "smt"])
@pytest.mark.parametrize("other", [(0, 3), range(4)])
def test_a_sum_fails_where_a_listed_feature_is_missing(oracle, other):
    X = np.array([[1, 0], [2, 0], [np.nan, 0]] * 4)
    tree = DecisionTreeClassifier().fit(X, np.isnan(X[:, 0]))

    def explain(row, rule, values=(1, 2, None)):
        domains = {"x1": list(values), "x2": other}
        return fx.explain(tree, row, domains=domains, constraints=rule, oracle=oracle)

    assert explain([1, 0], "x1 + x2 <= 10").axp() == set()
    assert explain([1, 0], "~(x1 + x2 <= 10) | x1 == 1").axp() == {"x1"}
    with pytest.raises(fx.InputError, match="breaks the constraints; it lacks 'x1'"):
        explain([None, 0], "x1 + x2 <= 10", [1, 2])
    assert explain([None, 0], "~(x1 < 0)").axp() == {"x1"}
