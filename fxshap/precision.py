"""scikit-learn's scalers compute in the dtype of their input, so a pipeline is another function
on float32 rows than on float64 rows. A model is read for one of them, and refuses the other.

`read` is each feature's dtype as the model was read, or "" where the dtype changes nothing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fxshap.errors import InputError

NARROW_DTYPES = {"float32", "bool", "int8", "uint8", "int16", "uint16"}
"""Columns of these alone are computed on in float32, if one of them is a float32."""

_SHORT_FLOATS = ("float16", "float32")


def check_table(names: Sequence[str], read: Sequence[str], dtypes: Sequence[Any]) -> None:
    used = [item for item in zip(names, read, map(str, dtypes), strict=True) if item[1]]
    if any(ours in _SHORT_FLOATS or theirs in _SHORT_FLOATS for _, ours, theirs in used):
        for name, ours, theirs in used:
            if _kind(ours) != _kind(theirs):
                raise _mismatch(name, ours, theirs)


def check_row(names: Sequence[str], read: Sequence[str], values: Sequence[Any], dtype: Any) -> None:
    """Taking a row from a mixed table widens its values, so wide ones seldom prove anything."""
    shared = str(dtype)
    if shared == "float64" and "float32" in read and NARROW_DTYPES.issuperset(read):
        raise _mismatch(names[read.index("float32")], "float32", "float64")
    for name, ours, value in zip(names, read, values, strict=True):
        theirs = type(value).__name__ if isinstance(value, np.generic) else shared
        if ours and (theirs == "float16" or (theirs == "float32" and ours not in NARROW_DTYPES)):
            raise _mismatch(name, ours, theirs)


def _kind(dtype: str) -> str:
    return dtype if dtype in _SHORT_FLOATS else "narrow" if dtype in NARROW_DTYPES else "wide"


def _mismatch(name: str, ours: str, theirs: str) -> InputError:
    other = ", or pass rows like these as `data`, to Explainer or for a file to fx.load"
    return InputError(
        f"feature {name!r} is {theirs} here, but the pipeline was read for {ours}, which it "
        f"rounds differently; convert it to {ours}{other * (theirs != 'float16')}"
    )
