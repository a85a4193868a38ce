"""The branch and bound, against brute force over every cell of random ensembles."""

import itertools
import math

import contract
import numpy as np
import pytest
from brute import Brute
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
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
