"""The widest rule: the most cells of each feature that still force the prediction."""

from bisect import bisect_left
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fxshap.domains import Domain, Floats

if TYPE_CHECKING:
    from fxshap.oracles.ensemble.oracle import EnsembleOracle


def widen(oracle: "EnsembleOracle", turns: list[int]) -> dict[int, Domain]:
    """Grow each feature in turn: a real one by bisection each way, a finite one by halving sets."""
    cells, own = oracle.model.cells, oracle.boxes.own.tolist()
    box, regions = oracle.allowed.copy(), {}
    spans = {f: box[cells.offsets[f] : cells.offsets[f + 1]] for f in turns}
    others = {
        f: [cell for cell in np.flatnonzero(spans[f]).tolist() if cell != own[f]] for f in turns
    }
    for feature in turns:
        spans[feature][others[feature]] = False

    def is_safe(feature: int, more: list[int]) -> bool:
        trial = box.copy()
        trial[cells.offsets[feature] : cells.offsets[feature + 1]] = False
        trial[cells.offsets[feature] + np.array(more)] = True
        return oracle.find(0, trial)[0] is None

    def ends_before(feature: int, line: list[int], place: int) -> bool:
        return not is_safe(feature, line[: place + 1])

    for feature in turns:
        rest, missing = others[feature], len(spans[feature]) - 1
        if isinstance(oracle.model.space.domains[feature], Floats):
            ordered = [cell for cell in rest if cell != missing]
            lines = [
                [c for c in ordered if c < own[feature]][::-1],
                [c for c in ordered if c > own[feature]],
            ]
            if own[feature] == missing:  # one range, from the first cell that is safe
                start = next(
                    (n for n, cell in enumerate(ordered) if is_safe(feature, [cell])), len(ordered)
                )
                lines = [ordered[start:]]
            for line in lines:
                reach = bisect_left(range(len(line)), True, key=partial(ends_before, feature, line))
                spans[feature][line[:reach]] = True
            rest = [cell for cell in rest if cell == missing]
        groups = [rest] if rest else []
        while groups:
            if is_safe(feature, group := groups.pop()):
                spans[feature][group] = True
            elif len(group) > 1:
                groups += group[: len(group) // 2], group[len(group) // 2 :]
        regions[feature] = cells.region(
            feature, np.flatnonzero(spans[feature]).tolist(), oracle.sample.point[feature]
        )
    return regions
