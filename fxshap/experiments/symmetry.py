"""Boolean functions up to permuting inputs, negating inputs and negating the output (NPN classes).

A function of n inputs is an integer whose bit x is its value at the point x, and bit i of x is
input i. A class's least member stands for it. That member's upper half is itself least among the
functions of n - 1 inputs, so the search tries every lower half under each such upper half.

Each symmetry moves one input to the top, negated or not, and then acts on both halves alike. So 2n
look-ups in tables of the halves decide whether a function is least, and count the symmetries that
fix it. The size of its class is the number of all symmetries, divided by that count.
"""

import itertools
from functools import lru_cache

import numpy as np


def upper_halves(n: int) -> list[int]:
    """The upper halves that a least function of n inputs can have."""
    return np.unique(_least(n - 1)[0]).tolist()


def classes(n: int, upper: int) -> tuple[np.ndarray, np.ndarray]:
    """The least functions with this upper half, and the sizes of their classes."""
    images, (least, to_least), width = _images(n - 1), _least(n - 1), 1 << n - 1
    under_upper = images[images[:, upper] == upper]  # by the symmetries that keep the upper half
    best = under_upper.min(axis=0)
    lowers = np.flatnonzero(best == np.arange(len(best)))
    tables, ties = upper << width | lowers, np.zeros(len(lowers), np.int64)
    for position, value in itertools.product(range(n), (0, 1)):
        top, bottom = (_cofactor(tables, n, position, side) for side in (value, 1 - value))
        rival = least[top].astype(np.int64) << width | best[images[to_least[top], bottom]]
        kept = rival >= tables
        tables, ties = tables[kept], (ties + (rival == tables))[kept]
    lowers = tables & (1 << width) - 1
    fixing = ties * (under_upper[:, lowers] == lowers).sum(axis=0)
    return tables, 2 * n * len(images) // fixing


def _cofactor(tables: np.ndarray, n: int, position: int, value: int) -> np.ndarray:
    """The functions of the other inputs, once this one has the value."""
    run, half = 1 << position, np.zeros_like(tables)
    for start in range(0, 1 << n - 1, run):
        half |= (tables >> 2 * start + value * run & (1 << run) - 1) << start
    return half


@lru_cache(maxsize=1)
def _images(n: int) -> np.ndarray:
    """Where each symmetry (rows) takes each function (columns) of at most 4 inputs."""
    points = np.arange(1 << n)
    permuted = [
        sum(((points >> old & 1) << new for new, old in enumerate(order)), 0 * points)
        for order in itertools.permutations(range(n))
    ]
    moved = np.array([row ^ flips for row in permuted for flips in points], np.uint16)
    images = np.zeros((2, len(moved), 1 << len(points)), np.uint16)
    images[1, :, 0] = images.shape[2] - 1  # the output is negated
    for x in range(len(points)):
        np.bitwise_xor(images[..., : 1 << x], 1 << moved[:, x, None], images[..., 1 << x : 2 << x])
    return images.reshape(-1, images.shape[2])


@lru_cache(maxsize=1)
def _least(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Each function's least image, and a symmetry that takes it there."""
    images = _images(n)
    least, to_least = images.min(axis=0), np.zeros(images.shape[1], np.intp)
    for symmetry, row in enumerate(images):
        to_least[row == least] = symmetry
    return least, to_least
