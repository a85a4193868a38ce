"""The search over sets of changed features, in which the oracle's own search tests each condition.

It drops a branch when the goal, or the gain of a changed feature, is out of reach there, or when
the others already change the prediction without the pivot. It goes depth first and fails first: it
works on the condition that has ended most branches, and branches on a feature that matters to it
and has often been a dead end.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from fxshap.masks import mask_of, members
from fxshap.oracles.ensemble.boxes import OutOfWork
from fxshap.oracles.ensemble.pivots.difference import influence
from fxshap.oracles.ensemble.pivots.task import Task
from fxshap.oracles.ensemble.scaled import ScaledTrees

_WHOLE = -1  # stands for the goal itself, where a feature stands for its gain
_GAIN_NODES = 1 << 23
_WORK_PER_TEST, _WORK_PER_TURN = 200_000, 1 << 20


class _Node(NamedTuple):
    """`witnesses` has the changes of a point that met each condition at the parent."""

    changed: tuple[int, ...]
    kept: int
    witnesses: dict[int, int]
    is_new: bool


class Probing:
    def __init__(self, task: Task) -> None:
        self.task, self.oracle = task, task.oracle
        self.everything = task.oracle.model.space.everything
        self._unmet: Counter[int] = Counter()
        self._influence = cache(
            lambda condition: influence(self._gain(condition) or self.oracle.plain, *task.goal[:2])
        )

    def search(self, pivot: int) -> Iterator[int | None]:
        task, boxes = self.task, self.oracle.boxes
        stack = [_Node((pivot,), self.everything & ~task.free(), {}, True)]
        tried, survived, began = Counter[int](), Counter[int](), boxes.work_done
        while stack:
            if boxes.work_done - began > _WORK_PER_TURN:
                yield None
                began = boxes.work_done
            node = stack.pop()
            changed, kept = mask_of(node.changed), node.kept | task.known.irrelevant
            if changed & kept:
                continue
            if node.is_new:
                tried[node.changed[-1]] += 1
                if task.can_change(changed & ~(1 << pivot)):
                    continue
                if task.can_change(changed):
                    yield changed
                    return
            witnesses = self._witnesses(node, changed, kept)
            if witnesses is None or not (undecided := self.everything & ~changed & ~kept):
                continue
            survived[node.changed[-1]] += node.is_new
            unmet = (condition for condition in node.changed if witnesses[condition] & ~changed)
            condition = max(unmet, key=self._unmet.__getitem__, default=_WHOLE)
            weights = self._influence(condition)
            pick = max(
                members(witnesses[condition] & ~changed or undecided),
                key=lambda i: (weights[i] + 1) * (1 - (survived[i] + 0.5) / (tried[i] + 1)) ** 2,
            )
            stack.append(_Node(node.changed, kept | 1 << pick, witnesses, False))
            stack.append(_Node((*node.changed, pick), kept, witnesses, True))

    def _gain(self, condition: int) -> ScaledTrees | None:
        return None if condition == _WHOLE else self.task.gains(condition, _GAIN_NODES)

    def _witnesses(self, node: _Node, changed: int, kept: int) -> dict[int, int] | None:
        """For each condition, a point that meets it here, with no more changes if possible."""
        boxes, allowed = self.oracle.boxes, self.task.allowed.copy()
        leaving = members(changed & ~self.task.linked)
        allowed[self.oracle.plain.offsets[leaving] + boxes.own[leaving]] = False
        witnesses = dict(node.witnesses)
        for condition in sorted((*node.changed, _WHOLE), key=lambda c: -self._unmet[c]):
            old = witnesses.get(condition, 0)
            if not (old & kept or changed & ~old):
                continue
            trees, goal, fixings = self.oracle.scaled, self.task.goal[None].copy(), [kept]
            if condition != _WHOLE:
                if (gain := self._gain(condition)) is None:
                    witnesses[condition] = changed
                    continue
                trees, goal[0, 2] = gain, 1
                fixings = [self.everything & ~changed] * node.is_new + fixings
            for fixed in fixings:
                try:
                    cells, mask, _ = boxes.search(trees, goal, fixed, allowed, work=_WORK_PER_TEST)
                except OutOfWork:
                    cells, mask = allowed, self.everything & ~fixed  # taken to be met
                if cells is not None:
                    witnesses[condition] = mask
                    break
            else:
                self._unmet[condition] += 1
                return None
        return witnesses
