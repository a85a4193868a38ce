"""Scores that are zero exactly on the irrelevant features: nuSHAP and FFA."""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import islice
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from fxshap.errors import InputError, LimitError, Undecided
from fxshap.logic.duality import explanations
from fxshap.logic.reasoner import FIRST_EFFORT, MOST_EFFORT, Reasoner
from fxshap.logic.sufficient_sets import count_axps
from fxshap.masks import mask_of, members
from fxshap.models.circuit import Circuit
from fxshap.models.diagram import Diagram
from fxshap.models.gates import Gates
from fxshap.oracles.base import Proof
from fxshap.scores import Scores
from fxshap.shapley import circuit as circuit_games
from fxshap.shapley.base import Payoff
from fxshap.shapley.distribution import Distribution
from fxshap.space import Space
from fxshap.values import is_number

if TYPE_CHECKING:
    from fxshap.problem import Problem

MAX_LISTED = 20_000
_MOST_STATES = 1_000_000


def nu_shap(
    problem: Problem, error: float | None, confidence: float, most: int = MAX_LISTED
) -> Scores:
    reasoner, space = problem.reasoner, problem.space
    if error is not None:
        if not all(is_number(number) and 0 < number < 1 for number in (error, confidence)):
            raise InputError("error and confidence must be numbers between 0 and 1")
        values = _sampled_nu_shap(reasoner, error, confidence, problem.engines.distribution.seed)
        bounds = dict.fromkeys(space.names, float(error))
        return _scores(problem, "nuSHAP", values, exact=False, error=bounds, confidence=confidence)
    selectors, gates = Space.boolean(space.names), Gates()
    if (diagram := _sufficiency(reasoner, most)) is not None:
        root = diagram.literal(gates, selectors)
    elif _list_all(reasoner, most):
        fixed = list(map(gates.variable, space.names))
        root = gates.any_of(gates.all_of(fixed[i] for i in members(axp)) for axp in reasoner.axps)
    else:
        raise LimitError(
            f"exact nuSHAP needs every AXp, and there are more than {most:,} explanations; "
            "ask for an estimate, as in nu_shap(error=0.02)"
        )
    # "S is a weak AXp" is the SHAP game of that circuit at all ones, when free features are 0.
    nothing = Distribution(
        "custom", selectors, given={i: {0: Fraction(1)} for i in range(len(space))}
    )
    game = circuit_games.build(Circuit(selectors, gates, root), nothing, Payoff())
    return _scores(problem, "nuSHAP", game.shares((1,) * len(space)).values)


def _sampled_nu_shap(reasoner: Reasoner, error: float, confidence: float, seed: int) -> list[float]:
    """In a random order, one feature tips the set into a weak AXp. Count how often each does.

    The shares form one distribution, so the Dvoretzky-Kiefer-Wolfowitz inequality bounds all their
    errors together. With few features, Hoeffding's inequality for each needs fewer orders.
    """
    count = reasoner.count
    if reasoner.is_weak_axp(0):
        return [0.0] * count
    risk = 1 - confidence
    orders = math.ceil(min(math.log(2 * count / risk) / 2, 2 * math.log(2 / risk)) / error**2)
    generator, tips = np.random.default_rng(seed), [0] * count
    for _ in range(orders):
        order = generator.permutation(count).tolist()
        low, high = 0, count  # the first `high` features suffice, and the first `low` do not
        while high - low > 1:
            middle = (low + high) // 2
            answer = reasoner.check(mask_of(order[:middle]))
            if isinstance(answer, Proof):
                high = 1 + max(n for n in range(middle) if answer.used >> order[n] & 1)
            else:
                low = next(n for n in range(middle, count) if answer.changed >> order[n] & 1)
        tips[order[low]] += 1
    return [tip / orders for tip in tips]


def ffa(problem: Problem, limit: int | None, most: int = MAX_LISTED) -> Scores:
    reasoner = problem.reasoner
    if limit is not None and not (isinstance(limit, Integral) and limit > 0):
        raise InputError(f"limit must be a whole number above 0, not {limit!r}")
    diagram = _sufficiency(reasoner, most) if limit is None else None
    if diagram is not None and (counts := count_axps(diagram, reasoner.count, _MOST_STATES)):
        return _scores(problem, "FFA", [Fraction(count, counts[0]) for count in counts[1]])

    def shares(axps: list[int], complete: bool) -> Scores:
        counts = [sum(axp >> i & 1 for axp in axps) for i in range(reasoner.count)]
        values = [Fraction(n, len(axps)) if complete else n / len(axps) for n in counts]
        return _scores(problem, "FFA", values, exact=complete, complete=complete)

    try:
        if limit is not None:
            axps = list(islice(explanations(reasoner, True), limit + 1))
            return shares(axps[:limit], len(axps) <= limit)
        if not _list_all(reasoner, most):
            raise LimitError(
                f"exact FFA needs every AXp, and there are more than {most:,} explanations; "
                "ask for an incomplete figure, as in ffa(limit=1000)"
            )
    except Undecided as error:
        error.partial = shares(reasoner.axps, False) if reasoner.axps else None
        raise
    return shares(reasoner.axps, True)


def _sufficiency(reasoner: Reasoner, most: int) -> Diagram | None:
    return reasoner.sufficiency(FIRST_EFFORT) or (
        reasoner.sufficiency(MOST_EFFORT) if most == MAX_LISTED else None
    )


def _list_all(reasoner: Reasoner, most: int) -> bool:
    """Whether all AXps are now known, with no more than `most` explanations of both kinds."""
    for _ in explanations(reasoner, True, most):
        pass
    return len(reasoner.axps) + len(reasoner.cxps) <= most


def _scores(problem: Problem, method: str, values: Any, **details: Any) -> Scores:
    base = Fraction(method == "nuSHAP" and problem.reasoner.is_weak_axp(0))
    by_name = problem.space.by_name(values)
    return Scores(by_name, base, None, "similarity", problem.instance, method, **details)
