"""Owen's integral over all leaves by Gauss quadrature, in time linear in the number of nodes.

A path with d features gives a polynomial of degree below d, so d / 2 points are exact. With
g = t a + (1 - t) p for an edge's condition, the walk down multiplies by g over the g of the prior
edge on the same feature. The walk up sums the leaves below each edge, and credits its feature with
that sum times (a / g - prior a / prior g) / (1 - t).

The lanes of a vector hold eight points for one row or, in a batch, one point for eight rows.
"""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.jit import inlined
from fxshap.shapley.trees.lanes import LANES, load, store, total, vectors, where_left
from fxshap.shapley.trees.walk import CUT, EDGE, FEATURE, MISSING, PLACE, PRIOR_PLACE, SET_AT, Walk

# The vectors that take each step together. A tuple's length is a constant to the compiler.
_ONE_ROW, _BATCH = (0,), (0,) * 4
_STEPS_PER_SLICE = 1 << 19

_CHANCE, _GIVEN_PRIOR, _VALUE = range(3)


class Quadrature:
    def __init__(
        self, walk: Walk, chances: np.ndarray, given: np.ndarray, values: np.ndarray
    ) -> None:
        edges = np.stack([chances, given, np.where(walk.is_leaf, values, 1)], axis=1)
        stack = vectors(walk.places * (2 * len(_BATCH) + 1), float)
        columns = vectors((len(walk.counts) + 1) * 2 * len(_BATCH), float)
        self._arrays = walk.steps, walk.trees.sets, edges, stack, columns
        self._points = (walk.width + 1) // 2
        starts = walk.tree_starts
        _, firsts = np.unique(starts // _STEPS_PER_SLICE, return_index=True)
        self._spans = list(pairwise([*starts[firsts].tolist(), len(walk.steps)]))
        self._walks_per_slice = 1 + _STEPS_PER_SLICE // (len(walk.steps) + len(walk.counts))

    def scores(self, cells: np.ndarray) -> np.ndarray:
        scores, batch = np.zeros(cells.shape), len(cells) > 2 * min(self._points, LANES)
        items = _BATCH if batch else _ONE_ROW
        step = self._walks_per_slice * (LANES * len(items) if batch else 1)
        for start in range(0, len(cells), step):
            part = cells[start : start + step], scores[start : start + step]
            for rule in _gauss_rules(self._points, batch):
                for span in self._spans:
                    deadline.check()
                    _add_scores(*self._arrays, rule, *span, *part, items)
        return scores


@cache
def _gauss_rules(count: int, batch: bool) -> list[np.ndarray]:
    """A rule on [0, 1] in parts, each of three vectors: t, 1 - t, and the weight over 1 - t."""
    points, weights = np.polynomial.legendre.leggauss(count if batch else count + -count % LANES)
    rule = np.stack([(1 + points) / 2, (1 - points) / 2, weights / (1 - points)])
    rule = rule.repeat(LANES if batch else 1, axis=1)
    return [part.copy() for part in np.split(rule, rule.shape[1] // LANES, axis=1)]


@inlined
def _add_scores(
    steps: np.ndarray,
    sets: np.ndarray,
    edges: np.ndarray,
    stack: np.ndarray,
    columns: np.ndarray,
    rule: np.ndarray,
    first: int,
    end: int,
    cells: np.ndarray,
    scores: np.ndarray,
    items: tuple[int, ...],
) -> None:
    """Add the trees in `steps[first:end]` to `scores`, with n = len(items) vectors at a time.

    For each feature, `columns` has n vectors of cells and n of credits. For each place, `stack`
    has n of weights (on the way up: of sums of leaves), n of a, and 1 / g where a is 1.
    """
    count, width = len(items), cells.shape[1]
    rows = 1 if count == 1 else count * LANES
    for start in range(0, len(cells), rows):
        for feature in range(width):
            for item in range(count):
                store(columns, 2 * count * feature + item, cells[start, feature])
                store(columns, 2 * count * feature + count + item, 0.0)
                store(stack, count + item, 1.0)
            for row in range(1, min(rows, len(cells) - start)):
                columns[2 * rows * feature + row] = cells[start + row, feature]
        store(stack, 2 * count, 1.0)
        for step in range(np.uint64(first), np.uint64(end)):
            _descend(steps, sets, edges, stack, columns, rule, step, width, count)
            following = steps[step + np.uint64(1), PLACE] >> 1 if np.intp(step) + 1 < end else 0
            done: Any = step
            for _ in range((steps[step, PLACE] >> 1) + 1 - following):
                _ascend(steps, stack, columns, done, count)
                done = np.uint64(steps[done, EDGE] >> 1)
        for feature in range(width):
            if count == 1:
                scores[start, feature] += total(load(columns, 2 * feature + 1))
            else:
                for row in range(min(rows, len(cells) - start)):
                    scores[start + row, feature] += columns[2 * rows * feature + rows + row]


@inlined
def _descend(
    steps: np.ndarray,
    sets: np.ndarray,
    edges: np.ndarray,
    stack: np.ndarray,
    columns: np.ndarray,
    rule: np.ndarray,
    step: int,
    spare: int,
    count: int,
) -> None:
    """Fill the places of both edges of a step. A leaf's weight includes its value.

    A test of membership becomes a cut on the `spare` column.
    """
    size, fixed, free = 2 * count + 1, load(rule, 0), load(rule, 1)
    own, prior = steps[step, PLACE] * size, steps[step, PRIOR_PLACE] * size
    left = ((steps[step, PLACE] | 1) + 1) * size
    column, cut, missing = 2 * count * steps[step, FEATURE], steps[step, CUT], steps[step, MISSING]
    if steps[step, SET_AT] >= 0:
        for lane in range(count * LANES):
            cell = np.intp(columns[column * LANES + lane])
            columns[2 * count * spare * LANES + lane] = sets[steps[step, SET_AT] + cell]
        column, cut, missing = 2 * count * spare, -1, 1
    for item in range(0 if own else count):
        store(stack, item, load(rule, 2))
    inverse, edge = load(stack, prior + 2 * count), step + step
    left_edge, right_edge = edges[edge], edges[edge + np.uint64(1)]
    left_free, right_free = free * left_edge[_CHANCE], free * right_edge[_CHANCE]
    left_given, right_given = left_edge[_GIVEN_PRIOR], right_edge[_GIVEN_PRIOR]
    left_more, right_more = left_free * inverse - left_given, right_free * inverse - right_given
    left_value, right_value, taken = left_edge[_VALUE], right_edge[_VALUE], fixed * inverse
    store(stack, left + 2 * count, 1.0 / (fixed + left_free))
    store(stack, left + size + 2 * count, 1.0 / (fixed + right_free))
    for item in range(count):
        weight, before = load(stack, own + item), load(stack, prior + count + item)
        to_left = where_left(before, load(columns, column + item), cut, missing)
        to_right = before - to_left
        left_ratio = left_more * before + left_given + taken * to_left
        right_ratio = right_more * before + right_given + taken * to_right
        store(stack, left + item, left_ratio * left_value * weight)
        store(stack, left + count + item, to_left)
        store(stack, left + size + item, right_ratio * right_value * weight)
        store(stack, left + size + count + item, to_right)


@inlined
def _ascend(
    steps: np.ndarray, stack: np.ndarray, columns: np.ndarray, step: int, count: int
) -> None:
    """Credit a step's feature, and leave the sum of the step's leaves at its place."""
    size = 2 * count + 1
    own, prior = steps[step, PLACE] * size, steps[step, PRIOR_PLACE] * size
    left = ((steps[step, PLACE] | 1) + 1) * size
    right, credits = left + size, 2 * count * steps[step, FEATURE] + count
    left_inverse, right_inverse = load(stack, left + 2 * count), load(stack, right + 2 * count)
    inverse = load(stack, prior + 2 * count)
    for item in range(count):
        left_sum, right_sum = load(stack, left + item), load(stack, right + item)
        credit = left_inverse * load(stack, left + count + item) * left_sum
        credit += right_inverse * load(stack, right + count + item) * right_sum
        credit = credit - inverse * load(stack, prior + count + item) * (left_sum + right_sum)
        store(stack, own + item, left_sum + right_sum)
        store(columns, credits + item, load(columns, credits + item) + credit)
