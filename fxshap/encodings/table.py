"""The encodings of a table, all by way of its reduced decision diagram."""

from collections.abc import Iterator
from itertools import compress

from fxshap import deadline
from fxshap.encodings.smt import SmtEncoding, real
from fxshap.models.circuit import Circuit
from fxshap.models.diagram import Diagram
from fxshap.models.table import Table
from fxshap.sample import Similarity
from fxshap.values import all_numbers, rational


def circuit(model: Table, similar: Similarity) -> Circuit:
    """The circuit that holds where the output is similar."""
    return model.circuit_of(model.where(similar))


def diagram(model: Table) -> Diagram:
    return Diagram.of_table(model.codes, model.space, len(model.classes))


class Encoding(SmtEncoding):
    """`output` is a `Bool` for the classes 0 and 1, a `Real` for numbers, or an `Int` code."""

    model: Table

    def __init__(self, model: Table) -> None:
        super().__init__(model)
        if model.classes == (0, 1):
            self.output_sort, self.outputs = "Bool", ["false", "true"]
        elif all_numbers(model.classes):
            numbers = map(rational, deadline.checked(model.classes))
            self.output_sort, self.outputs = "Real", list(map(real, numbers))
        else:
            self.output_sort, self.outputs = "Int", list(map(str, range(len(model.classes))))

    def definitions(self) -> Iterator[str]:
        reduced, terms = diagram(self.model), list(self.outputs)
        for position, children in reduced.nodes:
            deadline.check()
            name = f"node{len(terms)}"
            yield f"(declare-const {name} {self.output_sort})"
            for child, values in reduced.branches(position, children).items():
                yield f"(assert (=> {self.among(position, values)} (= {name} {terms[child]})))"
            terms.append(name)
        yield f"(declare-const output {self.output_sort}) (assert (= output {terms[reduced.root]}))"

    def differs(self, similar: Similarity) -> str:
        near = list(compress(self.outputs, self.model.passing(similar).tolist()))
        if self.output_sort == "Real":
            return f"(or (< output {near[0]}) (> output {near[-1]}))"
        return f"(and true {' '.join(f'(distinct output {term})' for term in near)})"
