"""The one question that all logical queries come down to.

*With these features fixed to the sample's values, is there a point with a dissimilar output?*

Each kind of model has a module here whose `build(model, constraints)` does the work that all
samples share, and returns an `OracleMaker`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, Protocol

from fxshap.domains import Domain
from fxshap.masks import mask_of
from fxshap.models.diagram import Diagram
from fxshap.sample import Sample
from fxshap.space import Point


class Proof(NamedTuple):
    """No such point exists, even with only the features in `used` fixed."""

    used: int


class Counterexample(NamedTuple):
    """A dissimilar point that differs from the sample in `changed` alone, built when asked for."""

    changed: int
    point: Callable[[], Point]


class Closest(NamedTuple):
    """The least distance to a dissimilar point, and a point at most `tolerance` farther away."""

    point: Point
    distance: Fraction | float
    tolerance: Fraction | float = 0

    @staticmethod
    def of_power(
        point: Point, total: Fraction, power: int, tolerance: Fraction | float = 0
    ) -> "Closest":
        """From the distance (power 1) or its square (2). An irrational root becomes a float."""
        if power == 1:
            return Closest(point, total, tolerance)
        root = Fraction(math.isqrt(total.numerator), math.isqrt(total.denominator))
        return Closest(point, root if root**2 == total else math.sqrt(total), tolerance)


class Known(Protocol):
    """What has been proved about a sample. It grows while a search for pivots runs."""

    cxps: list[int]
    irrelevant: int


Pivots = Callable[[int], Iterator[int | None]]
"""Given a feature, weak CXps that hold it and no known CXp, with `None` as a pause between them.

The caller learns a CXp within each. If they run out first, no CXp holds the feature.
"""


class Oracle(ABC):
    """Answers the question for one sample. Sets of features are masks (see `fxshap.masks`).

    Long work calls `deadline.check` at least every `deadline.SLICE_SECONDS`, and any exception
    leaves the oracle usable. What cannot be decided raises `Undecided`.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    @abstractmethod
    def check(self, fixed: int) -> Proof | Counterexample: ...

    def counterexample(self, point: Point) -> Counterexample:
        pairs = enumerate(zip(point, self.sample.point, strict=True))
        changed = mask_of(i for i, (new, old) in pairs if new is not old and new != old)
        return Counterexample(changed, lambda: point)

    # The rest are shortcuts. `None` sends the logic layer the general way.

    def sufficiency(self, effort: int) -> Diagram | None:
        """Which sets are weak AXps, if a diagram of about `effort` nodes can say it.

        Each node's first child is for its feature being free, and its second for being fixed.
        """
        return None

    def relevant(self, effort: int) -> int | None:
        """All relevant features at once, if about `effort` steps can find them."""
        diagram = self.sufficiency(effort)
        return None if diagram is None else mask_of(diagram.support())

    def cheapest(self, costs: Sequence[int], abductive: bool, effort: int) -> int | None:
        """A weak AXp or CXp of least cost, if about `effort` steps can find one."""
        return None

    def pivots(self, known: Known) -> Pivots | None:
        return None


class Relay(Oracle):
    """An oracle that reads an `inner` one's points in its own way, and shares its shortcuts."""

    inner: Oracle

    def sufficiency(self, effort: int) -> Diagram | None:
        return self.inner.sufficiency(effort)

    def relevant(self, effort: int) -> int | None:
        return self.inner.relevant(effort)

    def cheapest(self, costs: Sequence[int], abductive: bool, effort: int) -> int | None:
        return self.inner.cheapest(costs, abductive, effort)

    def pivots(self, known: Known) -> Pivots | None:
        return self.inner.pivots(known)


class Geometry(Oracle):
    """An oracle that also knows distances and regions. For any other, the SMT oracle answers."""

    @abstractmethod
    def closest(self, fixed: int, norm: float, radius: Fraction | None) -> Closest | None:
        """A closest dissimilar point under the norm 1, 2 or inf, given that one exists.

        The search may stop with `None` once it has proved that none is within the radius.
        """

    @abstractmethod
    def widen(self, fixed: list[int]) -> dict[int, Domain]:
        """For a weak AXp, maximal regions that still force the output, grown in the given order."""


OracleMaker = Callable[[Sample], Oracle]
