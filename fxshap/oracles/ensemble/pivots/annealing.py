"""Simulated annealing towards a witness that only just reaches the goal, and needs every change.

It proves nothing, but it finds the large CXps that the depth-first search comes to last. No one
setting suits all models, so each run draws its own.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fxshap.jit import inlined, kernel
from fxshap.models.ensemble_sums import FEATURE
from fxshap.oracles.ensemble.pivots.branching import Aim, rise_at
from fxshap.oracles.ensemble.pivots.conditions import Conditions
from fxshap.oracles.ensemble.pivots.walker import Walker, move

_SHORTEST_RUN, _LONGEST_RUN = 300, 60_000


class Setting(NamedTuple):
    """The temperature, in mean leaves, and the weights of `_energy`."""

    temperature: float
    gap: float
    pivot_rise: float
    idle_pivot: float
    change: float


_CHOICES = (0.03, 0.1, 0.25), (0.01, 0.03, 0.1, 0.3), (2, 6), (3, 10), (0.5, 1, 2)


def anneal(
    net: Conditions,
    walker: Walker,
    aim: Callable[[], Aim],
    is_open: np.ndarray,
    steps: int,
) -> Iterator[np.ndarray | None]:
    """Promising changes as flags, for ever, with a pause after that many steps."""
    random = np.random.default_rng(pivot := aim().pivot)
    leaf = np.abs(walker.worth[walker.nodes[:, FEATURE] < 0]).mean()
    first, end = net.features[pivot : pivot + 2, 1]
    steps_left = steps
    while True:
        setting = Setting(*(float(random.choice(choices)) for choices in _CHOICES))
        setting = setting._replace(temperature=setting.temperature * leaf + 1)
        slots = net.home.copy()
        slots[pivot] = random.choice(first + np.flatnonzero(is_open[first:end]))
        # Each order of magnitude in length gets the same share of the time.
        length = int(_SHORTEST_RUN / random.uniform(_SHORTEST_RUN / _LONGEST_RUN, 1))
        while length:
            draws = random.random((min(length, steps_left), 3))
            length, steps_left = length - len(draws), steps_left - len(draws)
            if wander(net, walker, aim(), setting, is_open, slots, draws):
                length = 0
                yield slots != net.home
            if not steps_left:
                steps_left = steps
                yield None


@inlined
def _energy(
    net: Conditions, walker: Walker, aim: Aim, setting: Setting, slots: np.ndarray
) -> float:
    """In temperatures, or -1 for a witness. It is low if no changed feature has a better slot."""
    surplus = walker.rise[-1] - aim.need
    is_witness, cost, fixed_cost = surplus >= 0, setting.gap * abs(surplus), 0.0
    for feature in range(len(slots)):
        if slots[feature] == net.home[feature]:
            continue
        undone, best = rise_at(net, walker, feature, net.home[feature]), 0
        for slot in range(net.features[feature, 1], net.features[feature + 1, 1]):
            best = max(best, rise_at(net, walker, feature, slot))
        is_witness &= surplus + undone < 0
        cost += best * (setting.pivot_rise if feature == aim.pivot else 1)
        fixed_cost += setting.change + setting.idle_pivot * (feature == aim.pivot and undone >= 0)
    return -1.0 if is_witness else cost / setting.temperature + fixed_cost


@inlined
def _holds_cxp(net: Conditions, slots: np.ndarray, cxps: np.ndarray) -> bool:
    is_held = True
    for feature in cxps:
        if feature < 0 and is_held:
            return True
        is_held = feature < 0 or (is_held and slots[feature] != net.home[feature])
    return False


@kernel
def wander(
    net: Conditions,
    walker: Walker,
    aim: Aim,
    setting: Setting,
    is_open: np.ndarray,
    slots: np.ndarray,
    draws: np.ndarray,
) -> bool:
    """Take a step from `slots` for each row of uniform `draws`, unless they become a witness."""
    for feature in range(len(slots)):
        move(walker, net.features[feature, 0], net.slots[slots[feature]])
    energy = _energy(net, walker, aim, setting, slots)
    for step in range(len(draws)):
        if energy < 0:
            break
        feature = int(draws[step, 0] * len(slots))
        first, end = net.features[feature, 1], net.features[feature + 1, 1]
        old, new = slots[feature], first + int(draws[step, 1] * (end - first - 1))
        new += new >= old
        if new == end or not is_open[new]:
            continue
        if (
            new != net.home[feature]
            and rise_at(net, walker, feature, new) < -3 * setting.temperature
        ):
            continue
        slots[feature] = new
        if old == net.home[feature] and _holds_cxp(net, slots, aim.cxps):
            slots[feature] = old
            continue
        rise, looks_at = walker.rise.copy(), walker.looks_at.copy()
        move(walker, net.features[feature, 0], net.slots[new])
        after = _energy(net, walker, aim, setting, slots)
        if after < 0 or draws[step, 2] < np.exp(energy - after):
            energy = after
            continue
        slots[feature], walker.point[net.features[feature, 0]] = old, net.slots[old]
        for cell in range(len(rise)):
            walker.rise[cell] = rise[cell]
        for tree in range(len(looks_at)):
            walker.looks_at[tree] = looks_at[tree]
    return energy < 0
