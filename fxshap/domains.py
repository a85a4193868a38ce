"""The values that one feature can take."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from fxshap.errors import InputError, LimitError, listed
from fxshap.values import MISSING, Value, from_json, is_number, plain, rational, to_json

MAX_VALUES = 1_000_000


@dataclass(frozen=True)
class Finite:
    """Listed values, numbers or labels. A value's position in the list is its code.

    An `open` domain lets a row hold a missing value or an unseen label too. The model then
    decides what to make of it, and for that row it is one more value of the feature.
    """

    values: tuple[Value, ...]
    open: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(map(plain, self.values)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Finite, (self.values, self.open)  # restores the identity of MISSING

    @cached_property
    def codes(self) -> dict[Value, int]:
        return {value: code for code, value in enumerate(self.values)}

    @cached_property
    def numeric(self) -> bool:
        return all(map(is_number, self.values))

    def read(self, value: Value) -> Value:
        """The domain's own form of a value."""
        value = plain(value)
        try:
            code = self.codes.get(value)
        except TypeError:
            raise InputError(f"{value!r} is not a single value") from None
        if code is not None:
            return self.values[code]
        if self.open:
            return value
        shown = "a missing value" if value is MISSING else repr(value)
        raise InputError(f"{shown} is not one of its values: {listed(self.values)}")

    def encode(self, value: Value) -> float:
        """The code; outside an open domain, NaN for a missing value and -1 for a label."""
        return self.codes.get(value, MISSING if value is MISSING else -1)


@dataclass(frozen=True)
class Interval:
    """The real numbers from `low` to `high`, both included, held as exact rationals."""

    low: Fraction
    high: Fraction

    def read(self, value: Value) -> Fraction:
        number = rational(value)
        if not self.low <= number <= self.high:
            raise InputError(f"{value} is outside its range, {self.low} to {self.high}")
        return number

    def encode(self, value: Value) -> float:
        return float(value)


@dataclass(frozen=True)
class Floats:
    """The finite float64 numbers from `low` to `high`, both included: a trained model's reals.

    A row may always hold a missing value, which is then one more value of the feature for that
    row. With `missing`, it is one for every row.
    """

    low: float = -math.inf
    high: float = math.inf
    missing: bool = False

    def read(self, value: Value) -> float:
        if type(value) is float and self.low < value < self.high:
            return value
        value = plain(value)
        if value is MISSING:
            return MISSING
        if not is_number(value) or abs(value) > 1.7976931348623157e308:
            raise InputError(f"{value!r} is not a finite number")
        if not self.low <= value <= self.high:
            raise InputError(f"{value} is outside its range, {self.low} to {self.high}")
        return float(value)

    def encode(self, value: Value) -> float:
        return value


Domain = Finite | Interval | Floats

BOOLEAN = Finite((0, 1))


def finite(name: str, values: Iterable[Value]) -> Finite:
    """A finite domain from a user's list, checked."""
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"the domain of {name!r} must be a list of values, not {values!r}")
    if isinstance(values, range) and values[MAX_VALUES:]:
        raise LimitError(
            f"the domain of {name!r} has more than {MAX_VALUES:,} values; give it as (low, high)"
        )
    domain = Finite(tuple(sorted(values, key=repr) if isinstance(values, set) else values))
    if not domain.values:
        raise InputError(f"the domain of {name!r} is empty")
    try:
        if len(domain.codes) < len(domain.values):
            raise InputError(f"the domain of {name!r} lists a value twice")
    except TypeError:
        raise InputError(f"the values of {name!r} must be numbers or labels") from None
    return domain


def domain_to_json(domain: Domain) -> dict[str, Any]:
    if isinstance(domain, Finite):
        return {"values": [to_json(value) for value in domain.values], "open": domain.open}
    bounds = [to_json(domain.low), to_json(domain.high)]
    if isinstance(domain, Interval):
        return {"interval": bounds}
    return {"floats": bounds, "missing": domain.missing}


def domain_from_json(name: str, item: Mapping[str, Any]) -> Domain:
    if "values" in item:
        return Finite(finite(name, map(from_json, item["values"])).values, bool(item["open"]))
    low, high = map(from_json, item["interval"] if "interval" in item else item["floats"])
    if not low <= high:
        raise InputError(f"the range of {name!r} is empty")
    if "interval" in item:
        return Interval(rational(low), rational(high))
    return Floats(float(low), float(high), bool(item["missing"]))
