"""The self-check of an import: the model must agree with the library on probe points.

Probes stand on thresholds, just past them, and on every kind of label and missing value.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fxshap.domains import Finite
from fxshap.errors import InputError
from fxshap.models.inputs import Labels, Numbers
from fxshap.readers.fitted.parts import Parts
from fxshap.values import MISSING, is_number

PROBES = 128


def check_against_library(model: Any, parts: Parts, steps: Sequence[Any], kind: str) -> None:
    draws = np.random.default_rng(0).random((len(model.space), 3, PROBES))
    columns = [_probes(model, feature, *own) for feature, own in enumerate(draws)]
    for feature, dtype in parts.dtypes.items():
        if isinstance(model.inputs[feature], Numbers):
            probes = columns[feature].astype(float)
            columns[feature] = (probes if dtype == "float32" else np.nan_to_num(probes)).astype(
                dtype
            )
    rows = model.space.rows_of(np.stack(columns, axis=1))
    decision = model.decision
    try:
        try:
            scores, predictions = _answers(_table(model, columns, parts, float), parts, steps)
        except TypeError:  # an encoder that was fitted on objects takes nothing else
            scores, predictions = _answers(_table(model, columns, parts, object), parts, steps)
    except Exception as error:
        raise InputError(
            f"this {kind} cannot be checked, because its predict failed on probe rows: {error}"
        ) from error
    raw, slack = model.sums_and_slack(rows)
    tolerance = slack / decision.divisor + np.abs(scores) * 2**-50
    if scores.shape == raw.shape and (np.abs(raw / decision.divisor - scores) <= tolerance).all():
        # Threads and BLAS add in any order, so the rule is tried on the library's own sums.
        exact = raw / decision.divisor == scores
        ours = np.where(
            exact.all(axis=1), decision.decide(raw), replace(decision, divisor=1).decide(scores)
        )
        if ours.tolist() == predictions.tolist():
            return
    raise InputError(
        f"this {kind} is not supported: as fxshap reads it, it disagrees with its own predict"
    )


def _probes(
    model: Any, feature: int, pick: np.ndarray, side: np.ndarray, gap: np.ndarray
) -> np.ndarray:
    """One feature's probes, from three uniform draws for each."""
    domain, accepted = model.space.domains[feature], model.inputs[feature]
    if isinstance(domain, Finite):
        values = list(domain.values)
        if isinstance(accepted, Labels) and accepted.unseen:
            if all(isinstance(label, str) for label in values):
                values.append(max(values, key=len) + "?")
            elif all(is_number(label) and not isinstance(label, bool) for label in values):
                values.append(max(values) + 1)
        probes = np.fromiter(values, object)[(pick * len(values)).astype(int)]
    elif model.kind == "ensemble" and len(bounds := model.cells.bounds[feature]):
        probes = bounds[(pick * len(bounds)).astype(int)]
        probes = np.nextafter(probes, np.inf, out=probes, where=side < 0.5)
    else:
        probes = 4 * pick - 2
    if accepted.missing and getattr(domain, "open", True):
        probes[gap < 0.06] = MISSING
    return probes


def _table(model: Any, probes: list[np.ndarray], parts: Parts, numbers: type) -> Any:
    """The probes in the form that the estimator was fitted on."""
    columns = []
    for feature, (column, accepted) in enumerate(zip(probes, model.inputs, strict=True)):
        if column.dtype == object or feature not in parts.dtypes:
            dtype = np.float32 if feature in parts.dtypes else numbers
            if all(map(is_number, getattr(accepted, "labels", ()))):
                column = column.astype(dtype)
        columns.append(column)
    if parts.names is None and not parts.categories:
        return np.stack(columns, axis=1)
    import pandas as pd

    series: list[Any] = [pd.Series(column, dtype=column.dtype) for column in columns]
    for feature, labels in parts.categories.items():
        codes = {label: code for code, label in enumerate(labels)}
        chosen = [codes.get(value, -1) for value in probes[feature]]
        series[feature] = pd.Categorical.from_codes(chosen, pd.Index(list[Any](labels)))
    table = pd.DataFrame(dict(enumerate(series)))
    return table if parts.names is None else table.set_axis(model.features, axis=1)


def _answers(table: Any, parts: Parts, steps: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    assert parts.scores and parts.predict
    for step in steps:
        table = step.transform(table)
    return np.array(parts.scores(table), float).reshape(PROBES, -1), np.ravel(parts.predict(table))
