"""Random Boolean functions of x1 to xn, one way to draw them for each kind."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fxshap.errors import InputError, LimitError, listed
from fxshap.experiments.runs import whole
from fxshap.models.base import Model
from fxshap.models.circuit import Circuit
from fxshap.models.gates import FALSE, TRUE, Gates
from fxshap.models.table import Table, check_table_size
from fxshap.readers.clauses import cnf, dnf
from fxshap.space import Space, numbered
from fxshap.values import is_number

MAX_LITERALS = 1 << 20
MAX_DEPTH = 16
MAX_WEIGHT = 1 << 32

Random = np.random.Generator


def _table(random: Random, n: int, density: float) -> Model:
    return Table(Space.boolean(numbered(n)), random.random((2,) * n) < density, (0, 1))


def _groups(random: Random, n: int, k: int, ratio: float, signs: list[int]) -> list[list[int]]:
    """`ratio * n` sets of k literals, on distinct features."""
    count = max(1, round(ratio * n))
    features = np.array([random.choice(n, k, replace=False) + 1 for _ in range(count)])
    return (features * random.choice(signs, features.shape)).tolist()


def _cnf(random: Random, n: int, k: int, ratio: float) -> Model:
    return cnf(_groups(random, n, k, ratio, [1, -1]), n)


def _dnf(random: Random, n: int, k: int, ratio: float) -> Model:
    return dnf(_groups(random, n, k, ratio, [1, -1]), n)


def _monotone(random: Random, n: int, k: int, ratio: float) -> Model:
    return dnf(_groups(random, n, k, ratio, [1]), n)


def _threshold(random: Random, n: int, weight: int) -> Model:
    """The true literals, one for each feature, hold more than half of the weight."""
    space, gates = Space.boolean(numbered(n)), Gates()
    weights, signs = random.integers(weight, size=n) + 1, random.choice([1, -1], n).tolist()
    literals = [sign * gates.variable(name) for sign, name in zip(signs, space.names, strict=True)]
    return Circuit(
        space, gates, gates.at_least(int(weights.sum()) // 2 + 1, weights.tolist(), literals)
    )


def _tree(random: Random, n: int, depth: int) -> Model:
    """A full tree that tests no feature twice on a path, with a coin toss at each leaf."""
    space, gates = Space.boolean(numbered(n)), Gates()

    def grown(path: tuple[int, ...]) -> int:
        if len(path) == min(depth, n):
            return TRUE if random.random() < 1 / 2 else FALSE
        while (position := int(random.integers(n))) in path:
            pass
        below = (*path, position)
        return gates.ite(gates.variable(space.names[position]), grown(below), grown(below))

    return Circuit(space, gates, grown(()))


class Kind(NamedTuple):
    draw: Callable[..., Model]
    defaults: dict[str, Any]


KINDS = {
    "table": Kind(_table, {"density": 0.5}),
    "cnf": Kind(_cnf, {"k": 3, "ratio": 1.0}),
    "dnf": Kind(_dnf, {"k": 3, "ratio": 1.0}),
    "monotone": Kind(_monotone, {"k": 3, "ratio": 1.0}),
    "threshold": Kind(_threshold, {"weight": 10}),
    "tree": Kind(_tree, {"depth": 6}),
}


def checked_shape(kind: str, sizes: list[int], given: Mapping[str, Any]) -> dict[str, Any]:
    """The kind's parameters, with its defaults for those that are not given."""
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"the kind must be one of {listed(KINDS)}, not {kind!r}")
    defaults = KINDS[kind].defaults
    if unknown := [name for name in given if name not in defaults]:
        raise InputError(f"the kind {kind!r} takes {listed(defaults)}, not {listed(unknown)}")
    shape = defaults | dict(given)
    for name, value in shape.items():
        if isinstance(defaults[name], int):
            shape[name] = whole(name, value, 1)
        elif is_number(value) and value > 0 and (name != "density" or value < 1):
            shape[name] = float(value)
        else:
            allowed = "between 0 and 1" if name == "density" else "above 0"
            raise InputError(f"{name} must be a number {allowed}, not {value!r}")
    space = Space.boolean(numbered(max(sizes)))
    if kind == "table":
        check_table_size(space)
    if shape.get("k", 0) > min(sizes):
        raise InputError(f"k is {shape['k']}, so n must be at least that, not {min(sizes)}")
    for what, size, most in (
        ("k * ratio * n", shape.get("k", 0) * shape.get("ratio", 0) * len(space), MAX_LITERALS),
        ("depth", shape.get("depth", 0), MAX_DEPTH),
        ("weight", shape.get("weight", 0), MAX_WEIGHT),
    ):
        if size > most:
            raise LimitError(f"{what} is past the limit of {most:,}; ask for less")
    return shape
