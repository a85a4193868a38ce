"""The oracle for tree ensembles: a branch and bound over boxes of cells, compiled with numba."""

from functools import lru_cache, partial

import numpy as np

from fxshap.models.circuit import Circuit
from fxshap.models.ensemble import Ensemble
from fxshap.oracles.base import OracleMaker
from fxshap.oracles.ensemble.oracle import EnsembleOracle
from fxshap.oracles.ensemble.scaled import ScaledTrees
from fxshap.sample import Sample


def build(model: Ensemble, constraints: Circuit | None) -> OracleMaker:
    scaled = ScaledTrees.of(model)
    goals = lru_cache(maxsize=256)(partial(scaled.goals, model))

    def oracle(sample: Sample, allowed: np.ndarray = model.cells.allowed) -> EnsembleOracle:
        return EnsembleOracle(sample, model, scaled, goals(sample.similar), allowed)

    if constraints is None:
        return oracle
    from fxshap.oracles.ensemble.narrowing import NarrowedOracle, Narrowing

    narrowing = Narrowing(model.cells, constraints)
    if narrowing.is_complete:
        return lambda sample: NarrowedOracle(oracle(sample, narrowing.allowed), narrowing)
    from fxshap.oracles.ensemble.rules import RuledOracle, rule_solver

    solver = rule_solver(model, constraints)
    return lambda sample: RuledOracle(oracle(sample, narrowing.allowed), solver)
