"""What can be read off the paths of the trees, without a search."""

import numpy as np

from fxshap import deadline
from fxshap.models.ensemble import Ensemble
from fxshap.models.trees import goes_left
from fxshap.sample import Similarity


def _left_cells(model: Ensemble, node: int) -> np.ndarray:
    count = model.cells.counts[model.trees.feature[node]]
    return goes_left(model.trees, np.full(count, node), np.arange(count), count - 1)


def box_of_leaves(model: Ensemble, cells: np.ndarray) -> dict[int, np.ndarray]:
    """For each feature that matters, the cells where every tree keeps its leaf of `cells`."""
    trees, box = model.trees, {}  # type: ignore[var-annotated]
    for node in trees.roots.tolist():
        deadline.check()
        while (feature := int(trees.feature[node])) >= 0:
            left = _left_cells(model, node)
            box[feature] = box.get(feature, True) & (left == left[cells[feature]])
            node = trees.right[node] - left[cells[feature]]
    return box


def tree_cxps(
    model: Ensemble, own: np.ndarray, allowed: np.ndarray, similar: Similarity
) -> list[int]:
    """All CXps of a single tree: the minimal sets of changes that lead to a dissimilar leaf."""
    trees, offsets, kind = model.trees, model.cells.offsets, model.decision.dtype
    raw = (model.base.astype(kind) + trees.values).astype(kind).astype(float)
    outputs, changes = model.decide(raw).tolist(), set()
    stack: list[tuple[int, int, dict[int, np.ndarray]]] = [(0, 0, {})]
    while stack:
        deadline.check()
        node, changed, box = stack.pop()
        if (feature := int(trees.feature[node])) < 0:
            changes.update([] if similar(outputs[node]) else [changed])
            continue
        left = _left_cells(model, node)
        cells = box.get(feature, allowed[offsets[feature] : offsets[feature + 1]])
        for child, side in (trees.left[node], cells & left), (trees.right[node], cells & ~left):
            if side.any():
                moved = 0 if side[own[feature]] else 1 << feature
                stack.append((child, changed | moved, box | {feature: side}))
    minimal: list[int] = []
    for change in sorted(changes, key=lambda change: (change.bit_count(), change)):
        deadline.check()
        if all(smaller & ~change for smaller in minimal):
            minimal.append(change)
    return minimal
