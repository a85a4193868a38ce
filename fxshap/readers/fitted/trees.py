"""A library's trees, over its own columns, as an `Ensemble` over the user's features.

The nodes are put in level order, each threshold is pulled back to the user's units, and each test
is restated on the cells between those bounds. A test that is not "cell <= cut" becomes a table.
"""

import numpy as np

from fxshap.errors import InputError
from fxshap.models.cells import Cells
from fxshap.models.ensemble import Ensemble
from fxshap.models.inputs import Numbers
from fxshap.models.lattice import through_float32
from fxshap.models.trees import Trees
from fxshap.readers.fitted.columns import Columns
from fxshap.readers.fitted.parts import Parts, Splits, unsupported
from fxshap.space import Space


def build(parts: Parts, columns: Columns, space: Space) -> Ensemble:
    splits = parts.learned
    assert isinstance(splits, Splits)
    order, tree = _level_order(splits)
    is_inner = splits.left[order] >= 0
    inner = np.flatnonzero(is_inner)
    nodes = order[inner]
    column = splits.column[nodes]
    if ((column < 0) | (column >= parts.width)).any():
        raise InputError("the model is damaged: a split reads a column that is not there")
    tests = _Tests(splits, nodes, columns, parts.single)
    cells = Cells(space, columns.inputs, tests.bounds)

    def per_node(at_inner: np.ndarray, at_leaves: int) -> np.ndarray:
        result = np.full(len(order), at_leaves, np.int32)
        result[inner] = at_inner
        return result

    left = 2 * np.arange(len(inner)) + tree[inner] + 1
    trees = Trees(
        roots=np.flatnonzero(np.diff(tree, prepend=-1)),
        output=splits.output,
        feature=per_node(tests.feature, -1),
        left=per_node(left, -1),
        right=per_node(left + 1, -1),
        cut=per_node(tests.cut, 0),
        missing_left=per_node(tests.missing_left, 0),
        set_at=per_node(tests.set_at, -1),
        sets=tests.sets,
        cover=splits.cover[order],
        values=np.where(is_inner[:, None], 0.0, splits.values[order]),
    )
    return Ensemble(cells, trees, parts.base, parts.decision)


def _level_order(splits: Splits) -> tuple[np.ndarray, np.ndarray]:
    """The nodes in use, tree by tree and level by level, and the tree of each."""
    sizes = splits.sizes
    per_node = (splits.column, splits.left, splits.right, splits.threshold, splits.missing_left)
    lengths = {len(part) for part in (*per_node, splits.cover, splits.values)}
    if not len(sizes) or sizes.min() < 1 or lengths != {sizes.sum()}:
        raise InputError("the model is damaged: it has no trees, or they have invalid sizes")
    level = roots = np.cumsum(sizes) - sizes
    tree, levels, visited = np.repeat(np.arange(len(sizes)), sizes), [], 0
    while len(level) and visited <= len(tree):
        levels.append(level)
        visited += len(level)
        parents = level[splits.left[level] != -1]
        children = np.stack([splits.left[parents], splits.right[parents]], axis=1)
        if ((children <= 0) | (children >= sizes[tree[parents], None])).any():
            raise InputError("the model is damaged: a node's child is not in its tree")
        level = (children + roots[tree[parents], None]).ravel()
    order = np.concatenate(levels)
    if np.bincount(order).max() > 1:
        raise InputError("the model is damaged: a node has two parents")
    order = order[np.argsort(tree[order], kind="stable")]
    return order, tree[order]


class _Tests:
    """The tests of the inner nodes, restated on cells."""

    def __init__(self, splits: Splits, nodes: np.ndarray, columns: Columns, single: bool) -> None:
        self.splits, self.nodes, self.columns = splits, nodes, columns
        self.column, self.threshold = splits.column[nodes], splits.threshold[nodes]
        if single:
            self.threshold = through_float32(self.threshold)
        self.default_left = splits.missing_left[nodes].astype(bool)
        self.feature = columns.feature[self.column]
        self.blankable = np.broadcast_to(splits.blankable, splits.left.shape)[nodes]
        self.blankable = self.blankable & bool(splits.blanks)
        self.by_members = np.isin(nodes, list(splits.members))
        numeric = columns.numeric[self.column]
        if np.isnan(self.threshold[~self.by_members]).any():
            raise InputError("the model is damaged: a threshold is not a number")
        if (numeric & self.by_members).any():
            raise unsupported("a categorical split on a numeric feature")
        self.cut = np.zeros(len(nodes), np.int32)
        self.missing_left = np.zeros(len(nodes), bool)
        self.set_at = np.full(len(nodes), -1)
        self.bounds = self._cut_numbers(np.flatnonzero(numeric))
        self.sets = self._tabulate(np.flatnonzero(~numeric | self.blankable))

    def _cut_numbers(self, chosen: np.ndarray) -> list[np.ndarray]:
        """Set `cut` and `missing_left` of the nodes on numeric features, and return the bounds."""
        columns, column = self.columns, self.column[chosen]
        filled = columns.at(column, np.full(len(chosen), np.nan))
        self.missing_left[chosen] = np.where(
            np.isnan(filled), self.default_left[chosen], filled <= self.threshold[chosen]
        )
        blank_columns = np.unique(column[self.blankable[chosen]])
        ends = [
            end for low, high in self.splits.blanks for end in (np.nextafter(low, -np.inf), high)
        ]
        indices = np.concatenate([column, np.repeat(blank_columns, len(ends))]).astype(np.intp)
        limits = np.concatenate([self.threshold[chosen], np.tile(ends, len(blank_columns))])
        # Each distinct pair of a column and a limit is pulled back once.
        limits, ranks = np.unique(limits, return_inverse=True)
        pairs, picks = np.unique(indices * len(limits) + ranks, return_inverse=True)
        indices, ranks = np.divmod(pairs, max(len(limits), 1))
        pulled, owner = columns.pulled_back(indices, limits[ranks]), columns.feature[indices]
        by_owner = np.argsort(owner, kind="stable")
        groups = np.split(by_owner, owner[by_owner].searchsorted(np.arange(1, len(columns.inputs))))
        bounds, cuts = [], np.empty(len(pairs), np.int32)
        for accepted, group in zip(columns.inputs, groups, strict=True):
            own = pulled[group]
            if isinstance(accepted, Numbers) and len(own):
                kept = np.unique(own[(own >= accepted.low) & (own < accepted.high)])
                cuts[group] = np.where(own < accepted.low, -1, kept.searchsorted(own))
                own = kept
            bounds.append(own)
        self.cut[chosen] = cuts[picks[: len(chosen)]]
        return bounds

    def _tabulate(self, chosen: np.ndarray) -> np.ndarray:
        """Try each distinct test on every cell, and return the tables that a cut cannot replace."""
        members = [self.splits.members.get(node) for node in self.nodes[chosen].tolist()]
        fields = (
            self.column,
            np.where(self.by_members, 0, self.threshold),
            self.default_left,
            self.blankable,
        )
        groups: dict[tuple, list[int]] = {}
        for test, *key in zip(
            chosen.tolist(), members, *(f[chosen].tolist() for f in fields), strict=True
        ):
            groups.setdefault(tuple(key), []).append(test)
        tables, size, at_cells = [np.zeros(0, bool)], 0, {}
        for (codes, column, threshold, default_left, blankable), tests in groups.items():
            if column not in at_cells:
                at_cells[column] = self._column_at_cells(column)
            x = at_cells[column]
            missing = np.isnan(x)
            for low, high in self.splits.blanks if blankable else ():
                missing |= (low <= x) & (x <= high)
            left = x <= threshold if codes is None else np.isin(np.trunc(x), codes)
            left = np.where(missing, default_left, left)
            count = int(left[:-1].sum())
            self.missing_left[tests] = left[-1]
            if self.columns.numeric[column] and left[:count].all():
                self.cut[tests] = count - 1
            else:
                self.set_at[tests] = size
                tables.append(left)
                size += len(left)
        return np.concatenate(tables)

    def _column_at_cells(self, column: int) -> np.ndarray:
        feature = self.columns.feature[column]
        accepted = self.columns.inputs[feature]
        if not isinstance(accepted, Numbers):
            return self.columns.table(column)
        values = np.concatenate([self.bounds[feature], [accepted.high, np.nan]])
        return self.columns.at(np.full(len(values), column), values)
