"""Binary decision diagrams on oxidd, and the way from them to a plain `Diagram`.

A feature with k groups of values takes k - 1 adjacent variables: its group is the first whose
variable is true, or the last. Functions of two managers must never meet: that aborts the process.
"""

import math
import os
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence

from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError

from fxshap import deadline
from fxshap.models.diagram import Diagram
from fxshap.models.gates import Algebra, Atom, Is
from fxshap.space import MAX_FEATURES, Space
from fxshap.values import Value

# Each manager's thread would reserve 1 GiB of stack, which fails under a cap on address space.
os.environ.setdefault("OXIDD_STACK_SIZE", str(64 << 20))


class TooLarge(Exception):
    """The diagram outgrew its cap."""


class Bdd(Algebra[BDDFunction]):
    """Functions of the features in `groups`, which are tested in that order."""

    def __init__(
        self, space: Space, groups: Mapping[int, Sequence[frozenset[Value]]], cap: int
    ) -> None:
        self.space, self.groups, self.cap = space, groups, cap
        self.owners = [position for position, parts in groups.items() for _ in parts[1:]]
        if len(self.owners) > min(MAX_FEATURES, cap // 4):  # oxidd recurses once for each level
            raise TooLarge
        self.first_level = {position: n for n, position in reversed(list(enumerate(self.owners)))}
        self.manager = BDDManager(cap, cap // 2, 1)
        self.manager.add_vars(len(self.owners))
        self.true, self.false = self.manager.true(), self.manager.false()
        self.steps = 0

    def apply(self, operation: Callable[..., BDDFunction], *operands: object) -> BDDFunction:
        """Only live nodes count against the cap, whenever oxidd last collected the others."""
        deadline.check()
        self.steps += 1
        try:
            return operation(*operands)
        except DDMemoryError:
            self.manager.gc()
        try:
            if self.manager.num_inner_nodes() < self.cap * 3 // 4:
                return operation(*operands)
        except DDMemoryError:
            pass
        raise TooLarge

    def variable(self, level: int) -> BDDFunction:
        return self.apply(self.manager.var, level)

    def atom(self, atom: Atom) -> BDDFunction:
        assert isinstance(atom, Is)
        position = self.space.positions[atom.feature]
        outcomes = [self.true if g <= atom.values else self.false for g in self.groups[position]]
        result = outcomes.pop()
        for offset in reversed(range(len(outcomes))):
            result = self.ite(
                self.variable(self.first_level[position] + offset), outcomes[offset], result
            )
        return result

    def negate(self, item: BDDFunction) -> BDDFunction:
        return self.apply(item.__invert__)

    def all_of(self, items: Sequence[BDDFunction]) -> BDDFunction:
        result = self.true
        for item in sorted(
            items, key=_level, reverse=True
        ):  # from the bottom, so that little is redone
            result = self.apply(result.__and__, item)
        return result

    def xor(self, first: BDDFunction, second: BDDFunction) -> BDDFunction:
        return self.apply(first.__xor__, second)

    def ite(self, condition: BDDFunction, then: BDDFunction, otherwise: BDDFunction) -> BDDFunction:
        return self.apply(condition.ite, then, otherwise)

    def at_least(
        self, bound: int, weights: Sequence[int], items: Sequence[BDDFunction]
    ) -> BDDFunction:
        """The interval method of Abío et al.: each level keeps each result's range of bounds."""
        pairs = sorted(zip(items, weights, strict=True), key=lambda pair: _level(pair[0]))
        levels: list[list[tuple[float, float, BDDFunction]]] = []
        left, made = sum(weights), 0
        for _, weight in [*pairs, (None, 0)]:
            levels.append([(-math.inf, 0, self.true), (left + 1, math.inf, self.false)])
            left -= weight

        def place(level: int, need: float) -> int:
            return bisect_left(levels[level], need, key=lambda entry: entry[1])

        def known(level: int, need: int) -> tuple[float, float, BDDFunction] | None:
            entry = levels[level][place(level, need)]
            return entry if entry[0] <= need else None

        stack = [(0, bound)]
        while stack:
            level, need = stack[-1]
            item, weight = pairs[level]
            if (taken := known(level + 1, need - weight)) is None:
                stack.append((level + 1, need - weight))
            elif (skipped := known(level + 1, need)) is None:
                stack.append((level + 1, need))
            else:
                result = self.ite(item, taken[2], skipped[2])
                low = skipped[0] if taken[0] == -math.inf else max(taken[0] + weight, skipped[0])
                high = skipped[1] if taken[1] == math.inf else min(taken[1] + weight, skipped[1])
                levels[level].insert(place(level, need), (low, high, result))
                stack.pop()
                if (made := made + 1) > self.cap:
                    raise TooLarge
        return result

    def diagram(self, root: BDDFunction) -> Diagram:
        numbers = {self.false: 0, self.true: 1}
        nodes: list[tuple[int, tuple[int, ...]]] = []
        stack: list[tuple[BDDFunction, int, list[BDDFunction] | None]] = [(root, 0, None)]
        while stack:
            function, position, children = stack.pop()
            if children is not None:
                numbers[function] = len(numbers)
                nodes.append((position, tuple([numbers[child] for child in children])))
                if not len(nodes) % 4096:
                    deadline.check()
            elif function not in numbers:
                position = self.owners[int(_level(function))]
                children = self._children(function, position)
                stack.append((function, position, children))
                stack += [(child, 0, None) for child in children]
        return Diagram(nodes, numbers[root], self.groups)

    def _children(self, function: BDDFunction, position: int) -> list[BDDFunction]:
        children, first = [], self.first_level[position]
        for level in range(first, first + len(self.groups[position]) - 1):
            cofactors = function.cofactors() if function.node_level() == level else None
            chosen, function = cofactors or (function, function)
            children.append(chosen)
        return [*children, function]


def _level(function: BDDFunction) -> float:
    level = function.node_level()
    return math.inf if level is None else level
