"""An ensemble, cut down to some cells of each feature and laid out for the top-down search."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from fxshap import deadline
from fxshap.encodings.arithmetic import Leaf
from fxshap.encodings.topdown.forest_search import Forest
from fxshap.errors import LimitError
from fxshap.models.ensemble import Ensemble
from fxshap.models.trees import goes_left, tree_of_nodes
from fxshap.sample import Similarity

MAX_LEAF_CELLS = 1 << 26
WAY_OUT = "explain output='score', or ask for an estimate, as in samples=2000"
_BLOCK_POINTS = 1 << 10
_SUM_BITS = 29


class Sides:
    """Similarity as bounds on sums of whole numbers: a side for each rival class or each end.

    Where the sums are exact, so are the bounds, ties included. Elsewhere they leave a gap as wide
    as our rounding and the library's together.
    """

    def __init__(self, model: Ensemble, similar: Similarity) -> None:
        self.model, self.similar = model, similar
        trees, decision = model.trees, model.decision
        sides: list[tuple[dict[int, int], float, bool]] = []  # signs by output, bound, strictness
        if decision.classes is None or decision.is_margin:
            ends = zip((1, -1), decision.accepted(similar), strict=True)
            sides = [({0: sign}, sign * end, False) for sign, end in ends if sign * end > -math.inf]
        else:
            own = decision.index(similar.prediction)
            sides = [({own: 1, k: -1}, 0.0, k < own) for k in range(decision.width) if k != own]
        signs = np.array([[s.get(k, 0) for k in range(decision.width)] for s, _, _ in sides], int)
        signs = signs.reshape(len(sides), decision.width)
        self.tree = tree_of_nodes(trees)
        outputs = trees.output[self.tree, None] + np.arange(trees.values.shape[1])
        largest = np.maximum.reduceat(np.abs(trees.values).sum(axis=1), trees.roots).sum()
        power = _SUM_BITS - math.frexp(largest)[1]
        scaled = np.ldexp(trees.values, power)
        self.gains = (signs[:, outputs] * np.rint(scaled)).sum(axis=2).astype(np.int32)
        scale, rounded = Fraction(2) ** power, (np.ldexp(np.rint(scaled), -power) != trees.values)
        gap = Fraction(model.slack) * scale + len(trees.roots) * int(rounded.any())
        self.sure, self.possible = np.empty((2, len(sides)), np.int64)
        for side, (by_output, bound, strict) in enumerate(sides):
            base = sum(sign * Fraction(model.base[k]) for k, sign in by_output.items())
            need = (Fraction(bound) - base) * scale if bound < math.inf else Fraction(1 << 40)
            sure = math.floor(need + gap) + 1 if strict or gap else math.ceil(need)
            possible = math.ceil(need - gap) if gap else sure
            for limits, end in (self.sure, sure), (self.possible, possible):
                limits[side] = max(-2 << _SUM_BITS, min(end, 2 << _SUM_BITS))

    def forest(self, cells: Sequence[Sequence[int]]) -> tuple[Forest, list[Leaf]]:
        """The forest over these cells of each feature, and the cells of each of its columns."""
        model, trees = self.model, self.model.trees
        starts = np.cumsum([0, *map(len, cells)])
        leaves, admits, weights = self._reachable(np.concatenate(cells), starts)
        groups: dict[int, dict[bytes, list[int]]] = {}
        packed = np.packbits(admits, axis=1)
        for feature in np.argsort(-weights, kind="stable").tolist():
            alike: dict[bytes, list[int]] = {}
            for column in range(starts[feature], starts[feature + 1]):
                alike.setdefault(packed[column].tobytes(), []).append(column)
            if len(alike) > 1:
                groups[feature] = alike
        columns = [(f, group) for f, alike in groups.items() for group in alike.values()]
        admits = admits[np.array([group[0] for _, group in columns], np.intp)]
        first = np.cumsum([0, *map(len, groups.values())])
        upper, covers = len(groups), np.ones((len(leaves), 1), bool)
        most = min(_BLOCK_POINTS, MAX_LEAF_CELLS // len(leaves))
        while upper and covers.shape[1] * (first[upper] - first[upper - 1]) <= most:
            upper -= 1
            level = admits[first[upper] : first[upper + 1]].T
            covers = (level[:, :, None] & covers[:, None, :]).reshape(len(leaves), -1)
        forest = Forest(
            len(trees.roots),
            self.tree[leaves],
            np.ascontiguousarray(self.gains[:, leaves]),
            self.sure,
            self.possible,
            first,
            upper,
            np.ascontiguousarray(admits),
            np.ascontiguousarray(covers),
            trees.output[self.tree[leaves]],
            trees.values[leaves],
            model.base.astype(model.decision.dtype).astype(float),
            model.decision.single,
        )
        return forest, [(f, frozenset(cells[f][c - starts[f]] for c in g)) for f, g in columns]

    def _reachable(
        self, cells: np.ndarray, starts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The leaves in reach, which cells (rows) each admits, and how much each feature matters.

        A split matters by the chance of meeting it, times the gap between its two sides' means.
        """
        trees, counts = self.model.trees, self.model.cells.counts
        owners = np.repeat(np.arange(len(counts)), np.diff(starts))
        nodes, chances = trees.roots, np.ones(len(trees.roots))
        admits = np.ones((len(nodes), len(cells)), bool)
        leaves, kept, splits, size = [], [], [], 0
        while len(nodes):
            deadline.check()
            if (size := size + admits.size) > MAX_LEAF_CELLS:
                raise LimitError(
                    f"the ensemble is too large to compile: its nodes times its features' cells "
                    f"pass {MAX_LEAF_CELLS:,}; {WAY_OUT}"
                )
            inner = trees.feature[nodes] >= 0
            leaves.append(nodes[~inner])
            kept.append(admits[~inner])
            nodes, chances, admits = nodes[inner], chances[inner], admits[inner]
            rows, tested = np.nonzero(admits & (trees.feature[nodes, None] == owners))
            left = goes_left(trees, nodes[rows], cells[tested], counts[owners[tested]] - 1)
            shares = np.bincount(rows, left, len(nodes)) / np.bincount(rows, minlength=len(nodes))
            splits.append((nodes, chances, shares))
            admits = np.concatenate([admits, admits])
            admits[rows + left * len(nodes), tested] = False
            reached = np.concatenate([shares > 0, shares < 1])
            nodes = np.concatenate([trees.left[nodes], trees.right[nodes]])[reached]
            chances = np.concatenate([chances * shares, chances * (1 - shares)])[reached]
            admits = admits[reached]
        means, weights = self.gains.astype(float), np.zeros(len(counts))
        for nodes, chances, shares in reversed(splits):
            gaps = means[:, trees.left[nodes]] - means[:, trees.right[nodes]]
            means[:, nodes] = means[:, trees.right[nodes]] + shares * gaps
            sizes = np.abs(gaps).sum(axis=0) * chances * np.sqrt(shares * (1 - shares))
            weights += np.bincount(trees.feature[nodes], sizes, len(counts))
        order = np.concatenate(leaves).argsort()
        return np.concatenate(leaves)[order], np.concatenate(kept)[order].T, weights
