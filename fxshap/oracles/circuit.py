"""The fastest oracle for a circuit: its truth table if that is small, or else the SAT solver."""

from fxshap.models.circuit import Circuit
from fxshap.models.diagram import Diagram
from fxshap.models.table import tabulated
from fxshap.oracles import table
from fxshap.oracles.base import OracleMaker
from fxshap.oracles.sat import SatOracle, SatSolver


def build(model: Circuit, constraints: Circuit | None) -> OracleMaker:
    if (small := tabulated(model)) is not None:
        return table.build(small, constraints)
    shared = SatSolver(model, constraints)
    return lambda sample: CircuitOracle(sample, shared)


class CircuitOracle(SatOracle):
    """Adds what a compiled circuit can answer at once."""

    def sufficiency(self, effort: int) -> Diagram | None:
        from fxshap.encodings.compiler import compiled_within
        from fxshap.encodings.sufficiency import sufficiency

        model, safe = self.shared.model, self.safe
        assert isinstance(model, Circuit)
        if safe.gates is model.gates and abs(safe.root) == abs(model.root):
            # The model's own diagram also serves SHAP, and the other class.
            diagram, good = compiled_within(model, effort), int(safe.root == model.root)
        else:
            diagram, good = compiled_within(safe, effort), 1
        return diagram and sufficiency(diagram, good, self.space, self.sample.point, effort)
