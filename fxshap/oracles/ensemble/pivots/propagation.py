"""Closing the slots where some condition cannot be met.

A feature is *changed* once its home slot is closed, and *kept* once no other is open. A condition's
bound is the sum of its terms' best live options.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fxshap.jit import borrowing, inlined, kernel
from fxshap.oracles.ensemble.pivots.conditions import (
    FIRST_MASK,
    FIRST_SEGMENT,
    OWNER,
    TERM,
    Conditions,
)


class Node(NamedTuple):
    """One node of the search: views of a single int64 array, so that copying it is one step."""

    slack: np.ndarray  # per condition: its bound less its need
    stale: np.ndarray  # per condition: whether it changed since it was last looked at
    choices: np.ndarray  # per feature: how many of its slots are open
    open: np.ndarray  # per slot
    live: np.ndarray  # per word: the options that the open slots allow


class Losses(NamedTuple):
    """For the first few `features`, how far one condition's bound falls `at` each slot."""

    features: np.ndarray
    listed: np.ndarray  # per feature
    at: np.ndarray


@kernel
def node_of(net: Conditions, memory: np.ndarray) -> Node:
    a = len(net.slack)
    b = 3 * a - 1
    c = b + len(net.slots)
    return Node(memory[:a], memory[a : 2 * a], memory[2 * a : b], memory[b:c], memory[c:])


@kernel
def root_of(net: Conditions) -> np.ndarray:
    memory = np.ones(3 * len(net.slack) - 1 + len(net.slots) + net.words[-1], np.int64)
    node = node_of(net, memory)
    node.live.fill(-1)
    node.choices.fill(2)
    for condition in range(len(net.slack)):
        node.slack[condition] = net.slack[condition]
    for feature in range(len(net.home)):
        settle(net, node, feature)
    return memory


@inlined
def is_changed(net: Conditions, node: Node, feature: int) -> bool:
    return not node.open[net.home[feature]]


@inlined
def is_undecided(net: Conditions, node: Node, feature: int) -> bool:
    return node.open[net.home[feature]] != 0 and node.choices[feature] > 1


@inlined
def _best(live: np.ndarray, word: int) -> int:
    """The first live bit from a term's first word. Its least option has no tests, and so lives."""
    while not live[word]:
        word += 1
    return 64 * word + trailing_zeros(live[word])


@borrowing
def settle(net: Conditions, node: Node, feature: int) -> None:
    """Follow up on the closing of some of a feature's slots."""
    links, segments, live, home = net.links, net.segments, node.live, net.home
    node.choices[feature], node.stale[feature] = 0, 1
    for slot in range(net.features[feature, 1], net.features[feature + 1, 1]):
        node.choices[feature] += node.open[slot]
    for link in range(net.features[feature, 2], net.features[feature + 1, 2]):
        term = links[link, TERM]
        condition, first = net.owners[term], net.words[term]
        if condition < len(home) and node.choices[condition] == node.open[home[condition]]:
            continue  # a kept feature needs no gain
        excluded = home[feature] if condition == feature else -1
        before, size = _best(live, first), net.words[term + 1] - first
        for word in range(before >> 6, first + size):
            at, accepted = links[link, FIRST_MASK] + word - first, 0
            for segment in range(links[link, FIRST_SEGMENT], links[link + 1, FIRST_SEGMENT]):
                for slot in range(segments[segment, 0], segments[segment, 1]):
                    if node.open[slot] and slot != excluded:
                        accepted |= net.masks[at]
                        break
                at += size
            node.stale[condition] |= live[word] & ~accepted != 0
            live[word] &= accepted
        node.slack[condition] -= net.worth[before] - net.worth[_best(live, first)]


@borrowing
def keep(net: Conditions, node: Node, feature: int) -> None:
    for slot in range(net.features[feature, 1], net.features[feature + 1, 1]):
        node.open[slot] = slot == net.home[feature]
    settle(net, node, feature)


@borrowing
def find_losses(net: Conditions, node: Node, condition: int, tie: int, losses: Losses) -> int:
    """Returns how many features it listed. Giving up a best option costs an extra `tie`."""
    links, live, count = net.links, node.live, 0
    for term in range(net.terms[condition], net.terms[condition + 1]):
        first = net.words[term]
        best, size = _best(live, first), net.words[term + 1] - first
        for test in range(net.tested[best], net.tested[best + 1]):
            link = net.tests[test]
            feature, at = links[link, OWNER], links[link, FIRST_MASK] - first
            if node.choices[feature] < 2:
                continue
            if not losses.listed[feature]:
                losses.listed[feature], losses.features[count] = True, feature
                count += 1
                for slot in range(net.features[feature, 1], net.features[feature + 1, 1]):
                    losses.at[slot] = 0
            for segment in range(links[link, FIRST_SEGMENT], links[link + 1, FIRST_SEGMENT]):
                word = best >> 6
                while not live[word] & net.masks[at + word]:
                    word += 1
                second = 64 * word + trailing_zeros(live[word] & net.masks[at + word])
                if second != best:
                    for slot in range(net.segments[segment, 0], net.segments[segment, 1]):
                        losses.at[slot] += net.worth[best] - net.worth[second] + tie
                at += size
    for number in range(count):
        losses.listed[losses.features[number]] = False
    return count


@borrowing
def _avoid(net: Conditions, node: Node, cxps: np.ndarray) -> bool:
    """No known CXp may change as a whole. Each is a run of features in `cxps`, ended by -1."""
    unchanged = last = 0
    for feature in cxps:
        if feature >= 0:
            last = feature if node.open[net.home[feature]] else last
            unchanged += node.open[net.home[feature]]
            continue
        if not unchanged:
            return False
        if unchanged == 1 and node.choices[last] > 1:
            keep(net, node, last)
        unchanged = 0
    return True


@borrowing
def propagate(
    net: Conditions, node: Node, cxps: np.ndarray, losses: Losses, failures: np.ndarray
) -> bool:
    """Returns whether a witness may be left, and otherwise counts the condition that failed."""
    busy = True
    while busy:
        busy = False
        for condition in range(len(net.slack)):
            if not node.stale[condition]:
                continue
            busy, node.stale[condition], slack = True, 0, node.slack[condition]
            if condition < len(net.home) and not is_changed(net, node, condition):
                if slack < 0 and node.choices[condition] > 1:
                    keep(net, node, condition)
                continue
            failures[condition] += 1
            if slack < 0:
                return False
            for number in range(find_losses(net, node, condition, 0, losses)):
                feature, left = losses.features[number], 0
                for slot in range(net.features[feature, 1], net.features[feature + 1, 1]):
                    node.open[slot] &= losses.at[slot] <= slack
                    left += node.open[slot]
                if not left:
                    return False
                if left < node.choices[feature]:
                    settle(net, node, feature)
            failures[condition] -= 1
        if busy and not _avoid(net, node, cxps):
            return False
    return True
