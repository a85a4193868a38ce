"""What the searches towards one goal share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fxshap.masks import mask_of
from fxshap.oracles.base import Known
from fxshap.oracles.ensemble.scaled import ScaledTrees

if TYPE_CHECKING:
    from fxshap.oracles.ensemble.oracle import EnsembleOracle


class Task(NamedTuple):
    """The features that are not `fixed` may move to `allowed` cells.

    One that constraints have `linked` to others may change only to meet them, so it need not gain,
    nor leave its cell.
    """

    oracle: "EnsembleOracle"
    known: Known
    goal: np.ndarray
    allowed: np.ndarray
    fixed: int
    linked: int
    gains: Callable[[int, int], ScaledTrees | None]  # of a feature, within that many nodes for all
    can_change: Callable[[int], bool]

    def free(self) -> int:
        choices = np.add.reduceat(self.allowed, self.oracle.plain.offsets[:-1], dtype=int)
        return (mask_of(np.flatnonzero(choices > 1).tolist()) | self.linked) & ~self.fixed
