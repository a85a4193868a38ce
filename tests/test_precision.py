"""A pipeline is explained in the arithmetic that it uses on the rows, or the rows are refused."""

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from trained_models import encoded, mixed_data
from xgboost import XGBRegressor

import fxshap as fx

WIDE, Y = load_breast_cancer(return_X_y=True, as_frame=True)
SINGLE = WIDE.astype("float32")


def booster():
    return XGBRegressor(n_estimators=20, n_jobs=1)


@pytest.fixture(scope="module")
def pipeline():
    fitted = make_pipeline(StandardScaler(), booster()).fit(SINGLE, Y)
    assert (fitted.predict(SINGLE) != fitted.predict(SINGLE.astype(float))).any()
    return fitted


def forms(X):
    return [X, X.to_numpy(), X[:1], X.iloc[0], X.to_numpy()[0], list(X.to_numpy()[:2])]


@pytest.mark.parametrize(
    ("data", "same", "other"), [(None, WIDE, SINGLE), (WIDE, WIDE, SINGLE), (SINGLE, SINGLE, WIDE)]
)
def test_rows_must_be_computed_on_as_the_model_was_read(pipeline, data, same, other):
    explainer = fx.Explainer(pipeline, data=data, distribution="path", delta=0.1)
    assert explainer.model.predict(same).tolist() == pipeline.predict(same).tolist()
    for rows in forms(same):
        assert explainer.shap_values(rows)[0] == pytest.approx(explainer.shap_values(same)[0])
    for rows in forms(other):
        for method in (explainer.shap_values, explainer.audit):
            with pytest.raises(fx.InputError, match=r"'mean radius' is float.*`data`"):
                method(rows)
    with pytest.raises(fx.InputError, match=r"convert it to float\d+$"):
        explainer.shap_values(same.astype("float16"))


def test_a_lone_row_lends_its_dtypes(pipeline):
    expected = pipeline.predict(SINGLE)
    number = np.flatnonzero(expected != pipeline.predict(SINGLE.astype(float)))[0]
    series, array = SINGLE.iloc[number], SINGLE.to_numpy()[number]
    for row in (series, array, dict(zip(SINGLE, array, strict=True))):
        assert fx.explain(pipeline, row).prediction == expected[number]
    with pytest.raises(fx.InputError, match="float32 here"):
        fx.explain(pipeline, list(array))


def test_files(pipeline, tmp_path):
    joblib.dump(pipeline, path := tmp_path / "model.joblib")
    with pytest.raises(fx.InputError, match=r"float32 here.*fx\.load"):
        fx.Explainer(fx.load(path, trust_pickle=True), data=SINGLE)
    fx.load(path, trust_pickle=True, data=SINGLE).save(saved := tmp_path / "model.json")
    assert fx.load(saved).predict(SINGLE).tolist() == pipeline.predict(SINGLE).tolist()
    with pytest.raises(fx.InputError, match="float64 here"):
        fx.load(saved).renamed(WIDE.columns).predict(WIDE)


@pytest.mark.parametrize("age", ["float32", "int8", "int64"])
def test_mixed_tables(age):
    X, y = mixed_data(None, missing=0.1)
    X = X.astype({"net pay": "float32", "age": age})
    pipeline = encoded(booster()).fit(X, y)
    explainer, expected = fx.Explainer(pipeline, data=X), pipeline.predict(X).tolist()
    for rows in (X, X.to_dict("records"), [row for _, row in X.iterrows()]):
        assert explainer.model.predict(rows).tolist() == expected
    for number in range(3):
        assert fx.explain(pipeline, X.iloc[number]).prediction == expected[number]
        assert explainer.explain(X.iloc[number]).prediction == expected[number]
    with pytest.raises(fx.InputError, match="'net pay' is float32"):
        fx.Explainer(pipeline).shap_values(X)


def test_dtypes_that_change_nothing_are_free():
    X, y = mixed_data(None)
    single = X.astype({"net pay": "float32"})
    for numbers, rows in [("passthrough", single), (None, X.astype({"age": "int8"}))]:
        pipeline = encoded(booster(), numbers).fit(X, y)
        assert (fx.Explainer(pipeline).model.predict(rows) == pipeline.predict(rows)).all()
    with pytest.raises(fx.InputError, match="float32 here"):
        fx.Explainer(encoded(booster(), SimpleImputer()).fit(X, y)).shap_values(single)
