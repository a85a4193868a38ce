"""Single values: missing ones, exact numbers, and their forms in text and JSON."""

import math
import re
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Number, Rational
from typing import Any, NamedTuple

import numpy as np

from fxshap import deadline
from fxshap.errors import InputError

Value = Any
"""A feature's value or a model's output: a number, a label, or `MISSING`."""

MISSING = math.nan
"""The one object that stands for a missing value, so that tuples and dicts can match it."""

# The exponent is bounded because Fraction("1e999999999") would fill the memory.
_NUMBER = re.compile(r"[+-]?(\d+/0*[1-9]\d*|(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?)", re.ASCII)
_LONGEST_NUMBER = 4000


def is_missing(value: Value) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def plain(value: Value) -> Value:
    """The value as a built-in Python object."""
    if is_missing(value):
        return MISSING
    return value.item() if isinstance(value, np.generic) else value


def is_number(value: Value) -> bool:
    """Whether the value is a finite real number. Booleans count, as 0 and 1."""
    if isinstance(value, Rational | np.bool_):
        return True
    return isinstance(value, float | np.floating | Decimal) and math.isfinite(value)


def all_numbers(values: Sequence[Value]) -> bool:
    """`is_number` of every value, quickly where they are plain."""
    kinds = set(map(type, values))
    return kinds <= {int, bool} or all(
        map(math.isfinite if kinds == {float} else is_number, values)
    )


def number_in(text: str) -> Fraction | None:
    """The number that a text such as `3`, `-0.25`, `1e-3` or `1/3` spells, if it spells one."""
    return Fraction(text) if len(text) <= _LONGEST_NUMBER and _NUMBER.fullmatch(text) else None


def is_word(value: Value) -> bool:
    """Whether the value is text that spells no number."""
    return isinstance(value, str) and number_in(value) is None


def rational(value: Value, what: str = "the value") -> Fraction:
    """The exact number that a user meant: the float 0.1 is one tenth."""
    if isinstance(value, Rational):
        return fraction(value)
    if isinstance(value, np.bool_):
        return Fraction(int(value))
    number = number_in(str(value).strip()) if isinstance(value, str | Number) else None
    if number is None:
        raise InputError(f"{what} must be a finite number, not {value!r}")
    return number


def ratio(value: Value) -> tuple[int, int]:
    """The terms of `rational` for a finite number, several times sooner."""
    if type(value) is int:
        return value, 1
    return (Decimal(repr(value)) if type(value) is float else rational(value)).as_integer_ratio()


@Rational.register
class _LowestTerms(NamedTuple):
    numerator: int
    denominator: int


def fraction(number: Any) -> Fraction:
    """gmpy2's rational as a `Fraction`, without Python's quadratic search for a common factor."""
    terms: Any = _LowestTerms(int(number.numerator), int(number.denominator))
    return Fraction(terms)


def show(value: Value) -> str:
    """The shortest text that still identifies the value."""
    if is_missing(value):
        return "missing"
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, Fraction):
        from gmpy2 import mpq  # str() refuses integers of more than 4300 digits

        return str(mpq(value))
    return str(value)


def to_json(value: Value) -> Any:
    """The value in a saved file; `from_json` gives it back with its type."""
    value = plain(value)
    if value is MISSING:
        return None
    if isinstance(value, Fraction):
        return {"fraction": show(value)}
    if isinstance(value, float) and math.isinf(value):
        return {"float": repr(value)}
    if isinstance(value, int | float | str):
        return value
    raise InputError(f"cannot save {value!r}: only numbers, text and Booleans can be saved")


def from_json(item: Any) -> Value:
    if isinstance(item, dict):
        return float(item["float"]) if "float" in item else rational(item["fraction"])
    return plain(item)


def printable(text: str) -> str:
    """The text with control characters spelled out, so that it cannot steer a terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def approximately(number: Fraction | float) -> str:
    """Four significant digits, even of a fraction too small or too large for a float."""
    if isinstance(number, Fraction) and number and not 1e-300 < abs(number) < 1e300:
        return f"{Decimal(number.numerator) / number.denominator:.3e}"
    return f"{float(number):.4g}"


def whole_numbers(numbers: Iterable[Fraction]) -> tuple[list[int], int]:
    """Numerators over their least common denominator, and that denominator."""
    numbers = list(deadline.checked(numbers))
    unit = math.lcm(*{number.denominator for number in deadline.checked(numbers)})
    return [n.numerator * (unit // n.denominator) for n in deadline.checked(numbers)], unit
