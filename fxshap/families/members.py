"""A member of each family for any n: sub-functions that meet the side conditions by design.

The pieces are read-once formulas over separate features, so every feature matters, and the decision
diagrams stay linear in n.
"""

import random
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from fxshap.errors import InputError, listed
from fxshap.explainer import explain
from fxshap.families import propositions
from fxshap.models.circuit import Circuit
from fxshap.models.gates import FALSE, TRUE, Gates
from fxshap.problem import Problem
from fxshap.space import Space, check_width, numbered

_LARGEST_BLOCK = 4


class Recipe(NamedTuple):
    """A constructor, and the sub-functions and point to call it with."""

    constructor: Callable[..., Problem]
    functions: tuple[Circuit, ...]
    point: dict[str, int]


class _Pieces:
    """Formulas over x1 to xm. Without a seed, they are plain conjunctions and disjunctions."""

    def __init__(self, m: int, seed: int | None, value: int) -> None:
        self.gates, self.names = Gates(), numbered(m)
        self.random = None if seed is None else random.Random(seed)
        self.point = {n: self.random.randrange(2) if self.random else value for n in self.names}

    def changed(self, name: str) -> int:
        return self.gates.variable(name) * (-1) ** self.point[name]

    def circuit(self, root: int, names: Sequence[str] | None = None) -> Circuit:
        return Circuit(Space.boolean(names or self.names), self.gates, root)

    def alarm(self, names: Sequence[str]) -> int:
        """A formula that depends on all these features, and is 0 at the point."""
        changes = list(map(self.changed, names))
        if not self.random or not names:
            return self.gates.any_of(changes)
        self.random.shuffle(changes)
        root = _read_once(self.gates, changes, self.random)
        return -root if self.circuit(root).evaluate(tuple(self.point.values())) else root

    def shadowed(self, leader: str) -> tuple[int, int, int]:
        """Disjoint `front` and `behind`, both 0 at the point, and the factor b of `behind`.

        They are r | a & ~b and ~r & a & b & c. Putting the features of b back leads from any point
        of `behind` into `front`, so adding `behind` to `front` makes no new CXp.
        """
        groups: list[list[str]] = [[leader], [n for n in self.names if n != leader], [], []]
        if self.random:
            first, second, *others = self.random.sample(self.names, len(self.names))
            groups = [[first], [second], [], []]
            shares = [self.random.random() for _ in groups]
            for name in others:
                self.random.choices(groups, shares)[0].append(name)
        a, b, c, r = map(self.alarm, groups)
        c = self.random.choice([c, -c]) if self.random and c != FALSE else TRUE
        front = self.gates.any_of([r, self.gates.all_of([a, -b])])
        return front, self.gates.all_of([-r, a, b, c]), b

    def twins(self) -> tuple[Circuit, Circuit]:
        """One function over each half of the features. The point repeats, and makes both 1."""
        half = len(self.names) // 2
        copies = dict(zip(self.names[:half], self.names[half:], strict=True))
        self.point |= {copy: self.point[name] for name, copy in copies.items()}
        first = self.circuit(-self.alarm(list(copies)), list(copies))
        return first, first.compose(copies)


def _read_once(gates: Gates, literals: list[int], draw: random.Random) -> int:
    """Small blocks of any gate, joined by AND and OR. The depth is logarithmic."""
    if len(literals) == 1:
        return literals[0]
    count = draw.randint(2, min(len(literals), _LARGEST_BLOCK))
    shuffled = [literals[start::count] for start in range(count)]
    items = [_read_once(gates, part, draw) * draw.choice([1, -1]) for part in shuffled]
    if len(literals) > _LARGEST_BLOCK or draw.random() < 1 / 2:
        return gates.all_of(items)
    if count == 2:
        return gates.xor(*items)
    if count == 3 and draw.random() < 1 / 2:
        return gates.ite(*items)
    return gates.at_least(2, [1] * count, items)


def _i1(n: int, seed: int | None) -> Recipe:
    pieces = _Pieces(n - 1, seed, 0)
    kappa1, f, _ = map(pieces.circuit, pieces.shadowed("x1"))
    return Recipe(propositions.proposition1, (kappa1, f), pieces.point)


def _i2(n: int, seed: int | None) -> Recipe:
    return (_i4 if seed is not None and seed % 2 and not n % 2 else _i5)(n, seed)


def _i3(n: int, seed: int | None) -> Recipe:
    pieces = _Pieces(n - 1, seed, 1)
    return Recipe(propositions.proposition2, pieces.twins(), pieces.point)


def _i4(n: int, seed: int | None) -> Recipe:
    pieces = _Pieces(n - 2, seed, 1)
    first, second = pieces.twins()
    f = ~first & ~second
    if pieces.random and n > 4:
        cut = pieces.circuit(pieces.alarm(pieces.random.sample(pieces.names, 2)))
        empty = explain(f & cut, pieces.point).is_weak_axp([])
        f &= ~cut if empty else cut
    return Recipe(propositions.proposition3, (first, second, f), pieces.point)


def _i5(n: int, seed: int | None) -> Recipe:
    pieces = _Pieces(n - 1, seed, 1)
    near = pieces.gates.exactly(1, list(map(pieces.changed, pieces.names)))
    return Recipe(propositions.proposition4, (pieces.circuit(near),), pieces.point)


def _i6(n: int, seed: int | None) -> Recipe:
    pieces = _Pieces(n - 2, seed, 1)
    front, g, b = pieces.shadowed(pieces.names[-1])
    kappa, f = (pieces.gates.all_of([-front, -g, side]) for side in (b, -b))
    functions = tuple(map(pieces.circuit, (kappa, f, g)))
    return Recipe(propositions.proposition5, functions, pieces.point)


class Family(NamedTuple):
    """There is a member for n = `least`, `least + step`, and so on."""

    recipe: Callable[[int, int | None], Recipe]
    least: int
    step: int

    def has(self, n: int) -> bool:
        return n >= self.least and (n - self.least) % self.step == 0

    @property
    def sizes(self) -> str:
        parity = "any" if self.step == 1 else "odd" if self.least % 2 else "even"
        return f"{parity} n >= {self.least}"


FAMILIES = {
    "I1": Family(_i1, 3, 1),
    "I2": Family(_i2, 4, 1),
    "I3": Family(_i3, 3, 2),
    "I4": Family(_i4, 4, 2),
    "I5": Family(_i5, 4, 1),
    "I6": Family(_i6, 4, 1),
}


def recipe(issue: str, n: int, seed: int | None = None) -> Recipe:
    """What `generate` builds its member from."""
    if not isinstance(issue, str) or issue.upper() not in FAMILIES:
        raise InputError(f"the issue must be one of {listed(FAMILIES)}, not {issue!r}")
    family = FAMILIES[issue.upper()]
    if not isinstance(n, Integral) or not family.has(int(n)):
        raise InputError(f"the {issue.upper()} family has members for {family.sizes}, not {n!r}")
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed must be a whole number that is not negative, not {seed!r}")
    check_width(int(n))
    return family.recipe(int(n), None if seed is None else int(seed))


def generate(issue: str, n: int, seed: int | None = None, **options: Any) -> Problem:
    """A function of x1 to xn, and an instance at which it has the issue.

    It is the family's canonical member, or with a seed a random one. `options` are those of
    `Explainer`. The problem knows only the circuit and the instance.
    """
    constructor, functions, point = recipe(issue, n, seed)
    return constructor(*functions, point, check=False, **options)
