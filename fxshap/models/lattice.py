"""The float64 numbers as an ordered lattice, on which monotone tests can be inverted exactly."""

import ctypes
import math
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

LARGEST = sys.float_info.max
_MAGNITUDE = np.int64(2**63 - 1)


def _flipped(bits: np.ndarray) -> np.ndarray:
    """Bit patterns as integers in the floats' order, and back."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


def last_where(holds: Callable[[np.ndarray], np.ndarray], count: int) -> np.ndarray:
    """For `count` tests that hold up to some float: the last finite float that passes, or -inf."""
    low, high = _flipped(np.repeat([[-np.inf], [np.inf]], count, axis=1).view(np.int64))
    with np.errstate(all="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            passes = holds(_flipped(middle).view(float))
            low, high = np.where(passes, middle, low), np.where(passes, high, middle)
    return _flipped(low).view(float) + 0.0


def farthest(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """The last float that passes a monotone test, going from `inside` to `outside`."""
    if holds(outside):
        return outside
    while (middle := inside / 2 + outside / 2) != inside and middle != outside:
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def through_float32(limits: np.ndarray) -> np.ndarray:
    """For each limit, the last float64 x with float32(x) <= limit."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = limits.astype(np.float32)
        below = np.where(below > limits, np.nextafter(below, np.float32(-np.inf)), below)
        above = np.nextafter(below, np.float32(np.inf))
        middle = (below.astype(float) + np.minimum(above.astype(float), 2.0**128)) / 2
        return np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)


def short_decimal(near: float, far: float) -> float:
    """A number with few digits from `near` to `far`, in either order."""
    low, high = (near, far) if near < far else (far, near)
    if 0 < high - low < math.inf:
        places = -math.floor(math.log10(high - low))
        middle = low / 2 + high / 2
        for digits in range(max(places - 1, -307), places + 2):
            if low <= (short := round(middle, digits)) <= high:
                return short + 0.0
    return near


@cache
def c_float32(name: str) -> Callable[[float], float]:
    """The C library's `expf` or `logf`, whose last digit XGBoost's results depend on."""
    function = getattr(ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None), name)
    function.argtypes, function.restype = [ctypes.c_float], ctypes.c_float
    return function


def nearest_float(number: Any) -> float:
    """A rational, correctly rounded; infinite past the largest float."""
    try:
        return int(number.numerator) / int(number.denominator)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def float_beyond(number: Any, direction: int) -> float:
    """The first float that is reached from a rational, going up (1) or down (-1)."""
    near = nearest_float(number)
    short = near < number if direction > 0 else near > number
    return math.nextafter(near, direction * math.inf) if short else near
