"""Oracles: is there a point with a dissimilar output, with these features fixed?"""

from fxshap.models.base import Model
from fxshap.models.circuit import Circuit
from fxshap.oracles.base import OracleMaker

CHOICES = ("auto", "sat", "smt")


def build(model: Model, choice: str, constraints: Circuit | None) -> OracleMaker:
    """The oracle of that name. "other smt" is a second configuration of Z3, for `verify`."""
    if choice == "auto":
        return model.engine("oracles").build(model, constraints)
    if choice == "sat":
        from fxshap.oracles.sat import SatSolver

        return SatSolver(model, constraints)
    from fxshap.oracles.smt import SmtSolver

    return SmtSolver(model, constraints, other=choice == "other smt")
