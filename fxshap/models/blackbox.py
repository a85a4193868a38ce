"""Any function from a table of rows to their outputs, such as an estimator's `predict`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fxshap import deadline
from fxshap.domains import Domain, Finite, Floats
from fxshap.errors import InputError
from fxshap.models.base import Model
from fxshap.models.inputs import Labels, Numbers, narrowed_space
from fxshap.models.table import Table, check_table_size, in_order
from fxshap.space import Rows, Space, feature_names, numbered
from fxshap.values import MISSING, Value, is_number, plain

_TABLE_AT_ONCE = 1 << 16
_ROWS_AT_ONCE = 1 << 13


@dataclass(frozen=True, eq=False, repr=False)
class Blackbox(Model):
    """The function gives each row a number, a label, or a score for each of `classes`.

    It is called with a DataFrame that has the labels and types of `dtypes`, or else with an array.
    """

    kind = "blackbox"
    trained = True

    function: Callable[[Any], Any]
    space: Space
    dtypes: Any = None
    classes: tuple[Value, ...] | None = None
    has_scores: bool = False

    def outputs(self, rows: Rows) -> np.ndarray:
        answer = self.answer(rows)
        return np.array(self.classes)[answer.argmax(axis=1)] if self.has_scores else answer

    def scores(self, rows: Rows, target: Value) -> np.ndarray:
        answer = self.answer(rows)
        if self.classes is None:
            return answer
        return answer[:, self.classes.index(target)] if self.has_scores else answer == target

    def answer(self, rows: Rows) -> np.ndarray:
        answer = np.asarray(self.function(self._table(rows)))
        if answer.shape[:1] != (len(rows),) or answer.ndim > 2:
            raise InputError(
                f"the function must give one output for each row, but for {len(rows)} rows it "
                f"gave the shape {answer.shape}; fx.function takes a function of single values"
            )
        return answer[:, 0] if answer.shape[1:] == (1,) else answer

    def _table(self, rows: Rows) -> Any:
        if self.dtypes is None and not any(isinstance(d, Finite) for d in self.space.domains):
            return rows.matrix.copy()
        columns = list(rows.matrix.T)
        for i, domain in enumerate(self.space.domains):
            if isinstance(domain, Finite):
                values = np.array(domain.values, None if domain.numeric else object)
                known = (columns[i] >= 0).all()
                columns[i] = values[columns[i].astype(np.intp)] if known else rows.kept[i]
        if self.dtypes is None:
            return np.stack(columns, axis=1)
        pairs = zip(self.dtypes.items(), columns, strict=True)
        return pd.DataFrame({label: _typed(column, kind) for (label, kind), column in pairs})

    def narrowed(self, domains: Mapping[str, Any], data: Rows | None) -> Model:
        inputs = [
            Labels(d.values) if isinstance(d, Finite) else Numbers() for d in self.space.domains
        ]
        model = replace(self, space=narrowed_space(self.space, inputs, domains, data))
        return model.table if model.space.size <= _TABLE_AT_ONCE and not self.has_scores else model

    def check_logic(self) -> None:
        for name, domain in zip(self.space.names, self.space.domains, strict=True):
            if not isinstance(domain, Finite):
                raise InputError(
                    f"nothing can be proved about a black box over the real feature {name!r}, "
                    "since its values cannot all be tried. Pass the fitted model itself, or list "
                    "every feature's values in `domains`"
                )

    @cached_property
    def table(self) -> Table:
        """The outputs at all points."""
        self.check_logic()
        check_table_size(self.space)
        listed = [Finite(self.space.values(i)) for i in range(len(self.space))]
        space, size = replace(self.space, domains=tuple(listed)), int(self.space.size)
        outputs = []
        for start in range(0, size, _ROWS_AT_ONCE):
            deadline.check()
            points = np.arange(start, min(size, start + _ROWS_AT_ONCE))
            codes = np.unravel_index(points, [len(domain.values) for domain in listed])
            outputs.append(self.outputs(Rows(space, np.array(codes, float).T)))
        return Table.of_outputs(space, np.concatenate(outputs))

    def to_smt(self) -> str:
        return self.table.to_smt()

    def to_cnf(self, target: Value = None) -> Any:
        return self.table.to_cnf(target)

    def body(self) -> dict[str, Any]:
        raise InputError("a black box is Python code, so it cannot be saved as a model file")


def _typed(column: np.ndarray, kind: Any) -> Any:
    """The data's own type, unless that would change a value."""
    if isinstance(kind, pd.CategoricalDtype):
        unseen = pd.Index(column).dropna().unique().difference(kind.categories)
        return pd.Categorical(column, [*kind.categories, *unseen], kind.ordered)
    whole = kind.kind in "biu" and column.dtype.kind == "f" and np.isfinite(column).all()
    if whole and isinstance(kind, np.dtype) and (column.astype(kind) == column).all():
        return column.astype(kind)
    return column


def of_callable(
    function: Callable[[Any], Any], data: Any, domains: Mapping[str, Any] | None
) -> Blackbox:
    """The features are the columns of `data`, or else the keys of `domains`."""
    if data is not None:
        frame = _frame(data)
    elif isinstance(domains, Mapping) and domains:
        frame = _frame(pd.DataFrame(_some_values(domains)))
    else:
        raise InputError("a function does not say what its features are: give `data` or `domains`")
    named = list(frame.columns) != list(range(frame.shape[1]))
    names = feature_names(frame.columns) if named else numbered(frame.shape[1])
    space = Space(names, tuple(_domain(column) for _, column in frame.items()), named)
    rows = space.rows(frame.head(_ROWS_AT_ONCE))
    model, answer = _probed(Blackbox(function, space, frame.dtypes if named else None), rows)
    known = getattr(getattr(function, "__self__", None), "classes_", None)
    if answer.ndim == 2:
        fits = known is not None and len(known) == answer.shape[1]
        classes = map(plain, known if known is not None and fits else range(answer.shape[1]))
        return replace(model, classes=tuple(classes), has_scores=True)
    if known is not None and getattr(function, "__name__", "") == "predict":
        return replace(model, classes=tuple(map(plain, known)))
    if answer.dtype.kind in "iuf" or (answer.dtype.kind == "O" and all(map(is_number, answer))):
        return model
    labels = [False, True] if answer.dtype.kind == "b" else answer.tolist()
    return replace(model, classes=tuple(in_order(labels)))


def _frame(data: Any) -> pd.DataFrame:
    try:
        frame = pd.DataFrame(data).infer_objects()
    except (TypeError, ValueError):
        raise InputError(f"`data` must be a table, not {type(data).__name__}") from None
    if frame.empty:
        raise InputError("`data` has no rows or no columns")
    return frame


def _some_values(domains: Mapping[str, Any]) -> dict[str, list[Value]]:
    """A few rows that lie in the domains, to learn from them what the function gives."""
    names = feature_names(domains)
    widest = Space(names, (Floats(),) * len(names))
    space = narrowed_space(widest, [Numbers()] * len(names), domains, None)
    choices: list[Any] = [
        d.values if isinstance(d, Finite) else np.clip([0.0, 1.0], float(d.low), float(d.high))
        for d in space.domains
    ]
    random = np.random.default_rng(0)
    picks = [[values[i] for i in random.integers(len(values), size=64)] for values in choices]
    return space.by_name(picks)


def _domain(column: pd.Series) -> Domain:
    if column.dtype.kind in "iuf":
        return Floats()
    return Finite(tuple(in_order(column.dropna().tolist())) or (MISSING,), open=True)


def _probed(model: Blackbox, rows: Rows) -> tuple[Blackbox, np.ndarray]:
    """Functions that were written for the shap package take an array, even with labelled data."""
    failures = []
    for candidate in model, replace(model, dtypes=None):
        try:
            return candidate, candidate.answer(rows)
        except InputError:
            raise
        except Exception as error:
            failures.append(error)
    raise InputError(
        f"the function fails on a table of rows ({type(failures[0]).__name__}: {failures[0]}); "
        "fx.function takes a function of single values"
    ) from failures[0]
