"""A fitted scikit-learn, XGBoost or LightGBM model, alone or in a pipeline, as a `Model`."""

import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from fxshap.domains import Finite
from fxshap.errors import DAMAGE, InputError
from fxshap.models.base import Model
from fxshap.models.inputs import Input, Numbers, widest_domain
from fxshap.precision import NARROW_DTYPES
from fxshap.readers.fitted.check import check_against_library
from fxshap.readers.fitted.columns import Column, Columns, Encoder
from fxshap.readers.fitted.parts import Parts, Splits, unsupported
from fxshap.readers.fitted.pipeline import library_class, transformed
from fxshap.space import Space, feature_names, numbered
from fxshap.values import is_number

_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")


def read(estimator: Any, data: Any = None) -> Model:
    """The model, checked against the estimator's own `predict`.

    `data` may be a table or a single labelled row. It supplies what the library does not record.
    """
    steps, final = _unwrapped(estimator)
    table = as_table(data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the probes, which are not the user's concern
        sparse = bool(steps) and any(column.sparse for column in _chain(steps, {}))
        parts = _parts(final, _passed_on(steps, table), sparse)
        first = steps[0] if steps else final
        if _is_scikit(first):
            parts.names = getattr(first, "feature_names_in_", None)
        # The order of a mapping's keys says nothing about unnamed columns.
        model = assemble(
            parts, steps, None if parts.names is None and isinstance(data, Mapping) else table
        )
        check_against_library(model, parts, steps, type(final).__name__)
    return model


def assemble(parts: Parts, steps: Sequence[Any] = (), data: Any = None) -> Model:
    """The model over the user's features. This restates `parts` in their terms too."""
    width, names = steps[0].n_features_in_ if steps else parts.width, parts.names
    if names is None and len(labels := list(getattr(data, "columns", ()))) == width:
        names = labels if all(isinstance(label, str) for label in labels) else None
    texts = numbered(width) if names is None else feature_names(names)
    if not 0 < len(texts) == width:
        raise InputError(f"the model is damaged: it has {width} features and {len(texts)} names")
    dtypes, has_trees = _dtypes(data, texts, names is not None), isinstance(parts.learned, Splits)
    if steps and has_trees and "float32" in dtypes:
        parts.dtypes = {f: dtype for f, dtype in enumerate(dtypes) if dtype in NARROW_DTYPES}
    chain = _chain(steps, parts.dtypes) if steps else list(map(Column, range(width)))
    chain, idle = chain[: parts.width], chain[parts.width :]
    if len(chain) < parts.width or chain[-1].idle or not all(column.idle for column in idle):
        raise InputError("the pipeline's steps do not make the columns that its estimator reads")
    for feature in set(range(width)).difference(column.feature for column in chain + idle):
        if not dtypes[feature].lower().startswith(("float", "int", "uint", "bool")):
            idle.append(Column(feature).then("encode", Encoder({}, 0.0, 0.0)))  # takes anything
    for column in (chain[index] for index in parts.booleans):
        if not (column.steps or dtypes[column.feature]):
            dtypes[column.feature] = "bool"
    parts.categories = {chain[index].feature: known for index, known in parts.categories.items()}
    columns = Columns(parts.prepare(chain) + idle, texts, parts.single)
    domains = [
        Finite((False, True), open=dtype != "bool")
        if isinstance(accepted, Numbers) and dtype.startswith("bool")
        else widest_domain(accepted)
        for accepted, dtype in zip(columns.inputs, dtypes, strict=True)
    ]
    builder = import_module(f"fxshap.readers.fitted.{'trees' if has_trees else 'linear'}")
    read_for = _read_for(steps, columns.inputs, parts.dtypes) if steps and has_trees else ()
    return builder.build(parts, columns, Space(texts, tuple(domains), names is not None, read_for))


def _read_for(
    steps: Sequence[Any], inputs: Sequence[Input], dtypes: dict[int, str]
) -> tuple[str, ...]:
    """The dtype of each feature that the steps treat differently in float32, and "" for others."""
    numeric = [f for f, own in enumerate(inputs) if all(map(is_number, getattr(own, "labels", ())))]
    pairs = zip(_chain(steps, {}), _chain(steps, dict.fromkeys(numeric, "float32")), strict=True)
    moved = {a.feature for a, b in pairs if not a.encoder and a.steps != b.steps}
    found = (dtypes.get(f, "float64") if f in moved else "" for f in range(len(inputs)))
    return tuple(found) if moved else ()


def _chain(steps: Sequence[Any], dtypes: dict[int, str]) -> list[Column]:
    features = range(steps[0].n_features_in_)
    chain = [Column(feature, dtype=dtypes.get(feature, "float64")) for feature in features]
    for step in steps:
        chain = transformed(step, chain)
    return chain


def _passed_on(steps: Sequence[Any], table: Any) -> Any:
    """The table for the last estimator. After steps, only its categoricals are of use."""
    if not steps:
        return table
    if "category" not in map(str, getattr(table, "dtypes", ())):
        return None
    try:
        table = table.head(1)[list(steps[0].feature_names_in_)]
        for step in steps:
            table = step.transform(table)
    except DAMAGE:  # a table that does not suit the model is refused later, by feature
        return None
    return table


def _is_scikit(step: Any) -> bool:
    return library_class(step)[0] == "sklearn"


def _unwrapped(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers in order, and the estimator that ends them."""
    steps = []
    while True:
        library, kind = library_class(estimator)
        if kind != "Booster":
            _require_fitted(estimator)
        if kind == "Pipeline":
            *before, estimator = (step for _, step in estimator.steps)
            steps += [step for step in before if step is not None and not isinstance(step, str)]
        elif library == "sklearn" and kind in _SEARCHES and estimator.refit:
            estimator = estimator.best_estimator_
        else:
            return steps, estimator


def _require_fitted(estimator: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if not hasattr(estimator, "fit"):
        raise unsupported(type(estimator).__name__)
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise InputError(f"this {type(estimator).__name__} is not fitted yet") from None


def _parts(estimator: Any, data: Any, sparse: bool) -> Parts:
    library, kind = library_class(estimator)
    if library != "sklearn":
        return import_module(f"fxshap.readers.fitted.{library}").read(estimator, kind, data, sparse)
    return import_module("fxshap.readers.fitted.scikit").read(estimator, kind, sparse)


def as_table(data: Any) -> Any:
    """A labelled row is a table of one."""
    if hasattr(data, "keys") and not hasattr(data, "columns"):
        import pandas as pd

        return (
            data.to_frame().T.infer_objects()
            if hasattr(data, "iloc")
            else pd.DataFrame([dict(data)])
        )
    return data


def _dtypes(data: Any, names: tuple[str, ...], named: bool) -> list[str]:
    """The name of each feature's dtype in `data`, or "" where that says nothing."""
    if isinstance(data, np.ndarray):
        return [str(data.dtype)] * len(names)
    if not (hasattr(data, "columns") and hasattr(data, "dtypes")):
        return [""] * len(names)
    kinds = list(map(str, data.dtypes))
    if not named:
        return kinds if len(kinds) == len(names) else [""] * len(names)
    by_name = dict(zip(map(str, data.columns), kinds, strict=True))
    return [by_name.get(name, "") for name in names]
