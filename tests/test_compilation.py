"""The top-down compilers, of circuits and of ensembles' classes, against brute force."""

from fractions import Fraction
from unittest.mock import patch

import contract
import numpy as np
import pytest
from brute import Brute
from formulas import formula_cases
from hypothesis import given
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from test_limits import random_cnf
from xgboost import XGBClassifier

import fxshap as fx
from fxshap.encodings import compiler

DOMAINS = {"x1": [0, 1, 2], "x2": [0, 1], "x3": [0, 1, 2], "x4": [0, 1], "x5": [0, 1]}
KINDS = {
    "pure forest": lambda: RandomForestClassifier(4, random_state=0),  # with exact ties
    "forest": lambda: RandomForestClassifier(5, max_depth=3, random_state=0),
    "booster": lambda: GradientBoostingClassifier(n_estimators=4, max_depth=2, random_state=0),
    "xgboost": lambda: XGBClassifier(n_estimators=4, max_depth=2, n_jobs=1),
    "regressor": lambda: RandomForestRegressor(4, max_depth=3, random_state=0),
}


@given(formula_cases())
def test_top_down_search(case):
    text, f, domains, instance = case
    with (
        patch("fxshap.models.table._SMALL_TABLE", 0),
        patch("fxshap.encodings.arithmetic.of_structure", return_value=None),
        patch.object(compiler, "_BEFORE_SEARCHING", 0),
        patch.object(compiler, "compiled", side_effect=AssertionError),
    ):
        contract.check_shap(fx.Explainer(fx.formula(text, domains)), Brute(f, domains, instance))


@pytest.mark.parametrize("seed", range(3))
def test_top_down_search_agrees_with_the_diagram(seed):
    row = [seed % 2] * 36
    with patch.object(compiler, "_BEFORE_SEARCHING", 0):
        searched = fx.explain(random_cnf(36, 3, seed), row).shap()
    assert searched == fx.explain(random_cnf(36, 3, seed), row).shap()
    assert searched.base > 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("block", [1, 1 << 10])
def test_the_class_of_an_ensemble(kind, classes, block):
    draw = np.random.default_rng(classes)
    X = np.column_stack([draw.choice(values, 60) for values in DOMAINS.values()])
    fitted = KINDS[kind]().fit(X, (X @ [1, 2, 1, 1, 0] + draw.integers(2, size=60)) % classes)
    options = {"domains": DOMAINS, "delta": 0.3 if kind == "regressor" else None}
    truth = Brute(lambda x: fitted.predict([x])[0].item(), DOMAINS, X[0].tolist(), options["delta"])
    rows = [tuple(row) for row in X[1:6].tolist()]
    payoffs = {"similarity": lambda output: Fraction(truth.similar(output)), "class": Fraction}
    with patch("fxshap.encodings.topdown.forest._BLOCK_POINTS", block):
        for output in list(payoffs)[: 1 if kind == "regressor" else 2]:
            truth.payoff, options["output"] = payoffs[output], output
            contract.check_shap(fx.Explainer(fitted, distribution="uniform", **options), truth)
            contract.check_shap(fx.Explainer(fitted, data=rows, **options), truth, background=rows)
