"""The probability of each edge's condition when its feature is free, on its own."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.domains import Floats
from fxshap.models.cells import Cells
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.trees.walk import FEATURE, NODE, PRIOR_EDGE, PRIOR_PLACE, Walk
from fxshap.shapley.whole import big, objects, whole_floats
from fxshap.values import whole_numbers

_STEPS_PER_SLICE = 512


class Covers:
    """A free feature takes an edge with its end's cover over its start's, or else half the time."""

    def __init__(self, walk: Walk) -> None:
        self.walk, cover = walk, walk.trees.cover
        below, above = cover[walk.ends], cover[walk.steps[:, NODE]].repeat(2)
        self._below, self._above = np.where(above > 0, below, 1), np.where(above > 0, above, 2)

    @property
    def floats(self) -> tuple[np.ndarray, np.ndarray]:
        """Each edge's chance, and its chance given the edge above it on the same feature."""
        given = self._below / self._above
        return self.walk.accumulated(np.multiply, given), given

    @cached_property
    def exact(self) -> list[np.ndarray]:
        """Each edge's numerator and denominator."""
        whole = whole_floats(np.append(self._below, self._above))[0].reshape(2, -1)
        return [self.walk.accumulated(np.multiply, part) for part in whole]


class Marginals:
    """The chances under a product distribution. The members are those of `Covers`."""

    def __init__(self, walk: Walk, cells: Cells, distribution: Distribution) -> None:
        self.walk = walk
        sums = [[0, *accumulate(masses)] for masses in cell_masses(cells, distribution)]
        totals = np.array([running[-1] for running in sums], object)
        count, features = len(walk.ends), walk.steps[:, FEATURE].repeat(2)
        masses = np.fromiter(_edge_masses(walk, sums), object, count)
        self._floats = deadline.filled(np.empty(count), lambda p: masses[p] / totals[features[p]])
        self.exact = [objects(count, lambda part: big(masses[part])), big(totals)[features]]

    @property
    def floats(self) -> tuple[np.ndarray, np.ndarray]:
        chances = self._floats
        above = np.append(chances, 1)[self.walk.steps[:, PRIOR_EDGE]].repeat(2)
        return chances, chances / np.where(above > 0, above, 1)


def cell_masses(cells: Cells, distribution: Distribution) -> Iterator[list[int]]:
    """For each feature, integers in proportion to the probabilities of its cells."""
    if distribution.name == "independent":
        assert distribution.data is not None
        given = distribution.weights
        weights = None if given is None else np.array(whole_numbers(given)[0], object)
        for count, column in zip(cells.counts, cells.of_rows(distribution.data).T, strict=True):
            deadline.check()
            sums = np.zeros(count, int if weights is None else object)
            np.add.at(sums, column, 1 if weights is None else weights)
            yield sums.tolist()
        return
    for feature, domain in enumerate(cells.space.domains):
        deadline.check()
        masses: list[Any] = [0] * cells.counts[feature]
        if distribution.is_even(feature):
            masses = np.bincount(cells.of_codes(feature), minlength=len(masses)).tolist()
        elif (marginal := distribution.marginal(feature)) is not None:
            for value, chance in deadline.checked(marginal.items()):
                masses[cells.of_value(feature, value)] += chance
        elif isinstance(domain, Floats) and domain.low < domain.high:
            ends = np.clip([-np.inf, *cells.bounds[feature], np.inf], domain.low, domain.high)
            masses[:-1] = map(int, np.diff(whole_floats(ends)[0]))
        else:
            masses[cells.of_value(feature, domain.low)] = Fraction(1)  # type: ignore[union-attr]
        yield whole_numbers(masses)[0]


def _edge_masses(walk: Walk, sums: list[list[int]]) -> Iterator[int]:
    """The mass of each edge's cells, from each feature's running sums. Bit c stands for cell c."""
    regions, tables = [-1] * walk.places, dict[Any, Any]()
    for part in deadline.slices(len(walk.steps), _STEPS_PER_SLICE):
        steps = walk.steps[part, : PRIOR_PLACE + 1]
        for feature, cut, missing, set_at, _, _, place, _, prior_place in steps.tolist():
            running = sums[feature]
            count = len(running) - 1
            if set_at < 0:
                left = (1 << cut + 1) - 1 | (missing >= 0) << count - 1
            elif (left := tables.get((set_at, count))) is None:
                bits = np.packbits(walk.trees.sets[set_at : set_at + count], bitorder="little")
                left = tables[set_at, count] = int.from_bytes(bits.tobytes(), "little")
            above = regions[prior_place] & (1 << count) - 1
            for below, region in enumerate((above & left, above & ~left), (place | 1) + 1):
                regions[below], mass, sign = region, 0, 1
                ends = region ^ region << 1
                while ends:
                    end = ends.bit_length() - 1
                    mass, sign, ends = mass + sign * running[end], -sign, ends ^ 1 << end
                yield mass
