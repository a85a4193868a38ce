"""scikit-learn's transformers, restated as steps on `Column`s in the same arithmetic."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from fxshap.precision import NARROW_DTYPES
from fxshap.readers.fitted.columns import Column, Encoder
from fxshap.readers.fitted.parts import unsupported
from fxshap.values import MISSING, Value, is_missing, plain

_BEHAVIOUR = ("predict", "predict_proba", "decision_function", "transform", "inplace_predict")
_SELECTORS = """
    GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest
    SelectPercentile SequentialFeatureSelector VarianceThreshold
"""


def library_class(estimator: Any) -> tuple[str, str]:
    """The library and the name of the library's class that an object behaves as."""
    for kind in type(estimator).__mro__:
        library = kind.__module__.partition(".")[0]
        if library in ("sklearn", "xgboost", "lightgbm"):
            return library, kind.__name__
        if any(name in vars(kind) for name in _BEHAVIOUR):
            break
    raise unsupported(f"a model or step of type {type(estimator).__name__}")


def transformed(step: Any, columns: list[Column], trusted: bool = False) -> list[Column]:
    """The columns that a fitted transformer puts out. `trusted` functions change nothing.

    Idle columns come last.
    """
    made = _transformed(step, [column for column in columns if not column.idle], trusted)
    return sorted(made + [column for column in columns if column.idle], key=attrgetter("idle"))


def _transformed(step: Any, columns: list[Column], trusted: bool) -> list[Column]:
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return columns
    if isinstance(step, str) and step == "drop":
        return []
    kind = library_class(step)[1]
    if kind == "Pipeline":
        for _, inner in step.steps:
            columns = transformed(inner, columns)
        return columns
    if kind == "ColumnTransformer":
        return _side_by_side(step, columns, trusted)
    if kind == "FunctionTransformer" and (trusted or step.func is None):
        return [column.then("no missing") for column in columns] if step.validate else columns
    if kind in _SELECTORS.split():
        if not step.__sklearn_tags__().input_tags.allow_nan:
            columns = [column.then("no missing") for column in columns]
        pairs = zip(columns, step.get_support(), strict=True)
        return [column._replace(idle=not kept) for column, kept in pairs]
    if kind not in _TRANSFORMERS:
        raise unsupported(f"the pipeline step {kind}")
    return _TRANSFORMERS[kind](step, columns)


def _side_by_side(step: Any, columns: list[Column], trusted: bool) -> list[Column]:
    result = []
    for name, inner, _ in step.transformers_:
        if chosen := [columns[index] for index in step._transformer_to_input_indices[name]]:
            block = transformed(inner, chosen, trusted)
            weight = (step.transformer_weights or {}).get(name)
            if weight is not None and not weight > 0:
                raise unsupported("a transformer weight that is not positive")
            result += _computed(block, ("multiply", weight))
    return [column._replace(sparse=step.sparse_output_) for column in result]


def _is_single(columns: list[Column]) -> bool:
    kinds = {column.dtype for column in columns}
    return "float32" in kinds and kinds <= NARROW_DTYPES


def _computed(columns: list[Column], *steps: tuple[str, Any]) -> list[Column]:
    """Each step has an operand for all columns, or one for each, or `None` to be skipped."""
    single = _is_single(columns)
    for operation, operands in steps:
        if operands is None:
            continue
        if operation == "divide" and columns[0].sparse:
            operation, operands = "multiply stored", 1 / operands
        pairs = zip(columns, np.broadcast_to(operands, len(columns)).tolist(), strict=True)
        dtype = "float32" if single else "float64"
        columns = [
            (column.then("float32") if single else column)
            .then(operation, operand)
            ._replace(dtype=dtype)
            for column, operand in pairs
        ]
        columns = [column.then("float32") for column in columns] if single else columns
    return columns


def _standard(step: Any, columns: list[Column]) -> list[Column]:
    dtype = np.float32 if _is_single(columns) and not columns[0].sparse else np.float64
    centre = step.mean_.astype(dtype) if step.with_mean else None
    scale = step.scale_.astype(dtype) if step.with_std else None
    return _computed(columns, ("subtract", centre), ("divide", scale))


def _robust(step: Any, columns: list[Column]) -> list[Column]:
    return _computed(columns, ("subtract", step.center_), ("divide", step.scale_))


def _min_max(step: Any, columns: list[Column]) -> list[Column]:
    low, high = step.feature_range if step.clip else (None, None)
    steps = ("multiply", step.scale_), ("add", step.min_), ("at least", low), ("at most", high)
    return _computed(columns, *steps)


def _max_abs(step: Any, columns: list[Column]) -> list[Column]:
    low, high = (-1.0, 1.0) if getattr(step, "clip", False) else (None, None)
    return _computed(columns, ("divide", step.scale_), ("at least", low), ("at most", high))


def _binarizer(step: Any, columns: list[Column]) -> list[Column]:
    return _computed(columns, ("no missing", 0.0), ("exceeds", step.threshold))


def _indicator(step: Any, columns: list[Column]) -> list[Column]:
    _require_nan(step)
    # With error_on_new, a column that had no gaps in training may not have one now.
    if step.features != "all" and step.error_on_new and len(step.features_) < len(columns):
        raise unsupported("MissingIndicator with error_on_new=True")
    return [columns[index].then("is missing")._replace(dtype="bool") for index in step.features_]


def _imputer(step: Any, columns: list[Column]) -> list[Column]:
    _require_nan(step)
    single = getattr(step, "_fill_dtype", None) == np.float32 or _is_single(columns)
    statistics = step.statistics_.astype(np.float32) if single else step.statistics_
    dtype = "float32" if _is_single(columns) else "float64"
    filled = [
        column.then("fill", filler)._replace(dtype=dtype)
        for column, filler in zip(columns, map(plain, statistics), strict=True)
        if filler is not MISSING
    ]
    return filled + (_indicator(step.indicator_, columns) if step.add_indicator else [])


def _require_nan(step: Any) -> None:
    if step.missing_values is None or not is_missing(step.missing_values):
        raise unsupported(f"{type(step).__name__} with missing_values={step.missing_values!r}")


def _grouped(step: Any, index: int) -> tuple[dict[Value, float], float | None]:
    """Each category's position once the infrequent ones are merged, and the merged position."""
    if any(label is None for label in step.categories_[index]):
        raise unsupported("an encoder with None as a category (write missing values as NaN)")
    labels = list(map(plain, step.categories_[index]))
    rare = step.infrequent_categories_[index] if step._infrequent_enabled else None
    merged = set() if rare is None else set(map(plain, rare))
    frequent = [label for label in labels if label not in merged]
    places = {label: float(place) for place, label in enumerate(frequent)}
    last = float(len(frequent))
    return {label: places.get(label, last) for label in labels}, last if merged else None


def _one_hot(step: Any, columns: list[Column]) -> list[Column]:
    result = []
    for index, column in enumerate(columns):
        places, merged = _grouped(step, index)
        count = int(max(places.values())) + 1
        unseen = None if step.handle_unknown == "error" else -1.0
        if step.handle_unknown in ("infrequent_if_exist", "warn") and merged is not None:
            unseen = merged
        missing = places.pop(MISSING, unseen)
        coded = column.then("encode", Encoder(places, unseen, missing))
        coded = coded._replace(dtype=np.dtype(step.dtype).name, sparse=step.sparse_output)
        dropped = None if step.drop_idx_ is None else step._drop_idx_after_grouping[index]
        result += [coded.then("equals", k)._replace(idle=bool(k == dropped)) for k in range(count)]
    return result


def _ordinal(step: Any, columns: list[Column]) -> list[Column]:
    result = []
    for index, column in enumerate(columns):
        places, merged = _grouped(step, index)
        unseen = missing = None if step.handle_unknown == "error" else float(step.unknown_value)
        if places.pop(MISSING, None) is not None:
            missing = float(step.encoded_missing_value)
            if merged is not None:  # the missing value has no position among the frequent ones
                places = {label: place - (place == merged) for label, place in places.items()}
        coded = column.then("encode", Encoder(places, unseen, missing))
        result.append(coded._replace(dtype=np.dtype(step.dtype).name))
    return result


_TRANSFORMERS: dict[str, Callable[[Any, list[Column]], list[Column]]] = {
    "Binarizer": _binarizer,
    "MaxAbsScaler": _max_abs,
    "MinMaxScaler": _min_max,
    "MissingIndicator": _indicator,
    "OneHotEncoder": _one_hot,
    "OrdinalEncoder": _ordinal,
    "RobustScaler": _robust,
    "SimpleImputer": _imputer,
    "StandardScaler": _standard,
}
