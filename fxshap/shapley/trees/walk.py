"""The splits of one output's trees in depth-first order, as the kernels walk them.

Step s has the edges 2s (left) and 2s + 1 (right). An edge's *condition* is all that the path down
to it asks of its feature, so a leaf is reached when the last edge of each feature holds. While a
kernel is below an edge, it keeps the edge's state at a *place* of its stacks: 2 * depth + side.
Place 0 stands for the root, whose condition always holds.
"""

from functools import cached_property

import numpy as np

from fxshap import deadline
from fxshap.errors import LimitError
from fxshap.jit import kernel
from fxshap.models.ensemble import Ensemble
from fxshap.models.trees import goes_left

MAX_PATH_FEATURES = 1000

# The columns of `Walk.steps`. MISSING is the feature's missing cell if that goes left, or else -1.
FEATURE, CUT, MISSING, SET_AT, NODE = range(5)
# The edge into the step, and the last one above it on the same feature (-1: none), with places.
EDGE, PLACE, PRIOR_EDGE, PRIOR_PLACE = range(5, 9)
# The features on the path, this one included, and this one's position among them.
WIDTH, SLOT = 9, 10


class Walk:
    """`ends[edge]` is the node that an edge leads to, and `roots` are those of the trees."""

    def __init__(self, model: Ensemble, chosen: np.ndarray) -> None:
        self.trees, self.counts = trees, counts = model.trees, model.cells.counts
        self.roots = trees.roots[chosen]
        sizes = np.diff(trees.roots, append=len(trees.feature))[chosen] // 2
        self.steps = steps = np.empty((sizes.sum(), SLOT + 1), np.int32)
        tests = trees.feature, trees.cut, trees.missing_left, trees.set_at
        _list_steps(self.roots, trees.left, *tests, counts, steps)
        self.tree_starts = np.concatenate([[0], np.cumsum(sizes)])
        self.ends = (trees.left[steps[:, NODE], None] + np.arange(2, dtype=np.int32)).ravel()
        self.is_leaf = trees.feature[self.ends] < 0
        self.places = (int(steps[:, PLACE].max(initial=0)) | 1) + 3
        self.width = int(steps[:, WIDTH].max(initial=1))
        if self.width > MAX_PATH_FEATURES:
            raise LimitError(
                f"a path of a tree tests {self.width:,} features, past the limit of "
                f"{MAX_PATH_FEATURES:,}; fit shallower trees, or ask for an estimate with `samples`"
            )

    @staticmethod
    def of_output(model: Ensemble, output: int) -> "Walk":
        """The trees that add to an output. The classes of a forest share one walk."""
        first = model.trees.output
        chosen = (first <= output) & (output < first + model.trees.values.shape[1])
        if (key := ("walk", chosen.tobytes())) not in model.cache:
            model.cache[key] = Walk(model, chosen)
        return model.cache[key]

    @cached_property
    def paths(self) -> tuple[np.ndarray, np.ndarray]:
        """`entries[starts[e] : starts[e + 1]]` are the last edges of each feature above leaf e."""
        deadline.check()
        starts = np.concatenate([[0], np.cumsum(self.steps[:, WIDTH].repeat(2) * self.is_leaf)])
        entries = np.empty(starts[-1], np.int32)
        _list_paths(self.steps, starts, np.empty((self.places, self.width), np.int32), entries)
        return starts, entries

    def features_of(self, edges: np.ndarray) -> np.ndarray:
        return self.steps[edges >> 1, FEATURE]

    def accumulated(self, combine: np.ufunc, by_edge: np.ndarray) -> np.ndarray:
        """Each edge's item, combined with those of the edges above it on the same feature."""
        by_edge, above = by_edge.copy(), self.steps[:, PRIOR_EDGE].repeat(2)
        for part in deadline.slices(len(above)):
            edges = part.start + np.flatnonzero(above[part] >= 0)
            while len(edges):  # each round doubles the stretch that is covered
                by_edge[edges] = combine(by_edge[edges], by_edge[above[edges]])
                above[edges] = above[above[edges]]
                edges = edges[above[edges] >= 0]
        return by_edge

    def holding(self, cells: np.ndarray) -> np.ndarray:
        """Whether each edge's condition holds of one point's cells."""
        features = self.steps[:, FEATURE]
        last = self.counts[features] - 1
        left = goes_left(self.trees, self.steps[:, NODE], cells[features], last)
        return self.accumulated(np.logical_and, np.stack([left, ~left], axis=1).ravel())


@kernel
def _list_steps(
    roots: np.ndarray,
    left: np.ndarray,
    feature: np.ndarray,
    cut: np.ndarray,
    missing_left: np.ndarray,
    set_at: np.ndarray,
    counts: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Fill `steps` from the arrays of `Trees`. `waiting` is a stack of edges to inner nodes."""
    waiting, step = np.empty(len(steps) + 2, np.int32), 0
    for root in roots:
        waiting[0], size = -1, int(left[root] >= 0)
        while size:
            size -= 1
            edge, node, place, width = waiting[size], root, 0, 0
            if edge >= 0:
                node = left[steps[edge >> 1, NODE]] + (edge & 1)
                place = (steps[edge >> 1, PLACE] | 1) + 1 + (edge & 1)
                width = steps[edge >> 1, WIDTH]
            prior, prior_place = edge, place
            while prior >= 0 and steps[prior >> 1, FEATURE] != feature[node]:
                prior, prior_place = steps[prior >> 1, EDGE], steps[prior >> 1, PLACE]
            own = steps[step]
            own[FEATURE], own[CUT], own[SET_AT] = feature[node], cut[node], set_at[node]
            own[MISSING] = counts[feature[node]] - 1 if missing_left[node] else -1
            own[NODE], own[EDGE], own[PLACE] = node, edge, place
            own[PRIOR_EDGE], own[PRIOR_PLACE] = prior, prior_place
            own[WIDTH] = width + (prior < 0)
            own[SLOT] = width if prior < 0 else steps[prior >> 1, SLOT]
            for side in range(1, -1, -1):
                waiting[size] = 2 * step + side
                size += left[left[node] + side] >= 0
            step += 1


@kernel
def _list_paths(
    steps: np.ndarray, starts: np.ndarray, stack: np.ndarray, entries: np.ndarray
) -> None:
    """`stack[place, slot]` is the last edge of each feature on the path to a place."""
    for edge in range(2 * len(steps)):
        above = steps[edge >> 1, PLACE]
        place = (above | 1) + 1 + (edge & 1)
        for slot in range(steps[edge >> 1, WIDTH]):
            stack[place, slot] = stack[above, slot]
        stack[place, steps[edge >> 1, SLOT]] = edge
        for slot in range(starts[edge + 1] - starts[edge]):
            entries[starts[edge] + slot] = stack[place, slot]
