"""What the model-agnostic games share: mixed rows, their payoffs, and sums of many rationals."""

import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from fxshap import deadline
from fxshap.errors import InputError
from fxshap.models.base import Model
from fxshap.shapley.base import Payoff, Shares
from fxshap.shapley.distribution import Distribution
from fxshap.space import Point, Rows
from fxshap.values import fraction

MAX_LISTED_FEATURES = 20
ROWS_AT_ONCE = 1 << 13
_RATIONALS_AT_ONCE = 1 << 11

rationals = np.frompyfunc(mpq, 1, 1)


def bits(masks: Any, count: int) -> np.ndarray:
    """A Boolean row for each mask."""
    masks = np.asarray(masks, np.int64 if count < 63 else object)
    return (masks[..., None] >> np.arange(count) & 1).astype(bool)


def mixed(own: Rows, others: Rows, fixed: np.ndarray) -> Rows:
    """The other rows, with the values of the one row `own` wherever `fixed` is true.

    With an axis more, of shape (sets, 1, features), each set is mixed with every row.
    """
    kept = {i: np.where(fixed[..., i], own.kept[i], c).ravel() for i, c in others.kept.items()}
    return Rows(
        own.space, np.where(fixed, own.matrix, others.matrix).reshape(-1, len(own.space)), kept
    )


def weighted_rows(distribution: Distribution) -> tuple[Rows, np.ndarray]:
    """The rows of the data that can occur, and their probabilities as floats."""
    data = distribution.data
    assert data is not None
    if distribution.weights is None:
        return data, np.full(len(data), 1 / len(data))
    chances = np.array(distribution.weights, float)
    return data.take(chances > 0), chances[chances > 0]


def payoffs(model: Model, payoff: Payoff, rows: Rows) -> np.ndarray:
    values = np.empty(len(rows))
    for start in range(0, len(rows), ROWS_AT_ONCE):
        deadline.check()
        part = slice(start, start + ROWS_AT_ONCE)
        values[part] = payoff.floats(model, rows.take(part))
    if not np.isfinite(values).all():
        point = rows.point(int(np.isfinite(values).argmin()))
        raise InputError(f"the model's output is not finite at {rows.space.by_name(point)}")
    return values


def exact_payoff(model: Model, payoff: Payoff, point: Point) -> Any:
    return exact_payoffs(model, payoff, model.space.rows_of([point]))[0]


def exact_payoffs(model: Model, payoff: Payoff, rows: Rows) -> np.ndarray:
    """As `mpq`s. A trained model's float is the binary fraction that it stands for."""
    if model.trained:
        return rationals(payoffs(model, payoff, rows))
    outputs = map(model.evaluate, rows) if model.classes is None else model.outputs(rows).tolist()
    known: dict[Any, Any] = {}
    values = np.empty(len(rows), object)
    for number, output in enumerate(outputs):
        if output not in known:
            deadline.check()
            known[output] = mpq(payoff.of_output(output))
        values[number] = known[output]
    return values


def rational_shares(game: np.ndarray) -> Shares:
    """Shapley values from an `mpq` for each mask, as in `coalitions`.

    The denominators are unrelated and grow as they meet, so all sums go by pairs.
    """
    count = len(game).bit_length() - 1
    sizes = np.bitwise_count(np.arange(len(game)))
    weights = [0, *(mpq(1, count * math.comb(count - 1, size)) for size in range(count)), 0]
    after, before = np.array(weights[1:], object), np.array(weights[:-1], object)
    everyone = _total(_in_slices(np.multiply, game, after[sizes]))
    weighted, values = _in_slices(np.multiply, game, (after + before)[sizes]), []
    while len(weighted) > 1:
        without, holding = weighted.reshape(2, -1)
        values.append(fraction(_total(holding) - everyone))
        weighted = _in_slices(np.add, without, holding)
    return Shares(values[::-1], fraction(game[0]))


def _total(numbers: np.ndarray) -> Any:
    while len(numbers) > 1:
        numbers = _in_slices(np.add, *numbers.reshape(2, -1))
    return numbers[0]


def _in_slices(operation: np.ufunc, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Few numbers are large ones, so they go in thin slices too."""
    result, step = np.empty(len(left), object), min(_RATIONALS_AT_ONCE, len(left) // 16 + 1)
    for start in range(0, len(left), step):
        deadline.check()
        part = slice(start, start + step)
        result[part] = operation(left[part], right[part])
    return result
