"""Classifiers into 0 and 1, as circuits. Features are Boolean, or finite and read through tests."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from fxshap.errors import InputError
from fxshap.models.base import Model
from fxshap.models.gates import FALSE, TRUE, Atom, Gates, Is, Truth
from fxshap.space import Point, Rows, Space
from fxshap.values import Value

_ROWS_AT_ONCE = 1 << 14


class Combinable(Model):
    """A model that combines with `& | ^ ~` when its outputs are 0 and 1. Features match by name."""

    @abstractmethod
    def as_circuit(self) -> Circuit: ...

    def _combine(self, other: object, gate: Callable[[Gates, int, int], int]) -> Circuit:
        if not isinstance(other, Combinable):
            return NotImplemented
        left, right = self.as_circuit(), other.as_circuit()
        # Growing the larger store keeps a long chain of operators from copying everything.
        gates = max(left.gates, right.gates, key=len)
        root = gate(gates, left.literal_in(gates), right.literal_in(gates))
        return Circuit(left.space.union(right.space), gates, root)

    def __and__(self, other: object) -> Circuit:
        return self._combine(other, lambda gates, left, right: gates.all_of([left, right]))

    def __or__(self, other: object) -> Circuit:
        return self._combine(other, lambda gates, left, right: gates.any_of([left, right]))

    def __xor__(self, other: object) -> Circuit:
        return self._combine(other, Gates.xor)

    def __invert__(self) -> Circuit:
        circuit = self.as_circuit()
        return Circuit(circuit.space, circuit.gates, -circuit.root)

    def compose(self, parts: Mapping[str, Combinable | str]) -> Circuit:
        """Replace Boolean features by models, or by other features given by name."""
        outer, gates = self.as_circuit(), Gates()
        inner = {}
        for name, part in parts.items():
            if outer.space.values(outer.space.position(name)) != (0, 1):
                raise InputError(f"only a Boolean feature can be replaced, and {name!r} is not")
            if not isinstance(part, Combinable | str):
                raise InputError(f"{name!r} must be replaced by a Boolean model or a name")
            inner[str(name)] = variable(part) if isinstance(part, str) else part.as_circuit()
        domains: dict[str, Any] = {}
        for name, domain in zip(outer.space.names, outer.space.domains, strict=True):
            space = inner[name].space if name in inner else Space((name,), (domain,))
            for new, values in zip(space.names, space.domains, strict=True):
                if domains.setdefault(new, values) != values:
                    raise InputError(f"the models give {new!r} different domains")
        literals = {name: part.literal_in(gates) for name, part in inner.items()}
        space = Space(tuple(domains), tuple(domains.values()))
        return outer.rewritten(space, gates, lambda atom: literals.get(atom.features[0]))

    def to_networkx(self, diagram: bool = False) -> Any:
        """The circuit, or the decision diagram, as a directed graph with labelled nodes."""
        if diagram:
            return self.engine("encodings").diagram(self).to_networkx(self.space, self.classes)
        return import_module("fxshap.encodings.graph").circuit_graph(self.as_circuit())

    def to_formula(self) -> str:
        """Text that `fxshap.formula` reads back."""
        return import_module("fxshap.encodings.text").formula_text(self.as_circuit())


class Circuit(Combinable):
    kind = "circuit"
    classes = (0, 1)

    def __init__(self, space: Space, gates: Gates, root: int) -> None:
        self.space, self.gates, self.root = space, gates, root

    def __reduce__(self) -> tuple[Any, ...]:
        gates = Gates()  # the store may hold other circuits, which must not travel along
        return Circuit, (self.space, gates, self.literal_in(gates))

    def as_circuit(self) -> Circuit:
        return self

    def literal_in(self, gates: Gates) -> int:
        return self.root if gates is self.gates else self.gates.fold([self.root], gates)[0]

    @cached_property
    def atoms(self) -> list[Atom]:
        return self.gates.atoms([self.root])

    def evaluate(self, point: Point) -> int:
        values = self.space.by_name(point)
        return int(self._truth(lambda atom: atom.holds(values)))

    def outputs(self, rows: Rows) -> np.ndarray:
        outputs = np.empty(len(rows), np.int64)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            outputs[part] = self._on_codes(rows.matrix[part].T.astype(np.intp))
        return outputs

    def truth_table(self) -> np.ndarray:
        """The output at every point, with an axis for each feature."""
        shape = [len(self.space.values(position)) for position in range(len(self.space))]
        codes = np.indices(shape, np.int32).reshape(len(shape), int(self.space.size))
        return np.broadcast_to(self._on_codes(codes), codes.shape[1]).reshape(shape)

    def _truth(self, holds: Callable[[Atom], Any]) -> Any:
        return self.gates.fold([self.root], Truth(holds))[0]

    def _on_codes(self, columns: np.ndarray) -> Any:
        def holds(atom: Atom) -> np.ndarray:
            assert isinstance(atom, Is)
            position = self.space.positions[atom.feature]
            passes = np.array([value in atom.values for value in self.space.values(position)])
            return passes[columns[position]]

        return self._truth(holds)

    def condition(self, values: Mapping[str, Value]) -> Circuit:
        """The function of the other features, once these have the given values."""
        fixed = {
            str(name): self.space.read(self.space.position(name), v) for name, v in values.items()
        }

        def constant(atom: Atom) -> int | None:
            if atom.features[0] not in fixed:
                return None
            return TRUE if atom.holds(fixed) else FALSE

        return self.rewritten(self.space.without(fixed), Gates(), constant)

    def rewritten(
        self, space: Space, gates: Gates, replace: Callable[[Atom], int | None]
    ) -> Circuit:
        """A copy in `gates`, with each atom replaced by its literal there, if it has one."""
        (root,) = self.gates.fold([self.root], gates, lambda a: replace(a) or gates.atom(a))
        return Circuit(space, gates, root)

    def body(self) -> dict[str, Any]:
        return self.gates.to_json([self.root])


def variable(name: str) -> Circuit:
    gates = Gates()
    return Circuit(Space.boolean([name]), gates, gates.variable(name))


def restore(space: Space, body: Mapping[str, Any]) -> Circuit:
    gates, (root,) = Gates.from_json(body)

    def checked(atom: Atom) -> int:
        if not isinstance(atom, Is):
            raise InputError("a circuit can test only finite features")
        return clean.among(space, space.position(atom.feature), atom.values)

    for position in range(len(space)):
        space.values(position)
    clean = Gates()
    return Circuit(space, gates, root).rewritten(space, clean, checked)
