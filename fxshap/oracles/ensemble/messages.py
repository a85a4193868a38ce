"""Tightening the bound by shifting value between trees: MPLP (Globerson and Jaakkola), by feature.

The sum of each tree's best option is an upper bound, but a loose one, since those options disagree
about the features. So a tree may hand a feature an amount for each of its segments, which its
options then lack. No point's total changes, and so the bound stays valid: it is the sum of each
tree's best remainder, and of the most that each feature has taken at one slot. All in integers.
"""

from typing import NamedTuple

import numpy as np

from fxshap.jit import borrowing, kernel
from fxshap.oracles.ensemble.network import Network

DEAD = -(1 << 61)
BOUND, BRANCHED, RATE = range(3)


class State(NamedTuple):
    """One node of the search: views of a single int64 array, so that copying it is one step."""

    head: np.ndarray  # the BOUND, the feature last BRANCHED on, and the RATE of `prices`
    worth: np.ndarray  # per option: its value less what it handed over, or DEAD
    handed: np.ndarray  # per run: what its option handed to the run's feature
    best: np.ndarray  # per tree: at least the worth of each of its options
    taken: np.ndarray  # per feature: the most it holds at one slot, or DEAD once one slot is left
    belief: np.ndarray  # per slot: how far the bound falls there (so at most 0), or DEAD if closed


class Scratch(NamedTuple):
    """What a sweep works in. `choice` and `stakes` are left for the search to read."""

    marginal: np.ndarray  # per segment: the most that the link's tree is worth there
    highest: np.ndarray  # [k, s]: the best belief among 2**k slots from s, for one feature
    log2: np.ndarray
    choice: np.ndarray  # per feature: its best slot
    stakes: np.ndarray  # per slot: how much the trees' marginals jump just before it


@kernel
def state_of(net: Network, memory: np.ndarray) -> State:
    a = 3 + len(net.values)
    b = a + len(net.runs)
    c = b + len(net.trees)
    d = c + len(net.features)
    return State(memory[:3], memory[3:a], memory[a:b], memory[b:c], memory[c:d], memory[d:])


@borrowing
def sweep(
    net: Network, state: State, scratch: Scratch, charges: np.ndarray, home: np.ndarray, need: int
) -> int:
    """Update each feature once, and return the bound. What cannot reach `need` is closed.

    A slot costs its `charges`. Among equal slots a feature chooses the one nearest its `home`.
    """
    _, trees, features, _, links, segments, runs = net
    head, worth, handed, best, taken, belief = state
    marginal, highest, log2, choice, stakes = scratch
    count, bound = len(features) - 1, head[BOUND]
    for turn in range(count):
        feature = (head[BRANCHED] + turn) % count
        if taken[feature] == DEAD:
            continue
        first, width = features[feature, 1], features[feature + 1, 1] - features[feature, 1]
        first_link, end_link = features[feature, 2], features[feature + 1, 2]

        # Each tree takes back what it handed over, and reports its best for each segment.
        rest = bound - taken[feature]
        for slot in range(width):
            highest[0, slot] = stakes[first + slot] = 0
        for link in range(first_link, end_link):
            tree = links[link, 0]
            rest -= best[tree]
            hopeless = others = best[tree] - (bound - need) - 1
            for segment in range(links[link, 1], links[link + 1, 1]):
                marginal[segment] = hopeless
            previous, value = -1, DEAD
            for run in range(links[link, 2], links[link + 1, 2]):
                option = runs[run, 0]
                if option != previous:
                    value = worth[option] + handed[run] if worth[option] > hopeless else DEAD
                    previous, worth[option] = option, DEAD
                handed[run] = value  # for now, the option's worth without this link
                if value != DEAD:
                    for segment in range(runs[run, 1], runs[run, 2] + 1):
                        marginal[segment] = max(marginal[segment], value)
            for option in range(trees[tree], trees[tree + 1]):
                others = max(others, worth[option])
            before = 0
            for segment in range(links[link, 1], links[link + 1, 1]):
                marginal[segment] = value = max(marginal[segment], others)
                highest[0, segments[segment, 0]] += value - before
                stakes[first + segments[segment, 0]] += abs(value - before)
                before = value

        # The reports add up to a bound for each slot.
        total, top, alive = 0, DEAD, 0
        for slot in range(width):
            total += highest[0, slot]
            value = total - charges[first + slot]
            if belief[first + slot] == DEAD or rest + value < need:
                value = DEAD
            elif value > top or (value == top and slot <= home[feature]):
                top, choice[feature] = value, slot
            highest[0, slot] = value
            alive += value != DEAD
        if not alive:
            return DEAD
        bound = rest + top
        for slot in range(width):
            belief[first + slot] = DEAD if highest[0, slot] == DEAD else highest[0, slot] - top
        for level in range(1, log2[width] + 1):
            half = 1 << (level - 1)
            for slot in range(width - 2 * half + 1):
                highest[level, slot] = max(
                    highest[level - 1, slot], highest[level - 1, slot + half]
                )

        # Each tree hands over its report, and an equal share (rounded down) of the bound's fall.
        share, held = (1 - 1e-12) / (end_link - first_link), top
        for link in range(first_link, end_link):
            least = -DEAD
            for segment in range(links[link, 1], links[link + 1, 1]):
                low, end = segments[segment, 0], segments[segment, 1] + 1
                level = log2[end - low]
                value = max(highest[level, low], highest[level, end - (1 << level)])
                marginal[segment] += np.int64((top - value) * share)
                marginal[segment] = -DEAD if value == DEAD else marginal[segment]
                least = min(least, marginal[segment])
            best[links[link, 0]] = least
            held -= least
            for run in range(links[link, 2], links[link + 1, 2]):
                if handed[run] != DEAD:
                    value = -DEAD
                    for segment in range(runs[run, 1], runs[run, 2] + 1):
                        value = min(value, marginal[segment])
                    if value != -DEAD:
                        worth[runs[run, 0]] = max(worth[runs[run, 0]], handed[run] - value + least)
            for run in range(links[link, 2], links[link + 1, 2]):
                handed[run] -= worth[runs[run, 0]]
        taken[feature] = held if alive > 1 else DEAD
    head[BOUND] = bound
    return bound
