"""The results of logical queries: sets of feature names that print as rules."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from typing import Any, Self

from fxshap.displayed import Displayed
from fxshap.domains import Domain, Finite, Floats
from fxshap.sample import Similarity
from fxshap.values import Value, printable, show

LONGEST_FRACTION = 13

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


class AXp(Explanation):
    """Fixing these features forces the prediction. After `Problem.widen`, so do their `regions`."""

    regions: Mapping[str, Domain] | None = None

    def conditions(self) -> list[str]:
        if self.regions is None:
            return [_equation(name, self.instance[name]) for name in self]
        return [_membership(name, self.regions[name]) for name in self]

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
    """The least `distance`. Where no point attains it, `point` is within `tolerance` of it."""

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


def _membership(name: str, region: Domain) -> str:
    if isinstance(region, Finite):
        if len(region.values) == 1:
            return _equation(name, region.values[0])
        return f"{name} in {{{', '.join(map(show, region.values))}}}"
    missing = isinstance(region, Floats) and region.missing
    if not region.low <= region.high:
        return f"{name} is missing"
    if region.low == region.high:
        text = _equation(name, region.low)
    elif region.low == -math.inf:
        text = (
            f"{name} is not missing"
            if region.high == math.inf
            else f"{name} <= {show(region.high)}"
        )
    else:
        text = f"{show(region.low)} <= {name}"
        text += f" <= {show(region.high)}" if region.high < math.inf else ""
    return f"({text} or missing)" if missing else text
