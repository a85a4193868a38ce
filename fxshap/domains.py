"""The values that one feature can take."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from itertools import compress
from operator import eq, is_not
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.errors import InputError, LimitError, listed
from fxshap.values import (
    MISSING,
    Value,
    all_numbers,
    from_json,
    is_number,
    plain,
    rational,
    to_json,
)

MAX_VALUES = 1_000_000
FEW_VALUES = 100
"""Up to here, engines may go through a list of numbers one by one."""


@dataclass(frozen=True)
class Finite:
    """Listed values, numbers or labels. A value's position in the list is its code.

    An `open` domain lets a row hold a missing value or an unseen label too. The model then
    decides what to make of it, and for that row it is one more value of the feature.
    """

    values: tuple[Value, ...]
    open: bool = False

    def __post_init__(self) -> None:
        values = tuple(self.values)
        is_plain = set(map(type, values)) <= {int, bool, str}
        object.__setattr__(self, "values", values if is_plain else tuple(map(plain, values)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Finite, (self.values, self.open)  # restores the identity of MISSING

    @cached_property
    def codes(self) -> dict[Value, int]:
        return dict(zip(self.values, range(len(self.values)), strict=True))

    @cached_property
    def numeric(self) -> bool:
        return all_numbers(self.values)

    @property
    def may_lack_number(self) -> bool:
        """Whether a point can have a label or a missing value here, which fails any sum."""
        return self.open or not self.numeric

    @cached_property
    def ordered(self) -> bool:
        """Whether the values are all numbers or missing."""
        return self.numeric or all_numbers([v for v in self.values if v is not MISSING])

    @cached_property
    def floats(self) -> np.ndarray:
        """The values by code, if they are `ordered`."""
        return np.fromiter(self.values, float, len(self.values))

    @cached_property
    def ascending(self) -> list[Value]:
        """The numbers in order, if the values are `ordered`."""
        return sorted(filter(partial(is_not, MISSING), self.values))

    @cached_property
    def as_range(self) -> range | None:
        """The values, but for a last one that is missing, if they are a long `range`."""
        values = self.values[: -1 if self.values[-1] is MISSING else None]
        if len(values) <= FEW_VALUES or not type(values[0]) is type(values[1]) is int:
            return None
        step = values[1] - values[0]
        even = range(values[0], values[0] + step * len(values), step)
        return even if all(map(eq, values, even)) else None

    def part(self, flags: np.ndarray, own: Value) -> "Finite":
        """The values whose codes are flagged, and a sample's `own` value."""
        if own in self.codes:
            flags[self.codes[own]] = True
        kept = tuple(compress(self.values, flags.tolist()))
        return Finite(kept if own in self.codes else (*kept, own))

    def runs(self, part: "Finite") -> Iterator[tuple[Value, Value]]:
        """Some of the numbers, as the first and last of each stretch of neighbours among all."""
        every, some, start = self.ascending, part.ascending, 0

        def skipped(place: int) -> int:
            return bisect_left(every, some[place]) - place

        while start < len(some):
            deadline.check()
            end = bisect_right(range(len(some)), skipped(start), start, key=skipped)
            yield some[start], some[end - 1]
            start = end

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


def nearest_number(ascending: Sequence[Value], start: int, end: int, anchor: Value) -> Value:
    """The number among `ascending[start:end]` that is nearest to the anchor."""
    place = bisect_left(ascending, anchor, start, end)
    around = ascending[max(place - 1, start) : min(place + 1, end)]
    return min(around, key=lambda number: abs(number - anchor))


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
