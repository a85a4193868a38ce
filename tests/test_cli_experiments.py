"""The commands family, census, sample and study."""

import itertools
from pathlib import Path

import pandas as pd
import pytest
from command import done, refused, run
from trained_models import mixed_data

import fxshap as fx
from fxshap.experiments import census, fit, load, sample, study
from fxshap.issues import NAMES

I5 = "features(x1, x2, x3, x4); x4 & exactly(1, ~x1, ~x2, ~x3)"
POINTS = pd.DataFrame(itertools.product((0, 1), repeat=4), columns=["x1", "x2", "x3", "x4"])


@pytest.fixture(autouse=True)
def in_a_folder_with_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    POINTS.to_csv("rows.csv", index=False)


@pytest.mark.parametrize("issue", NAMES)
def test_a_saved_member_has_its_issue(issue):
    n = 7 if issue == "I3" else 8
    saves = ["--save", "m.json", "--save", "m.formula"]
    audit = done("family", issue, "-n", n, "--seed", 3, "--negate", *saves, "--json").json["audit"]
    member = fx.families.generate(issue, n, 3)
    assert issue in audit["issues"]
    for path in saves[1::2]:
        problem = fx.explain(fx.load(path), member.instance)
        assert problem.prediction == audit["prediction"] == 1 - member.prediction
        assert set(problem.audit().issues) == set(audit["issues"])


def test_census_prints_and_writes_the_counts():
    expected = census(4)
    assert done("census", 4, "--json", "-o", "c.csv").json["functions"] == expected.functions
    pd.testing.assert_frame_equal(pd.read_csv("c.csv", index_col="issue"), expected.to_frame())
    moved = census(4, arithmetic="float64").instances["I3"] - expected.instances["I3"]
    assert f"{moved:+,}" in done("census", 4, "--arithmetic", "float64").out


def test_sample_prints_stores_and_draws():
    typed = ["sample", "cnf", "-n", "4:8:2,9", "--samples", 20, "-k", 2, "--store", "run.jsonl"]
    expected = sample("cnf", [4, 6, 8, 9], 20, k=2)
    found = done(*typed, "--json", "-o", "shares.png").json
    assert found["frequencies"] == expected.to_frame().to_dict("records")
    assert Path("shares.png").read_bytes().startswith(b"\x89PNG")
    pd.testing.assert_frame_equal(load("run.jsonl"), expected.draws())
    assert "seed = 0, not 1" in refused(*typed, "--seed", 1)


def test_study_of_a_model_and_rows():
    expected = study(fx.formula(I5), POINTS, top=1)
    found = done("study", I5, "rows.csv", "--top", 1, "--json", "-o", "study.csv").json
    assert found["worst"]["fxshap"] == expected.worst()
    assert pd.read_csv("study.csv")["in top"].tolist() == expected.rows()["in top"].tolist()
    assert "Worst rows" in done("study", I5, "rows.csv").out


def test_study_fits_a_model_to_a_file():
    features, labels = mixed_data(rows=60)
    table = features.assign(granted=pd.Series(labels).map({0: "refused", 1: "granted"}))
    table[["granted", *features]].to_csv("loans.csv", index_label="id")
    made = fit("tree", table, depth=3)
    expected = study(made.model, made.test, data=made.train)
    typed = ["--fit", "tree", "loans.csv", "--label", "granted", "--ignore", "id", "--depth", 3]
    found = done("study", *typed, "--json").json
    assert (found["rows"], found["shap_method"]) == (15, expected.shap_method)
    assert found["worst"]["fxshap"] == expected.worst()


@pytest.mark.parametrize(
    "arguments",
    [
        ["family", "I5", "-n", 200, "--timeout", 0],
        ["sample", "cnf", "-n", 40, "--samples", 2, "--timeout", 0],
        ["study", I5, "rows.csv", "--timeout", 0],
    ],
)
def test_what_is_undecided_is_printed_with_status_3(arguments):
    result = run(*arguments)
    assert result.status == 3
    assert "undecided" in result.out.lower()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["family", "I7", "-n", 5], "I7"),
        (["family", "I3", "-n", 6], "odd"),
        (["family", "I1", "-n", 5, "--save", "m.doc"], "must end in"),
        (["census", 0], "at least 1"),
        (["census", 3, "--store", "c.json", "-o", "c.json"], "both name"),
        (["sample", "table", "-n", "4-8"], "4:20"),
        (["sample", "table", "-n", 4, "--depth", 3], "takes 'density'"),
        (["study", I5, "rows.csv", "--trees", 3], "goes with --fit"),
        (["study", "--fit", "tree", "rows.csv", "--label", "y"], "no column 'y'"),
    ],
)
def test_bad_input_gets_one_line(arguments, message):
    assert message in refused(*arguments)
