"""Studies of data sets, and the models fitted for them."""

import itertools

import brute
import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.linear_model import LogisticRegression
from trained_models import mixed_data, numeric_data

import fxshap as fx
from fxshap.experiments import fit, load, study
from fxshap.experiments.fitting import KINDS
from fxshap.issues import NAMES

MODEL = fx.formula("features(x1, x2, x3, x4); x4 & exactly(1, ~x1, ~x2, ~x3)")
POINTS = list(itertools.product((0, 1), repeat=4))


def labelled(features, labels):
    return pd.DataFrame(features).rename(columns=str).assign(label=labels)


@pytest.mark.parametrize("top", [1, 2, 3])
def test_every_row_agrees_with_brute_force(top):
    result = study(MODEL, POINTS, top=top)
    ranks = {}
    for row, found in result.rows().iterrows():
        domains = dict.fromkeys(MODEL.features, (0, 1))
        truth = brute.Brute(lambda x: int(x[3] and sum(x[:3]) == 2), domains, POINTS[row])
        scores = truth.shap()
        wrong = [abs(scores[name]) for name in scores.keys() - truth.relevant if scores[name]]
        if wrong:
            ranks[row] = sum(abs(score) >= max(wrong) for score in scores.values())
        assert {issue for issue in NAMES if found[issue]} == brute.issues(scores, truth.relevant)
        assert found["in top"] == (row in ranks and ranks[row] <= top)
    assert result.shares["fxshap"]["in top"].yes == sum(rank <= top for rank in ranks.values())
    worst = result.worst(len(POINTS))
    assert {line["row"]: line["rank"] for line in worst} == ranks
    assert [line["rank"] for line in worst] == sorted(ranks.values())
    assert (result.shap_method, list(result.shares)) == (None, ["fxshap"])


@pytest.mark.parametrize("classes", [2, 3, None])
@pytest.mark.parametrize("kind", KINDS)
def test_the_shap_package_is_judged_on_its_own_scores(kind, classes):
    table = labelled(*numeric_data(classes=classes, rows=120, levels=5))
    made = fit(kind, table, regression=classes is None, trees=4, depth=3, test=1 / 6)
    options = {"data": made.train, "delta": None if classes else 1}
    result = study(made.model, made.test, **options)
    theirs = shap.TreeExplainer(made.model, made.train)(made.test, check_additivity=False)
    explainer, rows = fx.Explainer(made.model, **options), result.rows()
    assert result.shap_method == "TreeExplainer"
    assert rows["row"].tolist() == made.test.index.tolist()
    for prefix, scores in ("", None), ("shap ", theirs):
        expected = explainer.audit(made.test, scores)
        assert all(rows[prefix + issue].tolist() == expected[issue].tolist() for issue in NAMES)
    np.testing.assert_allclose(rows["shap deviation"], expected["deviation"], atol=1e-6)


def test_other_models_get_the_explainer_that_fits():
    features, labels = numeric_data(rows=60)
    linear = study(LogisticRegression().fit(features, labels), features[:3], data=features)
    made = fit("tree", labelled(*mixed_data(rows=80)))
    pipeline = study(made.model, made.test[:3], data=made.train)
    assert (linear.shap_method, pipeline.shap_method) == ("LinearExplainer", "KernelExplainer")
    assert max(result.rows()["shap deviation"].max() for result in (linear, pipeline)) < 1e-6
    with pytest.raises(fx.InputError, match="needs `data`"):
        study(MODEL, POINTS, shap=True)


def test_undecided_rows_are_counted_apart():
    member = fx.families.generate("I5", 200)
    result = study(member.model, [member.point] * 2, timeout=0)
    assert {share[:4] for share in result.shares["fxshap"].values()} == {(0, 0, 2, None)}
    assert result.rows()[[*NAMES, "in top"]].isna().all(axis=None)
    assert "undecided" in [text.get_text() for text in result.plot().get_legend().get_texts()]


def test_a_study_resumes_only_with_its_own_model_rows_and_options(tmp_path):
    given = {"model": MODEL, "rows": POINTS, "path": tmp_path / "run.jsonl"}
    whole = study(**given)
    given["path"].write_text("".join(given["path"].read_text().splitlines(keepends=True)[:6]))
    assert study(**given) == whole
    pd.testing.assert_frame_equal(load(given["path"]), whole.rows())
    for name, value in ("model", ~MODEL), ("rows", POINTS[::-1]), ("data", POINTS), ("top", 1):
        with pytest.raises(fx.InputError, match=f"holds a run with {name} ="):
            study(**given | {name: value})


def test_fitting_holds_rows_out_and_reads_a_spreadsheet(tmp_path):
    table = labelled(*mixed_data(rows=80))
    table.to_csv(tmp_path / "table.csv", sep=";", decimal=",", index=False)
    made, read = fit("tree", table), fit("tree", tmp_path / "table.csv")
    assert len(made.test) == 20
    assert sorted([*made.train.index, *made.test.index]) == list(table.index)
    assert made.score == np.mean(made.model.predict(made.test) == table.label[made.test.index])
    assert read.model.predict(read.test).tolist() == made.model.predict(made.test).tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "net"}, "must be one of"),
        ({"label": "cost"}, "no column 'cost'"),
        ({"label": "net pay"}, "holds no classes"),
        ({"test": 1}, "between 0 and 1"),
        ({"table": pd.DataFrame({"a": [0, 1], "b": [0, None]})}, "row 1 has no value of 'b'"),
    ],
)
def test_bad_fits(change, message):
    with pytest.raises(fx.InputError, match=message):
        fit(**{"kind": "tree", "table": labelled(*mixed_data(rows=40))} | change)


@pytest.mark.parametrize(
    ("outputs", "are_classes"),
    [
        (np.arange(442) % 214 + 25.0, False),
        (np.arange(1000) % 52 + 18, False),
        (np.arange(12), False),
        (np.arange(260) % 26, True),
        (np.arange(60) % 6 * 10.0, True),
        (pd.Categorical(np.arange(300) % 30 + 10_001), True),
    ],
)
def test_whole_numbers_are_classes_or_a_quantity(outputs, are_classes):
    table = pd.DataFrame({"a": range(len(outputs)), "y": outputs})
    if are_classes:
        assert hasattr(fit("tree", table).model, "classes_")
    else:
        with pytest.raises(fx.InputError, match=r"holds no classes.*--delta"):
            fit("tree", table)


def test_too_many_trees_are_refused():
    with pytest.raises(fx.LimitError, match="trees"):
        fit("forest", labelled(*numeric_data()), trees=10**9)


def test_the_index_in_a_csv_file_is_no_feature(tmp_path):
    table = labelled(*numeric_data(rows=40))
    table.to_csv(tmp_path / "rows.csv")
    assert list(fit("tree", tmp_path / "rows.csv").train) == list(table)[:-1]
