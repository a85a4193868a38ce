"""Functions over finite domains, listed point by point. Outputs are numbers or labels."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.errors import InputError, LimitError, listed
from fxshap.models.circuit import Circuit, Combinable
from fxshap.models.diagram import Diagram
from fxshap.models.gates import Gates
from fxshap.sample import Similarity
from fxshap.space import Point, Rows, Space
from fxshap.values import Value, from_json, is_number, plain, rational, to_json

MAX_TABLE_FEATURES = 24
MAX_TABLE_POINTS = 1 << MAX_TABLE_FEATURES
_SMALL_TABLE = 1 << 14
_FEW_CLASSES = 32


class Table(Combinable):
    """`codes` has an axis for each feature, and holds each output's position in `classes`."""

    kind = "table"
    classes: tuple[Value, ...]

    def __init__(self, space: Space, codes: np.ndarray, classes: Sequence[Value]) -> None:
        self.space, self.classes = space, tuple(classes)
        self.codes = np.array(codes, np.min_scalar_type(len(classes)), order="F")
        self._is_plain = set(map(type, self.classes)) in ({int}, {float}, {str})

    @staticmethod
    def of_outputs(space: Space, outputs: np.ndarray) -> Table:
        """From the outputs of all points, with the last feature changing fastest."""
        check_table_size(space)
        if outputs.dtype.kind in "biu" and 0 <= outputs.min() <= outputs.max() <= 1:
            classes, codes = [0, 1], outputs
        elif outputs.dtype.kind in "biufU":
            distinct, codes = np.unique(outputs, return_inverse=True)
            classes = distinct.tolist()
        else:
            items = list(map(plain, outputs.ravel().tolist()))
            try:
                classes = in_order(items)
            except TypeError:
                raise InputError("each output must be one number or one label") from None
            code = {output: number for number, output in enumerate(classes)}
            codes = np.array([code[output] for output in items])
        if any(isinstance(c, float) and not math.isfinite(c) for c in classes):
            raise InputError("the table has a missing or infinite output")
        if all(output in (0, 1) for output in classes):
            classes, codes = [0, 1], codes + int(classes[0])
        shape = [len(space.values(position)) for position in range(len(space))]
        return Table(space, np.reshape(codes, shape), classes)

    def indices(self, point: Point) -> list[int]:
        return [int(d.encode(value)) for d, value in zip(self.space.domains, point, strict=True)]

    def evaluate(self, point: Point) -> Value:
        return self.classes[self.codes[tuple(self.indices(point))]]

    @cached_property
    def _labels(self) -> np.ndarray:
        if self._is_plain:
            return np.array(self.classes)
        return np.fromiter(self.classes, object, len(self.classes))

    def outputs(self, rows: Rows) -> np.ndarray:
        codes = self.codes[tuple(rows.matrix.astype(np.intp).T)]
        return self._labels[np.broadcast_to(codes, len(rows))]

    def passing(self, similar: Similarity) -> np.ndarray:
        """Which of the classes are similar. Among numbers in order, those are a run."""
        classes = self.classes
        if len(classes) <= _FEW_CLASSES or not (self._is_plain and is_number(classes[0])):
            return np.array([similar(output) for output in deadline.checked(classes)])
        centre, passes = rational(similar.prediction), np.zeros(len(classes), bool)
        start = bisect_left(classes, True, key=lambda c: similar(c) or rational(c) > centre)
        passes[start : bisect_left(classes, True, start, key=lambda c: not similar(c))] = True
        return passes

    def where(self, similar: Similarity) -> np.ndarray:
        """At which points the output is similar."""
        return self.spread(self.passing(similar)).reshape(self.codes.shape, order="F")

    def spread(self, by_class: np.ndarray) -> np.ndarray:
        """From an item for each class, one for each point (first feature fastest)."""
        codes = self.codes.ravel("F")
        return deadline.filled(np.empty(len(codes), by_class.dtype), lambda p: by_class[codes[p]])

    def by_coalition(
        self,
        cells: np.ndarray,
        point: Point,
        split: Callable[[int, np.ndarray, int], tuple[Any, Any]],
    ) -> np.ndarray:
        """Turn values for the points (first feature fastest) into values by mask of fixed features.

        Each axis in turn becomes two slices, free and fixed. `split` gives them from the feature's
        position, the slices for its values, and the code of the point's value.
        """
        for position, code in reversed(list(enumerate(self.indices(point)))):
            slices = cells.reshape(self.codes.shape[position], -1)
            cells = np.empty((slices.shape[1], 2), cells.dtype)
            for part in deadline.slices(len(cells), 1 + deadline.ITEMS_PER_SLICE // len(slices)):
                cells[part, 0], cells[part, 1] = split(position, slices[:, part], code)
        return cells.ravel()

    def circuit_of(self, holds: np.ndarray) -> Circuit:
        gates = Gates()
        return Circuit(
            self.space, gates, Diagram.of_table(holds, self.space).literal(gates, self.space)
        )

    def as_circuit(self) -> Circuit:
        if self.classes != (0, 1):
            raise InputError(f"this needs the outputs 0 and 1, not {listed(self.classes)}")
        return self.circuit_of(self.codes)

    def condition(self, values: Mapping[str, Value]) -> Table:
        """The function of the other features, once these have the given values."""
        index: list[Any] = [slice(None)] * len(self.space)
        for name, value in values.items():
            position = self.space.position(name)
            index[position] = self.space.values(position).index(self.space.read(position, value))
        rest = self.space.without(set(map(str, values)))
        return Table(rest, self.codes[tuple(index)], self.classes)

    def body(self) -> dict[str, Any]:
        return {"classes": list(map(to_json, self.classes)), "codes": self.codes.ravel().tolist()}


def tabulated(circuit: Circuit) -> Table | None:
    """The circuit's table, if that is so small that it beats a solver and a diagram."""
    if circuit.space.size > _SMALL_TABLE or 1 << len(circuit.space) > _SMALL_TABLE:
        return None
    if "table" not in circuit.cache:
        circuit.cache["table"] = Table(circuit.space, circuit.truth_table(), (0, 1))
    return circuit.cache["table"]


def in_order(values: Sequence[Value]) -> list[Value]:
    """The distinct values: numbers by size, and then labels by their text."""
    return sorted(set(values), key=lambda v: (0, v) if is_number(v) else (1, str(v)))


def check_table_size(space: Space) -> None:
    if space.size > MAX_TABLE_POINTS or len(space) > MAX_TABLE_FEATURES:
        raise LimitError(
            f"a table holds at most {MAX_TABLE_POINTS:,} points and {MAX_TABLE_FEATURES} features; "
            "write the function as a formula, or as a piecewise model"
        )


def restore(space: Space, body: Mapping[str, Any]) -> Table:
    check_table_size(space)
    classes, codes = list(map(from_json, body["classes"])), np.array(body["codes"], np.int64)
    if classes != in_order(classes) or not 0 <= codes.min() <= codes.max() < len(classes):
        raise InputError("the table's codes do not match its classes")
    return Table(space, codes.reshape([len(space.values(i)) for i in range(len(space))]), classes)
