"""What the witness of a CXp must meet, as tables of bits.

A witness reaches the goal, and undoing any one change takes it below. So there is a *condition* for
each feature, that its gain (see `difference`) is positive if it changes, and a last one for the
goal. Each is a sum of *terms*: the trees of one `network`, with a bit for each option, best first.
"""

from typing import Any, NamedTuple

import numpy as np

from fxshap.jit import kernel
from fxshap.models.ensemble_sums import FEATURE, LEFT
from fxshap.oracles.ensemble.network import Network, network_of, options_of
from fxshap.oracles.ensemble.reach import bound_rows, live_nodes
from fxshap.oracles.ensemble.scaled import ScaledTrees

_MOST_NODES = 1 << 17  # of a model whose goal is a condition; the bits grow with a tree's square
_NO_NEED = -(1 << 60)
TERM, FIRST_SEGMENT, OWNER, FIRST_MASK = range(4)


class Conditions(NamedTuple):
    """Features and slots are the network's. A table of starts has a row more than it has items."""

    features: np.ndarray  # the model's feature, first slot, first link
    slots: np.ndarray  # the cell that stands for it
    home: np.ndarray  # per feature: the slot of the sample's own cell
    safe: np.ndarray  # per slot: 1 if moving there breaks no constraint
    slack: np.ndarray  # per condition: how far its terms' best options exceed its need
    terms: np.ndarray  # per condition: its first term
    words: np.ndarray  # per term: its first word of 64 options
    owners: np.ndarray  # per term: its condition
    worth: np.ndarray  # per bit
    links: np.ndarray  # its TERM, FIRST_SEGMENT, the feature that is its OWNER, and FIRST_MASK
    segments: np.ndarray  # first slot, end slot
    masks: np.ndarray  # per link, segment and word of the term: the options that accept it
    tested: np.ndarray  # per bit: its first entry in `tests`
    tests: np.ndarray  # the links that an option depends on


def conditions_of(
    plain: ScaledTrees,
    gains: dict[int, ScaledTrees | None],
    linked: list[int],
    goal: np.ndarray,
    own: np.ndarray,
    allowed: np.ndarray,
) -> Conditions:
    """Only the features in `gains` can change. A sum that is too large is taken to be enough.

    A `linked` feature gets a second slot for its own cell, where it counts as changed.
    """
    count, allowed = len(own), allowed.copy()
    for cells in (allowed[plain.offsets[i] : plain.offsets[i + 1]] for i in linked):
        cells |= cells.sum() == 1  # a feature with no choice would not be in the network
    sums = {feature: gain for feature, gain in gains.items() if gain is not None}
    needs = np.zeros(count + 1, np.int64)
    needs[list(sums)], needs[linked] = 1, _NO_NEED
    if len(plain.nodes) <= _MOST_NODES:
        sums[count], needs[count] = plain, goal[2]
    # A clause keeps the own cell in a slot of its own, where no gain does.
    others = [feature for feature in gains if feature not in sums]
    cells = np.diff(plain.offsets)
    trees = _joined(plain, list(sums.values())).with_clauses(
        [[(feature, np.arange(cells[feature]) != own[feature])] for feature in others]
    )
    owners = np.repeat(
        np.array([*sums, *others], int), [len(s.roots) for s in sums.values()] + [1] * len(others)
    )
    order = np.argsort(owners, kind="stable")
    trees = trees._replace(roots=trees.roots[order], outputs=trees.outputs[order])
    fixed = np.packbits([feature not in gains for feature in range(count)], bitorder="little")
    net, most, varies = _network(trees, goal, own, allowed, fixed.tobytes())
    np.subtract.at(needs, owners[order], most)
    conditions = np.append(net.features[:-1, 0], count)
    owners = np.searchsorted(conditions, owners[order][varies])
    return _as_bits(net, own, linked, -needs[conditions], owners)


def _joined(like: ScaledTrees, parts: list[ScaledTrees]) -> ScaledTrees:
    nodes, roots, size = [like.nodes[:0]], [like.roots[:0]], 0
    for part in parts:
        nodes.append(part.nodes.copy())
        nodes[-1][part.nodes[:, FEATURE] >= 0, LEFT] += size
        roots.append(part.roots + size)
        size += len(part.nodes)
    rest: dict[str, Any] = {
        name: np.concatenate([getattr(like, name)[:0], *(getattr(part, name) for part in parts)])
        for name in ("outputs", "values", "bias")
    }
    return like._replace(nodes=np.concatenate(nodes), roots=np.concatenate(roots), **rest)


def _network(
    trees: ScaledTrees, goal: np.ndarray, own: np.ndarray, allowed: np.ndarray, fixed: bytes
) -> tuple[Network, np.ndarray, np.ndarray]:
    """The network, each tree's best value, and which trees are in the network."""
    nodes, roots, sets, offsets, outputs, values, bias = trees[:7]
    used = np.zeros(len(fixed), np.uint8)
    live, starts = live_nodes(nodes, roots, sets, offsets, own, allowed, fixed, used)
    least, most = np.empty((2, len(live)), np.int64)
    bound_rows(live, starts, outputs, values, bias, goal, least, most)
    options = options_of(nodes, live, starts, least, most, len(own))
    net = network_of(nodes, sets, offsets, allowed, own, np.empty(0, np.int64), *options)
    return net, most[starts[:-1]], (least != most)[starts[:-1]]


def _as_bits(
    net: Network, own: np.ndarray, linked: list[int], slack: np.ndarray, owners: np.ndarray
) -> Conditions:
    features, slots = net.features.astype(np.int64), net.slots.astype(np.int64)
    sizes = np.diff(net.trees)
    words = _starts((sizes + 63) // 64)
    term_of = np.repeat(np.arange(len(sizes)), sizes)
    bits = np.empty_like(term_of)
    bits[np.lexsort((-net.values, term_of))] = np.arange(len(bits))
    bits += (64 * words - net.trees)[term_of]
    worth = np.zeros(64 * words[-1], np.int64)
    worth[bits] = net.values

    links, widths = np.zeros((len(net.links), 4), np.int64), np.diff(net.links[:, 1])
    links[:, :OWNER] = net.links[:, :OWNER]
    links[:-1, OWNER] = _items(features[:, 2])
    links[:, FIRST_MASK] = _starts(widths * np.diff(words)[links[:-1, TERM]])
    segments = net.segments + [0, 1] + features[links[:-1, OWNER].repeat(widths), 1, None]

    run_links, run_bits = _items(net.links[:, 2]), bits[net.runs[:, 0]]
    test_bits, tests = np.divmod(np.unique(run_bits * len(links) + run_links), len(links))
    feature_of = features[_items(features[:, 1]), 0]
    is_home, is_linked = slots == own[feature_of], np.isin(feature_of, linked)
    moved = _starts(copies := 1 + (is_home & is_linked))
    features[:, 1] = moved[features[:, 1]]
    return Conditions(
        features,
        slots.repeat(copies),
        moved[:-1][is_home],
        (is_home | ~is_linked).repeat(copies).astype(np.int64),
        slack,
        np.searchsorted(owners, np.arange(len(features) + 1)),
        words,
        owners,
        worth,
        links,
        moved[segments],
        _masks(links, words, net.runs, run_links, run_bits),
        np.searchsorted(test_bits, np.arange(len(worth) + 1)),
        tests,
    )


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(sizes))


def _items(starts: np.ndarray) -> np.ndarray:
    """For each entry, the item whose range holds it."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


@kernel
def _masks(
    links: np.ndarray, words: np.ndarray, runs: np.ndarray, run_links: np.ndarray, bits: np.ndarray
) -> np.ndarray:
    """An option's first run in a link clears its bit there, and each run sets it in its range."""
    masks = np.full(links[-1, FIRST_MASK], -1, np.int64)
    for run in range(len(runs)):
        link, bit = run_links[run], 1 << (bits[run] & 63)
        term = links[link, TERM]
        size = words[term + 1] - words[term]
        first = links[link, FIRST_MASK] + (bits[run] >> 6) - words[term]
        if not run or bits[run] != bits[run - 1] or link != run_links[run - 1]:
            for at in range(first, links[link + 1, FIRST_MASK], size):
                masks[at] &= ~bit
        for segment in range(runs[run, 1], runs[run, 2] + 1):
            masks[first + (segment - links[link, FIRST_SEGMENT]) * size] |= bit
    return masks
