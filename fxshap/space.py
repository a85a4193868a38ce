"""Feature space: named features with their domains, and the points and rows that lie in it."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fxshap import precision
from fxshap.domains import BOOLEAN, Domain, Finite, Floats, Interval
from fxshap.errors import InputError, LimitError, listed
from fxshap.masks import mask_of, members
from fxshap.values import MISSING, Value

MAX_FEATURES = 20_000

Point = tuple[Value, ...]
"""One value per feature, in the user's terms and in the form that `Domain.read` gives."""


@dataclass(frozen=True)
class Space:
    """Features in order. Without `named`, the names are made up and columns match by position."""

    names: tuple[str, ...]
    domains: tuple[Domain, ...]
    named: bool = True
    dtypes: tuple[str, ...] = ()
    """For a pipeline whose arithmetic depends on them; see `precision`."""

    def __post_init__(self) -> None:
        check_width(len(self.names))
        if len(self.positions) < len(self.names):
            twice = [name for name, count in Counter(self.names).items() if count > 1]
            raise InputError(f"feature names must differ, but {listed(twice)} is there twice")

    @staticmethod
    def boolean(names: Iterable[object]) -> "Space":
        texts = feature_names(names)
        return Space(texts, (BOOLEAN,) * len(texts))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def everything(self) -> int:
        """The mask of all features."""
        return (1 << len(self)) - 1

    @cached_property
    def is_boolean(self) -> bool:
        return all(domain == BOOLEAN for domain in self.domains)

    @cached_property
    def size(self) -> float:
        """The number of points, which is infinite with a real feature."""
        if not all(isinstance(domain, Finite) for domain in self.domains):
            return math.inf
        return math.prod(len(self.values(position)) for position in range(len(self)))

    def values(self, position: int) -> tuple[Value, ...]:
        """The values of a feature that has to be finite."""
        domain = self.domains[position]
        if not isinstance(domain, Finite):
            raise InputError(f"this needs finite domains, but {self.names[position]!r} is real")
        return domain.values

    def without(self, names: Container[str]) -> "Space":
        kept = [position for position, name in enumerate(self.names) if name not in names]
        return Space(tuple(self.names[i] for i in kept), tuple(self.domains[i] for i in kept))

    def union(self, other: "Space") -> "Space":
        """These features, and then the other space's new ones."""
        for name, domain in zip(other.names, other.domains, strict=True):
            if name in self.positions and self.domains[self.positions[name]] != domain:
                raise InputError(f"the two models give {name!r} different domains")
        new = other.without(self.positions)
        return Space(self.names + new.names, self.domains + new.domains) if new.names else self

    def own_name(self, name: object) -> str:
        """The name as this space spells it: LightGBM writes an underscore for each space."""
        text = str(name)
        joined = text.replace(" ", "_")
        return joined if text not in self.positions and joined in self.positions else text

    def position(self, name: object) -> int:
        if str(name) not in self.positions:
            raise InputError(f"unknown feature {name!r}; the features are {listed(self.names)}")
        return self.positions[str(name)]

    def mask(self, names: Iterable[object]) -> int:
        """The mask of the user's feature names; a lone name counts as a set of one."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            names = [names]
        return mask_of(map(self.position, names))

    def names_in(self, mask: int) -> tuple[str, ...]:
        return tuple([self.names[position] for position in members(mask)])

    def by_name(self, point: Sequence[Value]) -> dict[str, Value]:
        return dict(zip(self.names, point, strict=True))

    def read(self, position: int, value: Value, row: object = None) -> Value:
        """One value in its domain's form; an error says where it stood."""
        try:
            return self.domains[position].read(value)
        except InputError as error:
            place = "" if row is None else f"row {row}, "
            raise InputError(f"{place}feature {self.names[position]!r}: {error}") from None

    def point(self, row: Any) -> Point:
        """A sequence, a mapping, a Series or a one-row table, as a point."""
        if isinstance(row, Mapping):
            given = list(row.values())
            values = [given[column] for column in self.columns(list(row), strict=True)]
        elif getattr(row, "ndim", 1) == 2 and row.shape[0] == 1:
            return self.rows(row).point(0)
        elif isinstance(row, str) or not isinstance(row, Iterable) or getattr(row, "ndim", 1) != 1:
            shape = f" of shape {row.shape}" if hasattr(row, "shape") else ""
            raise InputError(
                f"a row must be a sequence, a mapping or a Series with one value for each of "
                f"{listed(self.names)}; got {type(row).__name__}{shape}"
            )
        else:
            values = self.in_order(row, row.tolist() if hasattr(row, "tolist") else list(row))
        self.check_count(len(values))
        if self.dtypes:
            precision.check_row(self.names, self.dtypes, values, getattr(row, "dtype", None))
        return tuple([self.read(position, value) for position, value in enumerate(values)])

    def rows(self, rows: Any) -> "Rows":
        """A DataFrame, a two-dimensional array or a sequence of rows, as `Rows`."""
        if isinstance(rows, Rows):
            if rows.space is self or rows.space == self:
                return rows
            return self._from_columns(list(map(rows.column, range(len(self)))), range(len(rows)))
        if hasattr(rows, "columns"):
            chosen = self.columns(list(rows.columns))
            if chosen != list(range(rows.shape[1])):
                rows = rows.iloc[:, chosen]
            if self.dtypes:
                precision.check_table(self.names, self.dtypes, rows.dtypes)
            if all(isinstance(kind, np.dtype) and kind.kind in "bf" for kind in rows.dtypes):
                return self._from_columns(rows.to_numpy(float).T, rows.index)
            return self._from_columns([column.to_numpy() for _, column in rows.items()], rows.index)
        if hasattr(rows, "toarray"):
            raise InputError(
                "rows must be dense: libraries read a sparse matrix's gaps differently"
            )
        if isinstance(rows, np.ndarray) and rows.ndim == 2:
            self.check_count(rows.shape[1])
            if self.dtypes:
                precision.check_table(self.names, self.dtypes, [rows.dtype] * len(self))
            return self._from_columns(np.asarray(rows).T, range(len(rows)))
        if isinstance(rows, str | Mapping) or not isinstance(rows, Iterable):
            raise InputError(f"rows must be a table or a list of rows, not {type(rows).__name__}")
        points = []
        for number, row in enumerate(rows):
            try:
                points.append(self.point(row))
            except InputError as error:
                raise InputError(f"row {number}: {error}") from None
        return self.rows_of(points)

    def rows_of(self, points: Sequence[Point] | np.ndarray) -> "Rows":
        table = np.empty((len(points), len(self)), object)
        for number, point in enumerate(points):
            table[number] = point
        return self._from_columns(table.T, range(len(points)))

    def columns(self, labels: Sequence[object], strict: bool = False) -> list[int]:
        """Where each feature stands among labelled columns. Others are allowed unless `strict`."""
        texts = tuple(map(str, labels))
        if texts == self.names:
            return list(range(len(self)))
        taken = set(texts)
        texts = tuple(text if (own := self.own_name(text)) in taken else own for text in texts)
        counts = Counter(texts)
        missing = [name for name in self.names if name not in counts]
        unlabelled = not self.named or list(labels) == list(range(len(labels)))
        if unlabelled and missing and len(labels) == len(self) and not strict:
            return list(range(len(self)))
        unexpected = [text for text in counts if text not in self.positions]
        if missing or (strict and unexpected):
            faults = [f"no value for {listed(missing)}"] if missing else []
            faults += [f"unexpected {listed(unexpected)}"] if unexpected else []
            raise InputError("the row does not match the model's features: " + "; ".join(faults))
        if twice := [name for name in self.names if counts[name] > 1]:
            raise InputError(f"more than one column is named {listed(twice)}")
        place = {text: column for column, text in enumerate(texts)}
        return [place[name] for name in self.names]

    def in_order(self, row: Any, values: list[Value]) -> list[Value]:
        """A row's values in the order of the features, if it has keys or is a named tuple."""
        if hasattr(row, "keys"):
            labels = list(row.keys())
        elif hasattr(row, "_fields"):
            labels = row._fields
            if len(labels) == len(self):  # a name that is not valid is written as its position
                pairs = enumerate(zip(labels, self.names, strict=True))
                labels = [name if given == f"_{i}" else given for i, (given, name) in pairs]
        else:
            return values
        return [values[column] for column in self.columns(labels)]

    def check_count(self, count: int) -> None:
        if count != len(self):
            raise InputError(
                f"expected {len(self)} values, for {listed(self.names)}, but got {count}"
            )

    @cached_property
    def _float_bounds(self) -> np.ndarray | None:
        bounds = [(d.low, d.high) for d in self.domains if isinstance(d, Floats)]
        if len(bounds) < len(self):
            return None
        return np.nan_to_num(np.array(bounds, float).reshape(-1, 2).T)

    def _from_columns(self, columns: Any, labels: Any) -> "Rows":
        bounds = self._float_bounds
        if bounds is not None and isinstance(columns, np.ndarray) and columns.dtype.kind in "biuf":
            matrix = np.array(columns.T, float, order="C")
            if not ((matrix < bounds[0]) | (matrix > bounds[1])).any():
                return Rows(self, matrix)
        matrix = np.empty((len(labels), len(self)))
        kept = {}
        for position, (domain, column) in enumerate(zip(self.domains, columns, strict=True)):
            if isinstance(domain, Floats) and column.dtype.kind in "biuf":
                matrix[:, position] = numbers = column.astype(float)
                if not (np.isinf(numbers) | (numbers < domain.low) | (numbers > domain.high)).any():
                    continue
            values, picks = self._distinct_values(position, column, labels)
            matrix[:, position] = np.array([domain.encode(value) for value in values])[picks]
            if isinstance(domain, Interval) or (isinstance(domain, Finite) and domain.open):
                kept[position] = np.fromiter(values, object, len(values))[picks]
        return Rows(self, matrix, kept)

    def _distinct_values(
        self, position: int, column: np.ndarray, labels: Any
    ) -> tuple[list[Value], np.ndarray]:
        """Checked values, and which of them each row holds; repeats are checked once."""
        if column.dtype.kind in "biufU":
            _, first, picks = np.unique(column, return_index=True, return_inverse=True)
        else:
            first = picks = np.arange(len(column))
        try:
            return [self.domains[position].read(value) for value in column[first]], picks
        except InputError:
            for label, value in zip(labels, column, strict=True):
                self.read(position, value, label)
            raise


@dataclass(frozen=True, eq=False)
class Rows:
    """Many points, checked. `matrix` holds `Domain.encode` of each value, as float64.

    `kept` holds the columns whose values the matrix cannot give back: exact rationals, and the
    labels of an open domain.
    """

    space: Space
    matrix: np.ndarray
    kept: dict[int, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.matrix)

    def __iter__(self) -> Iterator[Point]:
        return map(self.point, range(len(self)))

    def take(self, numbers: Any) -> "Rows":
        """The rows at a slice, an index array or a Boolean mask."""
        kept = {position: column[numbers] for position, column in self.kept.items()}
        return Rows(self.space, self.matrix[numbers], kept)

    def column(self, position: int) -> np.ndarray:
        """One feature's values, in the user's terms."""
        domain, encoded = self.space.domains[position], self.matrix[:, position]
        if position in self.kept or not isinstance(domain, Finite):
            return self.kept.get(position, encoded)
        return np.fromiter(domain.values, object)[encoded.astype(np.intp)]

    def point(self, number: int) -> Point:
        values = self.matrix[number].tolist()
        for position, domain in enumerate(self.space.domains):
            if position in self.kept:
                values[position] = self.kept[position][number]
            elif isinstance(domain, Finite):
                values[position] = domain.values[int(values[position])]
            if values[position] != values[position]:
                values[position] = MISSING
        return tuple(values)


def feature_names(names: Iterable[object]) -> tuple[str, ...]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"features must be a list of names, not {names!r}")
    return tuple(map(str, names))


def numbered(count: int) -> tuple[str, ...]:
    """The default names, x1 to xn."""
    check_width(count)
    return tuple(f"x{number}" for number in range(1, count + 1))


def check_width(count: int) -> None:
    if count > MAX_FEATURES:
        raise LimitError(
            f"{count:,} features are past the limit of {MAX_FEATURES:,}; fix or drop some of them"
        )
