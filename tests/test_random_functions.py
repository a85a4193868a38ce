"""Sampling: the kinds of random function, and the intervals."""

import brute
import numpy as np
import pytest

import fxshap as fx
from fxshap.experiments import census, sample
from fxshap.experiments.random_functions import KINDS
from fxshap.experiments.shares import share_of
from fxshap.issues import NAMES


def tables(kind, n, count=20, **shape):
    plan = sample(kind, n, 1, **shape).plan
    return [plan.problem(n, number).model.as_circuit().truth_table() for number in range(count)]


@pytest.mark.parametrize("kind", KINDS)
def test_each_draw_agrees_with_brute_force(kind):
    result = sample(kind, [3, 5], 15, seed=2)
    for record in result.records:
        problem = result.plan.problem(record["n"], record["sample"])
        names = problem.model.features
        truth = brute.Brute(problem.model.evaluate, dict.fromkeys(names, (0, 1)), problem.point)
        assert truth.cxps
        assert (len(names), truth.prediction) == (record["n"], record["prediction"])
        assert {i for i in NAMES if record[i]} == brute.issues(truth.shap(), truth.relevant)
    line = result.to_frame().set_index(["n", "issue"]).loc[5, "I1"]
    assert line["yes"] == result.draws().query("n == 5")["I1"].sum() == 15 - line["no"]


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"table"}))
def test_circuits_reach_past_tables(kind):
    assert not sample(kind, 30, 2).to_frame()["undecided"].any()


def test_the_kinds_are_what_they_say():
    assert np.mean(tables("table", 10, density=0.2)) == pytest.approx(0.2, abs=0.01)
    assert np.mean(tables("cnf", 8, k=4, ratio=1 / 8)) == 15 / 16
    assert np.mean(tables("dnf", 8, k=2, ratio=1 / 8)) == 1 / 4
    for table in tables("monotone", 6):
        assert all((np.diff(table.astype(int), axis=axis) >= 0).all() for axis in range(6))
    for table in tables("threshold", 5, weight=1):  # the majority of five literals
        distances = [np.abs(np.argwhere(table) - v).sum(axis=1) for v in np.ndindex(table.shape)]
        assert table.sum() == 16
        assert min(map(max, distances)) == 2
    for table in tables("tree", 6, depth=2):
        assert len(fx.explain(fx.table(table), [0] * 6).smallest_axp()) <= 2


def test_a_draw_depends_only_on_its_seed_size_and_number():
    few, many = sample("tree", 7, 20).draws(), sample("tree", [4, 7], 30).draws()
    assert few.values.tolist() == many.query("n == 7 and sample < 20").values.tolist()
    assert few.values.tolist() != sample("tree", 7, 20, seed=1).draws().values.tolist()


def test_counting_functions_matches_the_census():
    exact, result = census(3), sample("table", 3, 400, unit="functions", confidence=0.999)
    for issue, share in result.shares[3].items():
        assert share.low <= exact.functions[issue] / exact.total <= share.high


def test_the_interval_is_wilsons():
    stats = pytest.importorskip("scipy.stats")
    for yes, total, confidence in (0, 10, 0.95), (3, 10, 0.9), (1000, 1000, 0.99):
        share = share_of([True] * yes + [False] * (total - yes), confidence)
        expected = stats.binomtest(yes, total).proportion_ci(confidence, "wilson")
        assert (share.low, share.high) == pytest.approx(tuple(expected))


def test_undecided_draws_are_counted_apart():
    share = share_of([True, False, False, None])
    assert share[:4] == (1, 2, 1, 1 / 3)
    assert share.low == share_of([True, False, False, False]).low
    assert share.high == share_of([True, False, False, True]).high
    for share in sample("cnf", 30, 3, timeout=0).shares[30].values():
        assert share == (0, 0, 3, None, 0, 1)


def test_the_plot_draws_each_issue_against_n():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    result = sample("table", [3, 4], 20)
    lines = {line.get_label(): line.get_xydata().tolist() for line in result.plot().lines}
    assert lines == {i: [[n, result.shares[n][i].share] for n in (3, 4)] for i in NAMES}
    pyplot.close("all")


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"kind": "xor"}, fx.InputError, "one of 'table'"),
        ({"n": []}, fx.InputError, "at least one"),
        ({"n": "4"}, fx.InputError, "whole number"),
        ({"samples": 0}, fx.InputError, "samples"),
        ({"seed": -1}, fx.InputError, "seed"),
        ({"unit": "rows"}, fx.InputError, "unit"),
        ({"confidence": 95}, fx.InputError, "confidence"),
        ({"timeout": -1}, fx.InputError, "timeout"),
        ({"density": 1}, fx.InputError, "between 0 and 1"),
        ({"density": 1e-12}, fx.InputError, "constant"),
        ({"k": 2}, fx.InputError, "takes 'density', not 'k'"),
        ({"kind": "cnf", "k": 5}, fx.InputError, "k is 5"),
        ({"kind": "cnf", "ratio": 1e9}, fx.LimitError, "limit"),
        ({"kind": "tree", "depth": 99}, fx.LimitError, "limit of 16"),
        ({"n": 25}, fx.LimitError, "24 features"),
        ({"n": range(1, 10**12)}, fx.LimitError, "20,000"),
        ({"n": 13, "unit": "functions"}, fx.LimitError, "n = 12"),
        ({"samples": 10**9}, fx.LimitError, "draws"),
    ],
)
def test_bad_requests(change, error, message):
    with pytest.raises(error, match=message):
        sample(**{"kind": "table", "n": 4, "samples": 2} | change)
