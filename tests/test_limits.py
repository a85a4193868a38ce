"""Time-outs, Ctrl-C, threads and size limits: what is proved is kept, and no more is claimed."""

import itertools
import pickle
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import fxshap as fx
from fxshap import deadline

_X = np.random.default_rng(0).integers(3, size=(200, 5))
_Y, _DOMAINS = _X @ [2, 1, -1, 1, 0] > 3, {f"x{i}": [0, 1, 2] for i in range(1, 6)}
_PIECES = [("a * b + c", "a + b <= 1"), ("c", "true")]
PROBLEMS = {
    "circuit": lambda: fx.families.generate("I6", 16, seed=1),
    "sat": lambda: fx.families.generate("I4", 8, seed=1, oracle="sat"),
    "smt": lambda: fx.families.generate("I1", 5, seed=1, oracle="smt"),
    "forest": lambda: fx.explain(
        RandomForestClassifier(7, max_depth=3, random_state=0).fit(_X, _Y), _X[0], domains=_DOMAINS
    ),
    "linear": lambda: fx.explain(LogisticRegression().fit(_X, _Y), _X[0], domains=_DOMAINS),
    "piecewise": lambda: fx.explain(
        fx.piecewise(_PIECES, dict.fromkeys("abc", (0, 1))), [0, 0.5, 0.5], delta=0.1
    ),
}
QUERIES = {
    "axp": lambda problem: problem.axp(),
    "cxp": lambda problem: problem.cxp(),
    "smallest": lambda problem: len(problem.smallest_axp()),
    "relevant": lambda problem: problem.relevant(),
    "all": lambda problem: set(problem.axps()),
    "shap": lambda problem: dict(problem.shap()),
}


def cut_short(checks, error):
    """Raise at that check of the clock, so that no test depends on the machine's speed."""
    count = itertools.count()

    def check():
        if threading.current_thread() is threading.main_thread() and next(count) >= checks:
            raise error

    return patch.object(deadline, "check", check)


def assert_sound(partial, query, truth):
    if isinstance(partial, fx.AXp):
        assert truth.is_weak_axp(partial)
        assert (partial.lower_bound or 0) <= len(truth.smallest_axp())
    elif isinstance(partial, fx.CXp):
        assert truth.is_weak_cxp(partial)
    elif query == "relevant":
        assert partial <= truth.relevant() and not partial.irrelevant & truth.relevant()
    elif query == "all":
        assert set(partial) <= set(truth.axps())


@pytest.mark.parametrize("kind", PROBLEMS)
@pytest.mark.parametrize("query", QUERIES)
def test_a_query_cut_short_anywhere_keeps_what_it_proved(kind, query):
    truth, ask, cuts = PROBLEMS[kind](), QUERIES[query], 0
    for checks in 0, 1, 2, 5, 13, 34, 89:
        problem, by_user = PROBLEMS[kind](), checks in (1, 13)
        assert problem.prediction == truth.prediction
        try:
            with cut_short(checks, KeyboardInterrupt() if by_user else fx.Timeout("out of time")):
                ask(problem)
        except KeyboardInterrupt:
            cuts += 1
        except fx.Timeout as error:
            cuts += 1
            assert_sound(error.partial, query, truth)
        assert ask(problem) == ask(truth)
    assert cuts or query == "shap"


def pigeons(holes):
    """Never true, and far too hard for a solver to prove so."""
    places = np.arange(1, holes * (holes + 1) + 1).reshape(-1, holes)
    pairs = [[-a, -b] for hole in places.T.tolist() for a, b in itertools.combinations(hole, 2)]
    return fx.cnf(places.tolist() + pairs)


@pytest.mark.parametrize("oracle", ["sat", "smt"])
def test_the_clock_and_ctrl_c_stop_a_solver(oracle):
    model = pigeons(16)
    row = [0] * len(model.features)
    problem = fx.explain(model, row, oracle=oracle, timeout=0.3)
    with pytest.raises(fx.Timeout, match=r"0\.3 s"):
        problem.cxp()

    problem, old = fx.explain(model, row, oracle=oracle), signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
            problem.cxp()
    finally:
        signal.signal(signal.SIGINT, old)
    assert problem.is_weak_axp(model.features[:16])


def test_an_undecided_issue_is_missing_and_not_false():
    member = fx.families.generate("I5", 30)
    frame = fx.Explainer(member.model, timeout=0).audit([member.point])
    assert frame.prediction[0] == member.prediction
    assert frame.I5.isna().all() and len(frame.undecided[0]) == 30


@pytest.mark.parametrize("kind", PROBLEMS)
def test_threads_workers_and_pickles_agree(kind):
    problem = PROBLEMS[kind]()
    explainer = fx.Explainer.__new__(fx.Explainer)
    explainer.engines = problem.engines
    rows = [problem.cxp().witness, problem.instance] * 4
    alone = [audit.issues for audit in pickle.loads(pickle.dumps(explainer)).audits(rows)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda row: explainer.explain(row).audit().issues, rows)) == alone
    assert list(explainer.audit(rows, n_jobs=2).witnesses) == alone
    for result in problem.audit(), problem.cxp():
        assert str(pickle.loads(pickle.dumps(result))) == str(result)


def random_cnf(n, ratio, seed=0):
    draw = random.Random(seed)
    triples = [draw.sample(range(1, n + 1), 3) for _ in range(round(n * ratio))]
    return fx.cnf([[v * draw.choice((1, -1)) for v in triple] for triple in triples], n)


def test_a_function_too_large_to_compile_is_refused():
    with (
        patch("fxshap.encodings.compiler.MAX_NODES", 1 << 16),
        patch("fxshap.encodings.topdown.circuit.MAX_WORK", 10**6),
    ):
        problem = fx.explain(random_cnf(90, 2.5), [1] * 90)
        with pytest.raises(fx.LimitError, match=r"too large to compile.*samples"):
            problem.shap()


@pytest.mark.parametrize(
    "build",
    [
        lambda: fx.cnf([[1]], 10**9),
        lambda: fx.function(max, {f"x{i}": [0, 1] for i in range(40)}),
        lambda: fx.function(max, {"x": range(10**12)}),
        lambda: fx.piecewise([("(x + 1)^100000", "true")], {"x": (0, 1)}),
        lambda: fx.formula("a" + " " * 20_000_000),
    ],
)
def test_huge_input_is_refused(build):
    with pytest.raises(fx.LimitError):
        build()


def test_rankings_are_estimated_on_request():
    problem = fx.families.generate("I6", 9, seed=3)
    estimate, some = problem.nu_shap(error=0.03), fx.families.generate("I3", 9, seed=2).ffa(limit=1)
    assert not estimate.exact and estimate.confidence == 0.95
    assert all(abs(estimate[name] - exact) <= 0.03 for name, exact in problem.nu_shap().items())
    assert estimate["x9"] == 0
    assert not some.complete and not some.exact and set(some.values()) == {0, 1}


def test_given_scores_are_judged_within_a_tolerance():
    problem = fx.explain(fx.formula("ite(c, b, a)", ["a", "b", "c"]), [1, 1, 1])
    audit = problem.audit({"c": 1e-9, "b": 0.375, "a": 0.25})
    assert audit.issues == {"I3": ("c",)} and audit.deviation == pytest.approx(0.125)
    assert not problem.audit([0.25, 0.375, 1e-9], tolerance=0).issues
    assert audit.exact_scores["a"] == Fraction(1, 8)
    with pytest.raises(fx.InputError, match="not a number"):
        problem.audit([0, np.nan, 0])
