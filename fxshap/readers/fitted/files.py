"""Saved XGBoost, LightGBM and scikit-learn models."""

import io
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from fxshap.errors import DAMAGE, InputError, listed, require
from fxshap.files import FilePath, read_bytes
from fxshap.models.base import Model
from fxshap.readers import fitted

_PICKLES = (".pkl", ".pickle", ".joblib")

# Beyond what skops trusts by itself. Trees hold indices, which are checked before any is followed.
_SAFE_TYPES = [
    "numpy.dtype",
    "sklearn._loss.loss.HalfTweedieLossIdentity",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.feature_selection._univariate_selection.f_regression",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.tree._tree.Tree",
]


def read(path: FilePath, trust_pickle: bool = False, data: Any = None) -> Model:
    suffix, content = Path(path).suffix.lower(), read_bytes(path)
    try:
        if suffix in _PICKLES or content.startswith(b"\x80"):
            return fitted.read(_unpickled(content, trust_pickle), data)
        if suffix == ".skops":
            return fitted.read(_from_skops(content), data)
        with np.errstate(all="ignore"):  # numbers that overflow are refused further on
            return _booster(content, fitted.as_table(data))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (*DAMAGE, struct.error) as error:
        raise InputError(
            f"{path}: the model is damaged ({type(error).__name__}: {error})"
        ) from None


def _booster(content: bytes, data: Any) -> Model:
    from fxshap.readers.fitted import lightgbm, ubjson, xgboost

    if content.startswith(b"tree"):
        return fitted.assemble(lightgbm.read_text(content.decode(), data=data))
    if content.startswith(b"{L"):
        return fitted.assemble(xgboost.read_document(ubjson.loads(content), data))
    if content.lstrip().startswith(b"{") and "learner" in (document := json.loads(content)):
        return fitted.assemble(xgboost.read_document(document, data))
    raise InputError(
        "not a model file that fxshap reads: a .formula, .cnf, .dnf, .nnf, .csv or .pieces file, a "
        "model saved by fxshap, XGBoost's JSON or UBJSON, LightGBM's text, .skops, or a pickle"
    )


def _unpickled(content: bytes, trusted: bool) -> Any:
    if not trusted:
        raise InputError(
            "opening a pickle runs any code in it; if you trust the file, pass --trust-pickle "
            "(in Python, trust_pickle=True), or else save the model with skops"
        )
    import joblib

    try:
        return joblib.load(io.BytesIO(content))
    except Exception as error:
        raise InputError(f"cannot unpickle it ({type(error).__name__}: {error})") from None


def _from_skops(content: bytes) -> Any:
    skops = require("skops.io", "sklearn")
    try:
        unknown = set(skops.get_untrusted_types(data=content)).difference(_SAFE_TYPES)
        if not unknown:
            return skops.loads(content, trusted=_SAFE_TYPES)
    except Exception as error:
        raise InputError(f"not a valid skops file ({type(error).__name__}: {error})") from None
    raise InputError(
        f"it holds types that are not known to be safe: {listed(sorted(unknown))}; if you trust "
        f"it, load it with skops yourself and pass the estimator"
    )
