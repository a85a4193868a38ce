"""Exact SHAP of a circuit: by its table if that is small, or else by model counting."""

from fxshap.encodings.circuit import circuit as where_similar
from fxshap.models.circuit import Circuit
from fxshap.models.table import tabulated
from fxshap.shapley import table
from fxshap.shapley.base import Game, Payoff
from fxshap.shapley.distribution import Distribution


def build(model: Circuit, distribution: Distribution, payoff: Payoff) -> Game:
    if distribution.is_product and (small := tabulated(model)) is not None:
        return table.build(small, distribution, payoff)
    from fxshap.encodings.compiler import counting_circuit
    from fxshap.shapley.counter import CountingGame

    if payoff.indicator and (paid := where_similar(model, payoff.indicator)).root != model.root:
        model = paid
    return CountingGame(counting_circuit(model), distribution)
