"""The depth-first search for a set of changes that flips the output only with one pivot feature.

Two walkers follow it. The `rival` climbs as high as it can with the changes but without the pivot:
a node ends if it gets to the goal, and a feature that would take it there is kept. The `guess` is a
point of the node with no further change, and the conditions that it misses choose the next split.
"""

from typing import NamedTuple

import numpy as np

from fxshap.jit import borrowing, inlined, kernel
from fxshap.oracles.ensemble.pivots.conditions import Conditions
from fxshap.oracles.ensemble.pivots.propagation import (
    Losses,
    Node,
    find_losses,
    is_changed,
    is_undecided,
    keep,
    node_of,
    propagate,
    settle,
)
from fxshap.oracles.ensemble.pivots.walker import Walker, move

_VALUE_SPLIT = 0.1  # the weight of a split within a changed feature


class Aim(NamedTuple):
    """A sum of `need` may change the output, and one of `sure` does."""

    pivot: int
    need: int
    sure: int
    cxps: np.ndarray  # see `propagate`
    failures: np.ndarray  # per condition


@inlined
def rise_at(net: Conditions, walker: Walker, feature: int, slot: int) -> int:
    return walker.rise[walker.offsets[net.features[feature, 0]] + net.slots[slot]]


@inlined
def _best_slot(net: Conditions, walker: Walker, feature: int, among: np.ndarray) -> int:
    best = -1
    for slot in range(net.features[feature, 1], net.features[feature + 1, 1]):
        if among[slot] and (
            best < 0 or rise_at(net, walker, feature, slot) > rise_at(net, walker, feature, best)
        ):
            best = slot
    return best


@inlined
def _top(net: Conditions, walker: Walker, feature: int) -> int:
    """The highest sum that moving this one feature gives."""
    return walker.rise[-1] + rise_at(
        net, walker, feature, _best_slot(net, walker, feature, net.safe)
    )


@borrowing
def _climb(net: Conditions, node: Node, rival: Walker, pivot: int) -> None:
    for feature in range(len(net.home)):
        if feature == pivot or not is_changed(net, node, feature):
            move(rival, net.features[feature, 0], net.slots[net.home[feature]])
    before = rival.rise[-1] - 1
    while rival.rise[-1] > before:
        before = rival.rise[-1]
        for feature in range(len(net.home)):
            if feature != pivot and is_changed(net, node, feature):
                slot = _best_slot(net, rival, feature, net.safe)
                if rise_at(net, rival, feature, slot) > 0:
                    move(rival, net.features[feature, 0], net.slots[slot])


@borrowing
def _narrow(
    net: Conditions,
    node: Node,
    aim: Aim,
    most: int,
    rival: Walker,
    losses: Losses,
) -> tuple[bool, bool]:
    """Whether a witness may be left, and whether the limit on changes ruled out any."""
    is_cut = False
    while propagate(net, node, aim.cxps, losses, aim.failures):
        room, is_done = most, True
        for feature in range(len(net.home)):
            room -= is_changed(net, node, feature)
        if room < 0:
            return False, True
        _climb(net, node, rival, aim.pivot)
        if rival.rise[-1] >= aim.sure:
            break
        for feature in range(len(net.home)):
            if is_undecided(net, node, feature) and (
                not room or _top(net, rival, feature) >= aim.sure
            ):
                is_cut, is_done = is_cut or not room, False
                keep(net, node, feature)
        if is_done:
            return True, is_cut
    return False, is_cut


@borrowing
def _choose(
    net: Conditions, node: Node, aim: Aim, guess: Walker, losses: Losses, scratch: np.ndarray
) -> int:
    """The feature whose guessed slot costs the missed conditions most, or -1 if none is missed."""
    count = len(net.home)
    slots, scores = scratch[0], scratch[1]
    for feature in range(count):
        slot = net.home[feature]
        if not node.open[slot]:
            slot = _best_slot(net, guess, feature, node.open)
        move(guess, net.features[feature, 0], net.slots[slot])
        slots[feature], scores[feature] = slot, 0
    chosen = -1
    for condition in range(count + 1):
        if condition == count:
            missing = (aim.need - guess.rise[-1]) * (chosen < 0)
        else:
            missing = 1 + rise_at(net, guess, condition, net.home[condition])
            missing *= is_changed(net, node, condition)
        if missing <= 0:
            continue
        weight = (aim.failures[condition] + 1) * (
            missing / (missing + node.slack[condition]) ** 2.0
        )
        for number in range(find_losses(net, node, condition, 1, losses)):
            feature = losses.features[number]
            share = _VALUE_SPLIT if is_changed(net, node, feature) else 1
            scores[feature] += weight * share * losses.at[int(slots[feature])]
            if scores[feature] > (scores[chosen] if chosen >= 0 else 0):
                chosen = feature
    return chosen


@borrowing
def split(net: Conditions, first: Node, second: Node, feature: int) -> None:
    """Changed and kept or, for a feature that is changed, the halves of its slots."""
    is_new, seen = not is_changed(net, first, feature), 0
    for slot in range(net.features[feature, 1], net.features[feature + 1, 1]):
        seen += first.open[slot]
        is_first = slot != net.home[feature] if is_new else 2 * seen <= first.choices[feature]
        (second if is_first else first).open[slot] = 0
    settle(net, first, feature)
    settle(net, second, feature)


@kernel
def explore(
    net: Conditions,
    start: np.ndarray,
    aim: Aim,
    most: int,
    rival: Walker,
    guess: Walker,
    steps: int,
) -> tuple[list[np.ndarray], np.ndarray, int, bool]:
    """Search below a node until some changes look promising, or the steps run out.

    Returns the nodes left, those changes as flags, the steps left, and see `_narrow`.
    """
    count = len(net.home)
    losses = Losses(np.empty(count, np.int64), np.zeros(count, np.bool_), net.safe.copy())
    stack, scratch, changes = [start], np.empty((2, count)), np.zeros(count, np.bool_)
    any_cut = False
    while stack and steps > 0 and not changes[aim.pivot]:
        steps -= 1
        memory = stack.pop()
        node = node_of(net, memory)
        is_alive, is_cut = _narrow(net, node, aim, most, rival, losses)
        any_cut |= is_cut
        if not is_alive:
            continue
        chosen = _choose(net, node, aim, guess, losses, scratch)
        if chosen < 0 or _top(net, rival, aim.pivot) >= aim.need:
            for feature in range(count):
                changes[feature] = is_changed(net, node, feature)
                if chosen < 0 and is_undecided(net, node, feature):
                    chosen = feature
        if chosen >= 0:
            other = memory.copy()
            split(net, node, node_of(net, other), chosen)
            stack.append(other)
            stack.append(memory)
    return stack, changes, steps, any_cut
