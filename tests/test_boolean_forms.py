"""Each way to write, read and export a Boolean model means the same function."""

import itertools
import json
import random
from pathlib import Path

import contract
import networkx
import numpy as np
import pandas as pd
import pytest
import sympy
import z3
from brute import Brute
from formulas import all_points, boolean_domains, formula_cases
from hypothesis import given
from hypothesis import strategies as st
from pysat.formula import CNF
from pysat.solvers import Solver

import fxshap as fx

DATA = Path(__file__).parent / "data"


@pytest.fixture
def load(tmp_path):
    def loaded(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return fx.load(tmp_path / name)

    return loaded


def outputs(model):
    return model.predict(list(itertools.product((0, 1), repeat=len(model.features)))).tolist()


def literals(point):
    return [(i + 1) * (1 if bit else -1) for i, bit in enumerate(point)]


def dimacs(kind, groups, n):
    return "\n".join([f"p {kind} {n} {len(groups)}", *(f"{spaced(g)} 0" for g in groups)])


def spaced(numbers):
    return " ".join(map(str, numbers))


def c2d(terms, n):
    lines = [f"L {sign * (i + 1)}" for i in range(n) for sign in (-1, 1)]
    lines += [f"A {n} {spaced(2 * abs(v) - 2 + (v > 0) for v in term)}" for term in terms]
    lines.append(f"O 0 {len(terms)} {spaced(range(2 * n, len(lines)))}")
    return "\n".join([f"nnf {len(lines)} 0 {n}", *lines])


def d4(terms, n):
    never = f"1 3 {spaced(range(1, n + 1))} 0"
    return "\n".join(["o 1 0", "t 2 0", "f 3 0", never, *(f"1 2 {spaced(t)} 0" for t in terms)])


def forms(f, domains, load):
    points, n = all_points(domains), len(domains)
    terms = [literals(point) for point in points if f(point)]
    clauses = [[-v for v in literals(point)] for point in points if not f(point)]
    symbols = sympy.symbols(list(domains))
    frame = pd.DataFrame([(*point, f(point)) for point in points], columns=[*domains, "y"])
    expression = sympy.SOPform(symbols, [list(point) for point in points if f(point)])
    return {
        "sympy": lambda: fx.formula(expression, domains),
        "cnf": lambda: fx.cnf(clauses, n),
        "pysat": lambda: fx.cnf(CNF(from_clauses=clauses), n),
        "dnf": lambda: fx.dnf(terms, n),
        "function": lambda: fx.function(lambda *point: f(point), domains),
        "frame": lambda: fx.table(frame.iloc[::-1]),
        "csv": lambda: load("f.csv", frame.to_csv(index=False)),
        "dimacs": lambda: load("f.cnf", dimacs("cnf", clauses, n)),
        "dimacs dnf": lambda: load("f.dnf", dimacs("dnf", terms, n)),
        "c2d": lambda: load("f.nnf", c2d(terms, n)),
        "d4": lambda: load("f.nnf", d4(terms, n)),
    }


@pytest.mark.parametrize("form", forms(sum, boolean_domains(1), None))
@given(formula_cases(4), st.sampled_from(["auto", "sat", "smt"]))
def test_every_form_keeps_the_contract(form, load, tmp_path, case, oracle):
    _, f, domains, instance = case
    model, truth = forms(f, domains, load)[form](), Brute(f, domains, instance)
    contract.check_logic(fx.explain(model, instance, oracle=oracle), truth)
    contract.check_model(model, all_points(domains), tmp_path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fxshap.models.table._SMALL_TABLE", 0)
        contract.check_shap(fx.Explainer(model), truth)


@given(formula_cases())
def test_exports(case):
    text, f, domains, _ = case
    model, points = fx.formula(text, domains), all_points(domains)
    truth = list(map(f, points))
    assert outputs(fx.formula(model.to_formula())) == truth

    cnf = model.to_cnf()
    assert cnf.variables == {name: i + 1 for i, name in enumerate(domains)}
    with Solver(bootstrap_with=CNF(from_string=cnf.to_dimacs())) as solver:
        assert [solver.solve(literals(point)) for point in points] == truth
        assert sum(1 for _ in solver.enum_models()) == sum(truth)

    solver, inputs = z3.Solver(), [z3.Bool(f"x.{name}") for name in domains]
    solver.from_string(model.to_smt() + "(assert output)")
    asked = ([x == bool(bit) for x, bit in zip(inputs, point, strict=True)] for point in points)
    assert [solver.check(*fixed) == z3.sat for fixed in asked] == truth

    diagram = model.to_networkx(diagram=True)
    for point, output in zip(points, truth, strict=True):
        node = diagram.graph["root"]
        while name := diagram.nodes[node].get("feature"):
            value = point[model.features.index(name)]
            (node,) = (child for child, edge in diagram[node].items() if value in edge["values"])
        assert diagram.nodes[node]["label"] == str(output)
    circuit = model.to_networkx()
    assert networkx.ancestors(circuit, "output") == set(circuit) - {"output"}


@given(formula_cases(4), formula_cases(4))
def test_combining(first, second):
    domains = boolean_domains(4)
    (f, a), (g, b) = ((case[1], fx.formula(case[0], domains)) for case in (first, second))
    points = all_points(domains)
    for model in a, fx.table(a.truth_table()):
        assert outputs(model & b) == [f(x) & g(x) for x in points]
        assert outputs(model | ~b) == [f(x) | 1 - g(x) for x in points]
        assert outputs(model ^ b) == [f(x) ^ g(x) for x in points]
        assert outputs(model.compose({"x1": b})) == [f((g(x), *x[1:])) for x in points]
        assert outputs(model.condition({"x2": 1})) == [f(x) for x in points if x[1]]


@given(st.integers(0, 10**6), st.booleans())
def test_finite_tables_keep_the_contract(seed, labelled):
    draw = random.Random(seed)
    choices = [[0, 1], [3, 1, 2], ["low", "mid", "high", "top"], [7], [-0.5, 0.25]]
    domains = {name: draw.choice(choices) for name in "abcd"[: draw.randint(1, 4)]}
    results = ["no", "maybe", "yes"] if labelled else [-2, 0, 1, 1.5, 4]
    table = {point: draw.choice(results) for point in all_points(domains)}
    instance, delta = draw.choice(list(table)), 0 if labelled else draw.choice([0, 1, 2.5])
    model, truth = (
        fx.function(lambda *x: table[x], domains),
        Brute(table.get, domains, instance, delta),
    )
    problem = fx.explain(model, instance, delta=delta, oracle=draw.choice(["auto", "sat", "smt"]))
    contract.check_logic(problem, truth)
    contract.check_verify(problem, truth)
    target = draw.choice(model.classes) if labelled else None
    if labelled:
        truth.payoff = lambda output: int(output == target)
    contract.check_shap(fx.Explainer(model, delta=delta, target=target), truth)
    truth.payoff = lambda output: int(truth.similar(output))
    contract.check_shap(fx.Explainer(model, delta=delta, output="similarity"), truth)
    for fixed in itertools.combinations(domains, len(domains) // 2):
        free = set(domains) - set(fixed)
        assert (problem.adversarial(1, fixed) is not None) == truth.is_weak_cxp(free)


@pytest.mark.parametrize(
    "text",
    [
        "c first\np cnf 4 2\n1 -2 0\nc between\n2 3 0\nc last",
        "p cnf 4 2\n1\n-2 0 2\n3\n0\n",
        "P CNF 4 2\r\n 1 -2 0 c why\r\n\r\n\t2 3\r\n",
        "\ufeffp  cnf 4  2\n1 -2 0\n2 3 0\n%\n0\n",
    ],
)
def test_dimacs_in_every_spelling(load, text):
    assert load("f.cnf", text).to_json() == fx.cnf([[1, -2], [2, 3]], 4).to_json()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("f.formula", "a &\n  (b | | c)", "line 2, column 8"),
        ("f.formula", "a & (b", "line 1"),
        ("f.formula", "__import__('os')", "unknown function"),
        ("f.formula", "a + b", "true or false"),
        ("f.cnf", "p cnf 2 1\n1 x 0", "line 2: 'x' is not a literal"),
        ("f.cnf", "p cnf 2 1\n1 3 0", "line 2: variable 3"),
        ("f.cnf", "p cnf 2 3\n1 2 0", "after 1 clauses, but declares 3"),
        ("f.cnf", "1 2 0", "line 1: expected `p cnf"),
        ("f.nnf", "nnf 2 1 1\nL 1\nA 1 5", "line 3: a child must be an earlier node"),
        ("f.nnf", "o 1 0\no 2 0\n1 2 0\n2 1 0", "cycle"),
        ("f.json", '{"format": "fxshap-model",\n"version": }', "line 2: not valid JSON"),
        ("f.json", '{"format": "fxshap-model", "version": 9, "kind": "table"}', "upgrade fxshap"),
    ],
)
def test_bad_files_name_the_cause(load, name, text, message):
    with pytest.raises(fx.InputError, match=f"{name}: .*{message}"):
        load(name, text)


def test_no_depth_or_width_recurses(tmp_path):
    names = [f"x{i % 50}" for i in range(20_000)]
    deep = fx.formula("".join(f"~({name} & " for name in names) + "z" + ")" * len(names))
    deep.save(tmp_path / "deep.json")
    for model in deep, fx.load(tmp_path / "deep.json"), fx.formula(deep.to_formula()):
        assert fx.explain(model, [0] + [1] * 50).axp() == {"x0"}
    wide = fx.explain(fx.cnf([[i] for i in range(1, 5001)]), [0] + [1] * 4999)
    assert wide.relevant() == {"x1"}


def test_sub_terms_are_shared():
    model = fx.formula("a")
    for step in range(200):
        model = (model & fx.formula(f"b{step % 5}")) ^ (model | fx.formula("c"))
    assert len(model.to_formula()) < 20_000
    assert outputs(fx.formula(model.to_formula())) == outputs(model)


@pytest.mark.parametrize("path", sorted(DATA.glob("*-model-v*.json")), ids=lambda path: path.stem)
def test_stored_models_open_whole(path):
    model, answers = fx.load(path), json.loads((DATA / "model-answers.json").read_text())
    rows, predictions, scores = answers[path.stem]
    assert list(map(str, model.predict(rows).tolist())) == predictions
    np.testing.assert_allclose(fx.Explainer(model, data=rows).shap_values(rows[0])[0], scores)
    assert json.loads(model.to_json())["features"] == json.loads(path.read_text())["features"]
