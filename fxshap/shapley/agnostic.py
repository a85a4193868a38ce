"""Games that need nothing of a model but its outputs: dependent features, and estimates."""

from fxshap.models.base import Model
from fxshap.shapley import conditional, gaussian
from fxshap.shapley.base import Game, Payoff
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.sampling import MarginalSampling


def build(model: Model, distribution: Distribution, payoff: Payoff) -> Game:
    if distribution.name == "conditional":
        return conditional.build(model, distribution, payoff)
    if distribution.name == "gaussian":
        return gaussian.build(model, distribution, payoff)
    if distribution.name == "path":  # it has no points to draw, and its exact scores are cheap
        return model.engine("shapley").build(model, distribution, payoff)
    return MarginalSampling(model, distribution, payoff)
