"""Boolean classifiers against brute force, on each oracle and each counting route."""

import itertools
import random
from fractions import Fraction
from unittest.mock import patch

import contract
import numpy as np
import pytest
from brute import Brute, subsets
from formulas import all_points, boolean_domains, formula_cases
from hypothesis import given
from hypothesis import strategies as st

import fxshap as fx
from fxshap.shapley import registers


def large_routes():
    """Send even small circuits to the solver and the diagram."""
    return patch("fxshap.models.table._SMALL_TABLE", 0)


@st.composite
def table_cases(draw):
    n, generator = draw(st.integers(1, 6)), random.Random(draw(st.integers(0, 10**6)))
    density = generator.choice([0.15, 0.5, 0.85])
    table = np.array([generator.random() < density for _ in range(2**n)], int).reshape((2,) * n)
    instance = tuple(generator.randint(0, 1) for _ in range(n))
    return table, Brute(lambda x: int(table[x]), boolean_domains(n), instance)


@pytest.mark.parametrize("oracle", ["auto", "sat", "smt"])
@given(formula_cases())
def test_formula_logic(oracle, case):
    text, f, domains, instance = case
    problem = fx.explain(fx.formula(text, domains), instance, oracle=oracle)
    truth = Brute(f, domains, instance)
    contract.check_logic(problem, truth)
    contract.check_verify(problem, truth)


@pytest.mark.parametrize("oracle", ["auto", "sat", "smt"])
@given(table_cases())
def test_table_logic(oracle, case):
    table, truth = case
    contract.check_logic(fx.explain(fx.table(table), truth.instance, oracle=oracle), truth)


@given(table_cases())
def test_logic_through_the_diagram(case):
    table, truth = case
    with large_routes():
        contract.check_logic(fx.explain(fx.table(table).as_circuit(), truth.instance), truth)


@given(table_cases())
def test_searches_that_hand_over_to_the_diagram_at_once(case):
    table, truth = case
    with (
        large_routes(),
        patch("fxshap.logic.duality._PATIENCE", 1),
        patch("fxshap.logic.smallest._FIRST_PATIENCE", 0),
    ):
        model = fx.table(table).as_circuit()
        assert set(fx.explain(model, truth.instance).axps()) == truth.axps
        assert set(fx.explain(model, truth.instance).cxps()) == truth.cxps
        assert len(fx.explain(model, truth.instance).smallest_axp()) == min(map(len, truth.axps))
        cxp = fx.explain(model, truth.instance).smallest_cxp()
        assert (cxp and len(cxp)) == min(map(len, truth.cxps), default=None)


@pytest.mark.parametrize("oracle", ["sat", "smt"])
@given(table_cases())
def test_aimed_search_alone_decides_relevancy(oracle, case):
    table, truth = case
    with patch("fxshap.logic.relevancy._steered", return_value=()):
        assert (
            fx.explain(fx.table(table), truth.instance, oracle=oracle).relevant() == truth.relevant
        )


@given(formula_cases(), st.lists(st.fractions(0, 1, max_denominator=30), min_size=6, max_size=6))
def test_shap_on_every_route(case, chances):
    text, f, domains, instance = case
    truth, ones = Brute(f, domains, instance), dict(zip(domains, chances, strict=False))
    marginals = {name: {0: 1 - p, 1: p} for name, p in ones.items()}
    background = all_points(domains)[::3] + [instance] * 2
    for route in patch.dict({}), large_routes():
        with route:
            model = fx.formula(text, domains)
            contract.check_shap(fx.Explainer(model), truth)
            contract.check_shap(fx.Explainer(model, distribution=ones), truth, marginals=marginals)
            contract.check_shap(fx.Explainer(model, data=background), truth, background=background)


@pytest.mark.parametrize("most_interpreted", [0, 2**80])
@given(table_cases())
def test_counter_interpreted_and_compiled(most_interpreted, case):
    table, truth = case
    if most_interpreted:
        registers._compiled.cache_clear()
    with large_routes(), patch.object(registers, "_MOST_INTERPRETED", most_interpreted):
        contract.check_shap(fx.Explainer(fx.table(table).as_circuit()), truth)


@given(table_cases())
def test_similarity_output(case):
    table, truth = case
    truth.payoff = lambda output: Fraction(output == truth.prediction)
    with large_routes():
        for model in fx.table(table), fx.table(table).as_circuit():
            contract.check_shap(fx.Explainer(model, output="similarity"), truth)


@given(table_cases())
def test_duality(case):
    table, truth = case
    problem = fx.explain(fx.table(table), truth.instance, oracle="sat")
    axps, cxps = set(problem.axps()), set(problem.cxps())
    for ours, duals in (axps, cxps), (cxps, axps):
        hitting = {s for s in subsets(truth.names) if all(s & dual for dual in duals)}
        assert ours == {s for s in hitting if not any(other < s for other in hitting)}


@given(table_cases())
def test_proposition_6_negation_keeps_the_issues(case):
    table, truth = case
    audit, negated = (
        fx.explain(m, truth.instance).audit() for m in (fx.table(table), ~fx.table(table))
    )
    assert negated.issues == audit.issues
    assert negated.scores == {name: -score for name, score in audit.scores.items()}


@pytest.mark.parametrize("oracle", ["auto", "sat", "smt"])
@given(table_cases(), formula_cases(2))
def test_constraints(oracle, case, rule):
    table, truth = case
    text, holds, domains, _ = rule
    if len(domains) > table.ndim:
        return
    if not holds(truth.instance):
        with pytest.raises(fx.InputError, match="breaks the constraints"):
            fx.explain(fx.table(table), truth.instance, constraints=text)
        return
    truth.allowed = holds
    with large_routes():
        for model in fx.table(table), fx.table(table).as_circuit():
            contract.check_logic(
                fx.explain(model, truth.instance, constraints=text, oracle=oracle), truth
            )


@pytest.mark.parametrize(
    ("text", "instance", "scores", "relevant", "issues"),
    [
        ("x1 & ~x2 | ~x3 & x1 & x2", "001", "-5/12 1/12 -1/24", "x1", "I1 I6"),
        ("ite(x3, x2, x1)", "111", "1/8 3/8 0", "x1 x2 x3", "I3"),
        (
            "ite(x3, x2, x1) | x4 & ~x1 & ~x2",
            "1111",
            "1/24 7/24 0 1/24",
            "x1 x2 x3",
            "I1 I2 I3 I4 I6",
        ),
        (
            "x4 & exactly(1, ~x1, ~x2, ~x3)",
            "1111",
            "-23/192 -23/192 -23/192 11/64",
            "x1 x2 x3",
            "I1 I2 I5",
        ),
        (
            "~x1 & x2 | x3 & x1 & x2 | x4 & ~x1 & ~x2",
            "1111",
            "-1/6 1/3 7/24 1/24",
            "x2 x3",
            "I1 I6",
        ),
    ],
)
def test_known_answers(text, instance, scores, relevant, issues):
    model = fx.formula(text, boolean_domains(len(instance)))
    audit = fx.explain(model, list(map(int, instance))).audit()
    assert list(audit.scores.values()) == list(map(Fraction, scores.split()))
    assert list(audit.relevant) == relevant.split()
    assert list(audit.issues) == issues.split()


@pytest.mark.parametrize("oracle", ["auto", "sat", "smt"])
@pytest.mark.parametrize(("inner", "outer"), [("|", "&"), ("&", "|")])
def test_relevancy_among_two_to_the_hundred_explanations(oracle, inner, outer):
    pairs = f" {outer} ".join(f"(a{i} {inner} b{i})" for i in range(100))
    nothing = " & ".join(f"~a{i} & ~b{i}" for i in range(100))
    model = fx.formula(f"({pairs}) | z & {nothing}")
    problem = fx.explain(model, [1] * 201, oracle=oracle)
    assert problem.relevant() == set(model.features) - {"z"}
    assert problem.axp_with("z") is None
    assert problem.verify(problem.axp_with("b57"))
    few = problem.axps() if outer == "|" else problem.cxps()
    assert len(list(few)) == 100
    assert problem.ffa()["a3"] == (Fraction(1, 2) if outer == "&" else Fraction(1, 100))


def test_majority_of_101():
    names = [f"x{i}" for i in range(101)]
    problem = fx.explain(fx.formula(f"atleast(51, {', '.join(names)})"), [1] * 101)
    assert len(problem.smallest_axp()) == len(problem.smallest_cxp()) == 51
    assert set(problem.shap().values()) == {Fraction(1, 202)}
    assert len(set(itertools.islice(problem.axps(), 20))) == 20
