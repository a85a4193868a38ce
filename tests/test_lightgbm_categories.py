"""LightGBM does not record which columns its lists of labels belong to."""

import itertools

import numpy as np
import pandas as pd
import pytest
from command import done, refused
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

import fxshap as fx

pytestmark = pytest.mark.filterwarnings("ignore")

LGBM = {"n_estimators": 8, "n_jobs": 1, "verbose": -1, "min_data_per_group": 3}
CODES = np.random.default_rng(0).integers(4, size=(3, 400))
Y = (CODES[0] > 1) + 2 * (CODES[1] == 1) + 4 * (CODES[2] % 2)
NUMBERS, WORDS = [1, 2, 3, 4], ["low", "fair", "good", "top"]


def fitted(path, *kinds):
    """Each kind is a column's labels or `None`, and whether LightGBM splits it by category."""
    X = pd.DataFrame(
        {
            name: codes if labels is None else pd.Categorical.from_codes(codes, labels, not split)
            for name, codes, (labels, split) in zip(("a 1", "b", "c"), CODES, kinds, strict=False)
        }
    )
    declared = [column for column, (_, split) in enumerate(kinds) if split]
    estimator = LGBMRegressor(**LGBM).fit(X, Y, categorical_feature=declared)
    estimator.booster_.save_model(path)
    return estimator, X


def test_every_mix_of_columns_is_read_rightly_or_refused(tmp_path):
    path = tmp_path / "model.txt"
    kinds = list(itertools.product([None, NUMBERS, WORDS, [0, 1, 2, 3]], [False, True]))
    for mix in itertools.product(kinds, kinds, [(None, False), (None, True), (WORDS, True)]):
        estimator, X = fitted(path, *mix)
        expected = estimator.predict(X[:40]).tolist()
        assert fx.load(path, data=X).predict(X[:40]).tolist() == expected
        for data in (None, X.iloc[0], X.astype(object)):
            try:
                assert fx.load(path, data=data).predict(X[:40]).tolist() == expected, mix
            except fx.InputError as error:
                assert "`data`" in str(error) or "not a finite number" in str(error)


def test_an_ordered_categorical_beside_declared_integers(tmp_path):
    estimator, X = fitted(path := tmp_path / "model.txt", (NUMBERS, False), (None, True))
    for attempt in (lambda: fx.Explainer(estimator), lambda: fx.load(path)):
        with pytest.raises(fx.InputError, match=r"1, 2, 3, 4 belong to 'a_1' or 'b'.*`data`"):
            attempt()
    for data in (X, X.astype(int)):
        for model in (fx.Explainer(estimator, data=data).model, fx.load(path, data=data)):
            assert model.predict(X).tolist() == estimator.predict(X).tolist()


@pytest.mark.parametrize("labels", [NUMBERS, WORDS])
def test_the_command_line_reads_the_columns_from_its_data(labels, tmp_path):
    estimator, X = fitted(path := tmp_path / "model.txt", (labels, False), (None, True))
    X.to_csv(rows := tmp_path / "rows.csv", index=False)
    result = done("explain", path, "--data", rows, "--row", 3, "--delta", 0.1, "--json")
    assert result.json["prediction"] == estimator.predict(X)[3]
    assert "a_1" in refused("explain", path, "-i", f"{labels[0]},1", "--delta", 0.1)


def test_words_need_no_data_and_are_checked_on_each_row(tmp_path):
    estimator, X = fitted(path := tmp_path / "model.txt", (WORDS, True), (None, False))
    fx.load(path).save(saved := tmp_path / "model.json")
    for model in (fx.load(path), fx.load(saved)):
        assert model.predict(X).tolist() == estimator.predict(X).tolist()
        assert model.predict([("new", 1)]) == model.predict([(None, 1)])
        with pytest.raises(fx.InputError, match="may be another column's"):
            model.predict([(2, 1)])


def test_an_export_needs_data_where_words_may_be_another_columns(tmp_path):
    _, X = fitted(path := tmp_path / "model.txt", (WORDS, False), (None, True))
    X.to_csv(data := tmp_path / "data.csv", index=False)
    for export in (fx.load(path).to_smt, fx.load(path).to_cnf):
        with pytest.raises(fx.InputError, match="categories of 'b' may be another column's"):
            export()
    assert "--data" in refused("encode", path)
    legends = [
        line for line in done("encode", path, "--data", data).out.splitlines() if "fair" in line
    ]
    assert len(legends) == 1 and "a_1" in legends[0]


def test_a_pipeline_passes_its_categoricals_on(tmp_path):
    _, X = fitted(tmp_path / "model.txt", (NUMBERS, False), (None, True))
    swap = make_column_transformer(("passthrough", ["b"]), remainder="passthrough")
    pipeline = make_pipeline(swap.set_output(transform="pandas"), LGBMRegressor(**LGBM))
    pipeline.fit(X, Y, lgbmregressor__categorical_feature=[0])
    assert fx.Explainer(pipeline, data=X).model.predict(X).tolist() == pipeline.predict(X).tolist()
    with pytest.raises(fx.InputError, match="`data`"):
        fx.Explainer(pipeline)
