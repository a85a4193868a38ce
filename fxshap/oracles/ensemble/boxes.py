"""Running the compiled search over boxes around one sample, within the deadline."""

import numpy as np

from fxshap import deadline
from fxshap.oracles.ensemble.scaled import ScaledTrees
from fxshap.oracles.ensemble.search import FOUND, STOP, STOPPED, WORK, search

ENDLESS = 1 << 62
_QUICK_WORK, _WORK_PER_CALL = 2_000_000, 3_000
_FREE = np.empty(0, np.int64)


class OutOfWork(Exception):
    """The search used up the work that it was given."""


Outcome = tuple[np.ndarray | None, int, int]
"""A point's cells, the mask of those changed, and its surplus; or `None`, and what a proof used."""


class Boxes:
    def __init__(self, own: np.ndarray) -> None:
        self.own, self._bytes = own, (len(own) + 7) // 8
        self._buffers, self._slow = self._new_buffers(), False
        self.work_done = 0

    def _new_buffers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.empty(self._bytes, np.uint8), np.empty_like(self.own), np.zeros(2, np.int64)

    def search(
        self,
        trees: ScaledTrees,
        goals: np.ndarray,
        fixed: int,
        allowed: np.ndarray,
        prices: np.ndarray = _FREE,
        budget: int = 0,
        work: int = ENDLESS,
    ) -> Outcome:
        """A point of the box that reaches a goal, or a proof of none.

        A short search runs in this thread. A longer one starts again in another.
        """
        deadline.check()
        bits = fixed.to_bytes(self._bytes, "little")
        question = *trees[:7], goals, self.own, allowed, bits, prices, budget
        marks, cells, control = self._buffers
        status, is_long, given = STOPPED, work > _QUICK_WORK, min(work, _QUICK_WORK)
        if not (is_long and self._slow):
            status, surplus = search(*question, given, marks, cells, control)
        if status == STOPPED and is_long:
            marks, cells, control = self._new_buffers()  # an abandoned search keeps these
            status, surplus = deadline.detached(
                lambda: search(*question, work, marks, cells, control), lambda: control.put(STOP, 1)
            )
            given, self._slow = work, work - control[WORK] > _QUICK_WORK // 16
        self.work_done += _WORK_PER_CALL + len(trees.nodes) + given - int(control[WORK])
        if status == STOPPED:
            raise OutOfWork
        return cells.copy() if status == FOUND else None, int.from_bytes(marks, "little"), surplus
