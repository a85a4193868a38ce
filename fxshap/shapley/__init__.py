"""Games and their Shapley values: distributions, exact counting, integration and estimates."""

from fxshap.models.base import Model
from fxshap.shapley.base import Game, Payoff
from fxshap.shapley.distribution import Distribution


def build(model: Model, distribution: Distribution, payoff: Payoff) -> Game:
    """The kind's own exact game, unless features are dependent or an estimate was asked for."""
    if distribution.name in ("conditional", "gaussian") or distribution.samples:
        from fxshap.shapley import agnostic

        return agnostic.build(model, distribution, payoff)
    return model.engine("shapley").build(model, distribution, payoff)
