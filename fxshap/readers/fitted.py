"""A fitted scikit-learn, XGBoost or LightGBM model, alone or in a pipeline, as a `Model`."""

import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from fxshap.domains import Finite
from fxshap.errors import InputError
from fxshap.models.base import Model
from fxshap.models.inputs import Numbers, widest_domain
from fxshap.readers.fitted_parts import Parts, Splits, unsupported
from fxshap.readers.pipeline import library_class, transformed
from fxshap.readers.pipeline_columns import Column, Columns
from fxshap.space import Space, feature_names, numbered

_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")


def read(estimator: Any, data: Any = None) -> Model:
    """The model, checked against the estimator's own `predict`.

    `data` may be a table or a single labelled row. Only its column names and dtypes are used.
    """
    from fxshap.readers.fitted_check import check

    steps, final = _unwrapped(estimator)
    data = _as_table(data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the probes, which are not the user's concern
        parts = _parts(final, None if steps else data, _puts_out_sparse(steps))
        first = steps[0] if steps else final
        if steps or parts.names is None:
            parts.names = getattr(first, "feature_names_in_", None) if _is_scikit(first) else None
        model = assemble(parts, steps, data)
        check(model, parts, steps, type(final).__name__)
    return model


def assemble(parts: Parts, steps: Sequence[Any] = (), data: Any = None) -> Model:
    width = steps[0].n_features_in_ if steps else parts.width
    names = parts.names
    if names is None and hasattr(data, "columns") and len(data.columns) == width:
        names = data.columns if all(isinstance(name, str) for name in data.columns) else None
    texts = numbered(width) if names is None else feature_names(names)
    if len(texts) != width:
        raise InputError(f"the model is damaged: it has {width} features and {len(texts)} names")
    dtypes = _dtypes(data, texts, names is not None)
    chain = [Column(feature) for feature in range(width)]
    for step in steps:
        chain = transformed(step, chain)
    if len(chain) != parts.width:
        raise InputError(f"the pipeline makes {len(chain)} columns for a model of {parts.width}")
    for index in parts.booleans:
        if not chain[index].steps and not dtypes[chain[index].feature]:
            dtypes[chain[index].feature] = "bool"
    parts.categories = {chain[index].feature: known for index, known in parts.categories.items()}
    columns = Columns(parts.prepare(chain), texts, parts.single)
    domains = [
        Finite((False, True), open=dtype != "bool")
        if isinstance(accepted, Numbers) and dtype.startswith("bool")
        else widest_domain(accepted)
        for accepted, dtype in zip(columns.inputs, dtypes, strict=True)
    ]
    builder = "fitted_trees" if isinstance(parts.learned, Splits) else "fitted_linear"
    space = Space(texts, tuple(domains), names is not None)
    return import_module(f"fxshap.readers.{builder}").build(parts, columns, space)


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
    if library == "xgboost":
        return import_module("fxshap.readers.xgboost_model").read(estimator, kind, data, sparse)
    if library == "lightgbm":
        return import_module("fxshap.readers.lightgbm_model").read(estimator, kind, data)
    return import_module("fxshap.readers.scikit").read(estimator, kind, sparse)


def _puts_out_sparse(steps: Sequence[Any]) -> bool:
    """A sparse matrix comes from an encoder, and stays one through scalers and selectors."""
    sparse = False
    for step in steps:
        if hasattr(step, "steps"):
            sparse |= _puts_out_sparse([inner for _, inner in step.steps])
        else:
            sparse = getattr(step, "sparse_output_", getattr(step, "sparse_output", sparse))
    return bool(sparse)


def _as_table(data: Any) -> Any:
    """A labelled row lends its names."""
    if hasattr(data, "keys") and not hasattr(data, "columns"):
        import pandas as pd

        return pd.DataFrame(columns=list(data.keys()))
    return data


def _dtypes(data: Any, names: tuple[str, ...], named: bool) -> list[str]:
    """The name of each feature's dtype in `data`, or "" where that says nothing."""
    if isinstance(data, np.ndarray):
        return [str(data.dtype)] * len(names)
    if not (hasattr(data, "columns") and hasattr(data, "dtypes") and len(data)):
        return [""] * len(names)
    kinds = list(map(str, data.dtypes))
    if not named:
        return kinds if len(kinds) == len(names) else [""] * len(names)
    by_name = dict(zip(map(str, data.columns), kinds, strict=True))
    return [by_name.get(name, "") for name in names]
