"""Which distribution the free features follow."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.domains import BOOLEAN, Finite, Floats
from fxshap.errors import InputError, listed
from fxshap.models.base import Model
from fxshap.space import Point, Rows, Space
from fxshap.values import Value, rational

NAMES = ("uniform", "background", "independent", "path", "conditional", "gaussian")
_FROM_DATA = ("background", "independent", "conditional", "gaussian")

# Probabilities typed as floats, such as three times 1/3, may miss 1 by rounding.
_ROUNDING = Fraction(1, 10**9)

Marginal = Mapping[Value, Fraction]


@dataclass(frozen=True, eq=False)
class Distribution:
    """One of `NAMES`, or "custom": the marginals in `given`, and uniform for other features.

    `weights` are the probabilities of the rows of `data`, if they are not all the same.
    `samples` asks for an estimate from that many draws, seeded by `seed`.
    """

    name: str
    space: Space
    data: Rows | None = None
    weights: tuple[Fraction, ...] | None = None
    given: Mapping[int, Marginal] = field(default_factory=dict)
    samples: int | None = None
    seed: int = 0

    @property
    def is_product(self) -> bool:
        """Whether the features are independent, so that `marginals` says everything."""
        return self.name in ("uniform", "independent", "custom")

    @cached_property
    def support(self) -> dict[Point, Fraction]:
        """The distinct rows of the data, with their probabilities."""
        assert self.data is not None
        if self.weights is None:
            return {
                row: Fraction(n, len(self.data))
                for row, n in deadline.checked(Counter(deadline.checked(self.data)).items())
            }
        support: dict[Point, Fraction] = {}
        for row, weight in deadline.checked(zip(self.data, self.weights, strict=True)):
            support[row] = support.get(row, 0) + weight
        return support

    @cached_property
    def marginals(self) -> list[Marginal | None]:
        """Each feature's probabilities; `None` is the uniform density on a bounded range."""
        if self.name == "independent":
            columns: list[dict[Value, Fraction]] = [{} for _ in self.space.names]
            for row, weight in self.support.items():
                deadline.check()
                for column, value in zip(columns, row, strict=True):
                    column[value] = column.get(value, 0) + weight
            return list(columns)
        return list(map(self.marginal, range(len(self.space))))

    def is_even(self, position: int) -> bool:
        """Whether a feature is finite, and its values are equally likely for want of `given`."""
        return isinstance(self.space.domains[position], Finite) and position not in self.given

    def marginal(self, position: int) -> Marginal | None:
        """One of the `marginals`, where they do not come from the data."""
        domain = self.space.domains[position]
        if position in self.given:
            return self.given[position]
        if isinstance(domain, Finite):
            deadline.check()
            return dict.fromkeys(domain.values, Fraction(1, len(domain.values)))
        if isinstance(domain, Floats) and (domain.missing or np.isinf(domain.high - domain.low)):
            why = "can be missing" if domain.missing else "has no bounds"
            raise InputError(
                f"{self.space.names[position]!r} {why}, so it has no uniform distribution: "
                "give `data`, or bound it with `domains`"
            )
        return None


def choose_distribution(
    model: Model, choice: Any, data: Rows | None, weights: Any, samples: int | None, seed: int
) -> Distribution:
    """The user's choice, checked, or the default for this model and data."""
    space, given = model.space, {}
    if choice is None:
        name = "background" if data else "path" if model.kind == "ensemble" else "uniform"
    elif isinstance(choice, Mapping):
        name = "custom"
        given = {space.position(key): _marginal(space, key, item) for key, item in choice.items()}
    elif isinstance(choice, str) and choice.lower() in NAMES:
        name = choice.lower()
    else:
        raise InputError(
            f"distribution must be one of {listed(NAMES)}, or a mapping from feature to "
            f"probabilities; got {choice!r}"
        )
    if name in _FROM_DATA and not data:
        raise InputError(f"the {name} distribution needs `data`")
    if name == "path" and model.kind != "ensemble":
        raise InputError("the path distribution exists only for trained trees")
    return Distribution(name, space, data, _row_weights(weights, data), given, samples, seed)


def _row_weights(weights: Any, data: Rows | None) -> tuple[Fraction, ...] | None:
    if weights is None:
        return None
    if data is None or np.shape(weights) != (len(data),):
        raise InputError("`weights` needs `data`, and one number for each of its rows")
    numbers = [rational(weight, "a weight") for weight in weights]
    total = sum(numbers)
    if min(numbers) < 0 or not total:
        raise InputError("weights must not be negative, nor all zero")
    return tuple(number / total for number in numbers)


def _marginal(space: Space, name: str, item: Any) -> Marginal:
    """From {value: p}, a list in the domain's order, or a Boolean feature's P(1)."""
    position = space.position(name)
    domain, what = space.domains[position], f"a probability of {name!r}"
    if hasattr(item, "items"):
        pairs = [(space.read(position, value), p) for value, p in item.items()]
    elif isinstance(item, Sequence | np.ndarray) and not isinstance(item, str):
        if not isinstance(domain, Finite) or len(item) != len(domain.values):
            raise InputError(f"give {name!r} one probability for each of its values")
        pairs = list(zip(domain.values, item, strict=True))
    elif domain == BOOLEAN:
        pairs = [(0, 1 - rational(item, what)), (1, item)]
    else:
        raise InputError(f"give the probabilities of {name!r} as a mapping from value to number")
    marginal = {value: rational(p, what) for value, p in pairs}
    total = sum(marginal.values(), Fraction(0))
    if abs(total - 1) > _ROUNDING or min(marginal.values()) < 0:
        raise InputError(f"the probabilities of {name!r} must be at least 0 and sum to 1")
    return {value: p / total for value, p in marginal.items() if p}
