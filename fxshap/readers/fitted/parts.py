"""What each library's reader hands over: an estimator in terms of its own columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fxshap.errors import InputError
from fxshap.models.decision import Decision
from fxshap.readers.fitted.columns import Column, Encoder
from fxshap.values import MISSING, Value, plain


@dataclass
class Splits:
    """Trees with their nodes end to end. Children count from their tree's root, and leaves have -1.

    A column's value x goes left when x <= threshold, or at the nodes in `members`, when it is
    one of the listed codes. At the nodes marked `blankable`, an x in one of the closed intervals
    `blanks` counts as missing. The rounding of `Parts.single` applies to thresholds alone.
    """

    sizes: np.ndarray
    output: np.ndarray
    column: np.ndarray
    left: np.ndarray
    right: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    cover: np.ndarray
    values: np.ndarray
    members: dict[int, tuple[int, ...]] = field(default_factory=dict)
    blanks: Sequence[tuple[float, float]] = ()
    blankable: np.ndarray | bool = True


@dataclass
class Parts:
    """An estimator: trees, or `weights` of shape (outputs, columns), over `width` columns."""

    width: int
    learned: Splits | np.ndarray
    base: np.ndarray
    decision: Decision
    names: Sequence[str] | None = None

    single: bool = False
    """Whether it rounds its columns to float32."""

    prepare: Callable[[list[Column]], list[Column]] = list
    """What it does to its columns before its trees or weights see them."""

    booleans: Sequence[int] = ()

    categories: dict[int, list[Value]] = field(default_factory=dict)
    """The columns that it expects as pandas categoricals."""

    dtypes: dict[int, str] = field(default_factory=dict)
    """The features that its pipeline gets in a dtype narrower than float64."""

    scores: Callable[[Any], np.ndarray] | None = None
    """The library's own raw sums over the divisor, for the self-check."""

    predict: Callable[[Any], np.ndarray] | None = None


def unsupported(what: str) -> InputError:
    return InputError(
        f"{what} is not supported; docs/trained-models.md lists what is. For SHAP scores alone, "
        f"pass model.predict as a black box, with `data`"
    )


def bit_positions(words: np.ndarray) -> tuple[int, ...]:
    """The members of a bit set that is stored as 32-bit words."""
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return tuple(np.flatnonzero(bits).tolist())


def with_categories(
    columns: list[Column],
    labels: dict[int, list[Value]],
    codes: dict[int, list[int]],
    unseen: float | None,
    presumed: Sequence[int] = (),
) -> list[Column]:
    """A booster's columns: those with `labels` become positions, and `codes` stay as they are."""
    columns = list(columns)
    for index, known in labels.items():
        numbers = {plain(label): float(code) for code, label in enumerate(known)}
        encoder = Encoder(numbers, unseen, MISSING, presumed=index in presumed)
        columns[index] = columns[index].then("encode", encoder)
    for index, known in codes.items():
        if index not in labels and not columns[index].encoder:
            numbers = {code: float(code) for code in known}
            columns[index] = columns[index].then("encode", Encoder(numbers, -1.0, MISSING, True))
    return columns
