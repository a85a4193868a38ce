"""Results as deterministic JSON and as CSV."""

import csv
import dataclasses
import io
import json
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from fxshap.audit import Audit
from fxshap.domains import Finite, Floats, Interval, domain_to_json
from fxshap.explanations import AXp, CXp, FeatureSet
from fxshap.scores import Scores
from fxshap.values import Value, is_missing, number_in, printable, show, to_json

_FORMULA_STARTS = ("=", "+", "-", "@")


def json_text(item: Any, indent: int | None = 2) -> str:
    return json.dumps(record(item), indent=indent, allow_nan=False) + "\n"


def record(item: Any) -> Any:
    """Any result as plain JSON data. A fraction is `{"fraction": "1/8", "value": 0.125}`."""
    if item is None or isinstance(item, str | int):
        return item
    if isinstance(item, Fraction):
        return {"fraction": show(item), "value": float(item) if abs(item) < 1e308 else None}
    if isinstance(item, float | np.generic):
        return to_json(item)
    if isinstance(item, Finite | Floats | Interval):
        return domain_to_json(item)
    fields = _fields(item)
    if fields is not None:
        return {show(key): record(value) for key, value in fields.items()}
    if isinstance(item, set | frozenset) and not isinstance(item, FeatureSet):
        item = sorted(item, key=show)
    return [record(one) for one in item] if isinstance(item, Iterable) else show(item)


def _fields(item: Any) -> Mapping[Any, Any] | None:
    if isinstance(item, Audit):
        return _audit_fields(item)
    if isinstance(item, Scores):
        names = "method", "distribution", "output", "target", "exact", "complete", "base"
        fields = {name: getattr(item, name) for name in names} | {"values": item.by_name}
        return fields | _present(error=item.error, confidence=item.confidence)
    if isinstance(item, AXp | CXp):
        fields = {"features": list(item), "rule": str(item), "minimal": item.minimal}
        extras = "lower_bound", "regions", "witness", "outcome"
        fields |= _present(**{name: getattr(item, name, None) for name in extras})
        if isinstance(item, AXp) and item.regions:
            fields["regions"] = {**item.regions, **item.runs}
        return fields
    if dataclasses.is_dataclass(item):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    if hasattr(item, "_asdict"):
        return item._asdict()
    return item if isinstance(item, Mapping) else None


def _audit_fields(audit: Audit) -> dict[str, Any]:
    names = "instance", "prediction", "relevant", "irrelevant", "undecided", "scores", "issues"
    fields = {name: getattr(audit, name) for name in names}
    fields |= {"sentences": audit.sentences(), "undecided_issues": audit.undecided_issues}
    fields |= {"tolerance": audit.tolerance, "notes": audit.notes}
    extras = "exact_scores", "deviation", "necessary", "nu_shap", "ffa"
    fields |= _present(**{name: getattr(audit, name) for name in extras})
    if audit.nu_shap is not None or audit.ffa is not None:
        fields["rank_agreement"] = audit.rank_agreement
    return fields


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def csv_text(lines: Iterable[Iterable[Value]]) -> str:
    """CSV in which no cell is a formula to a spreadsheet. `None` is an empty cell."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, line) for line in lines)
    return text.getvalue()


def _cell(value: Value) -> str:
    if is_missing(value):
        return ""
    text = printable(show(value))
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) and number_in(text) is None
    return "'" + text if is_formula else text
