"""What a trained model accepts for each feature, and the domains that a user narrows it to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.domains import BOOLEAN, Domain, Finite, Floats, finite
from fxshap.errors import InputError, listed
from fxshap.models.lattice import LARGEST
from fxshap.space import Rows, Space
from fxshap.values import MISSING, Value, from_json, is_number, is_word, to_json

_NO_MISSING = "the model's predict refuses a missing value"


@dataclass(frozen=True)
class Numbers:
    """The floats from `low` to `high`. Past them the library overflows."""

    low: float = -LARGEST
    high: float = LARGEST
    missing: bool = True

    def check(self, value: Value) -> None:
        if value != value:
            if not self.missing:
                raise InputError(_NO_MISSING)
        elif not (isinstance(value, float) or is_number(value)):
            raise InputError(f"{value!r} is not a finite number")
        elif not self.low <= value <= self.high:
            raise InputError(f"{value!r} overflows the model's floating-point numbers")


@dataclass(frozen=True)
class Labels:
    """Categories. With `codes`, the library reads them as integers, so unseen ones must be too.

    With `presumed`, the labels are words that may be another feature's, as a number here shows.
    """

    labels: tuple[Value, ...]
    unseen: bool = True
    missing: bool = True
    codes: bool = False
    presumed: bool = False

    @cached_property
    def places(self) -> dict[Value, int]:
        return {label: place for place, label in enumerate(self.labels)}

    def place(self, value: Value) -> int:
        """A label's position. After the labels come all unseen ones, and then a missing value."""
        if (place := self.places.get(value)) is not None:
            return place
        if value != value:
            if not self.missing:
                raise InputError(_NO_MISSING)
            return len(self.labels) + 1
        if not self.unseen:
            raise InputError(
                f"{value!r} is not one of the model's categories: {listed(self.labels)}"
            )
        if self.codes and not (is_number(value) and value == int(value) and abs(value) < 2**31):
            raise InputError(f"{value!r} is not a category's code, which is a whole number")
        if self.presumed and not is_word(value):
            raise InputError(
                f"{value!r} is no word, so the categories {listed(self.labels)} may be another "
                f"column's; read the model with its training DataFrame as `data`"
            )
        return len(self.labels)

    def check(self, value: Value) -> None:
        self.place(value)


Input = Numbers | Labels


def widest_domain(accepted: Input) -> Domain:
    if isinstance(accepted, Numbers):
        return Floats()
    return Finite(accepted.labels or (MISSING,), accepted.unseen or accepted.missing)


def check_value(space: Space, position: int, accepted: Input, value: Value) -> None:
    """Refuse what the library refuses, and a value that the model knows but the domain omits."""
    domain = space.domains[position]
    try:
        accepted.check(value)
        if (
            isinstance(domain, Finite)
            and value == value
            and value not in domain.codes
            and (isinstance(accepted, Numbers) or value in accepted.places)
        ):
            raise InputError(f"{value!r} is not one of its values: {listed(domain.values)}")
    except InputError as error:
        raise InputError(f"feature {space.names[position]!r}: {error}") from None


def check_rows(rows: Rows, inputs: Sequence[Input]) -> None:
    """`check_value` for each column's extremes, and for all that is outside its domain."""
    if not len(rows):
        return
    matrix, space = rows.matrix, rows.space
    lowest, highest = np.fmin.reduce(matrix).tolist(), np.fmax.reduce(matrix).tolist()
    gaps = np.isnan(matrix).any(axis=0).tolist()
    for position, accepted in enumerate(inputs):
        if position in rows.kept:
            suspects = list(dict.fromkeys(rows.kept[position][~(matrix[:, position] >= 0)]))
        elif isinstance(space.domains[position], Floats):
            suspects = [lowest[position], highest[position]] + [MISSING] * gaps[position]
        else:
            continue
        for value in suspects:
            check_value(space, position, accepted, value)


def check_domains(space: Space, inputs: Sequence[Input]) -> None:
    if len(inputs) != len(space):
        raise InputError(f"the model reads {len(inputs)} features, but names {len(space)}")
    for position, (domain, accepted) in enumerate(zip(space.domains, inputs, strict=True)):
        name = space.names[position]
        if isinstance(domain, Finite):
            values = domain.values
            if isinstance(accepted, Numbers) and values and domain.numeric:
                values = min(values), max(values)
            for value in deadline.checked(values):
                check_value(space, position, accepted, value)
        elif isinstance(accepted, Labels) or not isinstance(domain, Floats):
            raise InputError(f"{name!r} is categorical, so give its domain as a list of values")
        elif not max(domain.low, accepted.low) <= min(domain.high, accepted.high):
            raise InputError(f"the range of {name!r} holds no number that the model takes")
        elif domain.missing:
            check_value(space, position, accepted, MISSING)


def narrowed_space(
    space: Space, inputs: Sequence[Input], domains: Mapping[str, Any] | None, data: Rows | None
) -> Space:
    """The space with the user's domains, and the missing values and unseen labels of `data`."""
    narrow = list(space.domains)
    for name, given in (domains or {}).items():
        position = space.position(space.own_name(name))
        narrow[position] = _given_domain(space.names[position], given, inputs[position])
    if data is not None:
        for position in np.flatnonzero(np.isnan(data.matrix).any(axis=0)).tolist():
            narrow[position] = _extended(narrow[position], [MISSING])
        for position, column in data.kept.items():
            if getattr(inputs[position], "labels", ()):  # an unused column's labels add nothing
                unseen = column[data.matrix[:, position] < 0].tolist()
                narrow[position] = _extended(narrow[position], unseen)
    space = replace(space, domains=tuple(narrow))
    if domains and data is not None:
        try:
            check_rows(space.rows(data), inputs)
        except InputError as error:
            raise InputError(f"data: {error}") from None
    return space


def _given_domain(name: str, given: Any, accepted: Input) -> Domain:
    if isinstance(given, Finite | Floats):
        return given
    if not (isinstance(given, tuple) and len(given) == 2 and not isinstance(given[0], str)):
        domain = finite(name, given)
        # A plain Boolean stays one for the solvers. Any other list lets a row lack the value.
        return domain if domain == BOOLEAN else Finite(domain.values, open=True)
    if not all(end in (-math.inf, math.inf) or is_number(end) for end in given):
        raise InputError(f"the range of {name!r} must be two numbers, not {given!r}")
    low, high = (float(end) if abs(end) <= LARGEST else math.inf * np.sign(end) for end in given)
    if low > high:
        raise InputError(f"the range of {name!r} is empty: {given!r}")
    return Floats(float(low), float(high))


def _extended(domain: Domain, values: list[Value]) -> Domain:
    if isinstance(domain, Floats):
        return replace(domain, missing=True)
    assert isinstance(domain, Finite)
    return Finite(tuple(dict.fromkeys([*domain.values, *values])), domain.open)


def input_to_json(accepted: Input) -> dict[str, Any]:
    if isinstance(accepted, Numbers):
        return {"low": accepted.low, "high": accepted.high, "missing": accepted.missing}
    flags = {name: getattr(accepted, name) for name in ("unseen", "missing", "codes", "presumed")}
    return {"labels": list(map(to_json, accepted.labels))} | flags


def input_from_json(item: Mapping[str, Any]) -> Input:
    if "labels" not in item:
        low, high = max(float(item["low"]), -LARGEST), min(float(item["high"]), LARGEST)
        return Numbers(low, high, bool(item["missing"]))
    labels = finite("a feature", map(from_json, item["labels"])).values if item["labels"] else ()
    flags = item["unseen"], item["missing"], item["codes"], item.get("presumed")
    return Labels(labels, *map(bool, flags))
