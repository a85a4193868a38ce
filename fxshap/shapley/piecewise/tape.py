"""Expected values as polynomials in t, the chance that a feature is fixed, with a record of how.

By Owen's formula, a feature's Shapley value is the integral over t of the derivative along that
feature's own probability. One pass back over the record gives them all: each node gets the moments
over t of the result's derivative along that node. A node costs as much as it has features.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gmpy2 import mpq

from fxshap import deadline

ZERO, ONE = mpq(0), mpq(1)


class Node:
    """`series` holds the coefficients of 1, t, t^2 and so on; `back` hands moments to inputs."""

    __slots__ = ("back", "moments", "series")

    def __init__(self, series: list[Any], back: Callable[[list[Any]], None]) -> None:
        self.series, self.back = series, back
        self.moments: list[Any] | None = None


Amount = Any
"""A `Node`, or a rational where no feature matters."""


def dot(first: Iterable[Any], second: Iterable[Any]) -> Any:
    return sum([a * b for a, b in zip(first, second, strict=False)], ZERO)


def _series(amount: Amount) -> list[Any]:
    return amount.series if isinstance(amount, Node) else [amount]


def _receive(amount: Amount, moments: Sequence[Any], factor: Any = ONE) -> None:
    if isinstance(amount, Node):
        own = amount.moments or [ZERO] * len(amount.series)
        amount.moments = [a + factor * b for a, b in zip(own, moments, strict=False)]


class Tape:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.shares: dict[str, Any] = defaultdict(mpq)

    def node(self, series: list[Any], back: Callable[[list[Any]], None]) -> Node:
        self.nodes.append(Node(series, back))
        return self.nodes[-1]

    def sum(self, terms: Iterable[tuple[Any, Amount]]) -> Amount:
        """Of amounts, each times a rational."""
        series, parts = [ZERO], []
        for factor, amount in terms:
            if not isinstance(amount, Node):
                series[0] += factor * amount
            elif factor:
                parts.append((factor, amount))
        if not parts:
            return series[0]
        if len(parts) == 1 and parts[0][0] == 1 and not series[0]:
            return parts[0][1]
        series += [ZERO] * (max([len(node.series) for _, node in parts]) - 1)
        for factor, node in parts:
            for power, coefficient in enumerate(node.series):
                series[power] += factor * coefficient

        def back(moments: list[Any]) -> None:
            for factor, node in parts:
                _receive(node, moments, factor)

        return self.node(series, back)

    def product(self, first: Amount, second: Amount) -> Amount:
        """Of amounts that share no feature."""
        if not isinstance(first, Node):
            return self.sum([(first, second)])
        if not isinstance(second, Node):
            return self.sum([(second, first)])
        series = [ZERO] * (len(first.series) + len(second.series) - 1)
        for start, a in enumerate(first.series):
            deadline.check()
            for power, b in enumerate(second.series, start):
                series[power] += a * b

        def back(moments: list[Any]) -> None:
            for one, other in (first, second), (second, first):
                size = len(other.series)
                shifted = (moments[k : k + size] for k in range(len(one.series)))
                _receive(one, [dot(some, other.series) for some in shifted])

        return self.node(series, back)

    def either(self, name: str, fixed: Amount, free: Amount) -> Amount:
        """The first amount if the feature is fixed, and the second if it is free."""
        if not isinstance(fixed, Node) and fixed == free:
            return fixed
        gain = self.sum([(1, fixed), (-1, free)])
        series = [ZERO, *_series(gain)]
        for power, coefficient in enumerate(_series(free)):
            series[power] += coefficient

        def back(moments: list[Any]) -> None:
            self.shares[name] += dot(moments, _series(gain))
            _receive(gain, moments[1:])
            _receive(free, moments)

        return self.node(series, back)

    def unwind(self, result: Amount) -> Any:
        """Fill `shares` with the result's Shapley values, and give its value with nothing fixed."""
        _receive(result, [mpq(1, power + 1) for power in range(len(_series(result)))])
        while self.nodes:
            deadline.check()
            node = self.nodes.pop()
            if node.moments:
                node.back(node.moments)
            node.back = _series  # type: ignore[assignment]  # frees a long chain link by link
        return _series(result)[0]
