"""The results of logical queries: sets of feature names that print as rules."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from itertools import islice
from typing import Any, NamedTuple, Self

from fxshap.displayed import Displayed
from fxshap.domains import Domain, Finite, Floats
from fxshap.sample import Similarity
from fxshap.values import Value, printable, show

LONGEST_FRACTION = 13
_LONGEST_SET, _VALUES_PER_RUN = 8, 3

_ROUNDING = Context(prec=15)
"""Enough digits to show on which side of a boundary a closest point lies."""


class FeatureSet(frozenset[str]):
    """A frozen set of names that iterates, and prints, in the model's order."""

    _order: tuple[str, ...]

    def __new__(cls, names: Iterable[str] = (), **details: Any) -> Self:
        order = tuple(names)
        made = super().__new__(cls, order)
        vars(made).update(details, _order=order)
        return made

    def __iter__(self) -> Iterator[str]:
        return iter(self._order)

    def __repr__(self) -> str:
        return "{" + ", ".join(map(repr, self)) + "}"


class Relevancy(FeatureSet):
    """The features proved relevant when a query was cut short, and how the others stand."""

    irrelevant: FeatureSet
    undecided: FeatureSet


class Explanation(FeatureSet, Displayed):
    """Only a partial result can lack `minimal`, or carry a `lower_bound` on the least cost."""

    instance: Mapping[str, Value]
    similar: Similarity
    minimal: bool = True
    lower_bound: Fraction | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({super().__repr__()})"


class Runs(NamedTuple):
    """A domain's numbers within some bounds, which are infinite where the domain ends."""

    bounds: list[tuple[Value, Value]]
    missing: bool

    @staticmethod
    def of(region: Domain, domain: Domain) -> Runs | None:
        """Unless the region reads as well as a set."""
        if not (isinstance(region, Finite) and isinstance(domain, Finite)):
            return None
        if len(region.values) <= _LONGEST_SET or not domain.ordered:
            return None
        first, last = domain.ascending[0], domain.ascending[-1]
        runs = list(islice(domain.runs(region), len(region.values) // _VALUES_PER_RUN))
        if not runs or runs[-1][1] != region.ascending[-1]:
            return None
        bounds = [
            (-math.inf if first == low < high else low, math.inf if low < high == last else high)
            for low, high in runs
        ]
        return Runs(bounds, len(region.ascending) < len(region.values))


class AXp(Explanation):
    """Fixing these features forces the prediction. After `Problem.widen`, so do their `regions`.

    `runs` has a shorter form of those regions that list many neighbouring numbers.
    """

    regions: Mapping[str, Domain] | None = None
    runs: Mapping[str, Runs] = {}

    def conditions(self) -> list[str]:
        if self.regions is None:
            return [_equation(name, self.instance[name]) for name in self]
        return [_membership(name, self.runs.get(name) or self.regions[name]) for name in self]

    def __str__(self) -> str:
        outcome = show(self.similar.prediction)
        if self.similar.delta:
            outcome += f" ± {show(self.similar.delta)}"
        return printable(f"IF {' AND '.join(self.conditions()) or 'anything'} THEN {outcome}")


class CXp(Explanation):
    """Changing these features can change the prediction: at `witness` the output is `outcome`."""

    witness: dict[str, Value]
    outcome: Value

    def __str__(self) -> str:
        changes = [
            f"{name} from {brief(self.instance[name])} to {brief(self.witness[name])}"
            for name in self
        ]
        before, after = brief(self.similar.prediction), brief(self.outcome)
        return printable(f"CHANGE {' AND '.join(changes)} TO GET {after} instead of {before}")


@dataclass(frozen=True)
class Adversarial:
    """The least `distance`. `point` lies at it, or at most `tolerance` farther."""

    point: dict[str, Value]
    distance: Fraction | float
    norm: float
    outcome: Value
    tolerance: Fraction | float = 0

    @property
    def attained(self) -> bool:
        return not self.tolerance


def brief(value: Value) -> str:
    """A fraction that is too long to read becomes a decimal, marked if that rounds it."""
    text = show(value)
    if not isinstance(value, Fraction) or value.denominator == 1 or len(text) <= LONGEST_FRACTION:
        return text
    rounded = _ROUNDING.normalize(_ROUNDING.divide(value.numerator, value.denominator))
    return f"{rounded:g}" if rounded == value else f"about {rounded:g}"


def _equation(name: str, value: Value) -> str:
    return f"{name} is missing" if value != value else f"{name} = {show(value)}"


def _membership(name: str, region: Domain | Runs) -> str:
    if isinstance(region, Finite):
        if len(region.values) == 1:
            return _equation(name, region.values[0])
        return f"{name} in {{{', '.join(map(show, region.values))}}}"
    missing = isinstance(region, Floats | Runs) and region.missing
    bounds = region.bounds if isinstance(region, Runs) else [(region.low, region.high)]
    parts = [_between(name, low, high) for low, high in bounds if low <= high]
    if not parts:
        return f"{name} is missing"
    parts += ["missing"] * missing
    return f"({' or '.join(parts)})" if len(parts) > 1 else parts[0]


def _between(name: str, low: Value, high: Value) -> str:
    if low == high:
        return _equation(name, low)
    if low == -math.inf:
        return f"{name} is not missing" if high == math.inf else f"{name} <= {show(high)}"
    return f"{show(low)} <= {name}" + (f" <= {show(high)}" if high < math.inf else "")
