"""Which columns of a LightGBM model were pandas categoricals.

LightGBM keeps their lists of labels in column order, but not the columns. Those that it calls
categorical may be others: it reads an ordered categorical's codes as numbers, and
`categorical_feature` may name plain integers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fxshap.errors import InputError, listed
from fxshap.readers.spreadsheet import cells
from fxshap.values import MISSING, Value, is_word, plain

_WAY_OUT = "pass the training DataFrame as `data`, to Explainer or to fx.load (in a shell, --data)"


def placed(
    lists: list[list[Value]],
    names: list[str],
    recorded: list[set[float]],
    declared: list[int],
    data: Any,
) -> tuple[list[int], list[int]]:
    """The column of each list, and those of them that rows must still confirm by holding words.

    `recorded` has the numbers that each column is known to have reached the trees as. `data` is a
    table, or a function from the names to one.
    """
    options = [
        [c for c, seen in enumerate(recorded) if seen <= codes]
        for codes in (set(range(len(labels))) for labels in lists)
    ]
    given = _columns(data, names)
    typed = [c for c, values in given.items() if str(getattr(values, "dtype", "")) == "category"]
    if _fits(typed, options):  # as LightGBM's own predict has it
        return typed, []
    if _open(options):
        given = _columns(data(names), names) if callable(data) else given
        held = {c: _distinct(given.get(c, ())) for c in set().union(*options)}
        options = [
            [c for c in columns if not _rules_out(held[c], recorded[c], labels)]
            for labels, columns in zip(lists, options, strict=True)
        ]
    if not (doubts := _open(options)):
        return _earliest(options), []
    if _fits(declared, options):
        # Words on a wrong column cannot pass unnoticed, and labels 0, 1, 2... are their own codes.
        worded = [i for i in doubts if all(map(is_word, lists[i]))]
        options = [[declared[i]] if i in worded else own for i, own in enumerate(options)]
        doubts = [i for i in _open(options) if lists[i] != list(range(len(lists[i])))]
        if not doubts:
            return declared, [declared[i] for i in worded]
    raise InputError(
        f"LightGBM does not record whether the categories {listed(lists[doubts[0]])} belong to "
        f"{' or '.join(repr(names[c]) for c in options[doubts[0]][:4])}; {_WAY_OUT}"
    )


def _fits(columns: list[int], options: list[list[int]]) -> bool:
    return len(columns) == len(options) and all(map(list.__contains__, options, columns))


def _earliest(options: list[list[int]]) -> list[int]:
    chosen: list[int] = []
    for columns in options:
        if not (later := [c for c in columns if not chosen or c > chosen[-1]]):
            raise InputError(f"LightGBM's categories do not fit its columns; {_WAY_OUT}")
        chosen.append(min(later))
    return chosen


def _open(options: list[list[int]]) -> list[int]:
    """The lists whose earliest and latest possible columns differ."""
    latest = _earliest([[-c for c in columns] for columns in reversed(options)])
    return [i for i, c in enumerate(_earliest(options)) if c != -latest[~i]]


def _columns(table: Any, names: list[str]) -> dict[int, Any]:
    items = table.items() if hasattr(table, "items") else ()
    by_name = {str(name).replace(" ", "_"): values for name, values in items}
    return {c: by_name[name] for c, name in enumerate(names) if name in by_name}


def _key(value: Value) -> Value:
    """One form for a value and for its text in a CSV file."""
    value = plain(value)
    if not isinstance(value, str):
        return value
    if value.lower() in ("false", "true"):
        return cells.TRUTH[value.lower()]
    number = cells.number(value, lambda _: ".")
    return value if number is None else cells.simplest(number)


def _distinct(values: Any) -> set[Value]:
    return set(map(_key, {value for value in values if np.isscalar(value)})) - {MISSING}


def _rules_out(held: set[Value], recorded: set[float], labels: Sequence[Value]) -> bool:
    """Whether a column's values are of another kind, or reached the trees as they are."""
    codes = {_key(label): code for code, label in enumerate(labels)}
    if held and codes and set(map(is_word, held)).isdisjoint(map(is_word, codes)):
        return True
    coded = set(map(codes.get, held))
    return None in coded and recorded <= held and not recorded <= coded
