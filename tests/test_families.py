import itertools
import pickle
from fractions import Fraction

import brute
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fxshap as fx
from fxshap import families
from fxshap.families import FAMILIES, ConditionError, generate, recipe
from fxshap.models.circuit import Circuit

SMALL = [(issue, n) for issue, family in FAMILIES.items() for n in range(13) if family.has(n)]


def truth_of(model, point):
    table = model.as_circuit().truth_table()
    return brute.Brute(lambda x: int(table[x]), dict.fromkeys(model.features, (0, 1)), point)


def by_definition(problem):
    """Scores and relevant features from every sub-cube of the table; `brute` is slow at n = 12."""
    table, n = problem.model.truth_table().astype(int), len(problem.point)
    table = np.flip(table, [i for i in range(n) if problem.point[i]])
    totals = table  # index 0 of an axis fixes its feature, and index 1 frees it
    for axis in range(n):
        totals = totals.cumsum(axis)
    free = np.indices(table.shape).sum(axis=0)
    value, sufficient = totals << n - free, totals == problem.prediction * 2**free
    minimal = sufficient.copy()
    for axis in range(n):
        np.moveaxis(minimal, axis, 0)[0] &= ~sufficient.take(1, axis)
    scores, relevant = {}, set()
    for axis, name in enumerate(problem.model.features):
        gains, others = value.take(0, axis) - value.take(1, axis), n - free.take(1, axis)
        means = [
            Fraction(int(gains[others == k].sum()), int((others == k).sum())) for k in range(n)
        ]
        scores[name] = sum(means) / (n << n)
        relevant |= {name} if minimal.take(0, axis).any() else set()
    return scores, relevant


@pytest.mark.parametrize("issue", ["I1", "I4", "I6"])
def test_the_quick_definitions_agree_with_brute_force(issue):
    problem = generate(issue, 6, seed=1)
    truth = truth_of(problem.model, problem.point)
    assert by_definition(problem) == (truth.shap(), truth.relevant)


@pytest.mark.parametrize(("issue", "n"), SMALL)
def test_members_agree_with_brute_force(issue, n):
    for seed in None, *range(20):
        problem = generate(issue, n, seed)
        scores, relevant = by_definition(problem)
        audit, table = problem.audit(), problem.model.truth_table()
        assert problem.model.features == [f"x{i + 1}" for i in range(n)]
        assert (audit.scores, audit.relevant) == (scores, relevant)
        assert issue in set(audit.issues) == brute.issues(scores, relevant)
        assert all((table.take(0, axis) != table.take(1, axis)).any() for axis in range(n))
        constructor, functions, point = recipe(issue, n, seed)
        assert (constructor(*functions, point).model.truth_table() == table).all()


@pytest.mark.parametrize("seed", [None, 0, 1])
@pytest.mark.parametrize("issue", FAMILIES)
def test_large_members_meet_their_conditions_and_every_feature_matters(issue, seed):
    n = 60 + (issue == "I3")
    constructor, functions, point = recipe(issue, n, seed)
    problem = constructor(*functions, point)
    assert isinstance(problem.model, Circuit)
    assert issue in problem.audit().issues
    for name in problem.model.features:
        halves = problem.model.condition({name: 0}) ^ problem.model.condition({name: 1})
        difference = fx.explain(halves, [0] * (n - 1))
        assert difference.prediction or difference.cxp()


def test_the_closed_form_holds_at_a_thousand_features():
    audit, m = generate("I5", 1000).audit(), 999
    assert audit.scores["x1000"] == Fraction(2 ** (m + 1) - m - 2, (m + 1) * 2 ** (m + 1))
    assert audit.issues["I5"] == tuple(audit.irrelevant) == ("x1000",)


def test_a_member_carries_nothing_but_its_circuit_and_instance():
    problem = generate("I4", 30, seed=3)
    assert type(problem) is fx.Problem
    assert len(problem.relevancy_so_far().undecided) == 30
    assert not problem.model.cache
    assert (
        fx.explain(fx.formula(problem.model.to_formula()), problem.point).audit() == problem.audit()
    )


@pytest.mark.parametrize("issue", FAMILIES)
def test_seeds_repeat_and_vary(issue):
    members = [generate(issue, 20 + (issue == "I3"), seed) for seed in (0, 0, 1, 2, 3)]
    assert members[0].model.to_json() == members[1].model.to_json()
    assert len({p.point for p in members}) == len({p.model.to_json() for p in members}) == 4


@pytest.mark.parametrize("issue", FAMILIES)
def test_negation_keeps_the_issues(issue):
    member = generate(issue, FAMILIES[issue].least + 4, seed=5)
    negated = families.proposition6(member)
    assert negated.prediction == 1 - member.prediction
    assert negated.shap() == {name: -score for name, score in member.shap().items()}
    assert negated.audit().issues == member.audit().issues


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("I1", 2), "any n >= 3"),
        (("I2", 3), "any n >= 4"),
        (("I3", 4), "odd n >= 3"),
        (("I4", 5), "even n >= 4"),
        (("I5", 4.0), "any n >= 4"),
        (("I6", -1), "any n >= 4"),
        (("I7", 5), "one of 'I1'"),
        ((5, 5), "one of 'I1'"),
        (("I5", 5, -1), "seed"),
    ],
)
def test_impossible_requests_say_what_works(arguments, message):
    with pytest.raises(fx.InputError, match=message):
        generate(*arguments)


def test_a_huge_member_is_refused():
    with pytest.raises(fx.LimitError, match="20,000"):
        generate("I5", 10**12)


def model_of(labels, wanted, names="abc"):
    return fx.table(np.isin(labels, wanted).reshape((2,) * len(names)), list(names))


@settings(max_examples=150)
@given(st.lists(st.integers(0, 2), min_size=8, max_size=8), st.integers(0, 7))
def test_proposition_1_accepts_exactly_what_meets_its_conditions(labels, v):
    labels[v], point = 0, np.unravel_index(v, (2, 2, 2))
    kappa1, f, both = (model_of(labels, wanted) for wanted in ([1], [2], [1, 2]))
    cxps = [truth_of(model, point).cxps for model in (kappa1, both)]
    if {1, 2} <= set(labels) and cxps[0] == cxps[1]:
        problem = families.proposition1(kappa1, f, point)
        truth = truth_of(problem.model, problem.point)
        assert "x4" not in truth.relevant
        assert truth.shap()["x4"] < 0
        return
    with pytest.raises(ConditionError) as caught:
        families.proposition1(kappa1, f, point)
    if {1, 2} <= set(labels):
        assert caught.value.witness in cxps[0] ^ cxps[1]
        assert both.predict([caught.value.witness.witness]) == [1]
    else:
        assert "not constant" in caught.value.condition


@settings(max_examples=150)
@given(st.lists(st.integers(0, 3), min_size=8, max_size=8), st.integers(0, 7))
def test_proposition_5_accepts_exactly_what_meets_its_conditions(labels, v):
    labels[v], labels[v ^ 1], labels[v ^ 7], point = 2, 1, 3, np.unravel_index(v, (2, 2, 2))
    kappa, f, g = (model_of(labels, [label]) for label in (1, 2, 3))
    kappa0 = kappa | f & fx.formula("x4")
    cxps = [truth_of(model, (*point, 1)).cxps for model in (kappa0, kappa0 | g)]
    if cxps[0] == cxps[1]:
        problem = families.proposition5(kappa, f, g, point)
        scores, relevant = by_definition(problem)
        assert relevant & {"x4", "x5"} == {"x4"}
        assert scores["x4"] > 0 < scores["x5"]
    else:
        with pytest.raises(ConditionError, match="the same CXps") as caught:
            families.proposition5(kappa, f, g, point)
        assert caught.value.witness in cxps[0] ^ cxps[1]


def test_propositions_2_and_3_hold_for_every_small_sub_function():
    for labels in set(itertools.product((0, 1), repeat=4)) - {(0,) * 4, (1,) * 4}:
        first, second = model_of(labels, [1], "ab"), model_of(labels, [1], "cd")
        point = np.unravel_index(labels.index(1), (2, 2)) * 2
        scores, relevant = by_definition(families.proposition2(first, second, point))
        assert scores["x5"] == 0 and "x5" in relevant
        scores, relevant = by_definition(
            families.proposition3(first, second, ~first & ~second, point)
        )
        assert scores["x5"] == 0 < scores["x6"]
        assert relevant & {"x5", "x6"} == {"x5"}


ONE = "exactly(1, a, b, c)"


@pytest.mark.parametrize(
    ("number", "arguments", "condition", "witness"),
    [
        (1, ("a", "b & ~b", [0, 0]), "f is not constant", {"a": 0, "b": 0}),
        (1, ("a", "b", [0, 0]), "kappa1 & f = 0", {"a": 1, "b": 1}),
        (1, ("a", "~a & b", [1, 0]), "kappa1 is 0 at the point", {"a": 1, "b": 0}),
        (1, ("a", "~a & b", [0, 1]), "f is 0 at the point", {"a": 0, "b": 1}),
        (1, ("a", "~a & b", [0, 0]), "kappa1 and kappa1 | f have the same CXps", {"b"}),
        (2, ("a & b", "b & c", [1] * 3), "kappa0 and kappa1 share no feature", ["b"]),
        (2, ("a", "b & c", [1] * 3), "kappa0 and kappa1 are identical up to renaming", ["c"]),
        (
            2,
            ("a & b", "c & (d | ~d)", [1] * 4),
            "kappa0 and kappa1 are identical up to renaming",
            {"a": 1, "b": 0, "c": 1, "d": 0},
        ),
        (2, ("a", "b", [1, 0]), "corresponding features are equal", {"a": 1, "b": 0}),
        (2, ("a", "b", [0, 0]), "kappa0 is 1 at the point", {"a": 0, "b": 0}),
        (3, ("a", "b", "~b", [1, 1]), "kappa00 & f = 0", {"a": 1, "b": 0}),
        (3, ("a", "b", "~a", [1, 1]), "kappa01 & f = 0", {"a": 0, "b": 1}),
        (3, ("a", "b", "~a & ~b", [0, 0]), "kappa00 is 1 at the point", {"a": 0, "b": 0}),
        (4, (ONE, [1, 0, 0]), "kappa1 is 0 at the point", {"a": 1, "b": 0, "c": 0}),
        (
            4,
            (f"{ONE} & ~b", [0] * 3),
            "kappa1 is 1 at distance 1 from the point",
            {"a": 0, "b": 1, "c": 0},
        ),
        (
            4,
            ("a ^ b ^ c", [0] * 3),
            "kappa1 is 0 at every other distance",
            {"a": 1, "b": 1, "c": 1},
        ),
        (5, ("~a & b", "a", "a & ~b", [1, 1]), "f & g = 0", {"a": 1, "b": 0}),
        (5, ("~a & b", "a & b", "~b", [0, 0]), "f is 1 at the point", {"a": 0, "b": 0}),
    ],
)
def test_a_failed_condition_is_named_with_its_witness(number, arguments, condition, witness):
    with pytest.raises(fx.InputError, match=f"Proposition {number} needs") as caught:
        getattr(families, f"proposition{number}")(*arguments)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.condition, error.witness) == (condition, witness)


def test_sets_of_cxps_are_compared_without_listing_them():
    clauses = " & ".join(f"(a{i} | b{i})" for i in range(100))  # 2**100 CXps at the origin
    problem = families.proposition1(f"{clauses} & ~c", f"{clauses} & c", [0] * 201)
    assert "x202" in problem.audit().issues["I1"]
    with pytest.raises(ConditionError) as caught:
        families.proposition1(f"{clauses} & a7", f"{clauses} & ~a7", [0] * 200)
    assert len(caught.value.witness) == 100
    assert "b7" in caught.value.witness


def test_new_features_avoid_the_users_names():
    problem = families.proposition2("x3", "x4", {"x4": 1, "x3": 1})
    assert problem.instance == {"x3": 1, "x4": 1, "x5": 1}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: families.proposition1("a &", "b", [0, 0]), "kappa1: "),
        (lambda: families.proposition1("a", "b", [0]), "expected 2 values"),
        (lambda: families.proposition1("a", fx.table([0, 1, 1]), [0, 0]), "Boolean features"),
        (lambda: families.proposition3("a", "b", "~a & ~b & c", [1] * 3), "has 'c'"),
        (lambda: families.proposition4("a ^ b", [0, 0]), "n >= 4"),
        (lambda: families.proposition6("a"), "Boolean classifier"),
    ],
)
def test_bad_sub_functions_are_refused(call, message):
    with pytest.raises(fx.InputError, match=message):
        call()
