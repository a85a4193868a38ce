"""A model of a common kind, fitted to a table, with rows held out for a study."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fxshap.domains import Floats
from fxshap.errors import InputError, LimitError, listed, require
from fxshap.experiments.runs import whole
from fxshap.files import FilePath, naming
from fxshap.readers.spreadsheet import cells
from fxshap.readers.spreadsheet.layout import Line, Sheet
from fxshap.space import numbered
from fxshap.values import MISSING, Value, is_number

MAX_LABELS = 256
MAX_TREES = 100_000
_FEW_CLASSES = 20
_CELLS_TRIED = 1000

# The module, its extra, the classes' common name, and what they call the number of trees.
KINDS = {
    "tree": ("sklearn.tree", "sklearn", "DecisionTree", None),
    "forest": ("sklearn.ensemble", "sklearn", "RandomForest", "n_estimators"),
    "booster": ("sklearn.ensemble", "sklearn", "HistGradientBoosting", "max_iter"),
    "xgboost": ("xgboost", "xgboost", "XGB", "n_estimators"),
    "lightgbm": ("lightgbm", "lightgbm", "LGBM", "n_estimators"),
}


class Fitted(NamedTuple):
    """`score` is the accuracy on `test`, or R². XGBoost predicts positions in `labels`."""

    model: Any
    train: Any
    test: Any
    score: float
    labels: list[Value] | None


def fit(
    kind: str,
    table: Any,
    label: str | None = None,
    *,
    regression: bool = False,
    trees: int = 50,
    depth: int = 4,
    test: float = 0.25,
    seed: int = 0,
) -> Fitted:
    """Fit to a DataFrame or a CSV file. `label` names the column to predict: by default the last.

    The share `test` of the rows is held out. Columns of text are one-hot encoded in a pipeline.
    """
    model = _estimator(kind, regression, whole("trees", trees, 1), whole("depth", depth, 1), seed)
    if not (is_number(test) and 0 < test < 1):
        raise InputError(f"test must be a share between 0 and 1, not {test!r}")
    frame = read_frame(table) if isinstance(table, str | os.PathLike) else table
    if not hasattr(frame, "columns") or min(frame.shape) < 2:
        raise InputError("fitting needs a table with two rows, a feature and a label, at least")
    frame = frame.rename(columns=str)
    if not frame.columns.is_unique:
        raise InputError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}")
    label = frame.columns[-1] if label is None else str(label)
    if label not in frame:
        raise InputError(f"there is no column {label!r}; the columns are {listed(frame.columns)}")
    features, outputs = frame.drop(columns=label), _outputs(frame[label], regression)
    order = np.random.default_rng(seed).permutation(len(frame))
    held, kept = map(np.sort, np.split(order, [min(len(frame) - 1, math.ceil(test * len(frame)))]))
    labels = None
    if kind == "xgboost" and not regression:
        labels = np.unique(outputs[kept]).tolist()
        codes = {value: code for code, value in enumerate(labels)}
        outputs = np.array([codes.get(value, -1) for value in outputs.tolist()])
    model = _with_encoder(model, features)
    try:
        model.fit(features.iloc[kept], outputs[kept])
        score = float(model.score(features.iloc[held], outputs[held]))
    except Exception as error:  # each library has its own class for what it refuses
        raise InputError(f"cannot fit a {kind} model to this table: {error}") from error
    return Fitted(model, features.iloc[kept], features.iloc[held], score, labels)


def _estimator(kind: str, regression: bool, trees: int, depth: int, seed: int) -> Any:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"the kind of model must be one of {listed(KINDS)}, not {kind!r}")
    if trees > MAX_TREES:
        raise LimitError(f"the limit of a fit is {MAX_TREES:,} trees; ask for fewer")
    module, extra, name, count = KINDS[kind]
    require("sklearn", "sklearn")
    settings = {"max_depth": depth, "random_state": whole("seed", seed, 0)}
    settings |= {count: trees} if count else {}
    settings |= {"verbose": -1} if kind == "lightgbm" else {}
    role = "Regressor" if regression else "Classifier"
    return getattr(require(module, extra), name + role)(**settings)


def _outputs(column: Any, regression: bool) -> np.ndarray:
    if column.isna().any():
        raise InputError(f"row {column.isna().idxmax()} has no value of {column.name!r}")
    outputs = column.to_numpy()
    if regression:
        return outputs
    if column.nunique() > MAX_LABELS or (column.dtype.kind in "iuf" and _is_quantity(outputs)):
        raise InputError(
            f"{column.name!r} holds no classes; fit a regressor, by regression=True or --delta, "
            f"or give up to {MAX_LABELS} classes as words"
        )
    is_whole = outputs.dtype.kind == "f" and not (outputs % 1).any()
    return outputs.astype(np.int64) if is_whole else outputs


def _is_quantity(numbers: np.ndarray) -> bool:
    """Classes are whole numbers that recur. Where they are many, they count up from 0 or 1."""
    values, counts = np.unique(numbers, return_counts=True)
    if (values % 1).any() or len(values) > max(len(numbers) / 2, 5):
        return True
    count_up = values[0] in (0, 1) and (np.diff(values) == 1).all() and counts.min() > 1
    return len(values) > _FEW_CLASSES and not count_up


def _with_encoder(model: Any, features: Any) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    texts = list(features.select_dtypes(exclude=["number", "bool"]))
    for name in texts:
        if features[name].nunique() > MAX_LABELS:
            raise LimitError(f"column {name!r} is past the limit of {MAX_LABELS} labels; ignore it")
    if not texts:
        return model
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((encoder, texts), remainder="passthrough"), model)


def read_frame(path: FilePath, decimal: str | None = None, ignore: Sequence[str] = ()) -> Any:
    """A CSV file as a DataFrame. Truth words are 0 and 1; a stray word among numbers is refused."""
    import pandas

    with naming(path):
        sheet = Sheet.of_file(path, (), decimal)
        names = (sheet.header or numbered(sheet.width))[: sheet.width]
        if unknown := [name for name in ignore if name not in names]:
            raise InputError(f"there is no column {listed(unknown)} to ignore")
        # pandas writes its index under an empty name.
        used = [column for column, name in enumerate(names) if name and name not in ignore]
        lines, read = list(sheet), cells.reader(Floats(), sheet.decimal_mark(used))
        frame = pandas.DataFrame({c: _column(lines, c, sheet.title(c), read) for c in used})
    return frame.set_axis([names[column] for column in used], axis=1)


def _column(
    lines: Sequence[Line], column: int, title: str, read: Callable[[str], Value]
) -> list[Value]:
    texts = [line.cells[column].strip() for line in lines]
    present = [text for text in texts[:_CELLS_TRIED] if text.lower() not in cells.ABSENT]
    words = [text for text in present if cells.number(text, lambda mark: mark) is None]
    if 2 * len(words) > len(present) and not set(map(str.lower, words)) <= cells.TRUTH.keys():
        return [text or MISSING for text in texts]
    values = []
    for line, text in zip(lines, texts, strict=True):
        try:
            values.append(read(text))
        except InputError as error:
            raise InputError(f"line {line.number}, {title}: {error}") from None
    return values
