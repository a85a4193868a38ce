"""What every kind of model must do. Each kind's tests call these with a `brute.Brute`."""

import pickle
from fractions import Fraction

import brute
import numpy as np
import pytest
import z3

import fxshap as fx


def check_logic(problem, truth):
    """Every logical query. `truth.f` must accept any point of the model's space."""
    names = truth.names
    assert problem.prediction == truth.prediction
    assert problem.relevant() == truth.relevant
    assert problem.necessary() == truth.necessary
    for name in names:
        found = problem.axp_with(name)
        assert (
            found is None if name not in truth.relevant else found in truth.axps and name in found
        )
    for features in brute.subsets(names)[:: 1 + 2 ** len(names) // 16]:
        assert problem.is_weak_axp(features) == truth.is_weak_axp(features)
        assert problem.is_weak_cxp(features) == truth.is_weak_cxp(features)
    for order in names, names[::-1]:
        assert problem.axp(order) == _most_wanted(truth.axps, order)
        assert problem.cxp(order) == _most_wanted(truth.cxps, order)
    for costs in None, {name: Fraction(position * 5 % 4, 2) for position, name in enumerate(names)}:
        _check_cheapest(problem.smallest_axp(costs), truth.axps, costs)
        _check_cheapest(problem.smallest_cxp(costs), truth.cxps, costs)
    axps, cxps = list(problem.axps()), list(problem.cxps())
    assert (len(axps), set(axps)) == (len(truth.axps), truth.axps)
    assert (len(cxps), set(cxps)) == (len(truth.cxps), truth.cxps)
    for cxp in cxps:
        witness = tuple(cxp.witness[name] for name in names)
        assert truth.changed(witness) == cxp
        assert truth.allowed(witness)
        assert not truth.similar(truth.f(witness))
    assert problem.nu_shap() == truth.nu_shap()
    assert problem.ffa() == truth.ffa()
    closest = problem.adversarial()
    assert (closest and closest.distance) == min(map(len, truth.cxps), default=None)


def check_verify(problem, truth):
    assert problem.verify(problem.axp())
    if truth.cxps:
        assert problem.verify(problem.cxp())
    for wrong in [s for s in (frozenset(), frozenset(truth.names)) if s not in truth.axps]:
        with pytest.raises(fx.VerificationError):
            problem.verify(wrong)


def check_shap(explainer, truth, **distribution):
    """Exact scores, float scores, the characteristic function and the audit."""
    problem, scores = explainer.explain(truth.instance), truth.shap(**distribution)
    assert problem.shap() == scores
    assert problem.shap().exact
    assert all(type(score) is Fraction for score in problem.shap().values())
    assert problem.shap().base == truth.expected((), **distribution)
    for fixed in truth.names[:1], truth.names[1:]:
        assert problem.expected(fixed) == truth.expected(fixed, **distribution)
    floats = explainer.shap_values([truth.instance])
    np.testing.assert_allclose(floats, [list(map(float, scores.values()))], atol=1e-12)
    audit = problem.audit()
    assert audit.complete
    assert set(audit.issues) == brute.issues(scores, truth.relevant)


def check_model(model, rows, folder):
    """The model survives pickling and saving, and its SMT-LIB export is satisfiable."""
    model.save(folder / "model.json")
    for copy in pickle.loads(pickle.dumps(model)), fx.load(folder / "model.json"):
        assert copy.features == model.features
        assert copy.predict(rows).tolist() == model.predict(rows).tolist()
    solver = z3.Solver()
    solver.from_string(model.to_smt())
    assert solver.check() == z3.sat


def _most_wanted(explanations, order):
    """The explanation that does without the least wanted features."""
    return min(explanations, key=lambda s: [name in s for name in reversed(order)], default=None)


def _check_cheapest(found, explanations, costs):
    def cost(features):
        return sum(costs[name] if costs else 1 for name in features)

    if not explanations:
        assert found is None
    else:
        assert found in explanations
        assert cost(found) == min(map(cost, explanations))
