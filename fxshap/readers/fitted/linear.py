"""A library's weights, over its own columns, as a `Linear` model over the user's features."""

import numpy as np

from fxshap.models.inputs import Labels
from fxshap.models.linear import Linear
from fxshap.readers.fitted.columns import Column, Columns
from fxshap.readers.fitted.parts import Parts, unsupported
from fxshap.space import Space


def build(parts: Parts, columns: Columns, space: Space) -> Linear:
    weights = parts.learned
    assert isinstance(weights, np.ndarray)
    slopes, intercept = np.zeros((len(space), len(weights))), parts.base.copy()
    places = [len(a.labels) + 2 if isinstance(a, Labels) else 1 for a in columns.inputs]
    tables = [np.zeros((count, len(weights))) for count in places]
    numeric = np.flatnonzero(columns.numeric)
    at_missing = dict(zip(numeric, columns.at(numeric, np.full(len(numeric), np.nan)), strict=True))
    folded = np.abs(intercept).max()
    for index, (column, weight) in enumerate(zip(columns.columns, weights.T, strict=False)):
        scale, offset = _line(column) if columns.numeric[index] else (0.0, 0.0)
        values = np.array([at_missing[index]]) if columns.numeric[index] else columns.table(index)
        values = np.where(np.isfinite(values), values - offset, 0.0)  # the rest are refused
        slopes[column.feature] += scale * weight
        tables[column.feature] += np.outer(values, weight)
        intercept += offset * weight
        folded += (abs(offset) + np.abs(values).max()) * np.abs(weight).max()
    return Linear(space, columns.inputs, slopes, tables, intercept, parts.decision, folded)


def _line(column: Column) -> tuple[float, float]:
    """The scale and offset of a numeric column, where its feature is not missing."""
    scale, offset = 1.0, 0.0
    for name, operand in column.steps:
        if name in ("add", "subtract"):
            offset += operand if name == "add" else -operand
        elif name.startswith("multiply"):
            scale, offset = scale * operand, offset * operand
        elif name == "divide":
            scale, offset = scale / operand, offset / operand
        elif name == "is missing":
            scale, offset = 0.0, 0.0
        elif name not in ("fill", "no missing"):
            raise unsupported("clipping or a Binarizer before a linear model")
    return scale, offset
