"""The small languages of the command line: a model, an instance, domains, costs, probabilities."""

import csv
import os
import re
from collections.abc import Iterable
from typing import Any

import fxshap as fx
from fxshap.domains import Domain, Finite
from fxshap.errors import InputError
from fxshap.files import naming
from fxshap.models.base import Model
from fxshap.readers.spreadsheet import cells
from fxshap.space import Point, Space
from fxshap.values import Value, number_in, rational

_OPERATOR = re.compile(r"[&|^<>=`¬∧\u2228⊕→↔≤≥≠]")
_WORDED = re.compile(r"\s(and|or|xor|iff|implies|in)\s|^\s*(not\s|[~!]+[\w(]|\w*\(.*\)\s*$)", re.I)
_SUFFIX = re.compile(r"\.[A-Za-z]\w*$")
_MODEL_SUFFIX = re.compile(
    r"\.(formula|txt|[cd]nf|dimacs|(dd)?nnf|[ct]sv|pieces|json|ubj|skops|pkl|pickle|joblib)$", re.I
)


def is_file_name(text: str) -> bool:
    """Whether to open the text. A mistyped file name would parse as a formula of one feature."""
    if os.path.exists(text) or _MODEL_SUFFIX.search(text):
        return True
    return not (_OPERATOR.search(text) or (_WORDED.search(text) and not _SUFFIX.search(text)))


def read_model(text: str, trust_pickle: bool = False, data: Any = None) -> Model:
    if is_file_name(text):
        return fx.load(text, trust_pickle=trust_pickle, data=data)
    with naming("MODEL is neither a file nor a formula"):
        return fx.formula(text)


def items(text: str) -> list[str]:
    """A list separated by commas, with quotes as in CSV."""
    try:
        return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]
    except csv.Error:
        raise InputError(f"cannot read {text[:40]!r} as a list separated by commas") from None


def value_in(domain: Domain, text: str, what: str) -> Value:
    with naming(what):
        return cells.reader(domain)(text)


def feature_value(space: Space, name: str, text: str) -> Value:
    return value_in(space.domains[space.position(name)], text, f"feature {name!r}")


def pairs(space: Space, texts: Iterable[str], option: str) -> dict[str, str]:
    """From texts `name=value`. The name may hold `=` too."""
    found: dict[str, str] = {}
    for text in texts:
        signs = re.finditer("=", text)
        splits = [(space.own_name(text[: m.start()].strip()), text[m.end() :]) for m in signs]
        if not splits:
            raise InputError(f"{option} expects name=value, not {text!r}")
        name, value = next((s for s in reversed(splits) if s[0] in space.positions), splits[0])
        space.position(name)
        if name in found:
            raise InputError(f"{option} gives {name!r} twice")
        found[name] = value.strip()
    return found


def instance(space: Space, text: str) -> Point:
    """From `1,1,0` or `a=1,b=1,c=0`; for Boolean features, `110` too. Numbers may be bracketed."""
    if bracketed := re.fullmatch(r"\s*[(\[]([-+\d\s.,/]*)[)\]]\s*", text):
        text = bracketed[1]
    given = items(text)
    if space.is_boolean and len(space) > 1 and re.fullmatch(r"[01\s]+", text):
        given = list("".join(text.split()))
    if given and all("=" in item for item in given):
        named = pairs(space, given, "--instance")
    elif len(given) == len(space):
        named = space.by_name(given)
    else:
        return space.point(given)  # which says how many values it expects
    return space.point({name: feature_value(space, name, item) for name, item in named.items()})


def domain(text: str) -> Any:
    """From `low..high` for reals, `low:high` for whole numbers, or `a,b,c`."""
    if whole := re.fullmatch(r"([+-]?[0-9]{1,18}):([+-]?[0-9]{1,18})", text):
        return range(int(whole[1]), int(whole[2]) + 1)
    if ".." in text and "," not in text:
        low, high = (end.strip() for end in text.split("..", 1))
        return tuple(
            float(end) if end.endswith("inf") and end[:-3] in "+-" else rational(end, "a bound")
            for end in (low or "-inf", high or "inf")
        )
    return [_number_or_label(item) for item in items(text)]


def _number_or_label(text: str) -> Value:
    number = number_in(text)
    if number is None:
        return None if text == "missing" else text
    return cells.simplest(number)


def marginal(space: Space, name: str, text: str) -> Any:
    """From a Boolean feature's probability of 1, or from `value:p,value:p`."""
    if ":" not in text:
        return items(text) if "," in text else text
    split = (item.rpartition(":") for item in items(text))
    return {feature_value(space, name, value): p for value, _, p in split}


def target(model: Model, text: str) -> Value:
    if model.classes is None:
        return text  # the explainer says why a regressor has none
    return value_in(Finite(model.classes), text, "--target")
