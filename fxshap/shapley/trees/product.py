"""Free features that are independent within each leaf: the path and the product distributions.

Let each feature be fixed with probability t. A condition with the chance p then holds with
probability t a + (1 - t) p, where a says whether it holds of the instance, and a leaf is reached
with the product of these. By Owen's formula, a feature's Shapley value is the integral over t of
the derivative along that feature. Floats come from `quadrature`; rationals are summed here.

With z = t / (1 - t), the integral is a sum of the coefficients of the product of (a z + p), each
times a Shapley weight. A polynomial is packed into one integer, by taking a large power of two for
z. One product with the packed weights then serves all of a leaf's features: divide out the
feature's own factor, and read off one coefficient.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import bit_length, lcm, mpq, mpz, pack

from fxshap import deadline
from fxshap.errors import LimitError
from fxshap.models.ensemble import Ensemble
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.trees.chances import Covers, Marginals
from fxshap.shapley.trees.game import TreeGame
from fxshap.shapley.trees.quadrature import Quadrature
from fxshap.shapley.whole import objects, shapley_divisor, shapley_unit, sums_by
from fxshap.space import Rows
from fxshap.values import Value

MAX_LEAF_BITS = 1 << 30
"""The most that the packed polynomials of one leaf may take, all together."""

_LEAVES_PER_SLICE, _BITS_PER_SLICE = 512, 1 << 25


class _Slice(NamedTuple):
    """Some leaves: their paths' edges end to end, and their values over a common denominator."""

    edges: np.ndarray
    firsts: np.ndarray
    widths: np.ndarray
    values: np.ndarray
    denominator: Any
    bits: int


class ProductGame(TreeGame):
    def __init__(self, model: Ensemble, target: Value, distribution: Distribution) -> None:
        super().__init__(model, target)
        self.chances = (
            Covers(self.walk)
            if distribution.name == "path"
            else Marginals(self.walk, model.cells, distribution)
        )

    def floats(self, rows: Rows) -> np.ndarray:
        return self._quadrature.scores(self.find_cells(rows))

    def whole_expected(self, cells: np.ndarray, fixed: np.ndarray) -> Any:
        numerators, denominators = self.chances.exact
        is_fixed = fixed[self.walk.features_of(np.arange(len(numerators)))]
        holds = self.walk.holding(cells)
        factors = objects(
            len(holds), lambda p: np.where(is_fixed[p], denominators[p] * holds[p], numerators[p])
        )
        return _balanced_sum(
            mpq(np.multiply.reduceat(factors[part.edges], part.firsts) @ part.values)
            / part.denominator
            for part in self._slices()
        )

    def whole_shares(self, cells: np.ndarray) -> list[Any]:
        if self._leaves[2].max(initial=0) > MAX_LEAF_BITS:
            raise LimitError(
                f"the exact scores of a leaf with {self.walk.width} features need more than "
                f"{MAX_LEAF_BITS:,} bits; `shap_values` gives them as floats"
            )
        holds = self.walk.holding(cells)
        terms: list[list[Any]] = [[] for _ in cells]
        for part in self._slices():
            for feature, share in self._slice_shares(part, holds[part.edges]):
                terms[feature].append(share)
        return list(map(_balanced_sum, terms))

    def _slice_shares(self, part: _Slice, holds: np.ndarray) -> Iterator[tuple[int, Any]]:
        numerators, denominators = self.chances.exact
        unit = shapley_unit(int(part.widths.max()))
        bits = part.bits + unit.bit_length()
        leaf = np.repeat(np.arange(len(part.widths)), part.widths)
        held, held_leaf = part.edges[holds], leaf[holds]
        factors = numerators[part.edges]
        factors[holds] += denominators[held] << bits
        degrees = np.bincount(held_leaf, minlength=len(part.widths))
        shapes = list(zip(part.widths.tolist(), degrees.tolist(), strict=True))
        weights = {shape: _packed_weights(*shape, unit, bits) for shape in set(shapes)}
        products = np.multiply.reduceat(factors, part.firsts) * [weights[shape] for shape in shapes]
        shifts, mask = (degrees * bits).astype(object), (mpz(1) << bits) - 1
        terms = (-(products >> shifts & mask) * part.values)[leaf]
        gains = products[held_leaf] // factors[holds] >> shifts[held_leaf] & mask
        terms[holds] = gains * (denominators[held] - numerators[held]) * part.values[held_leaf]
        for feature, total in zip(*sums_by(self.walk.features_of(part.edges), terms), strict=True):
            yield feature, mpq(total, part.denominator * unit)

    def _slices(self) -> Iterator[_Slice]:
        (starts, entries), (leaves, bits, sizes) = self.walk.paths, self._leaves
        running, start = np.cumsum(sizes), 0
        while start < len(leaves):
            deadline.check()
            end = running.searchsorted(running[start] + _BITS_PER_SLICE, "right")
            chosen = slice(start, start := min(end, start + _LEAVES_PER_SLICE))
            widths = starts[leaves[chosen] + 1] - starts[leaves[chosen]]
            firsts = np.cumsum(widths) - widths
            offsets = np.repeat(starts[leaves[chosen]] - firsts, widths)
            edges = entries[offsets + np.arange(len(offsets))]
            denominators = np.multiply.reduceat(self.chances.exact[1][edges], firsts)
            common = lcm(*denominators)
            values = common // denominators * self.whole_values[leaves[chosen]]
            yield _Slice(edges, firsts, widths, values, common, int(bits[chosen].max()))

    @cached_property
    def _leaves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The leaves that count, the bits of a coefficient of each, and of all its polynomials."""
        (starts, entries), (numerators, denominators) = self.walk.paths, self.chances.exact
        lengths, bits = np.empty((2, len(numerators)), np.int64)
        for part in deadline.slices(len(bits)):  # an edge comes after those above it
            lengths[part] = list(map(bit_length, numerators[part] + denominators[part]))
            bounds = starts[part.start : part.stop + 1]
            running = np.append(0, np.cumsum(lengths[entries[bounds[0] : bounds[-1]]]))
            bits[part] = np.diff(running[bounds - bounds[0]])
        leaves = np.flatnonzero(self.values)
        bits = bits[leaves]
        return leaves, bits, bits * np.diff(starts)[leaves] ** 2

    @cached_property
    def _quadrature(self) -> Quadrature:
        return Quadrature(self.walk, *self.chances.floats, self.values * float(self.scale))


def _packed_weights(width: int, degree: int, unit: int, bits: int) -> Any:
    """The Shapley weights of coalitions of size `degree` down to 0, times `unit`."""
    sizes = range(min(degree, width - 1), -1, -1)
    packed = pack([unit // shapley_divisor(k, width - 1 - k) for k in sizes], bits)
    return packed << bits * (degree == width)


def _balanced_sum(terms: Iterable[Any]) -> Any:
    """Adding in pairs keeps most denominators short."""
    waiting = list(terms) or [mpq(0)]
    for first in range(0, 2 * len(waiting) - 2, 2):
        deadline.check()
        waiting.append(waiting[first] + waiting[first + 1])
        waiting[first] = waiting[first + 1] = None
    return waiting[-1]
