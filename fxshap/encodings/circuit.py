"""The encodings of a circuit."""

from collections.abc import Iterator

from fxshap.encodings.smt import SmtEncoding
from fxshap.models.circuit import Circuit
from fxshap.models.diagram import Diagram
from fxshap.models.gates import FALSE, TRUE
from fxshap.sample import Similarity


def circuit(model: Circuit, similar: Similarity) -> Circuit:
    """The circuit that holds where the output is similar."""
    outcomes = [TRUE if similar(output) else FALSE for output in (1, 0)]
    return Circuit(model.space, model.gates, model.gates.ite(model.root, *outcomes))


def diagram(model: Circuit) -> Diagram:
    from fxshap.encodings.compiler import compiled

    return compiled(model)


class Encoding(SmtEncoding):
    model: Circuit

    def definitions(self) -> Iterator[str]:
        commands, (root,) = self.gates(self.model.gates, [self.model.root], "gate")
        yield from commands
        yield f"(declare-const output Bool) (assert (= output {root}))"

    def differs(self, similar: Similarity) -> str:
        return f"(ite output {str(not similar(1)).lower()} {str(not similar(0)).lower()})"
