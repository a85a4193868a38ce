"""All features' SHAP scores by weighted model counting: one pass up the circuit and one down.

Let each feature be fixed with probability t. A leaf then has the probability p + t (a - p), where a
says whether it holds of the instance. By Owen's formula a feature's Shapley value is the integral
over t of the root's derivative along its leaves. The pass up gives the values, the pass down the
derivatives. They are polynomials in t, so as many points as their degree integrate them exactly.
"""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from fxshap import deadline
from fxshap.encodings.arithmetic import FIRST_LEAF, MINUS_ONE, ONE, Arithmetic
from fxshap.errors import LimitError
from fxshap.shapley import modular, registers
from fxshap.shapley.base import Game, Shares
from fxshap.shapley.distribution import Distribution
from fxshap.space import Point, Rows
from fxshap.values import whole_numbers

MAX_OPERATIONS = 2 * 10**12
_BYTES = 1 << 24  # of memory that one run should stay within
_VECTOR, _MOST_LANES = 32, 2048  # the compiled loop is quick only for multiples of the first
_ROWS_PER_SLICE = 1 << 17


class CountingGame(Game):
    """The distribution is a mixture of products: just one, or one for each background row."""

    def __init__(self, circuit: Arithmetic, distribution: Distribution) -> None:
        self.circuit, self.count = circuit, len(distribution.space)
        self.owners = np.array([position for position, _ in circuit.leaves], np.int32)
        if distribution.is_product:
            marginals = distribution.marginals
            chances = [
                sum(
                    (marginals[i] or {}).get(value, Fraction(0))
                    for value in deadline.checked(values)
                )
                for i, values in circuit.leaves
            ]
            self.chances: np.ndarray = np.array(chances, object).reshape(-1, 1)
            self.weights = [Fraction(1)]
        else:
            self.chances = self._holding(distribution.support)
            self.weights = list(distribution.support.values())

    def _holding(self, points: Iterable[Point]) -> np.ndarray:
        """Whether each leaf (rows) holds of each point (columns)."""
        holds = [[point[i] in values for i, values in self.circuit.leaves] for point in points]
        return np.array(holds, np.int64).reshape(len(holds), -1).T

    def expected(self, point: Point, fixed: int) -> Fraction:
        is_fixed = np.array([fixed >> int(position) & 1 for position in self.owners], bool)
        chances = np.where(is_fixed[:, None], self._holding([point]), self.chances)
        return self._exact(chances, np.zeros((len(chances), 1), np.int64), 1)[-1]

    def shares(self, point: Point) -> Shares:
        holds = self._holding([point])
        *values, _ = self._exact(self.chances, holds, max(1, self.circuit.degree))
        return Shares(values, self._base)

    @cached_property
    def _base(self) -> Fraction:
        return self._exact(self.chances, np.zeros((len(self.chances), 1), np.int64), 1)[-1]

    def floats(self, rows: Rows) -> np.ndarray:
        points, weights = _gauss_legendre(self.circuit.degree // 2 + 1)
        chances, mixture = self.chances.astype(float), np.array(self.weights, float)
        run = registers.runner(len(self._program), len(points) * len(mixture) * len(rows), 1)
        values = np.empty((len(rows), self.count))
        stride = max(1, _MOST_LANES // len(mixture))
        for start in range(0, len(rows), stride):
            holds = self._holding(rows.take(slice(start, start + stride)))
            means = np.tile(chances, holds.shape[1])
            slopes = np.repeat(holds, len(mixture), axis=1) - means
            totals = self._sweep(run, means, slopes, points, weights, 0)[:-1]
            values[start : start + stride] = (
                totals.reshape(self.count, holds.shape[1], len(mixture)) @ mixture
            ).T
        return values

    def _exact(self, chances: np.ndarray, holds: np.ndarray, points: int) -> list[Fraction]:
        """Each feature's Shapley value, and last the root's integral, from that many points."""
        mixture, unit = whole_numbers(self.weights)
        denominator = unit * math.lcm(*range(1, points + 1)) * self._denominator
        primes = modular.primes_past(denominator)
        if len(self._program) * points * len(mixture) * len(primes) > MAX_OPERATIONS:
            raise LimitError(
                f"exact scores would take more than {MAX_OPERATIONS:.0e} operations; use less "
                "background data, or ask for an estimate with `samples`"
            )
        run = registers.runner(len(self._program), points * len(mixture), len(primes))
        distinct, picks = _distinct(chances)
        residues = np.empty((len(primes), self.count + 1), np.int64)
        for row, prime in zip(residues, primes, strict=True):
            means = np.array([_residue(chance, prime) for chance in distinct], float)[picks]
            weights = modular.quadrature(points, prime)
            totals = self._sweep(run, means, holds - means, np.arange(points), weights, prime)
            shares = np.array([_residue(weight, prime) for weight in self.weights])
            row[:] = (totals.astype(np.int64) % prime * shares % prime).sum(axis=1) % prime
        numerators = modular.integers(residues, primes, denominator)
        return [Fraction(numerator, denominator) for numerator in numerators]

    @cached_property
    def _denominator(self) -> int:
        """A common denominator of every product of leaves that the circuit forms."""
        units = [1] * self.count
        if self.chances.dtype == object:
            for position, (chance,) in zip(self.owners, self.chances, strict=True):
                units[position] = math.lcm(units[position], chance.denominator)
        return math.gcd(math.prod(units), math.lcm(*units) ** self.circuit.degree)

    @cached_property
    def _program(self) -> np.ndarray:
        """Memory holds values, derivatives, the leaves' slopes, the results, and then t."""
        circuit, size = self.circuit, self.circuit.size
        leaves = np.arange(len(circuit.leaves)) + FIRST_LEAF
        slopes = leaves - FIRST_LEAF + 2 * size
        results = 2 * size + len(leaves)
        node, left, right = circuit.steps[::-1].T
        down = np.stack([left + size, node + size, right, right + size, node + size, left], axis=1)
        down = down.reshape(-1, 3)
        parts = [
            np.stack([leaves, slopes, np.full_like(leaves, results + self.count + 1)], axis=1),
            circuit.steps,
            [[results + self.count, circuit.root + size, circuit.root]],
            down[down[:, 0] >= size + FIRST_LEAF],
            np.stack([results + self.owners, leaves + size, slopes], axis=1),
        ]
        return np.concatenate([np.asarray(part, np.int32) for part in parts])

    def _sweep(
        self,
        run: registers.Runner,
        means: np.ndarray,
        slopes: np.ndarray,
        points: np.ndarray,
        weights: np.ndarray,
        prime: int,
    ) -> np.ndarray:
        """The results (rows) for each column of leaves, as weighted sums over the points."""
        size, leaves, columns = self.circuit.size, len(means), means.shape[1]
        results = 2 * size + leaves
        height = results + self.count + 2
        dtype = np.dtype(np.float32 if prime else float)
        fitting = _BYTES // (dtype.itemsize * height) // _VECTOR * _VECTOR
        lanes = min(_MOST_LANES, max(_VECTOR, fitting), _padded(columns * len(points)))
        store, totals = np.empty(height * lanes, dtype), np.zeros((self.count + 1, columns))
        for start in range(0, columns * len(points), lanes):
            width = min(lanes, _padded(columns * len(points) - start))
            column, point = np.divmod(np.arange(start, start + width), len(points))
            used, column = column < columns, np.minimum(column, columns - 1)
            column = column[:1] if column[0] == column[-1] else column  # broadcasting is quicker
            memory = store[: height * width].reshape(height, width)
            for row in range(0, height, _ROWS_PER_SLICE):
                deadline.check()
                memory[row : row + _ROWS_PER_SLICE] = 0
            memory[ONE], memory[MINUS_ONE], memory[-1] = 1, -1, points[point]
            memory[FIRST_LEAF : FIRST_LEAF + leaves] = means[:, column]
            memory[2 * size : results] = slopes[:, column]
            memory[size + self.circuit.root] = weights[point] * used
            run(self._program, memory, prime)
            some, firsts = np.unique(column, return_index=True)
            totals[:, some] += np.add.reduceat(memory[results:-1], firsts, axis=1, dtype=float)
        return totals


def _padded(lanes: int) -> int:
    return lanes if lanes < _VECTOR // 4 else -(-lanes // _VECTOR) * _VECTOR


def _gauss_legendre(count: int) -> tuple[np.ndarray, np.ndarray]:
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


def _distinct(chances: np.ndarray) -> tuple[Sequence[Fraction | int], np.ndarray]:
    if chances.dtype != object:
        return (0, 1), chances
    numbers: dict[Fraction, int] = {}
    picks = [numbers.setdefault(chance, len(numbers)) for chance in chances.ravel().tolist()]
    return list(numbers), np.array(picks, np.intp).reshape(chances.shape)


def _residue(number: Fraction | int, prime: int) -> int:
    return number.numerator * pow(number.denominator, -1, prime) % prime
