import itertools
import random
from collections import Counter
from fractions import Fraction

import brute
import numpy as np
import pytest

import fxshap as fx
from fxshap.experiments import census, small, symmetry
from fxshap.issues import NAMES

KNOWN = {
    3: (254, [232, 0, 32, 0, 0, 96], [1056, 0, 144, 0, 0, 144]),
    4: (
        65_534,
        [65_320, 38_208, 8_856, 3_712, 1_248, 43_936],
        [570_432, 98_048, 57_728, 9_600, 1_664, 108_992],
    ),
}


def point_of(n, x):
    return tuple(x >> i & 1 for i in range(n))


def truth_of(n, table, point):
    def f(x):
        return table >> sum(bit << i for i, bit in enumerate(x)) & 1

    return brute.Brute(f, {f"x{i + 1}": (0, 1) for i in range(n)}, point)


def names_in(flags):
    return {issue for bit, issue in enumerate(NAMES) if flags >> bit & 1}


def orbit(n, table):
    moves = [
        [sum((x >> old & 1) << new for new, old in enumerate(order)) for x in range(1 << n)]
        for order in itertools.permutations(range(n))
    ]
    moved = np.array(moves)[:, None] ^ np.arange(1 << n)[:, None]
    images = ((table >> np.arange(1 << n) & 1) << moved).sum(axis=2).ravel()
    return {*images.tolist(), *(images ^ (1 << (1 << n)) - 1).tolist()}


@pytest.mark.parametrize("n", KNOWN)
def test_known_counts(n):
    result = census(n)
    assert (result.total, [*result.functions.values()], [*result.instances.values()]) == KNOWN[n]
    assert result.to_frame().loc["I3", "instances 0"] * 2 == result.instances["I3"]


@pytest.mark.parametrize("n", [1, 2, 3])
def test_counts_by_class_agree_with_brute_force(n):
    instances, functions = Counter(), set()
    for table, x in itertools.product(range(1, (1 << (1 << n)) - 1), range(1 << n)):
        truth = truth_of(n, table, point_of(n, x))
        for issue in brute.issues(truth.shap(), truth.relevant):
            instances[issue, truth.prediction] += 1
            functions.add((issue, truth.prediction, table))
    having = Counter(entry[:2] for entry in functions)
    for predicted, counts in enumerate(census(n).by_class):
        assert counts.instances == {issue: instances[issue, predicted] for issue in NAMES}
        assert counts.functions == {issue: having[issue, predicted] for issue in NAMES}


def test_each_example_has_its_issue_and_class():
    examples = census(4).examples
    for issue, predicted in itertools.product(NAMES, (0, 1)):
        example = examples[issue][predicted]
        truth, problem = truth_of(4, example.table, example.instance), example.problem()
        assert issue in brute.issues(truth.shap(), truth.relevant)
        assert (problem.prediction, problem.shap()) == (predicted, truth.shap())
        assert issue in problem.audit().issues
    assert set(census(3).examples) == {"I1", "I3", "I6"}


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_classes_are_the_orbits(n):
    found = {}
    for upper in symmetry.upper_halves(n):
        found.update(zip(*map(np.ndarray.tolist, symmetry.classes(n, upper)), strict=True))
    orbits = [orbit(n, table) for table in found]
    assert found == {min(members): len(members) for members in orbits}
    assert sum(found.values()) == 1 << (1 << n)


def test_classes_of_five_features_are_the_orbits_of_random_functions():
    draw = random.Random(0)
    for sparse in [False, True] * 10:
        members = orbit(5, draw.getrandbits(32) & (draw.getrandbits(32) if sparse else -1))
        tables, sizes = symmetry.classes(5, min(members) >> 16)
        assert sizes[np.isin(tables, list(members))].tolist() == [len(members)]
        assert min(members) in tables


@pytest.mark.parametrize("n", [4, 5])
def test_the_array_form_agrees_with_the_general_engines(n):
    tables = np.random.default_rng(n).integers(1, (1 << (1 << n)) - 1, 150)
    flags, values = small.issue_flags(n, tables), small.outputs(n, tables)
    scores, seen = small.exact_scores(n, values), set()
    for column in range(len(tables)):
        explainer = fx.Explainer(fx.table(values[:, column].reshape((2,) * n, order="F")))
        for x in range(1 << n):
            audit = explainer.explain(point_of(n, x)).audit()
            ours = [Fraction(int(s), small.score_unit(n)) for s in scores[x, :, column]]
            assert ours == list(audit.scores.values())
            assert names_in(flags[x, column]) == set(audit.issues)
            seen |= set(audit.issues)
    assert seen == set(NAMES)


def test_five_features():
    result = census(5)
    assert (result.total, result.classes) == (4_294_967_294, 616_125)
    assert list(result.functions.values()) == [
        4_294_942_760, 4_176_708_320, 499_991_904, 303_696_320, 173_694_720, 4_110_360_096
    ]  # fmt: skip
    for issue, share in fx.experiments.sample("table", 5, 3000, confidence=0.999).shares[5].items():
        assert share.low < result.instances[issue] / result.total_instances < share.high


def test_floats_are_close_to_the_scores_and_yet_move_the_counts():
    values = small.outputs(4, np.arange(1, 65_535, 7))
    exact = small.exact_scores(4, values) / small.score_unit(4)
    np.testing.assert_allclose(small.float_scores(4, values, "float64"), exact, atol=1e-15)
    rounded, true = census(4, arithmetic="float64"), census(4)
    assert rounded.total == rounded.classes == true.total
    moved = {issue for issue in NAMES if rounded.instances[issue] != true.instances[issue]}
    assert moved == {"I2", "I3", "I4", "I6"}


def test_bad_requests():
    for n in 0, 2.0, "4":
        with pytest.raises(fx.InputError, match="whole number"):
            census(n)
    with pytest.raises(fx.InputError, match="arithmetic"):
        census(3, arithmetic="float")
    with pytest.raises(fx.LimitError, match=r"n = 5.*sample"):
        census(6)
    with pytest.raises(fx.LimitError, match="n = 4"):
        census(5, arithmetic="float64")
