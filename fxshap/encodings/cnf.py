"""Circuits as clauses, by Tseitin's transformation.

Each extra variable is equivalent to its gate, so a CNF has exactly as many models as its circuit.
"""

import json
from collections.abc import Sequence
from typing import Any

from pysat.formula import CNF

from fxshap import deadline
from fxshap.domains import BOOLEAN
from fxshap.encodings import sorter
from fxshap.errors import InputError, listed
from fxshap.models.base import Model
from fxshap.models.circuit import Circuit
from fxshap.models.gates import Algebra, Atom, Gates, Is
from fxshap.sample import Similarity
from fxshap.space import Space
from fxshap.values import Value, show


class Clauses(Algebra[int]):
    """Collects the clauses of the gates folded into it. Features get the first variables.

    `literals[position][code]` says that a feature has that value: a Boolean feature has one
    variable, and any other has one for each value.
    """

    def __init__(self, space: Space, used: int = 0) -> None:
        self.space, self.top = space, used
        self.clauses: list[list[int]] = []
        self.literals: list[list[int]] = []
        for position, domain in enumerate(space.domains):
            if domain == BOOLEAN:
                self.literals.append([-self.fresh(), self.top])
            else:
                self.literals.append([self.fresh() for _ in space.values(position)])
        self.inputs = self.top
        self.true = self.fresh()
        self.clauses.append([self.true])
        for domain, literals in zip(space.domains, self.literals, strict=True):
            if domain != BOOLEAN:
                self._exactly_one(literals)

    def fresh(self) -> int:
        self.top += 1
        return self.top

    def take(self) -> list[list[int]]:
        """The clauses that are new since the last call."""
        clauses, self.clauses = self.clauses, []
        return clauses

    def literal(self, circuit: Circuit) -> int:
        return circuit.gates.fold([circuit.root], self)[0]

    def _exactly_one(self, literals: list[int]) -> None:
        seen = literals[0]
        for literal in deadline.checked(literals[1:]):
            self.clauses.append([-seen, -literal])
            seen = self.any_of([seen, literal])
        self.clauses.append([seen])

    def atom(self, atom: Atom) -> int:
        assert isinstance(atom, Is)
        position = self.space.positions[atom.feature]
        pairs = zip(self.space.values(position), self.literals[position], strict=True)
        return self.any_of(literal for value, literal in pairs if value in atom.values)

    def negate(self, item: int) -> int:
        return -item

    def all_of(self, items: Sequence[int]) -> int:
        if len(items) == 1:
            return items[0]
        gate = self.fresh()
        self.clauses += [[-gate, item] for item in items]
        self.clauses.append([gate, *(-item for item in items)])
        return gate

    def xor(self, first: int, second: int) -> int:
        return self.ite(first, -second, second)

    def ite(self, condition: int, then: int, otherwise: int) -> int:
        gate = self.fresh()
        for sign in (1, -1):
            output, when_true, when_false = -sign * gate, sign * then, sign * otherwise
            self.clauses += [[output, -condition, when_true], [output, condition, when_false]]
            if then != -otherwise:  # redundant, but lets equal branches decide the gate
                self.clauses.append([output, when_true, when_false])
        return gate

    def at_least(self, bound: int, weights: Sequence[int], items: Sequence[int]) -> int:
        network = Gates()
        wires = [network.variable(str(item)) for item in items]
        root = sorter.at_least(network, bound, weights, wires)
        return network.fold([root], self, lambda wire: int(wire.features[0]))[0]


class FeatureCNF(CNF):
    """`variables` maps a Boolean feature to its variable, and any other to {value: variable}."""

    variables: dict[str, Any]

    def to_dimacs(self) -> str:
        """DIMACS text, with the variable map in its comments."""
        lines = [*self.comments, f"p cnf {self.nv} {len(self.clauses)}"]
        lines += [" ".join(map(str, [*clause, 0])) for clause in self.clauses]
        return "\n".join(lines) + "\n"


def model_cnf(model: Model, target: Value) -> FeatureCNF:
    if model.classes is None:
        raise InputError("a regressor has no CNF; use to_smt()")
    if target is None and len(model.classes) == 2:
        target = model.classes[1]
    if target not in model.classes:
        raise InputError(f"`target` must be one of the classes {listed(model.classes)}")
    encoder = Clauses(model.space)
    root = encoder.literal(model.engine("encodings").circuit(model, Similarity(target)))
    cnf = FeatureCNF()
    cnf.clauses, cnf.nv, cnf.variables = [*encoder.take(), [root]], encoder.top, {}
    for position, (name, literals) in enumerate(model.space.by_name(encoder.literals).items()):
        if model.space.domains[position] == BOOLEAN:
            cnf.variables[name] = literals[1]
            cnf.comments.append(f"c feature {literals[1]} {json.dumps(name)}")
            continue
        cnf.variables[name] = dict(zip(model.space.values(position), literals, strict=True))
        for value, literal in cnf.variables[name].items():
            cnf.comments.append(
                f"c feature {literal} {json.dumps(name)} = {json.dumps(show(value))}"
            )
    return cnf
