"""The paper's definitions, computed by trying everything. Nothing here uses fxshap's engines."""

import itertools
import math
from fractions import Fraction
from functools import cache, cached_property


def subsets(names):
    names = list(names)
    sizes = range(len(names) + 1)
    return [frozenset(chosen) for size in sizes for chosen in itertools.combinations(names, size)]


def same(first, second):
    return first == second or (first != first and second != second)


def shapley(names, value):
    """Shapley values of the game `value(frozenset of names)`."""
    value, n = cache(value), len(names)
    return {
        name: sum(
            Fraction(math.factorial(len(s)) * math.factorial(n - len(s) - 1), math.factorial(n))
            * (value(s | {name}) - value(s))
            for s in subsets(set(names) - {name})
        )
        for name in names
    }


def issues(scores, relevant):
    """The names of the issues that occur, straight from Table 4."""
    irrelevant = [name for name in scores if name not in relevant]
    pairs = [(scores[i], scores[r]) for i in irrelevant for r in relevant]
    holds = {
        "I1": any(scores[i] != 0 for i in irrelevant),
        "I2": any(abs(i) > abs(r) for i, r in pairs),
        "I3": any(scores[r] == 0 for r in relevant),
        "I4": any(i != 0 and r == 0 for i, r in pairs),
        "I5": any(
            scores[i] != 0 and all(abs(scores[j]) < abs(scores[i]) for j in scores if j != i)
            for i in irrelevant
        ),
        "I6": any(i * r > 0 for i, r in pairs),
    }
    return {issue for issue, occurs in holds.items() if occurs}


class Brute:
    """`f` takes a tuple of values; `domains` maps names to lists that hold the instance's values.

    `allowed` rules points out of the logical queries, and `payoff` turns an output into a number.
    """

    def __init__(self, f, domains, instance, delta=0, allowed=None, payoff=Fraction):
        self.f, self.domains, self.instance = cache(f), domains, tuple(instance)
        self.names, self.delta, self.payoff = list(domains), delta, payoff
        self.allowed = allowed or (lambda point: True)
        self.prediction = self.f(self.instance)

    def similar(self, output):
        return (
            abs(output - self.prediction) <= self.delta if self.delta else output == self.prediction
        )

    def changed(self, point):
        pairs = zip(self.names, point, self.instance, strict=True)
        return frozenset(name for name, new, old in pairs if not same(new, old))

    @cached_property
    def adversarial_points(self):
        points = itertools.product(*self.domains.values())
        return [
            point for point in points if self.allowed(point) and not self.similar(self.f(point))
        ]

    @cached_property
    def _changes(self):
        return set(map(self.changed, self.adversarial_points))

    def is_weak_axp(self, fixed):
        return all(change & set(fixed) for change in self._changes)

    def is_weak_cxp(self, free):
        return any(change <= set(free) for change in self._changes)

    def _minimal(self, holds):
        weak = set(filter(holds, subsets(self.names)))
        return {s for s in weak if not any(s - {name} in weak for name in s)}

    @cached_property
    def axps(self):
        return self._minimal(self.is_weak_axp)

    @cached_property
    def cxps(self):
        return self._minimal(self.is_weak_cxp)

    @property
    def relevant(self):
        return frozenset().union(*self.axps)

    @property
    def necessary(self):
        return frozenset.intersection(*self.axps)

    def expected(self, fixed, marginals=None, background=None):
        """Uniform, or under `marginals` ({name: {value: probability}}), or over `background`."""
        if background is not None:
            hybrids = [
                tuple(
                    v if n in fixed else b
                    for n, v, b in zip(self.names, self.instance, row, strict=True)
                )
                for row in background
            ]
            return sum(self.payoff(self.f(point)) for point in hybrids) / len(hybrids)
        axes = []
        for (name, values), own in zip(self.domains.items(), self.instance, strict=True):
            free = (marginals or {}).get(name) or dict.fromkeys(values, Fraction(1, len(values)))
            axes.append([(own, 1)] if name in fixed else list(free.items()))
        return sum(
            math.prod(p for _, p in choice) * self.payoff(self.f(tuple(v for v, _ in choice)))
            for choice in itertools.product(*axes)
        )

    def shap(self, **distribution):
        return shapley(self.names, lambda fixed: self.expected(fixed, **distribution))

    def nu_shap(self):
        return shapley(self.names, lambda fixed: int(self.is_weak_axp(fixed)))

    def ffa(self):
        return {n: Fraction(sum(n in axp for axp in self.axps), len(self.axps)) for n in self.names}
