"""One AXp and one CXp by linear search, and the record of all that is proved about a sample.

S is a weak AXp when the oracle finds no dissimilar point with S fixed, and a weak CXp when it
finds one with only S free. Cores and counterexamples save calls, but never change the result: it
depends on the order alone.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from fxshap.errors import Undecided
from fxshap.models.diagram import Diagram
from fxshap.oracles.base import Counterexample, Oracle, Proof
from fxshap.space import Point

FIRST_EFFORT = 1 << 18
MOST_EFFORT = 1 << 22
_ANSWERS_KEPT = 1 << 14


class Unfinished(NamedTuple):
    """The best weak explanation when a search was cut short, and a bound on the least cost."""

    features: int
    minimal: bool = False
    lower_bound: int | None = None
    found: Counterexample | None = None


class Reasoner:
    """`native` gives the model's own oracle, whose shortcuts help whichever oracle was chosen."""

    def __init__(self, oracle: Oracle, native: Callable[[], Oracle]) -> None:
        self.oracle, self._native = oracle, native
        self.count = len(oracle.sample.point)
        self.everything = (1 << self.count) - 1
        self.axps: list[int] = []
        self.cxps: list[int] = []
        self.relevant = self.irrelevant = 0
        self._known_axps: set[int] = set()
        self._witnesses: dict[int, Counterexample] = {}
        self._answers: dict[int, Proof | Counterexample] = {}
        self._diagram: Diagram | None = None
        self._effort_spent = 0

    @cached_property
    def native(self) -> Oracle:
        return self._native()

    def check(self, fixed: int) -> Proof | Counterexample:
        """Recent answers are kept, so a query that was cut short catches up at once."""
        answer = self._answers.get(fixed)
        if answer is None:
            if len(self._answers) >= _ANSWERS_KEPT:
                self._answers.clear()
            answer = self._answers[fixed] = self.oracle.check(fixed)
        return answer

    def is_weak_axp(self, features: int) -> bool:
        return isinstance(self.check(features), Proof)

    def is_weak_cxp(self, features: int) -> bool:
        return not self.is_weak_axp(self.everything & ~features)

    def necessary(self) -> int:
        """The features in every AXp: those that are a CXp on their own."""
        found = 0
        try:
            for position in range(self.count):
                if self.is_weak_cxp(1 << position):
                    found |= 1 << position
        except Undecided as error:
            error.partial = found
            raise
        return found

    def sufficiency(self, effort: int) -> Diagram | None:
        effort = min(effort, MOST_EFFORT)
        if self._diagram is None and effort > self._effort_spent:
            self._diagram, self._effort_spent = self.native.sufficiency(effort), effort
        return self._diagram

    def axp(self, weak: int, order: Sequence[int], used: int | None = None) -> int:
        """The AXp left when the features of a weak one are tried for removal in this order.

        `used` is a part of `weak` that is known to suffice.
        """
        used = weak if used is None else used
        try:
            for position in order:
                bit = 1 << position
                if used & bit:
                    answer = self.check(weak & ~bit)
                    if not isinstance(answer, Proof):
                        continue
                    used = answer.used
                weak &= ~bit
        except Undecided as error:
            error.partial = Unfinished(used)
            raise
        self.learn_axp(weak)
        return weak

    def cxp(self, weak: int, order: Sequence[int], found: Counterexample) -> int:
        """The CXp left when the features of a weak one, shown by `found`, are fixed in order."""
        try:
            for position in order:
                bit = 1 << position
                if found.changed & bit:
                    answer = self.check(self.everything & ~weak | bit)
                    if isinstance(answer, Proof):
                        continue
                    found = answer
                weak &= ~bit
        except Undecided as error:
            error.partial = Unfinished(found.changed, found=found)
            raise
        self.learn_cxp(weak, found)
        return weak

    def learn_axp(self, axp: int) -> None:
        if axp not in self._known_axps:
            self._known_axps.add(axp)
            self.axps.append(axp)
            self.relevant |= axp

    def learn_cxp(self, cxp: int, found: Counterexample) -> None:
        if cxp not in self._witnesses:
            self._witnesses[cxp] = found
            self.cxps.append(cxp)
            self.relevant |= cxp

    def witness(self, weak_cxp: int) -> Point:
        found = self._witnesses.get(weak_cxp) or self.check(self.everything & ~weak_cxp)
        assert isinstance(found, Counterexample)
        return found.point()
