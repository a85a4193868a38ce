"""The oracle for a full table: one transform answers the question for every set of features."""

import math
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import chain, islice

import numpy as np

from fxshap import deadline
from fxshap.domains import Domain, Finite
from fxshap.masks import mask_of
from fxshap.models.circuit import Circuit
from fxshap.models.diagram import Diagram
from fxshap.models.table import Table
from fxshap.oracles.base import Closest, Counterexample, Geometry, OracleMaker, Proof
from fxshap.sample import Sample, Similarity
from fxshap.space import Point, Space
from fxshap.values import is_number, rational, whole_numbers


def build(model: Table, constraints: Circuit | None) -> OracleMaker:
    allowed = np.asfortranarray(constraints.truth_table()) if constraints else True

    @lru_cache(maxsize=8)
    def dissimilar(similar: Similarity) -> np.ndarray:
        return np.asarray(~model.where(similar) & allowed)

    return lambda sample: TableOracle(sample, model, dissimilar(sample.similar))


class TableOracle(Geometry):
    def __init__(self, sample: Sample, table: Table, dissimilar: np.ndarray) -> None:
        super().__init__(sample)
        self.table, self.space, self.dissimilar = table, table.space, dissimilar

    @cached_property
    def _open(self) -> np.ndarray:
        """By mask: whether fixing those features leaves a dissimilar point."""
        return self.table.by_coalition(
            self.dissimilar.ravel("F"),
            self.sample.point,
            lambda _, slices, code: (np.logical_or.reduce(slices), slices[code]),
        )

    def check(self, fixed: int) -> Proof | Counterexample:
        if not self._open[fixed]:
            return Proof(fixed)
        return Counterexample(self.space.everything & ~fixed, lambda: self.closest(fixed, 1).point)

    def relevant(self, effort: int) -> int:
        # Shifting the table of bits by 2**i pairs each set with the same set plus feature i.
        bits = int.from_bytes(np.packbits(self._open, bitorder="little").tobytes(), "little")
        lacking = _sets_without(len(self.space))
        return mask_of(i for i, sets in enumerate(lacking) if (bits ^ bits >> (1 << i)) & sets)

    def sufficiency(self, effort: int) -> Diagram:
        closed = ~self._open.reshape((2,) * len(self.space)).T
        return Diagram.of_table(closed, Space.boolean(self.space.names))

    def closest(self, fixed: int, norm: float, radius: Fraction | None = None) -> Closest:
        """Between labels, any change counts as a distance of 1."""
        codes = self.table.indices(self.sample.point)
        ranges = [
            [c] if fixed >> i & 1 else range(self.table.codes.shape[i]) for i, c in enumerate(codes)
        ]
        gaps = [self._gaps(position, options) for position, options in enumerate(ranges)]
        whole, scale = whole_numbers(chain.from_iterable(gaps))
        power = 2 if norm == 2 else 1
        powers = (gap**power for gap in deadline.checked(whole))
        steps = [list(islice(powers, len(options))) for options in ranges]
        kind = np.int64 if sum(map(max, steps)) < 2**63 else object
        candidates = np.nonzero(self.dissimilar[np.ix_(*ranges)])
        parts = [np.array(row, kind)[picks] for row, picks in zip(steps, candidates, strict=True)]
        totals = np.max(parts, axis=0) if norm == math.inf else np.sum(parts, axis=0)
        best = int(np.argmin(totals))
        point: Point = tuple(
            self.space.values(i)[ranges[i][picks[best]]] for i, picks in enumerate(candidates)
        )
        return Closest.of_power(point, Fraction(int(totals[best]), scale**power), power)

    def _gaps(self, position: int, codes: range | list[int]) -> list[Fraction]:
        own, values = self.sample.point[position], self.space.values(position)
        return [
            abs(rational(values[code]) - rational(own))
            if is_number(own) and is_number(values[code])
            else Fraction(values[code] is not own)
            for code in deadline.checked(codes)
        ]

    def widen(self, fixed: list[int]) -> dict[int, Domain]:
        codes, shape = self.table.indices(self.sample.point), self.table.codes.shape
        ranges = [[c] if i in fixed else list(range(shape[i])) for i, c in enumerate(codes)]
        for position in fixed:
            ranges[position] = list(range(shape[position]))
            others = tuple(axis for axis in range(len(shape)) if axis != position)
            ranges[position] = np.flatnonzero(
                ~self.dissimilar[np.ix_(*ranges)].any(others)
            ).tolist()
        return {i: Finite(tuple(self.space.values(i)[code] for code in ranges[i])) for i in fixed}


@lru_cache(maxsize=2)
def _sets_without(count: int) -> list[int]:
    """For each feature, the integer whose bit S is set where the mask S lacks that feature."""
    masks: list[int] = []
    for position in range(count):
        masks = [*(mask | mask << (1 << position) for mask in masks), (1 << (1 << position)) - 1]
    return masks
