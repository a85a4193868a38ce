"""Saved models: each format loads faithfully, and no damaged file gets past its reader."""

import json
import os
import pickle
import random
import re
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from command import done
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from trained_models import edge_points, encoded, library_predict, mixed_data, numeric_data
from xgboost import XGBClassifier, XGBRegressor

import fxshap as fx
from fxshap.readers.fitted import read

pytestmark = pytest.mark.filterwarnings("ignore")

XGB = {"n_estimators": 3, "max_depth": 3, "n_jobs": 1, "enable_categorical": True}
LGBM = {"n_estimators": 3, "max_depth": 3, "n_jobs": 1, "verbose": -1, "min_data_per_group": 3}


def assert_same(model, estimator, X):
    points = edge_points(model.narrowed({}, model.space.rows(X)))
    assert model.predict(points).tolist() == library_predict(estimator, points, X)


@pytest.mark.parametrize("suffix", ["json", "ubj", "model"])
@pytest.mark.parametrize("classes", [2, 3, None])
def test_xgboost(classes, suffix, tmp_path):
    X, y = mixed_data(classes, missing=0.1, categorical=True)
    options = XGB | {"n_estimators": 99, "learning_rate": 1, "early_stopping_rounds": 2}
    estimator = (XGBClassifier if classes else XGBRegressor)(**options)
    estimator.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    estimator.save_model(path := tmp_path / f"model.{suffix}")
    assert_same(fx.load(path), estimator, X)
    estimator.get_booster().save_model(path)
    margins = xgboost.Booster(model_file=path).inplace_predict(X, predict_type="margin")
    model = fx.load(path)
    assert (model.raw(model.cells.of_rows(model.space.rows(X))).ravel() == margins.ravel()).all()


def test_xgboost_tree_weights_and_unknown_fields(tmp_path):
    X, y = numeric_data()
    estimator = XGBRegressor(**XGB, booster="dart", rate_drop=0.5).fit(X, y)
    estimator.save_model(path := tmp_path / "model.json")
    assert_same(fx.load(path), estimator, X)
    path.write_text(path.read_text().replace('"weight_drop"', '"tree_weights"'))
    with pytest.raises(fx.InputError, match="field 'tree_weights' is not supported"):
        fx.load(path)


@pytest.mark.parametrize("classes", [2, 3, None])
def test_lightgbm(classes, tmp_path):
    X, y = mixed_data(classes, missing=0.1, categorical=True)
    X = X.rename(columns={"net pay": "pay"})
    estimator = (LGBMClassifier if classes else LGBMRegressor)(**LGBM).fit(X, y)
    estimator.booster_.save_model(path := tmp_path / "model.txt")
    assert_same(fx.load(path), estimator, X)


def test_a_boosters_file_loads_without_its_library(tmp_path):
    XGBClassifier(**XGB).fit(*numeric_data()).save_model(tmp_path / "model.json")
    code = "import fxshap, sys; fxshap.load('model.json').predict([[0] * 4]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not {"xgboost", "sklearn", "pandas", "scipy", "numba"}.intersection(loaded)


@pytest.mark.parametrize(
    "final",
    [
        ensemble.RandomForestClassifier(3),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        ensemble.HistGradientBoostingClassifier(max_iter=3),
        linear_model.LogisticRegression(),
    ],
)
def test_skops(final, tmp_path):
    X, y = mixed_data(missing=0.1)
    skops.io.dump(pipeline := encoded(final).fit(X, y), path := tmp_path / "model.skops")
    assert_same(fx.load(path), pipeline, X)


def test_skops_with_unknown_types_is_not_opened(tmp_path):
    pipeline = make_pipeline(FunctionTransformer(os.getcwd), tree.DecisionTreeClassifier())
    skops.io.dump(pipeline, path := tmp_path / "model.skops")
    with pytest.raises(fx.InputError, match=r"not known to be safe.*getcwd"):
        fx.load(path)


@pytest.mark.parametrize(
    ("field", "value"),
    [("left_child", 10**6), ("left_child", -5), ("right_child", 0), ("feature", 99)],
)
def test_a_damaged_tree_never_reaches_scikit_learn(field, value, tmp_path):
    estimator = tree.DecisionTreeClassifier().fit(*numeric_data())
    estimator.tree_.__getstate__()["nodes"][field][0] = value
    skops.io.dump(estimator, path := tmp_path / "model.skops")
    with pytest.raises(fx.InputError, match="damaged"):
        fx.load(path)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("name", ["model.pkl", "model.joblib", "model.bin", "model.skops"])
def test_a_pickle_is_opened_only_on_trust(name, tmp_path):
    (path := tmp_path / name).write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    with pytest.raises(fx.InputError, match="--trust-pickle"):
        fx.load(path)
    assert not (tmp_path / "ran").exists()
    X, y = numeric_data()
    joblib.dump(estimator := tree.DecisionTreeClassifier().fit(X, y), path)
    assert_same(fx.load(path, trust_pickle=True), estimator, X)


def saved(form):
    X, y = mixed_data(3, missing=0.1, categorical=True)
    if form == "txt":
        return LGBMClassifier(**LGBM).fit(X, y).booster_.model_to_string().encode()
    if form == "linear":
        return read(encoded(linear_model.LogisticRegression()).fit(X, y)).to_json().encode()
    booster = XGBClassifier(**XGB).fit(X, y).get_booster()
    return read(booster).to_json().encode() if form == "ensemble" else bytes(booster.save_raw(form))


@pytest.mark.parametrize("form", ["json", "ubj", "txt", "ensemble", "linear"])
def test_damaged_files_are_refused_or_stay_usable(form, tmp_path):
    content, path, dice, refused = saved(form), tmp_path / "model.json", random.Random(0), 0
    numbers = [found.span() for found in re.finditer(rb"-?\d[\d.Ee+-]*|[\0-\x20]", content)]
    wrong = [
        b"-1",
        b"-7",
        b"0",
        b"3",
        b"4294967297",
        b"1e999",
        b"NaN",
        b"[]",
        b"",
        b"\xff",
        b"9" * 30,
    ]
    for _ in range(int(os.environ.get("FXSHAP_EXAMPLES", "40")) * 4):
        start, end = dice.choice(numbers)
        rest = dice.choice(wrong) + content[end:] if dice.random() < 0.9 else b""
        path.write_bytes(content[:start] + rest)
        try:
            model = fx.load(path)
            points = [model.space.point(point) for point in edge_points(model, 13)]
            outputs = model.predict(points).tolist()
        except fx.Error:
            refused += 1
            continue
        assert list(map(model.evaluate, points)) == outputs
    assert refused > 20


@pytest.mark.parametrize(
    ("array", "value"),
    [
        ("left", 0),
        ("right", 10**6),
        ("feature", 4),
        ("set_at", 10**6),
        ("output", 3),
        ("roots", 1),
        ("cut", 10**6),
    ],
)
def test_a_saved_ensembles_indices_are_checked(array, value, tmp_path):
    document = json.loads(saved("ensemble"))
    document["model"]["trees"][array][0] = value
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(fx.InputError, match="damaged"):
        fx.load(path)


def test_other_files_are_named(tmp_path):
    for content in (b"", b"{}", b"binf", np.arange(9).tobytes()):
        (path := tmp_path / "model.bin").write_bytes(content)
        with pytest.raises(fx.InputError, match="not a model file"):
            fx.load(path)


@pytest.mark.parametrize("words", [("True", "False"), (" yes", "NO")])
def test_a_column_of_truth_words_is_boolean_as_in_a_frame(words, tmp_path):
    X = pd.DataFrame({"flag": [True, False] * 4, "size": np.arange(8.0) // 2})
    estimator = linear_model.LogisticRegression(C=100).fit(X, X["flag"])
    skops.io.dump(estimator, model := tmp_path / "model.skops")
    X.assign(flag=words * 4).to_csv(data := tmp_path / "data.csv", index=False)
    options = "--data", data, "--row", 0, "--domain", "size=0..3"
    expected = fx.explain(estimator, X.iloc[0], data=X, domains={"size": (0, 3)}).cxp()
    assert expected.witness["flag"] is False
    assert str(expected) in done("explain", model, *options).out
