"""The columns that an estimator reads, each as a chain of steps applied to one user feature.

A feature that reaches an encoder is categorical, and its columns are tables over its labels. Any
other is numeric, and its columns never fall as it grows, so a threshold on a column is a
threshold on the feature, found by bisection over the floats.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fxshap.errors import InputError
from fxshap.models.inputs import Input, Labels, Numbers
from fxshap.models.lattice import LARGEST, last_where, through_float32
from fxshap.values import MISSING, Value, is_number

_UNSEEN = object()

OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    # A sparse matrix keeps an entry that underflows, and XGBoost tells that from an absent one.
    "multiply stored": lambda x, by: np.copysign(np.maximum(abs(x * by), 5e-324 * (x != 0)), x),
    "at least": np.maximum,
    "at most": np.minimum,
    "equals": lambda x, code: (x == code).astype(float),
    "exceeds": lambda x, limit: (x > limit).astype(float),
    "fill": lambda x, filler: np.where(np.isnan(x), filler, x),
    "is missing": lambda x, _: np.isnan(x).astype(float),
    "no missing": lambda x, _: x,
    "float32": lambda x, _: x.astype(np.float32).astype(float),
}


@dataclass(frozen=True, eq=False)
class Encoder:
    """A number for each label. `unseen` and `missing` are `None` where the library refuses."""

    numbers: dict[Value, float]
    unseen: float | None
    missing: float | None
    codes: bool = False
    presumed: bool = False

    def __call__(self, value: Value) -> float | None:
        return self.missing if value != value else self.numbers.get(value, self.unseen)


Step = tuple[str, Any]
"""One of the `OPERATIONS` with its operand, or "encode" with an `Encoder`."""


class Column(NamedTuple):
    feature: int
    steps: tuple[Step, ...] = ()
    dtype: str = "float64"  # the arithmetic of a scaler depends on these two
    sparse: bool = False
    idle: bool = False  # a step threw it away, but what it refuses is still refused

    def then(self, operation: str, operand: Any = 0.0) -> "Column":
        if operation == "encode" and self.steps and self.steps[-1][0] == "is missing":
            absent, present = operand(True), operand(False)
            if absent is not None and present is not None:
                return self.then("multiply", absent - present).then("add", present)
        return self._replace(steps=(*self.steps, (operation, operand)))

    @property
    def encoder(self) -> Encoder | None:
        return next((operand for name, operand in self.steps if name == "encode"), None)


class Columns:
    """All the columns of an estimator, and from them what each feature accepts (`inputs`).

    With `single`, the estimator refuses what overflows float32.
    """

    def __init__(self, columns: Sequence[Column], names: Sequence[str], single: bool) -> None:
        self.columns, self.names = columns, names
        self._largest = float(through_float32(np.array(LARGEST))) if single else LARGEST
        self.feature = np.array([column.feature for column in columns], np.intp)
        self._encoded: dict[tuple[int, tuple[Step, ...]], np.ndarray] = {}
        self._labels = self._find_labels()
        self.numeric = ~np.isin(self.feature, list(self._labels))
        chains: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for index in np.flatnonzero(self.numeric).tolist():
            chains[tuple(name for name, _ in columns[index].steps)].append(index)
        self._chains = [(chain, *self._operands(members)) for chain, members in chains.items()]
        self.inputs = self._find_inputs()

    def table(self, index: int) -> np.ndarray:
        """A categorical column at each label, then unseen, then missing; inf if it is refused."""
        column = self.columns[index]
        names = [name for name, _ in column.steps]
        # Up to its encoder or missing indicator, a column holds labels.
        start = 0
        for last in ("is missing", "encode"):
            start = names.index(last) + 1 if last in names else start
        key = column.feature, column.steps[:start]
        if key not in self._encoded:
            values = [*self._labels[column.feature], _UNSEEN, MISSING]
            self._encoded[key] = np.array([self._encode(*key, value) for value in values])
        numbers = self._encoded[key]
        refused = np.isinf(numbers)
        for name, operand in column.steps[start:]:
            if name == "encode":
                encoded = map(operand, numbers.tolist())
                numbers = np.array([np.inf if code is None else code for code in encoded])
            else:
                refused = refused | (np.isnan(numbers) & (name == "no missing"))
                numbers = OPERATIONS[name](numbers, operand)
            refused = refused | np.isinf(numbers)
        return np.where(refused, np.inf, numbers)

    def at(self, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Numeric columns at values of their features."""
        result = values.copy()
        with np.errstate(over="ignore"):
            for chosen, function in self._functions(indices):
                result[chosen] = function(values[chosen])
        return result

    def pulled_back(self, indices: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """For numeric columns, the feature's last value at which each is at most its limit."""
        bounds = limits + 0.0
        for chosen, function in self._functions(indices):
            bounds[chosen] = _inverse(function, limits[chosen])
        return bounds

    def _functions(
        self, indices: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Callable[..., np.ndarray]]]:
        """Columns with the same operations are computed together; those with none are left out."""
        for chain, place, operands in self._chains:
            chosen = np.flatnonzero(place[indices] >= 0)
            own = operands[:, place[indices[chosen]]]
            steps = [step for step in zip(chain, own, strict=True) if step[0] != "no missing"]
            if steps and len(chosen):
                yield chosen, partial(_applied, steps)

    def _operands(self, members: list[int]) -> tuple[np.ndarray, np.ndarray]:
        place = np.full(len(self.columns), -1)
        place[members] = np.arange(len(members))
        operands = [[operand for _, operand in self.columns[index].steps] for index in members]
        return place, np.array(operands, float).T

    def _find_labels(self) -> dict[int, tuple[Value, ...]]:
        encoders: dict[int, dict[Encoder, None]] = defaultdict(dict)
        for column in self.columns:
            if encoder := column.encoder:
                encoders[column.feature][encoder] = None
        return {
            feature: tuple({label: None for encoder in found for label in encoder.numbers})
            for feature, found in encoders.items()
        }

    def _encode(self, feature: int, steps: tuple[Step, ...], value: Value) -> float:
        for name, operand in steps:
            if name == "encode":
                value = operand(value)
            elif name == "fill":
                value = value if value == value else operand
            elif name == "no missing":
                if value != value:
                    return np.inf
            elif name == "is missing" and steps[-1][0] == name:
                value = value != value
            else:
                raise InputError(
                    f"{self.names[feature]!r} is computed on before it is read as a category, "
                    f"which fxshap does not support"
                )
        return float(value) if is_number(value) or value != value else np.inf

    def _find_inputs(self) -> list[Input]:
        count = len(self.names)
        low, high = np.full(count, -LARGEST), np.full(count, LARGEST)
        missing, unseen, codes = np.ones(count, bool), np.ones(count, bool), np.zeros(count, bool)
        presumed = {c.feature for c in self.columns if c.encoder and c.encoder.presumed}
        indices = np.flatnonzero(self.numeric)
        largest = np.full(len(indices), self._largest)
        np.minimum.at(high, self.feature[indices], self.pulled_back(indices, largest))
        with np.errstate(over="ignore"):
            too_low = self.pulled_back(indices, np.nextafter(-largest, -np.inf))
            np.maximum.at(low, self.feature[indices], np.nextafter(too_low, np.inf))
        for index, column in enumerate(self.columns):
            feature = column.feature
            if self.numeric[index]:
                missing[feature] &= _takes_missing(column.steps)
                continue
            taken = ~np.isinf(self.table(index))
            if not taken[:-2].all():
                raise InputError(f"the model refuses some categories of {self.names[feature]!r}")
            unseen[feature] &= taken[-2]
            missing[feature] &= taken[-1]
            codes[feature] |= bool(column.encoder and column.encoder.codes)
        return [
            Labels(
                self._labels[f], bool(unseen[f]), bool(missing[f]), bool(codes[f]), f in presumed
            )
            if f in self._labels
            else Numbers(float(low[f]), float(high[f]), bool(missing[f]))
            for f in range(count)
        ]


def _applied(steps: Sequence[Step], numbers: np.ndarray) -> np.ndarray:
    for name, operand in steps:
        numbers = OPERATIONS[name](numbers, operand)
    return numbers


def _inverse(function: Callable[[np.ndarray], np.ndarray], limits: np.ndarray) -> np.ndarray:
    return last_where(lambda values: function(values) <= limits, len(limits))


def _takes_missing(steps: Sequence[Step]) -> bool:
    names = (name for name, _ in steps if name in ("fill", "is missing", "no missing"))
    return next(names, None) != "no missing"
