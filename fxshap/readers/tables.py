"""Tables from arrays, data frames, lists of rows and Python callables."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fxshap.domains import BOOLEAN, Finite, finite
from fxshap.errors import InputError, listed
from fxshap.models.table import Table, check_table_size, in_order
from fxshap.space import Space, feature_names, numbered
from fxshap.values import MISSING, Value, plain, show


def table(values: Any, features: Iterable[str] | Mapping[str, Any] | None = None) -> Table:
    """A model from an array whose entry `[v1, ..., vn]` is the output, or from a DataFrame.

    A frame has a row for each point, with the output last. For an array, `features` gives names,
    or maps each name to the values along its axis.
    """
    if hasattr(values, "columns"):
        names = feature_names(values.columns[:-1] if features is None else features)
        if len(names) != len(values.columns) - 1:
            raise InputError("the frame needs a column for each feature, and the output last")
        if features is not None and set(names) == set(map(str, values.columns[:-1])):
            order = [list(map(str, values.columns)).index(name) for name in names]
            values = values.iloc[:, [*order, -1]]
        columns = [column.tolist() for _, column in values.items()]
        return table_of_columns(names, columns, [f"row {label}" for label in values.index])
    outputs = values if isinstance(values, np.ndarray) else np.array(values, object)
    if outputs.ndim == 0 or outputs.size == 0:
        raise InputError("a table must be an array with an axis for each feature, or a DataFrame")
    names = numbered(outputs.ndim) if features is None else feature_names(features)
    if isinstance(features, Mapping):
        space = _finite_space(features)
    else:
        space = Space(names, tuple(Finite(tuple(range(size))) for size in outputs.shape))
    shape = tuple(len(space.values(position)) for position in range(len(space.domains)))
    if len(names) != outputs.ndim or shape != outputs.shape:
        raise InputError(
            f"an array of shape {outputs.shape} does not fit the features {listed(names)}: "
            "it needs one axis for each, as long as its domain"
        )
    return Table.of_outputs(space, outputs)


def function(f: Callable[..., Value], domains: Mapping[str, Iterable[Value]]) -> Table:
    """A model from a callable `f(*values)`, which is called once at every point."""
    if not callable(f) or not isinstance(domains, Mapping):
        raise InputError("function takes a callable, and a mapping from each name to its values")
    space = _finite_space(domains)
    check_table_size(space)
    points = itertools.product(*map(space.values, range(len(space))))
    return Table.of_outputs(
        space, np.fromiter(itertools.starmap(f, points), object, int(space.size))
    )


def _finite_space(domains: Mapping[str, Any]) -> Space:
    return Space(feature_names(domains), tuple(finite(name, v) for name, v in domains.items()))


def table_of_columns(
    names: Sequence[str], columns: Sequence[Sequence[Value]], places: Sequence[str]
) -> Table:
    """From rows that cover every point. The last column is the output; `places` name the rows."""
    if not places or not names:
        raise InputError("a table needs at least one feature column, an output column and one row")
    *inputs, outputs = [list(map(plain, column)) for column in columns]
    for name, column in zip([*names, "output"], [*inputs, outputs], strict=True):
        if empty := [
            place for place, value in zip(places, column, strict=True) if value is MISSING
        ]:
            raise InputError(f"{empty[0]}, column {name!r}: the value is missing")
    domains = [Finite(tuple(in_order(column))) for column in inputs]
    for name, domain in zip(names, domains, strict=True):
        if domain.values in ((0,), (1,)):
            raise InputError(
                f"the table is incomplete: no row has {name} = {int(not domain.values[0])} "
                f"(if {name!r} is a constant, leave its column out)"
            )
    space = Space(tuple(names), tuple(BOOLEAN if d == BOOLEAN else d for d in domains))
    check_table_size(space)
    shape = [len(domain.values) for domain in domains]
    codes = [
        [d.codes[value] for value in column] for d, column in zip(domains, inputs, strict=True)
    ]
    first_row: dict[int, int] = {}
    for row, cell in enumerate(np.ravel_multi_index(codes, shape).tolist()):
        earlier = first_row.setdefault(cell, row)
        if outputs[earlier] != outputs[row]:
            raise InputError(
                f"{places[row]} contradicts {places[earlier]}: the same inputs have the outputs "
                f"{outputs[row]!r} and {outputs[earlier]!r}"
            )
    if len(first_row) < space.size:
        raise InputError(_incomplete(space, inputs, places, first_row))
    ordered = (outputs[first_row[cell]] for cell in range(len(first_row)))
    return Table.of_outputs(space, np.fromiter(ordered, object, len(first_row)))


def _incomplete(
    space: Space, inputs: Sequence[list[Value]], places: Sequence[str], cells: Mapping[int, int]
) -> str:
    """Name a point that has no row, and a value that is likely a slip."""
    shape = [len(space.values(position)) for position in range(len(space))]
    gap = np.unravel_index(next(cell for cell in itertools.count() if cell not in cells), shape)
    point = ", ".join(f"{space.names[i]} = {show(space.values(i)[c])}" for i, c in enumerate(gap))
    message = f"the table is incomplete: no row has {point}"
    for name, column, size in zip(space.names, inputs, shape, strict=True):
        rarest = min(in_order(column), key=column.count) if 2 < size < 100 else None
        if rarest is not None and column.count(rarest) == 1:
            return (
                f"{message} (only {places[column.index(rarest)]} has {rarest!r} in column {name!r})"
            )
    return message
