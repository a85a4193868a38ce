"""The side conditions of the appendix, decided by the general engines.

Two functions have the same CXps at a point when they have the same weak AXps. In `g if s else h`,
the selector s = 1 is irrelevant exactly when each weak AXp of g is one of h. So two relevancy
queries settle it, and no explanation is listed.
"""

import itertools
from typing import Any

from fxshap.errors import InputError, listed
from fxshap.explainer import explain
from fxshap.explanations import CXp
from fxshap.models.circuit import Circuit, Combinable
from fxshap.models.gates import Gates
from fxshap.problem import Problem
from fxshap.readers.formula import formula
from fxshap.space import Space

_VALUES_SHOWN = 12


class ConditionError(InputError):
    """A side condition fails. `witness` is a point (name to value), or a `CXp` of one function."""

    def __init__(self, message: str, condition: str = "", witness: Any = None) -> None:
        super().__init__(message)
        self.condition, self.witness = condition, witness


def boolean(name: str, given: Any) -> Circuit:
    """A Boolean model, formula text or a SymPy expression, as a circuit."""
    try:
        circuit = given.as_circuit() if isinstance(given, Combinable) else formula(given)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not circuit.space.is_boolean:
        raise InputError(f"{name} must be a function of Boolean features")
    return circuit


class Construction:
    """Sub-functions in one store of gates, with the point. New features come last, and are 1."""

    def __init__(
        self, number: int, functions: dict[str, Any], point: Any, options: dict[str, Any]
    ) -> None:
        self.number, self.options, self.gates = number, options, Gates()
        self.circuits = {name: boolean(name, given) for name, given in functions.items()}
        self.literals = {name: c.literal_in(self.gates) for name, c in self.circuits.items()}
        space = Space.boolean(dict.fromkeys(n for c in self.circuits.values() for n in c.features))
        self.point = space.by_name(space.point(point))

    def new_feature(self) -> int:
        name = self._unused_name()
        self.point[name] = 1
        return self.gates.variable(name)

    def member(self, root: int) -> Problem:
        return explain(self._circuit(root, self.point), self.point, **self.options)

    def changed(self) -> list[int]:
        """For each feature, the literal that says it differs from the point."""
        return [self.gates.variable(name) * (-1) ** value for name, value in self.point.items()]

    def require_non_constant(self) -> None:
        for name, literal in self.literals.items():
            if self._problem(literal, self.point).is_weak_axp([]):
                fault = f"it is {self._value(literal)} everywhere, as at"
                raise self._failure_at(f"{name} is not constant", fault, self.point)

    def require_value(self, name: str, value: int) -> None:
        if self._value(self.literals[name]) != value:
            fault = f"it is {1 - value} at"
            raise self._failure_at(f"{name} is {value} at the point", fault, self.point)

    def require_never(self, condition: str, literal: int, fault: str) -> None:
        problem = self._problem(literal, self.point)
        if problem.prediction:
            raise self._failure_at(condition, fault, self.point)
        if (cxp := problem.cxp()) is not None:
            raise self._failure_at(condition, fault, cxp.witness)

    def require_disjoint(self, first: str, second: str) -> None:
        both = self.gates.all_of([self.literals[first], self.literals[second]])
        self.require_never(f"{first} & {second} = 0", both, "both are 1 at")

    def require_twins(self, first: str, second: str) -> None:
        """The same function and point over disjoint features, which correspond in order."""
        ours, theirs = self.circuits[first].features, self.circuits[second].features
        if shared := [name for name in ours if name in self.circuits[second].space.positions]:
            fault = f"both have {listed(shared)}"
            raise self._failure(f"{first} and {second} share no feature", fault, shared)
        same = f"{first} and {second} are identical up to renaming"
        if len(ours) != len(theirs):
            spare = ours[len(theirs) :] + theirs[len(ours) :]
            raise self._failure(same, f"nothing corresponds to {listed(spare)}", spare)
        pairs = list(zip(ours, theirs, strict=True))
        tied = [-self.gates.xor(*map(self.gates.variable, pair)) for pair in pairs]
        renamed = self.circuits[second].compose({b: a for a, b in pairs}).literal_in(self.gates)
        differ = self.gates.all_of([*tied, self.gates.xor(self.literals[first], renamed)])
        self.require_never(same, differ, "they differ at")
        for a, b in pairs:
            if self.point[a] != self.point[b]:
                witness = {a: self.point[a], b: self.point[b]}
                raise self._failure_at("corresponding features are equal", "it has", witness)

    def require_same_cxps(self, literals: dict[str, int]) -> None:
        """The two functions must agree at the point."""
        selector = self._unused_name()
        for (lacking, ours), (having, theirs) in itertools.permutations(literals.items()):
            either = self.gates.ite(self.gates.variable(selector), ours, theirs)
            axp = self._problem(either, self.point | {selector: 1}).axp_with(selector)
            if axp is not None:
                # The AXp's other features hold `ours` still, and leave `theirs` a CXp.
                outside = [name for name in self.point if name not in axp]
                cxp = self._problem(theirs, self.point).cxp(outside)
                assert isinstance(cxp, CXp)
                raise self._failure(
                    f"{' and '.join(literals)} have the same CXps",
                    f"{{{listed(cxp)}}} is a CXp of {having}, but not of {lacking}",
                    cxp,
                )

    def _unused_name(self) -> str:
        names = (f"x{number}" for number in itertools.count(len(self.point) + 1))
        return next(name for name in names if name not in self.point)

    def _circuit(self, root: int, point: dict[str, int]) -> Circuit:
        return Circuit(Space.boolean(point), self.gates, root)

    def _problem(self, root: int, point: dict[str, int]) -> Problem:
        return explain(self._circuit(root, point), point, timeout=self.options.get("timeout"))

    def _value(self, root: int) -> int:
        return self._circuit(root, self.point).evaluate(tuple(self.point.values()))

    def _failure(self, condition: str, fault: str, witness: Any) -> ConditionError:
        message = f'Proposition {self.number} needs "{condition}", but {fault}'
        return ConditionError(message, condition, witness)

    def _failure_at(self, condition: str, fault: str, point: dict[str, int]) -> ConditionError:
        shown = repr(dict(itertools.islice(point.items(), _VALUES_SHOWN)))
        rest = " and so on (see `witness`)" if len(point) > _VALUES_SHOWN else ""
        return self._failure(condition, f"{fault} {shown}{rest}", dict(point))
