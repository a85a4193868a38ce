"""The oracle for tree ensembles: a branch and bound over boxes of cells, compiled with numba."""

from fxshap.models.circuit import Circuit
from fxshap.models.ensemble import Ensemble
from fxshap.oracles.base import OracleMaker


def build(model: Ensemble, constraints: Circuit | None) -> OracleMaker:
    if constraints is not None:
        from fxshap.oracles.smt import SmtSolver

        return SmtSolver(model, constraints)
    from fxshap.oracles.ensemble.oracle import EnsembleOracle
    from fxshap.oracles.ensemble.scaled import ScaledTrees

    scaled = ScaledTrees.of(model)
    return lambda sample: EnsembleOracle(sample, model, scaled)
