"""Tree ensembles: one representation for single trees, forests and boosters.

    raw[k] = base[k] + the sum over trees of the reached leaf's value for output k

`Cells` turns a user's values into cells, `Trees` holds the nodes, and `Decision` turns raw sums
into the prediction. A forest's sums are not yet averaged: see `Decision.divisor`.
"""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.errors import InputError
from fxshap.models.base import Model
from fxshap.models.cells import Cells
from fxshap.models.decision import Decision
from fxshap.models.inputs import input_from_json, input_to_json, narrowed_space
from fxshap.models.trees import Trees, check_layout, leaves_reached, typed
from fxshap.space import Point, Rows, Space
from fxshap.values import Value

_WALKS_PER_SLICE = 1 << 18


class Ensemble(Model):
    kind = "ensemble"
    trained = True

    def __init__(self, cells: Cells, trees: Trees, base: np.ndarray, decision: Decision) -> None:
        self.cells, self.trees, self.decision = cells, typed(trees), decision
        self.space, self.inputs, self.classes = cells.space, cells.inputs, decision.classes
        self.base = np.array(base, float)
        check_layout(self.trees, cells.counts, decision.width)
        if (
            self.base.shape != (decision.width,)
            or not (self._partial_sums[-1] < np.finfo(decision.dtype).max / 4).all()
        ):
            raise InputError("the model is damaged: its sums are not finite")

    def raw(self, cells: np.ndarray) -> np.ndarray:
        """The library's own sums, as float64 (rows, outputs), for cells (rows, features)."""
        trees, columns = self.trees, self.trees.values.shape[1]
        raw: np.ndarray = np.tile(self.base.astype(self.decision.dtype), (len(cells), 1))
        leaves = leaves_reached(trees, self.cells.counts, cells)
        for output, reached in zip(trees.output.tolist(), leaves, strict=True):
            raw[:, output : output + columns] += trees.values[reached]
        return raw.astype(float)

    def decide(self, raw: np.ndarray) -> np.ndarray:
        return self.decision.decide(raw)

    def evaluate(self, point: Point) -> Value:
        return self.evaluate_cells(self.cells.of_point(point))

    def evaluate_cells(self, cells: np.ndarray) -> Value:
        """The prediction for one int32 vector of cells."""
        add_leaves, base = self._compiled
        raw = base.copy()
        add_leaves(cells[None], raw)
        return self.decision.decide_one(raw.tolist()[0])

    def outputs(self, rows: Rows) -> np.ndarray:
        return self.decide(self._sums(rows))

    def scores(self, rows: Rows, target: Value) -> np.ndarray:
        return self.decision.scores(self._sums(rows), target)

    @cached_property
    def nodes(self) -> np.ndarray:
        """The trees' tests as one table, for kernels; `ensemble_sums` names its columns."""
        trees = self.trees
        missing = (self.cells.counts[trees.feature] - 1) * np.where(trees.missing_left, 1, -1)
        columns = trees.feature, trees.left, trees.cut, trees.set_at, missing
        return np.stack(columns, axis=1).astype(np.int32)

    @cached_property
    def grid(self) -> float:
        """A power of two. If the base and the reached leaves are multiples of it, sums are exact.

        They also have bits to spare, so that averaging cannot merge two of them.
        """
        size = max(self._partial_sums[-1].max(), 2.0**-60)
        return 2.0 ** int(np.frexp(size)[1]) * float(np.finfo(self.decision.dtype).eps) * 4

    def off_grid(self, numbers: np.ndarray) -> np.ndarray:
        return np.rint(numbers / self.grid) * self.grid != numbers

    @cached_property
    def slack(self) -> float:
        """How far the library's rounding can move a decision, in units of raw sums.

        With one output, the library's sum is within `slack` of the exact one. With more, a class
        whose exact sum leads another's by more than `slack` beats it. At zero the sums are exact
        in any order, and the first of the highest wins.
        """
        decision, partial_sums = self.decision, self._partial_sums
        epsilon = float(np.finfo(decision.dtype).eps)
        alone = len(self.trees.roots) == decision.divisor == 1 and not self.base.any()
        if alone or not (self.off_grid(self.base).any() or self.off_grid(self.trees.values).any()):
            return decision.blur * decision.divisor
        # An addition errs by half an epsilon of its result, and so does the division.
        adds = np.diff(partial_sums, axis=0) > 0
        error = ((partial_sums[1:] * adds).sum(axis=0) + 2 * partial_sums[-1]).max() * epsilon / 2
        error *= (1 + epsilon) ** (len(partial_sums) + 8)
        return float(error if decision.width == 1 else 2 * error + decision.blur * decision.divisor)

    def sums_and_slack(self, rows: Rows) -> tuple[np.ndarray, float]:
        return self._sums(rows), self.slack

    def check_export(self) -> None:
        for name, accepted in self.space.by_name(self.inputs).items():
            if getattr(accepted, "presumed", False):
                raise InputError(
                    f"the categories of {name!r} may be another column's; read the model with its "
                    "training DataFrame as `data` (in a shell, --data)"
                )

    def narrowed(self, domains: Mapping[str, Any], data: Rows | None) -> "Ensemble":
        space = narrowed_space(self.space, self.inputs, domains, data)
        if space == self.space:
            return self
        cells = Cells(space, self.inputs, self.cells.bounds)
        return Ensemble(cells, self.trees, self.base, self.decision)

    def body(self) -> dict[str, Any]:
        return {
            "inputs": list(map(input_to_json, self.inputs)),
            "bounds": [cuts.tolist() for cuts in self.cells.bounds],
            "trees": {name: part.tolist() for name, part in self.trees._asdict().items()},
            "base": self.base.tolist(),
            "decision": self.decision.body(),
        }

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in super().__getstate__().items() if name != "_compiled"}

    @cached_property
    def _partial_sums(self) -> np.ndarray:
        """Bounds on the size of each output's sum, before the first tree and after each."""
        trees = self.trees
        sizes = np.zeros((len(trees.roots) + 1, self.decision.width))
        sizes[0] = np.abs(self.base)
        columns = trees.output[:, None] + np.arange(trees.values.shape[1])
        largest = np.maximum.reduceat(np.abs(trees.values), trees.roots)
        np.put_along_axis(sizes[1:], columns, largest, axis=1)
        with np.errstate(over="ignore"):
            return sizes.cumsum(axis=0)

    @cached_property
    def _compiled(self) -> tuple[Callable[[np.ndarray, np.ndarray], None], np.ndarray]:
        from fxshap.models.ensemble_sums import add_leaves

        trees = self.trees
        arrays = self.nodes, trees.roots, trees.output, trees.sets, trees.values
        return partial(add_leaves, *arrays), self.base.astype(self.decision.dtype)[None]

    def _sums(self, rows: Rows) -> np.ndarray:
        cells, trees = self.cells.of_rows(rows), len(self.trees.roots)
        if len(cells) * trees <= _WALKS_PER_SLICE and "_compiled" not in vars(self):
            return self.raw(cells)  # quicker than loading the kernel
        add_leaves, base = self._compiled
        raw, step = np.repeat(base, len(cells), axis=0), max(1, _WALKS_PER_SLICE // trees)
        for start in range(0, len(cells), step):
            deadline.check()
            add_leaves(cells[start : start + step], raw[start : start + step])
        return raw.astype(float)


def restore(space: Space, body: dict[str, Any]) -> Ensemble:
    inputs = list(map(input_from_json, body["inputs"]))
    cells = Cells(space, inputs, [np.array(cuts, float) for cuts in body["bounds"]])
    return Ensemble(cells, Trees(**body["trees"]), body["base"], Decision.restore(body["decision"]))
