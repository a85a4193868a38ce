"""Owen's integral over all leaves by Gauss quadrature, in time linear in the number of nodes.

A path with d features gives a polynomial of degree below d, so d / 2 points are exact. The eight
lanes of a vector hold eight points. With g = t a + (1 - t) p for an edge's condition, the walk down
multiplies by g over the g of the prior edge on the same feature. The walk up sums the leaves below
each edge, and credits its feature with that sum times (a / g - prior a / prior g) / (1 - t).
"""

from functools import cache
from itertools import pairwise

import numpy as np

from fxshap import deadline
from fxshap.jit import kernel
from fxshap.shapley.trees.lanes import LANES, load, store, total, vectors
from fxshap.shapley.trees.walk import (
    CUT,
    EDGE,
    FEATURE,
    MISSING,
    PLACE,
    PRIOR_PLACE,
    SET_AT,
    Walk,
)

_BLOCK = 16
_VISITS_PER_SLICE = 1 << 22


class Quadrature:
    def __init__(
        self, walk: Walk, chances: np.ndarray, given: np.ndarray, values: np.ndarray
    ) -> None:
        edges = np.stack([chances, given, np.where(walk.is_leaf, values, 1)], axis=1)
        stacks = vectors(walk.places * (_BLOCK + 1), float), np.ones(walk.places * _BLOCK)
        sums = vectors(len(walk.counts) * _BLOCK, float)
        self._arrays = walk.steps, walk.trees.sets, edges, *stacks, sums
        self._rules = _gauss_rules(-(-walk.width // (2 * LANES)))
        starts = walk.tree_starts
        _, firsts = np.unique(starts // (_VISITS_PER_SLICE // _BLOCK), return_index=True)
        self._spans = list(pairwise([*starts[firsts].tolist(), len(walk.steps)]))
        visits = len(walk.steps) + len(walk.counts)
        self._rows_per_slice = _BLOCK * max(1, _VISITS_PER_SLICE // (_BLOCK * visits))

    def scores(self, cells: np.ndarray) -> np.ndarray:
        scores = np.zeros(cells.shape)
        for start in range(0, len(cells), self._rows_per_slice):
            rows = slice(start, start + self._rows_per_slice)
            for rule in self._rules:
                for first, end in self._spans:
                    deadline.check()
                    _add_scores(*self._arrays, rule, first, end, cells[rows], scores[rows])
        return scores


@cache
def _gauss_rules(count: int) -> list[np.ndarray]:
    """A rule on [0, 1] in `count` parts of eight points: t, 1 - t, and the weight over 1 - t."""
    points, weights = np.polynomial.legendre.leggauss(count * LANES)
    rule = np.stack([(1 + points) / 2, (1 - points) / 2, weights / (1 - points)])
    return [part.copy() for part in np.split(rule, count, axis=1)]


@kernel
def _add_scores(
    steps: np.ndarray,
    sets: np.ndarray,
    edges: np.ndarray,
    stack: np.ndarray,
    holds: np.ndarray,
    sums: np.ndarray,
    rule: np.ndarray,
    first: int,
    end: int,
    cells: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add the trees in `steps[first:end]` to `scores`, for a block of rows at a time.

    A row of `edges` is the chance, the chance given the prior edge, and the leaf's value (1 if
    inner). For each place, `stack` has a vector per row: first the weight with which the edge is
    reached, and later the sum of its leaves. One more vector is 1 / g where the condition holds.
    `holds` has each place's a for each row, and `sums` a vector for each feature and row.
    """
    fixed, free, one = load(rule, 0), load(rule, 1), np.uint64(1)
    for start in range(0, len(cells), _BLOCK):
        rows = np.uint64(min(_BLOCK, len(cells) - start))
        size, block = rows + one, cells[start:]
        for index in range(np.intp(rows) * cells.shape[1]):
            store(sums, index, 0.0)
        for row in range(rows):
            holds[row] = 1.0
        store(stack, rows, 1.0)
        for step in range(np.uint64(first), np.uint64(end)):
            own, prior = np.uint64(steps[step, PLACE]), np.uint64(steps[step, PRIOR_PLACE])
            left = (own | one) + one
            right, edge = left + one, step + step
            if not own:
                for row in range(rows):
                    store(stack, row, load(rule, 2))
            inverse = load(stack, prior * size + rows)
            free_left, free_right = free * edges[edge, 0], free * edges[edge + one, 0]
            store(stack, left * size + rows, 1.0 / (fixed + free_left))
            store(stack, right * size + rows, 1.0 / (fixed + free_right))
            given_left, given_right = edges[edge, 1], edges[edge + one, 1]
            value_left, value_right = edges[edge, 2], edges[edge + one, 2]
            more_left = free_left * inverse - given_left
            more_right = free_right * inverse - given_right
            taken = fixed * inverse
            feature, cut = np.uint64(steps[step, FEATURE]), steps[step, CUT]
            missing, set_at = steps[step, MISSING], steps[step, SET_AT]
            for row in range(rows):
                cell, before = block[row, feature], holds[prior * rows + row]
                goes_left = (
                    sets[set_at + cell] if set_at >= 0 else (cell <= cut) | (cell == missing)
                )
                to_left = before * goes_left
                to_right = before - to_left
                holds[left * rows + row], holds[right * rows + row] = to_left, to_right
                reach = load(stack, own * size + row)
                ratio = more_left * before + given_left + taken * to_left
                store(stack, left * size + row, reach * (ratio * value_left))
                ratio = more_right * before + given_right + taken * to_right
                store(stack, right * size + row, reach * (ratio * value_right))
            following = steps[step + one, PLACE] >> 1 if np.intp(step) + 1 < end else 0
            done = step
            for _ in range(np.intp(own >> one) + 1 - following):
                own, prior = np.uint64(steps[done, PLACE]), np.uint64(steps[done, PRIOR_PLACE])
                left, at = (own | one) + one, np.uint64(steps[done, FEATURE]) * rows
                right, inverse = left + one, load(stack, prior * size + rows)
                gain_left = load(stack, left * size + rows)
                gain_right = load(stack, right * size + rows)
                for row in range(rows):
                    sum_left = load(stack, left * size + row)
                    sum_right = load(stack, right * size + row)
                    both = sum_left + sum_right
                    store(stack, own * size + row, both)
                    credit = sum_left * (gain_left * holds[left * rows + row])
                    credit += sum_right * (gain_right * holds[right * rows + row])
                    credit = credit - both * (inverse * holds[prior * rows + row])
                    store(sums, at + row, load(sums, at + row) + credit)
                done = np.uint64(steps[done, EDGE] >> 1)
        for feature in range(np.uint64(cells.shape[1])):
            for row in range(rows):
                scores[start + np.intp(row), feature] += total(load(sums, feature * rows + row))
