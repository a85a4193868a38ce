"""Boolean gates over tests of features, shared between circuits and never walked by recursion.

A literal is a gate's number, negative for its negation. A gate's inputs have lower numbers.
"""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from operator import and_
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fxshap import deadline
from fxshap.domains import BOOLEAN
from fxshap.errors import InputError
from fxshap.space import Space
from fxshap.values import Value, from_json, is_number, rational, to_json

TRUE, FALSE = 1, -1

T = TypeVar("T")


class Is(NamedTuple):
    """A finite feature has one of these values."""

    feature: str
    values: frozenset[Value]

    @property
    def features(self) -> tuple[str, ...]:
        return (self.feature,)

    def holds(self, point: Mapping[str, Value]) -> bool:
        return point[self.feature] in self.values


class Below(NamedTuple):
    """A weighted sum is below `bound`, or equals it unless `strict`. A missing value fails."""

    terms: tuple[tuple[str, Fraction], ...]
    bound: Fraction
    strict: bool
    floats: bool = (
        False  # whether values count as binary floats, and not as the decimals they print
    )

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.terms)

    def holds(self, point: Mapping[str, Value]) -> bool:
        if not all(is_number(point[name]) for name, _ in self.terms):
            return False
        exact = Fraction if self.floats else rational
        total = sum(weight * exact(point[name]) for name, weight in self.terms)
        return total < self.bound if self.strict else total <= self.bound


Atom = Is | Below


class Gate(NamedTuple):
    """`op` names a method of `Algebra`; `data` is an atom, or a threshold's bound and weights."""

    op: str
    inputs: tuple[int, ...] = ()
    data: Any = None


class Algebra(ABC, Generic[T]):
    """A meaning for each gate. Evaluating, copying and every encoding are a `Gates.fold` of one."""

    true: T

    @abstractmethod
    def atom(self, atom: Atom) -> T: ...

    @abstractmethod
    def negate(self, item: T) -> T: ...

    @abstractmethod
    def all_of(self, items: Sequence[T]) -> T: ...

    @abstractmethod
    def xor(self, first: T, second: T) -> T: ...

    @abstractmethod
    def ite(self, condition: T, then: T, otherwise: T) -> T: ...

    @abstractmethod
    def at_least(self, bound: int, weights: Sequence[int], items: Sequence[T]) -> T:
        """The weights of the true items sum to `bound` or more. Weights are positive."""

    def any_of(self, items: Iterable[T]) -> T:
        return self.negate(self.all_of([self.negate(item) for item in items]))


_growing = threading.Lock()


class Gates(Algebra[int]):
    """A store that only grows. Equal gates are one gate, and constants are simplified away."""

    true = TRUE

    def __init__(self) -> None:
        self.gates = [Gate("unused"), Gate("true")]
        self._numbers: dict[Gate, int] = {}

    def __len__(self) -> int:
        return len(self.gates)

    def __getitem__(self, literal: int) -> Gate:
        return self.gates[abs(literal)]

    def _add(self, gate: Gate) -> int:
        with _growing:
            if gate not in self._numbers:
                self.gates.append(gate)
                self._numbers[gate] = len(self.gates) - 1
            return self._numbers[gate]

    def variable(self, name: str) -> int:
        """A Boolean feature is 1."""
        return self.atom(Is(name, frozenset([1])))

    def among(self, space: Space, position: int, values: Iterable[Value]) -> int:
        """A finite feature has one of these values."""
        domain, chosen = space.domains[position], frozenset(values)
        if domain == BOOLEAN:
            variable = self.variable(space.names[position])
            return self.ite(
                variable, TRUE if 1 in chosen else FALSE, TRUE if 0 in chosen else FALSE
            )
        return self.atom(Is(space.names[position], chosen)) if chosen else FALSE

    def atom(self, atom: Atom) -> int:
        return self._add(Gate("atom", (), atom))

    def negate(self, item: int) -> int:
        return -item

    def all_of(self, items: Iterable[int]) -> int:
        distinct = dict.fromkeys(item for item in items if item != TRUE)
        if FALSE in distinct or any(-item in distinct for item in distinct):
            return FALSE
        if len(distinct) < 2:
            return next(iter(distinct), TRUE)
        return self._add(Gate("all_of", tuple(sorted(distinct, key=abs))))

    def xor(self, first: int, second: int) -> int:
        sign = 1 if (first > 0) == (second > 0) else -1
        low, high = sorted((abs(first), abs(second)))
        if low == high:
            return sign * FALSE
        return sign * (-high if low == TRUE else self._add(Gate("xor", (low, high))))

    def ite(self, condition: int, then: int, otherwise: int) -> int:
        if condition < 0:
            condition, then, otherwise = -condition, otherwise, then
        if condition == TRUE or then == otherwise:
            return then
        if abs(then) == TRUE:
            return -then * self.all_of([-condition, -then * otherwise])
        if abs(otherwise) == TRUE:
            return -otherwise * self.all_of([condition, -otherwise * then])
        return self._add(Gate("ite", (condition, then, otherwise)))

    def at_least(
        self, bound: Fraction | int, weights: Sequence[Fraction | int], items: Sequence[int]
    ) -> int:
        """As in `Algebra`, but any rational weights will do."""
        scale = math.lcm(*(weight.denominator for weight in weights))
        need = math.ceil(bound * scale)
        signed: dict[int, int] = {}
        for weight, item in deadline.checked(zip(weights, items, strict=True)):
            whole = int(weight * scale)
            signed[abs(item)] = signed.get(abs(item), 0) + (whole if item > 0 else -whole)
            need -= whole if item < 0 else 0
        need -= signed.pop(TRUE, 0) + sum(weight for weight in signed.values() if weight < 0)
        kept = {g if w > 0 else -g: min(abs(w), need) for g, w in signed.items() if w}
        total = sum(kept.values())
        if need <= 0 or need > total:
            return TRUE if need <= 0 else FALSE
        if need <= min(kept.values()):
            return self.any_of(kept)
        if need > total - min(kept.values()):
            return self.all_of(kept)
        unit = math.gcd(*kept.values())
        data = -(-need // unit), tuple(weight // unit for weight in kept.values())
        return self._add(Gate("at_least", tuple(kept), data))

    def exactly(self, count: int, items: Sequence[int]) -> int:
        ones = [1] * len(items)
        return self.all_of(
            [self.at_least(count, ones, items), -self.at_least(count + 1, ones, items)]
        )

    def conjuncts(self, literal: int) -> list[int]:
        """The literals that must all hold for this one to, through any nesting of and-gates."""
        found, stack = {}, [literal]
        while stack:
            item = stack.pop()
            if item not in found:
                found[item] = item > 0 and self[item].op in ("all_of", "true")
                stack += self[item].inputs if found[item] else ()
        return [item for item, opened in found.items() if not opened]

    def cone(self, roots: Iterable[int]) -> list[int]:
        """The gates that the roots depend on, inputs first."""
        stack = [abs(root) for root in roots]
        seen = set(stack)
        while stack:
            for literal in self.gates[stack.pop()].inputs:
                if abs(literal) not in seen:
                    seen.add(abs(literal))
                    stack.append(abs(literal))
        return sorted(seen - {TRUE})

    def atoms(self, roots: Iterable[int]) -> list[Atom]:
        return [self.gates[n].data for n in self.cone(roots) if self.gates[n].op == "atom"]

    def fold(
        self,
        roots: Sequence[int],
        algebra: Algebra[T],
        atom: Callable[[Atom], T] | None = None,
    ) -> list[T]:
        """The roots' meanings. `atom` replaces the algebra's own meaning of atoms.

        A gate's meaning is dropped after its last use, since it may be large.
        """
        cone = self.cone(roots)
        last_use = {abs(item): number for number in cone for item in self.gates[number].inputs}
        last_use.update(dict.fromkeys([TRUE, *map(abs, roots)], 0))
        meanings, negate = {TRUE: algebra.true}, algebra.negate
        for number in cone:
            deadline.check()
            op, inputs, data = self.gates[number]
            items = [meanings[item] if item > 0 else negate(meanings[-item]) for item in inputs]
            if op == "atom":
                meanings[number] = (atom or algebra.atom)(data)
            elif op == "all_of":
                meanings[number] = algebra.all_of(items)
            elif op == "at_least":
                meanings[number] = algebra.at_least(data[0], data[1], items)
            else:
                meanings[number] = getattr(algebra, op)(*items)
            for item in inputs:
                if last_use[abs(item)] == number:
                    meanings.pop(abs(item), None)
        return [meanings[root] if root > 0 else negate(meanings[-root]) for root in roots]

    def to_json(self, roots: Sequence[int]) -> dict[str, Any]:
        """The roots and their gates, which are numbered from 2 in the order listed."""
        compact = Gates()
        roots = self.fold(roots, compact)
        return {"gates": [_gate_to_json(gate) for gate in compact.gates[2:]], "roots": roots}

    @staticmethod
    def from_json(saved: Mapping[str, Any]) -> tuple["Gates", list[int]]:
        gates, numbers = Gates(), {TRUE: TRUE, FALSE: FALSE}
        for number, (op, *rest) in enumerate(saved["gates"], start=2):
            if op == "is":
                literal = gates.atom(Is(rest[0], frozenset(map(from_json, rest[1]))))
            elif op == "below":
                terms = tuple((name, rational(from_json(weight))) for name, weight in rest[0])
                literal = gates.atom(Below(terms, rational(from_json(rest[1])), bool(rest[2])))
            elif op == "at_least":
                literal = gates.at_least(rest[1], rest[2], [numbers[item] for item in rest[0]])
            elif op == "all_of":
                literal = gates.all_of([numbers[item] for item in rest[0]])
            elif op in ("xor", "ite"):
                literal = getattr(gates, op)(*(numbers[item] for item in rest[0]))
            else:
                raise InputError(f"unknown gate {op!r}")
            numbers[number], numbers[-number] = literal, -literal
        return gates, [numbers[root] for root in saved["roots"]]


def _gate_to_json(gate: Gate) -> list[Any]:
    if isinstance(gate.data, Is):
        return ["is", gate.data.feature, sorted(map(to_json, gate.data.values), key=repr)]
    if isinstance(gate.data, Below):
        terms = [[name, to_json(weight)] for name, weight in gate.data.terms]
        return ["below", terms, to_json(gate.data.bound), gate.data.strict]
    return [gate.op, gate.inputs, *(gate.data or ())]


class Truth(Algebra[Any]):
    """Plain evaluation, on bools or on arrays of them."""

    true = True

    def __init__(self, holds: Callable[[Atom], Any]) -> None:
        self._holds = holds

    def atom(self, atom: Atom) -> Any:
        return self._holds(atom)

    def negate(self, item: Any) -> Any:
        return item ^ True

    def all_of(self, items: Sequence[Any]) -> Any:
        return reduce(and_, items)

    def xor(self, first: Any, second: Any) -> Any:
        return first ^ second

    def ite(self, condition: Any, then: Any, otherwise: Any) -> Any:
        return otherwise ^ (condition & (then ^ otherwise))

    def at_least(self, bound: int, weights: Sequence[int], items: Sequence[Any]) -> Any:
        if sum(weights) >= 2**63:
            items = [np.asarray(item).astype(object) for item in items]
        return sum(item * weight for weight, item in zip(weights, items, strict=True)) >= bound
