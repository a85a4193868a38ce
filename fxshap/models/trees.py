"""The flat arrays that hold all the trees of an ensemble, and the walk from roots to leaves."""

from typing import Any, NamedTuple

import numpy as np

from fxshap.errors import InputError


class Trees(NamedTuple):
    """All nodes of all trees, in C-contiguous arrays that a kernel can take as one argument.

    Tree t owns the nodes roots[t] <= n < roots[t + 1] (the last tree: up to the end), stored level
    by level. So children come after their parent, right == left + 1, and every node is in use.

    With c the point's cell of feature[n], node n sends the point left when

        sets[set_at[n] + c]     if set_at[n] >= 0: one entry per cell, "missing" included
        missing_left[n]         else, if c is the feature's last cell
        c <= cut[n]             otherwise; a cut may be -1, or the last ordered cell

    The leaf n of tree t adds values[n, j] to raw[output[t] + j], for each column j of `values`.
    A scikit-learn classification tree has a column per class, and a booster has one.
    Some leaves may be out of every point's reach, and a cover may be zero.
    """

    roots: np.ndarray  # int32 per tree
    output: np.ndarray  # int32 per tree
    feature: np.ndarray  # int32 per node, -1 at a leaf
    left: np.ndarray  # int32 per node, -1 at a leaf
    right: np.ndarray  # int32 per node, -1 at a leaf
    cut: np.ndarray  # int32 per node
    missing_left: np.ndarray  # bool per node; it is right for set splits too
    set_at: np.ndarray  # int32 per node, -1 at an ordinary split or a leaf
    sets: np.ndarray  # bool; nodes with the same test may share their entries
    cover: np.ndarray  # float64 per node: the training weight that reached it
    values: np.ndarray  # float64 of shape (nodes, columns), zero except at leaves


DTYPES = Trees(*[np.int32] * 6, np.bool_, np.int32, np.bool_, float, float)  # type: ignore[arg-type, call-arg]


def typed(trees: Trees) -> Trees:
    return Trees(
        *(np.array(part, kind, order="C") for part, kind in zip(trees, DTYPES, strict=True))
    )


def tree_of_nodes(trees: Trees) -> np.ndarray:
    sizes = np.diff(trees.roots, append=len(trees.feature))
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def check_layout(trees: Trees, counts: np.ndarray, width: int) -> None:
    """Refuse arrays that break the layout: kernels follow them without checking an index."""

    def require(holds: Any, what: str) -> None:
        if not np.all(holds):
            raise InputError(f"the model is damaged: its trees have invalid {what}")

    size = trees.feature.size
    per_node = (*trees[2:8], trees.cover)
    require([part.shape == (size,) for part in per_node], "sizes")
    require(trees.values.ndim == 2 and trees.sets.ndim == trees.roots.ndim == 1, "sizes")
    require(trees.values.shape[0] == size and trees.values.shape[1] > 0, "sizes")
    require(trees.roots.size and trees.roots.shape == trees.output.shape, "sizes")
    require(trees.roots[0] == 0 and (trees.roots >= 0).all(), "roots")
    require(np.diff(trees.roots.astype(np.int64), append=size) > 0, "roots")
    require((trees.output >= 0) & (trees.output <= width - trees.values.shape[1]), "outputs")
    require((trees.feature >= -1) & (trees.feature < len(counts)), "features")
    inner, tree = np.flatnonzero(trees.feature >= 0), tree_of_nodes(trees)
    require(size == 2 * len(inner) + len(trees.roots), "children")
    left = np.full(size, -1)
    left[inner] = 2 * np.arange(len(inner)) + tree[inner] + 1
    require((trees.left == left) & (trees.right == left + (left >= 0)), "children")
    require((left[inner] > inner) & (left[inner] + 1 < size), "children")
    require((tree[left[inner]] == tree[inner]) & (tree[left[inner] + 1] == tree[inner]), "children")
    cells = counts[trees.feature[inner]].astype(np.int64)
    require((trees.cut[inner] >= -1) & (trees.cut[inner] < cells - 1), "cuts")
    start = trees.set_at[inner]
    require((start == -1) | ((start >= 0) & (start + cells <= len(trees.sets))), "sets")
    require(np.isfinite(trees.values), "leaf values")
    require(not trees.values[inner].any(), "leaf values")
    require(np.isfinite(trees.cover) & (trees.cover >= 0), "covers")


def goes_left(trees: Trees, nodes: np.ndarray, cells: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Whether each node sends a cell left. `last` is the missing cell of the node's feature."""
    left = np.where(cells == last, trees.missing_left[nodes], cells <= trees.cut[nodes])
    if len(trees.sets):
        start = trees.set_at[nodes]
        left = np.where(start >= 0, trees.sets.take(start + cells, mode="clip"), left)
    return left


def leaves_reached(trees: Trees, counts: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The leaf of each tree for each row of cells, of shape (trees, rows)."""
    reached = np.repeat(trees.roots, len(cells))
    moving = np.flatnonzero(trees.feature[reached] >= 0)
    while len(moving):
        nodes = reached[moving]
        features = trees.feature[nodes]
        left = goes_left(trees, nodes, cells[moving % len(cells), features], counts[features] - 1)
        reached[moving] = nodes = trees.right[nodes] - left
        moving = moving[trees.feature[nodes] >= 0]
    return reached.reshape(len(trees.roots), len(cells))
