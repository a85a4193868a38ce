"""The exact games of a tree ensemble."""

from weakref import WeakKeyDictionary

from fxshap.models.ensemble import Ensemble
from fxshap.shapley.base import Game, Payoff
from fxshap.shapley.distribution import Distribution


def build(model: Ensemble, distribution: Distribution, payoff: Payoff) -> Game:
    is_value = payoff == Payoff() and model.classes is None and model.decision.link == "identity"
    if not (payoff.score or is_value):
        from fxshap.shapley import ensemble_class

        return ensemble_class.build(model, distribution, payoff)
    if distribution.name == "background":
        from fxshap.shapley.trees.background import Background, BackgroundGame

        shared = model.cache.setdefault("backgrounds", WeakKeyDictionary())
        if distribution not in shared:
            shared[distribution] = Background(model, distribution)
        return BackgroundGame(model, payoff.target, shared[distribution])
    from fxshap.shapley.trees.product import ProductGame

    return ProductGame(model, payoff.target, distribution)
