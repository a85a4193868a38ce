"""Explanations and adversarial examples on real domains, against brute force and dense sampling."""

import math
from fractions import Fraction

import brute
import contract
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pieces import Twin

import fxshap as fx
from fxshap.oracles.smt.closest import TOLERANCE

seeds = st.integers(0, 10**6)
fewer = settings(max_examples=settings.default.max_examples // 2)
SQUARE = {"a": (-2, 2), "b": (-2, 2)}


def distance(point, instance, norm):
    gaps = [abs(new - own) for new, own in zip(point, instance, strict=True)]
    return np.linalg.norm(np.array(gaps, float), norm, axis=0)


@fewer
@given(seeds, st.sampled_from(["auto", "smt"]))
def test_boxes_keep_the_contract(seed, oracle):
    twin = Twin(seed, reals=2, listed=1, degree=0, slanted=False)
    truth = brute.Brute(twin, twin.grid(8), twin.instance)  # a value from every cell
    problem = fx.explain(twin.model, twin.instance, oracle=oracle)
    contract.check_logic(problem, truth)
    contract.check_verify(problem, truth)


@fewer
@given(seeds, st.sampled_from(["auto", "smt"]))
def test_polynomials_of_finite_features_keep_the_contract(seed, oracle):
    twin = Twin(seed, reals=0, listed=3, degree=3)
    truth = brute.Brute(twin, twin.domains, twin.instance, delta=1)
    explainer = fx.Explainer(twin.model, delta=1, oracle=oracle)
    contract.check_logic(explainer.explain(twin.instance), truth)
    contract.check_verify(explainer.explain(twin.instance), truth)
    contract.check_shap(explainer, truth)


@given(seeds, st.integers(0, 3), st.integers(0, 1), st.booleans())
def test_proofs_survive_dense_sampling_and_witnesses_replay(seed, degree, listed, constrained):
    twin = Twin(seed, 3 - listed, listed, degree)
    own, first = twin(twin.instance), twin.instance[0] + twin.instance[1]
    options = {
        "delta": 2 if degree else 0,
        "constraints": f"x0 + x1 <= {first}" if constrained else None,
    }
    problem = fx.explain(twin.model, twin.instance, **options)
    other = fx.explain(twin.model, twin.instance, oracle="smt", **options)
    for fixed in brute.subsets(twin.names):
        assert problem.is_weak_axp(fixed) == other.is_weak_axp(fixed)
        if problem.is_weak_axp(fixed):
            columns = twin.dense(fixed, 16)
            allowed = columns[0] + columns[1] <= first if constrained else True
            assert not (allowed & (abs(twin(columns) - own) > options["delta"])).any()
    for cxp in [*problem.cxps(), *other.cxps()]:
        point = tuple(cxp.witness.values())
        assert abs(twin(point) - own) > options["delta"]
        assert {x for x in twin.names if cxp.witness[x] != problem.instance[x]} == cxp
        assert not constrained or point[0] + point[1] <= first
    assert problem.verify(problem.axp())


@given(seeds, st.integers(0, 2), st.integers(0, 1), st.sampled_from([1, 2, math.inf]))
def test_nothing_sampled_is_closer_than_the_closest(seed, degree, listed, norm):
    twin = Twin(seed, 2, listed, degree)
    own, fixed = twin(twin.instance), twin.names[: seed % 3 == 0]
    problem = fx.explain(twin.model, twin.instance, delta=1)
    found = problem.adversarial(norm, fixed)
    assert (found is not None) == problem.is_weak_cxp(set(twin.names) - set(fixed))
    columns = twin.dense(fixed, 64)
    far = distance(columns, map(float, twin.instance), norm)[abs(twin(columns) - own) > 1]
    if found is None:
        assert not len(far)
        return
    point = tuple(found.point.values())
    assert abs(twin(point) - own) > 1
    assert all(found.point[x] == problem.instance[x] for x in fixed)
    excess = distance(point, twin.instance, norm) - found.distance
    assert -1e-14 <= excess <= found.tolerance + 1e-14
    assert found.tolerance <= TOLERANCE
    assert far.min(initial=math.inf) >= found.distance - 1e-14


@pytest.mark.parametrize(("norm", "least"), [(1, Fraction(5, 4)), (2, 1), ("inf", Fraction(5, 7))])
def test_a_least_distance_that_is_not_attained_is_not_within_the_radius(norm, least):
    for relation, attained in (">=", True), (">", False):
        model = fx.piecewise([(1, f"3*a + 4*b {relation} 5"), (0, "true")], SQUARE)
        problem = fx.explain(model, [0, 0])
        found = problem.adversarial(norm)
        assert (found.distance, found.attained) == (least, attained)
        assert (problem.adversarial(norm, epsilon=least) is not None) == attained
        assert problem.adversarial(norm, epsilon=least - TOLERANCE) is None
        radius = least + TOLERANCE**2
        a, b = problem.adversarial(norm, epsilon=radius).point.values()
        assert {1: a + b <= radius, 2: a * a + b * b <= radius**2, "inf": max(a, b) <= radius}[norm]


def test_distances_to_a_curve():
    problem = fx.explain(fx.piecewise([("a^2 + b^2", "true")], SQUARE), [0, 0], delta=1)
    assert problem.adversarial(2).distance == problem.adversarial(1).distance == 1
    assert problem.adversarial(2, epsilon=1) is None
    assert problem.adversarial("inf").distance == pytest.approx(0.5**0.5, abs=1e-11)


@pytest.mark.parametrize("weight", [1, 3])
def test_distances_to_a_surface_in_many_features(weight):
    """The first product reaches 1 soonest, with both factors at the root of 1 / weight."""
    names = [f"x{i}" for i in range(12)]
    products = [f"{weight}*x0*x1", *(f"x{i}*x{i + 1}/2" for i in range(2, 12, 2))]
    model = fx.piecewise([(" + ".join(products), "true")], dict.fromkeys(names, (-2, 2)))
    problem = fx.explain(model, [0] * 12, delta=1)
    for norm, least in (1, 2 / weight**0.5), (2, (2 / weight) ** 0.5):
        found = problem.adversarial(norm)
        assert -1e-14 <= least - found.distance <= TOLERANCE
        assert distance(found.point.values(), [0] * 12, norm) <= least + 2 * TOLERANCE
        assert abs(found.outcome) > 1
        assert problem.adversarial(norm, epsilon=least - 1e-6) is None


def test_a_nearer_peak_that_only_touches_the_limit_is_passed_over():
    model = fx.piecewise([("1 - (a^2 - 1/8)^2", "a < 1/2"), ("2", "true")], {"a": (0, 1)})
    assert fx.explain(model, [0], delta=Fraction(1, 64)).adversarial(1).distance == Fraction(1, 2)


def test_the_closest_point_of_a_curve_may_change_a_label():
    pieces = [("a^2 + b^2 + c^2", "kind == plain"), ("8 * a * b", "true")]
    model = fx.piecewise(pieces, dict.fromkeys("abc", (-3, 3)) | {"kind": ["plain", "steep"]})
    for delta, kind, least in (1, "plain", 1), (4, "steep", 2**0.5):
        found = fx.explain(model, [0, 0, 0, "plain"], delta=delta).adversarial(2)
        assert (found.point["kind"], found.distance) == (kind, pytest.approx(least, abs=1e-9))


def test_a_peak_that_touches_the_limit_is_similar():
    model = fx.piecewise([("1 - (a^2 - 2)^2 / 4", "true")], SQUARE)  # 1 at the root of 2 alone
    assert fx.explain(model, [0, 0], delta=1).axp() == set()
    assert fx.explain(model, [0, 0], delta=1 - TOLERANCE**2).axp() == {"a"}


@pytest.mark.parametrize("oracle", ["auto", "smt"])
def test_a_witness_stays_on_a_line(oracle):
    model = fx.piecewise([("2 - (a*b - 1)^2 * 1000", "a == 3*b"), ("a/1000", "true")], SQUARE)
    witness = fx.explain(model, [0, 1], delta=0.5, oracle=oracle).cxp("a").witness
    assert witness["a"] == 3 * witness["b"]


def test_fifty_curved_features():
    names = [f"x{i}" for i in range(50)]
    bowls = " + ".join(f"{i + 1}*x{i}*(1 - x{i})" for i in range(50))
    problem = fx.explain(
        fx.piecewise([(bowls, "true")], dict.fromkeys(names, (0, 1))), [0] * 50, delta=13.75
    )
    assert problem.axp(names[::-1]) == set(names[10:])  # (1 + ... + 10) / 4 is delta itself


@fewer
@given(seeds, st.integers(0, 2))
def test_widened_rules_hold_and_cannot_grow(seed, degree):
    twin = Twin(seed, 2, 1, degree)
    own, problem = twin(twin.instance), fx.explain(twin.model, twin.instance, delta=1)
    regions = problem.widen().regions or {}

    def forces(ranges):
        tests = [f"{low} <= {x} <= {high}" for x, (low, high) in ranges.items()]
        tests += (
            [f"k0 in {{{', '.join(map(str, regions['k0'].values))}}}"] if "k0" in regions else []
        )
        return fx.explain(twin.model, twin.instance, delta=1, constraints=tests).is_weak_axp([])

    ranges = {x: (region.low, region.high) for x, region in regions.items() if x != "k0"}
    assert forces(ranges)
    for x, (low, high) in ranges.items():
        assert abs(twin([high if y == x else v for y, v in problem.instance.items()]) - own) <= 1
        assert low == -1 or not forces(ranges | {x: (low - 2 * TOLERANCE, high)})
        assert high == 1 or not forces(ranges | {x: (low, high + 2 * TOLERANCE)})


def test_a_regressor_needs_delta_and_a_hard_query_keeps_to_its_timeout():
    names = [f"x{i}" for i in range(30)]
    knot = " + ".join(f"(x{i}*x{(7 * i + 3) % 30} - x{(i + 1) % 30})^3" for i in range(30))
    model = fx.piecewise([(knot, "true")], dict.fromkeys(names, (-1, 1)))
    with pytest.raises(fx.InputError, match="delta"):
        fx.explain(model, [0] * 30).axp()
    with pytest.raises(fx.Timeout):
        fx.explain(model, [0] * 30, delta=20, timeout=0.2).adversarial(2)
