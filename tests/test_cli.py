"""The commands explain, audit and encode, and what all commands share."""

import csv
import itertools
import json
import os
import signal
import subprocess
import sys
import tracemalloc
from fractions import Fraction
from pathlib import Path

import pandas as pd
import pytest
from command import done, refused, run

import fxshap as fx
from fxshap.cli import COMMANDS, audit
from fxshap.cli.arguments import is_file_name
from fxshap.issues import NAMES

SMALL = "a & (b | ~c)"
I5 = "features(x1, x2, x3, x4); x4 & exactly(1, ~x1, ~x2, ~x3)"
FXSHAP = [sys.executable, "-m", "fxshap"]


@pytest.fixture(autouse=True)
def in_a_folder_with_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows("rows.csv", itertools.product((0, 1), repeat=4))


def write_rows(path, rows, header="x1,x2,x3,x4"):
    Path(path).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")


def explained(*arguments):
    return done("explain", *arguments, "--json").json


def fractions(scores):
    return {name: Fraction(score["fraction"]) for name, score in scores["values"].items()}


def test_version():
    assert fx.__version__ in done("--version").out


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_and_json(name):
    text = done(name, "--help").out
    assert f"  fxshap {name}" in text and "--json" in text


def test_explain_gives_the_known_answer():
    found = explained(I5, "-i", "1,1,1,1")["audit"]
    others = dict.fromkeys(["x1", "x2", "x3"], Fraction(-23, 192))
    assert fractions(found["scores"]) == others | {"x4": Fraction(11, 64)}
    assert list(found["issues"]) == ["I1", "I2", "I5"]
    assert found["necessary"] == found["relevant"] == ["x1", "x2", "x3"]
    assert fractions(found["nu_shap"])["x4"] == 0
    text = done("explain", I5, "-i", "1,1,1,1").out
    assert "IF x1 = 1 AND x2 = 1 AND x3 = 1 THEN 0" in text
    assert "x4 has the largest SHAP score, yet it is in no explanation" in text


@pytest.mark.parametrize(
    "way",
    [
        ["-i", "1101"],
        ["-i", "yes, TRUE, no, 1"],
        ["-i", "x4=1,x3=0, x2 = 1,x1=1"],
        ["--rows", "rows.csv", "--row", "13"],
        ["--data", "rows.csv", "--row", "13", "--distribution", "uniform"],
    ],
)
def test_every_way_to_name_an_instance(way):
    assert explained(I5, *way) == explained(I5, "--instance", "1,1,0,1")


@pytest.mark.parametrize(
    ("typed", "options"),
    [
        (["--data", "data.csv"], {"data": [[1, 1, 1], [0, 0, 1]]}),
        (
            ["--data", "data.csv", "--weights", "w", "--distribution", "independent"],
            {"data": [[1, 1, 1], [0, 0, 1]], "weights": [3, 1], "distribution": "independent"},
        ),
        (
            ["--probability", "a=1/4", "--probability", "b=0:0.9,1:0.1"],
            {"distribution": {"a": 0.25, "b": 0.1}},
        ),
        (["--target", "0"], {"target": 0}),
        (["--output", "similarity", "--oracle", "smt"], {"output": "similarity"}),
        (["--constraints", "b <-> ~c"], {"constraints": "b <-> ~c"}),
    ],
)
def test_options_reach_the_explainer(typed, options):
    write_rows("data.csv", [[1, 1, 1, 3], [0, 0, 1, 1]], "a,b,c,w")
    found = explained(SMALL, "-i", "0,1,0", *typed)["audit"]
    why = fx.explain(fx.formula(SMALL), [0, 1, 0], **options)
    assert fractions(found["scores"]) == dict(why.shap())
    assert set(found["relevant"]) == why.relevant()


def test_the_logical_queries():
    def features(key, *options):
        return explained("a | b & c", "-i", "1,1,1", *options)[key]["features"]

    assert features("axp", "--order", "b,c") == ["b", "c"]
    assert features("axp", "--smallest") == ["a"]
    assert features("axp", "--costs", "a=5") == ["b", "c"]
    assert features("axp_with", "--with", "c") == ["b", "c"]
    found = explained("a | b & c", "-i", "111", "--all", "--verify", "--adversarial", "0")
    assert sorted(one["features"] for one in found["cxps"]) == [["a", "b"], ["a", "c"]]
    assert len(found["verified"]) == found["adversarial"]["distance"]["value"] == 2
    fixed = explained("a | b & c", "-i", "111", "--adversarial", "1", "--fixed", "a")
    assert fixed["adversarial"] is None


def test_a_list_cut_short_is_undecided():
    result = run("explain", "a | b | c", "-i", "111", "--all", "--limit", "2", "--json")
    assert (result.status, len(result.json["axps"])) == (3, 2)
    assert "more than 2" in result.json["undecided"]["axps"]


def test_a_timeout_prints_what_is_known_and_claims_nothing_else():
    formula = " | ".join(f"a{n} & b{n}" for n in range(20))
    result = run("explain", formula, "-i", "1" * 40, "--timeout", "0")
    assert result.status == 3
    assert "Prediction: 1" in result.out and "Undecided" in result.out
    assert "agrees" not in result.out and "irrelevant" not in result.out
    write_rows("many.csv", [[1] * 40], ",".join(fx.formula(formula).features))
    assert run("audit", formula, "many.csv", "--timeout", "0", "-o", "found.csv").status == 3
    assert pd.read_csv("found.csv")[list(NAMES)].isna().all(axis=None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "modle.json", "-i", "1"], "cannot read modle.json"),
        (["explain", "a & & b", "-i", "1,1"], "column 5"),
        (["explain", SMALL], "--instance"),
        (["explain", SMALL, "-i", "1,1"], "expected 3 values"),
        (["explain", SMALL, "-i", "1,1,2"], "feature 'c': 2 is not"),
        (["explain", SMALL, "-i", "a=1,b=1,d=0"], "unknown feature 'd'"),
        (["explain", SMALL, "-i", "a=1,b=1"], "no value for 'c'"),
        (["explain", SMALL, "-i", "110", "--order", "z"], "unknown feature 'z'"),
        (["explain", SMALL, "-i", "110", "--costs", "a=dear"], "cost"),
        (["explain", SMALL, "-i", "110", "--adversarial", "1", "--epsilon", "near"], "epsilon"),
        (["explain", SMALL, "-i", "110", "--tolerance", "-1"], "tolerance"),
        (["explain", SMALL, "-i", "110", "--oracle", "guess"], "--oracle"),
        (["explain", SMALL, "-i", "110", "-o", "report.doc"], "must end in"),
        (["explain", SMALL, "-i", "110", "-o", "nowhere/report.html"], "no folder"),
        (["explain", I5, "--rows", "rows.csv", "--row", "16"], "numbered 0 to 15"),
        (["audit", SMALL, "rows.csv"], "rows.csv: line 1: no column for 'a'"),
        (["audit", I5, "absent.csv"], "absent.csv: cannot read"),
        (["audit", I5, "rows.csv", "-o", "rows.csv"], "would overwrite an input"),
        (["audit", I5, "rows.csv", "--constraints", "~x3"], "line 4 (row 2): the instance breaks"),
        (["audit", I5, "rows.csv", "--jobs", "0", "--json"], "jobs"),
        (["explian"], "explian"),
    ],
)
def test_bad_input_gets_one_line(arguments, message):
    assert message in refused(*arguments)


def test_file_names_are_not_formulas():
    names = ["model", "model.jsno", "~/models/m", "cats and dogs.jsn", "R&D.json", "a-b (1)", "a/b"]
    assert all(map(is_file_name, names))
    formulas = ["a&b", "a or b", "~a", "NOT a", "(a)", "atleast(1, a, b)", "a | petal.width"]
    assert not any(map(is_file_name, formulas))


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_audit_agrees_with_the_library(jobs):
    frame = fx.Explainer(fx.formula(I5)).audit(pd.read_csv("rows.csv"))
    found = done("audit", I5, "rows.csv", "--json", "--jobs", jobs).json
    assert found["summary"]["issues"] == frame[list(NAMES)].sum().to_dict()
    assert [list(row["issues"]) for row in found["rows"]] == list(map(list, frame.witnesses))


def test_audit_writes_every_row():
    printed = done("audit", I5, "rows.csv", "--json").out
    assert "of 16 rows" in done("audit", I5, "rows.csv", "-o", "found.json").out
    assert Path("found.json").read_text() == printed
    summary = done("audit", I5, "rows.csv", "-o", "found.csv", "--json").json
    assert summary == {"summary": json.loads(printed)["summary"]}
    *_, last = csv.DictReader(Path("found.csv").read_text().splitlines())
    assert (last["row"], last["I5"], last["I3"]) == ("15", "True", "False")
    assert (last["I5 witnesses"], float(last["score of x4"])) == ("x4", 11 / 64)


def test_audit_judges_given_scores():
    write_rows("one.csv", [[1, 1, 1, 1]])
    write_rows("scores.csv", [[0, 0.5, 0.5, 0.5]], "x4,x3,x2,x1")
    found = done("audit", I5, "one.csv", "--scores", "scores.csv", "--json").json["summary"]
    assert found["rows_with_issues"] == 0
    assert found["deviation"] == pytest.approx(0.5 + 23 / 192)
    assert "given scores agree" in done("explain", I5, "-i", "1111", "--scores", "scores.csv").out
    assert "has 1 rows, but" in refused("audit", I5, "rows.csv", "--scores", "scores.csv")


def test_a_failed_audit_leaves_the_old_file_whole(monkeypatch):
    def interrupted(*arguments):
        yield next(whole(*arguments))
        raise KeyboardInterrupt

    whole = audit._audits
    monkeypatch.setattr(audit, "_audits", interrupted)
    Path("found.csv").write_text("old")
    assert run("audit", I5, "rows.csv", "-o", "found.csv").status == 130
    assert Path("found.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["found.csv", "rows.csv"]


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    def peak(count):
        write_rows("many.csv", [[1, 1, 0, 1]] * count)
        tracemalloc.start()
        done("audit", I5, "many.csv", "-o", "found.json")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    monkeypatch.setattr(audit, "_CELLS_AT_ONCE", 1)
    peak(1)
    assert peak(3000) < 1.5 * peak(700)


def test_a_trained_model_takes_its_names_from_the_header():
    import skops.io
    from sklearn.tree import DecisionTreeRegressor

    rows = [[dose, age] for dose in range(4) for age in (20, 60)]
    tree = DecisionTreeRegressor().fit(rows, [10 * (dose > 1) + (age > 40) for dose, age in rows])
    skops.io.dump(tree, "tree.skops")
    write_rows("data.csv", rows, "dose,age")
    given = ["tree.skops", "--data", "data.csv", "--row", "7"]
    assert "delta" in refused("explain", *given)
    found = explained(*given, "--delta", "2", "--widen", "--domain", "dose=0:3")
    assert found["widened"]["rule"] == "IF dose in {2, 3} THEN 11 ± 2"
    narrower = "--delta", "0.5", "--domain", "age=10..70", "--domain", "dose=2,3"
    assert "data: " in refused("explain", *given, *narrower)
    narrow = explained("tree.skops", "--rows", "data.csv", "--row", "7", *narrower)
    assert narrow["axp"]["features"] == ["age"]


def test_a_pickle_needs_trust():
    import joblib
    from sklearn.tree import DecisionTreeClassifier

    joblib.dump(DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"]), "tree.pkl")
    assert "--trust-pickle" in refused("explain", "tree.pkl", "-i", "1")
    assert explained("tree.pkl", "-i", "1", "--trust-pickle")["prediction"] == "yes"


def test_encodings_mean_the_same_function():
    import z3
    from pysat.formula import CNF
    from pysat.solvers import Solver

    points = list(itertools.product((0, 1), repeat=4))
    truth = fx.formula(I5).predict(points).tolist()
    for path in ("model.json", "model.formula"):
        done("encode", I5, "-o", path)
        assert fx.load(path).predict(points).tolist() == truth
    found = done("encode", I5, "--to", "dimacs", "--json").json
    variables = list(found["variables"].values())
    with Solver(bootstrap_with=CNF(from_string=found["text"])) as solver:
        literals = ([v if bit else -v for v, bit in zip(variables, p, strict=True)] for p in points)
        assert list(map(solver.solve, literals)) == truth
    assert z3.parse_smt2_string(done("encode", I5, "--to", "smtlib").out) is not None
    assert done("encode", "a & ~b", "--to", "graph").out.count("odot") == 1
    assert 'label="x4"' in done("encode", I5, "--to", "diagram").out


def test_a_small_job_imports_no_heavy_library():
    code = [sys.executable, "-X", "importtime", "-m", "fxshap", "explain", SMALL, "-i", "110"]
    lines = subprocess.run(code, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.split()[-1] for line in lines}
    assert "numpy" in imported
    assert not imported & {"pandas", "numba", "z3", "sympy", "matplotlib", "jinja2", "networkx"}


@pytest.mark.skipif(os.name != "posix", reason="needs signals and /dev/stdin")
@pytest.mark.parametrize("ending", ["pipe", "interrupt"])
def test_a_run_that_is_cut_off_ends_quietly(ending):
    rows = "x1,x2,x3,x4\n" + "1,1,0,1\n" * 20_000
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [*FXSHAP, "audit", I5, "/dev/stdin", "--json"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as process:
        process.stdin.write(rows.encode())
        process.stdin.close()
        assert process.stdout.readline() == b'{"rows": [\n'
        if ending == "pipe":
            process.stdout.close()
        else:
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        assert not process.stderr.read().strip()
        assert process.wait() == (1 if ending == "pipe" else 130)


@pytest.mark.skipif(not os.path.exists("/dev/zero"), reason="needs a device without end")
def test_input_without_end_is_refused(monkeypatch):
    monkeypatch.setattr(fx.files, "MAX_FILE_BYTES", 1 << 22)
    for arguments in ("encode", "/dev/zero"), ("audit", SMALL, "/dev/zero"):
        result = run(*arguments)
        assert result.status == 3 and "past the limit" in result.err


@pytest.mark.parametrize("instance", ["(1, 1, 0)", "[1,1,0]"])
def test_the_notation_of_papers(instance):
    printed = "(a ∧ (b \N{LOGICAL OR} ¬c) → c) ↔ (a ⊕ (a + b ≤ c) ⊕ (b + c ≥ 2) ⊕ (a ≠ c))"
    typed = "(a & (b | ~c) -> c) <-> (a ^ (a + b <= c) ^ (b + c >= 2) ^ (a != c))"
    assert fx.formula(printed).to_json() == fx.formula(typed).to_json()
    assert explained("a ∧ b ∧ ¬c", "-i", instance) == explained("a & b & ~c", "-i", "110")


def test_names_with_spaces_reach_a_lightgbm_file():
    import pandas as pd
    from lightgbm import LGBMClassifier

    X = pd.DataFrame({"net income": range(200), "age": [20, 60] * 100})
    LGBMClassifier(n_estimators=2, verbose=-1).fit(X, X.index > 99).booster_.save_model("m.txt")
    X.to_csv("data.csv", index=False)
    given = ["--domain", "net income=0..200", "--constraints", "`net income` < 50"]
    given += ["-i", "net income=7,age=20", "--order", "net income,age"]
    assert explained("m.txt", "--data", "data.csv", *given)["axp"]["features"] == []
