"""Linear models, with any scalers, imputers and encoders folded into the user's features.

    raw[k] = intercept[k] + the sum over features f of their contribution to output k

A `Numbers` feature contributes slopes[f, k] * x, or tables[f][-1, k] when it is missing. A `Labels`
feature contributes tables[f][place, k], where `Labels.place` counts the labels, then "unseen",
then "missing". A scaler's offset is part of the intercept.

The library leaves its sum to BLAS, whose last digits change with the machine and the batch. Here
the sum is exact: classes are decided on it, and a regressor rounds it once.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from fxshap import deadline
from fxshap.domains import Finite
from fxshap.errors import InputError
from fxshap.models.base import Model
from fxshap.models.decision import Decision
from fxshap.models.inputs import (
    Input,
    Labels,
    check_domains,
    check_rows,
    check_value,
    input_from_json,
    input_to_json,
    narrowed_space,
)
from fxshap.models.lattice import LARGEST, nearest_float
from fxshap.sample import Similarity
from fxshap.space import Point, Rows, Space
from fxshap.values import Value


class Rival(NamedTuple):
    """A way to be dissimilar: a signed sum of outputs passes `bound` (`ties`: or reaches it)."""

    signs: tuple[tuple[int, int], ...]
    bound: Any
    ties: bool

    def wins(self, lead: Any) -> bool:
        """`lead` is the sum minus the bound."""
        return bool(lead >= 0 if self.ties else lead > 0)


class Linear(Model):
    """`folded` bounds the size of the terms that went into the intercept and the tables."""

    kind = "linear"
    trained = True

    def __init__(
        self,
        space: Space,
        inputs: Sequence[Input],
        slopes: np.ndarray,
        tables: Sequence[np.ndarray],
        intercept: np.ndarray,
        decision: Decision,
        folded: float = 0.0,
    ) -> None:
        check_domains(space, inputs)
        self.space, self.inputs, self.decision = space, tuple(inputs), decision
        self.slopes, self.intercept = np.array(slopes, float), np.array(intercept, float)
        self.tables = tuple(np.array(table, float) for table in tables)
        self.classes, self.folded = decision.classes, float(folded)
        places = [len(a.labels) + 2 if isinstance(a, Labels) else 1 for a in inputs]
        arrays = (self.slopes, self.intercept[None], *self.tables)
        shapes = [(count, decision.width) for count in (len(space), 1, *places)]
        if [array.shape for array in arrays] != shapes or not all(
            np.isfinite(array).all() for array in (*arrays, np.array(folded))
        ):
            raise InputError("the model is damaged: its coefficients are incomplete or not finite")
        if decision.single or decision.divisor != 1 or decision.blur:
            raise InputError("the model is damaged: it does not decide as a linear model does")

    def contribution(self, feature: int, value: Value) -> list[Any]:
        """What a value adds to each output, as exact rationals."""
        accepted, (slopes, tables) = self.inputs[feature], self._exact
        if isinstance(accepted, Labels):
            return tables[feature][accepted.place(value)]
        if value != value:
            return tables[feature][-1]
        number = mpq(float(value))
        return [slope * number for slope in slopes[feature]]

    def contributions(self, rows: Rows) -> np.ndarray:
        """What each value adds to each output, as floats of shape (rows, features, outputs)."""
        numbers, places = self._read(rows)
        return numbers[:, :, None] * self.slopes + self._stacked[places]

    def exact_sums(self, point: Point) -> list[Any]:
        for feature, value in enumerate(point):
            check_value(self.space, feature, self.inputs[feature], value)
        terms = zip(
            self.intercept.tolist(), *map(self.contribution, range(len(point)), point), strict=True
        )
        return [sum(rest, mpq(first)) for first, *rest in terms]

    def evaluate(self, point: Point) -> Value:
        sums = self.exact_sums(point)
        if self.classes is None:
            return self.decision.value(nearest_float(sums[0]))
        return self.decision.decide_one(sums)

    def outputs(self, rows: Rows) -> np.ndarray:
        if self.classes is None:
            return self.decision.decide(self._rounded_sums(rows)[:, None])
        raw, slack = self.sums_and_slack(rows)
        outputs = self.decision.decide(np.nan_to_num(raw))
        if self.decision.is_margin:
            raw = np.hstack([raw, np.full_like(raw, self.decision.threshold)])
        with np.errstate(invalid="ignore"):
            clear = (raw < raw.max(axis=1, keepdims=True) - 2 * slack).sum(axis=1) == raw.shape[
                1
            ] - 1
        outputs[~clear] = list(map(self.evaluate, rows.take(~clear)))
        return outputs

    def scores(self, rows: Rows, target: Value) -> np.ndarray:
        return self.decision.scores(self.sums_and_slack(rows)[0], target)

    def sums_and_slack(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Float sums of shape (rows, outputs), and how far they or the library's may be off."""
        numbers, places = self._read(rows)
        with np.errstate(over="ignore", invalid="ignore"):
            raw = numbers @ self.slopes + self.intercept
            sizes = np.abs(numbers) @ np.abs(self.slopes).max(axis=1)
        for feature in np.flatnonzero(places.any(axis=0)).tolist():
            raw += self._stacked[places[:, feature]]
        return raw, self.slack(sizes)[:, None]

    def slack(self, size: Any) -> Any:
        """The rounding error of a float sum whose terms slope * x add up to `size` in magnitude."""
        return (size + self._constant_size) * (2 * len(self.space) + 16) * 2.0**-52

    def rivals(self, similar: Similarity) -> list[Rival]:
        """The output is dissimilar exactly where one of these wins."""
        decision = self.decision
        if decision.is_margin:
            sign = -1 if decision.index(similar.prediction) else 1
            return [Rival(((0, sign),), mpq(sign * decision.threshold), sign < 0)]
        if self.classes is not None:
            own = decision.index(similar.prediction)
            others = (other for other in range(decision.width) if other != own)
            return [Rival(((other, 1), (own, -1)), mpq(0), other < own) for other in others]
        rivals = []
        for sign, end in zip((-1, 1), decision.accepted(similar), strict=True):
            if (last := max(sign * end, -LARGEST)) < LARGEST:
                halfway = (mpq(last) + mpq(math.nextafter(last, math.inf))) / 2
                rivals.append(Rival(((0, sign),), halfway, nearest_float(halfway) > last))
        return rivals

    def narrowed(self, domains: Mapping[str, Any], data: Rows | None) -> "Linear":
        space = narrowed_space(self.space, self.inputs, domains, data)
        rest = self.slopes, self.tables, self.intercept, self.decision, self.folded
        return self if space == self.space else Linear(space, self.inputs, *rest)

    def body(self) -> dict[str, Any]:
        return {
            "inputs": list(map(input_to_json, self.inputs)),
            "slopes": self.slopes.tolist(),
            "tables": [table.tolist() for table in self.tables],
            "intercept": self.intercept.tolist(),
            "decision": self.decision.body(),
            "folded": self.folded,
        }

    @cached_property
    def _exact(self) -> tuple[list[list[Any]], list[list[list[Any]]]]:
        def exact(matrix: np.ndarray) -> list[list[Any]]:
            return [list(map(mpq, row)) for row in matrix.tolist()]

        return exact(self.slopes), list(map(exact, self.tables))

    @cached_property
    def _stacked(self) -> np.ndarray:
        """A row of zeros, and then all the tables."""
        return np.concatenate([np.zeros((1, self.decision.width)), *self.tables])

    @cached_property
    def _constant_size(self) -> float:
        tables = sum(np.abs(table).max() for table in self.tables)
        return float(self.folded + np.abs(self.intercept).max() + tables + 1e-290)

    def _read(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The number that each slope multiplies, and the row of `_stacked` that each value adds."""
        check_rows(rows, self.inputs)
        numbers = rows.matrix.copy()
        ends = np.cumsum([len(table) for table in self.tables])
        labelled = np.zeros(numbers.shape, np.intp)
        for feature, (domain, accepted) in enumerate(
            zip(self.space.domains, self.inputs, strict=True)
        ):
            if not isinstance(domain, Finite):
                continue
            codes = rows.matrix[:, feature]
            codes = np.nan_to_num(codes, nan=-2).astype(np.intp)
            if isinstance(accepted, Labels):
                count = len(accepted.labels)
                places = np.array([*map(accepted.place, domain.values), count + 1, count])
                labelled[:, feature] = ends[feature] - count - 1 + places[codes]
                numbers[:, feature] = 0
            else:
                numbers[:, feature] = np.where(codes < 0, np.nan, domain.floats[codes.clip(0)])
        missing = np.isnan(numbers)
        return np.where(missing, 0, numbers), np.where(missing, ends, labelled)

    def _rounded_sums(self, rows: Rows) -> np.ndarray:
        """A regressor's exact sums, rounded once. Halves of floats multiply without rounding."""
        numbers, places = self._read(rows)
        slopes = self.slopes[:, 0]
        usual = np.all(_is_moderate(numbers) & _is_moderate(slopes), axis=1)
        sums = np.empty(len(rows))
        sums[~usual] = [nearest_float(self.exact_sums(point)[0]) for point in rows.take(~usual)]
        for start in range(0, len(rows), step := 1 + 2**16 // len(slopes)):
            deadline.check()
            chosen = start + np.flatnonzero(usual[start : start + step])
            terms = [x * w for x in _halves(numbers[chosen]) for w in _halves(slopes)]
            terms += [self._stacked[places[chosen], 0], np.tile(self.intercept, (len(chosen), 1))]
            sums[chosen] = list(map(math.fsum, np.hstack(terms).tolist()))
        return sums


def _is_moderate(numbers: np.ndarray) -> np.ndarray:
    return np.abs(np.frexp(numbers)[1]) < 400


def _halves(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Veltkamp's split into two floats of at most 26 bits."""
    scaled = numbers * (2.0**27 + 1)
    high = scaled - (scaled - numbers)
    return high, numbers - high


def restore(space: Space, body: dict[str, Any]) -> Linear:
    inputs = list(map(input_from_json, body["inputs"]))
    arrays = body["slopes"], body["tables"], body["intercept"]
    return Linear(space, inputs, *arrays, Decision.restore(body["decision"]), body["folded"])
