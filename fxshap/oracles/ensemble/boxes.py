"""Running the compiled search over boxes around one sample, within the deadline."""

from typing import NamedTuple

import numpy as np

from fxshap import deadline
from fxshap.oracles.ensemble.scaled import ScaledTrees
from fxshap.oracles.ensemble.search import BUDGET, FOUND, STOP, STOPPED, SURPLUS, WORK, search

_QUICK_WORK = 2_000_000
_ENDLESS = 1 << 62
_FREE = np.empty(0, np.int64)


class Outcome(NamedTuple):
    """A point's `cells` with the mask of those changed, or else the fixed features a proof used."""

    cells: np.ndarray | None
    mask: int
    surplus: int = 0


class Boxes:
    def __init__(self, own: np.ndarray) -> None:
        self.own, self._bytes = own, (len(own) + 7) // 8
        self._slow = False

    def search(
        self,
        trees: ScaledTrees,
        goals: np.ndarray,
        fixed: int,
        allowed: np.ndarray,
        prices: np.ndarray = _FREE,
        budget: int = 0,
        work: int = _ENDLESS,
    ) -> Outcome | None:
        """A point of the box that reaches a goal, or a proof of none, unless `work` runs out.

        A short search runs in this thread. A longer one starts again in another.
        """
        deadline.check()
        marks, cells = np.zeros(self._bytes, np.uint8), np.empty_like(self.own)
        control = np.zeros(4, np.int64)
        control[BUDGET], control[WORK] = budget, min(work, _QUICK_WORK)
        box = self.own, allowed, fixed.to_bytes(self._bytes, "little"), prices
        arguments = *trees[:7], goals, *box, marks, cells, control
        status = STOPPED if self._slow and work > _QUICK_WORK else search(*arguments)
        if status == STOPPED and work > _QUICK_WORK:
            control[WORK] = work
            status = deadline.detached(lambda: search(*arguments), lambda: control.put(STOP, 1))
            self._slow = work - control[WORK] > _QUICK_WORK // 16
        if status == STOPPED:
            return None
        mask = int.from_bytes(marks, "little")
        return (
            Outcome(cells, mask, control.item(SURPLUS)) if status == FOUND else Outcome(None, mask)
        )
