"""The kernels of the background game. A set of background rows is `span` vectors of 512 bits."""

import numpy as np

from fxshap.jit import kernel
from fxshap.shapley.trees.lanes import LANES, bit_counts, load, spread, store, total
from fxshap.shapley.trees.walk import CUT, FEATURE, MISSING, PLACE, PRIOR_PLACE, SET_AT


@kernel
def add_scores(
    steps,
    sets,
    counts,
    starts,
    places,
    targets,
    values,
    table,
    planes,
    weights,
    fits,
    levels,
    cells,
    holds,
    groups,
    spare,
    shares,
    scores,
    step,
    budget,
):
    span, rows = planes.shape[1], len(cells)
    while step < len(steps) and budget > 0:
        own, prior = steps[step, PLACE], steps[step, PRIOR_PLACE]
        left, feature = (own | 1) + 1, steps[step, FEATURE]
        cut, missing, set_at = steps[step, CUT], steps[step, MISSING], steps[step, SET_AT]
        bits = planes.shape[2] - 1
        for part in range(span):
            at = (feature * span + part) * (bits + 1)
            if set_at < 0:
                chosen = _below(planes, at, bits, cut + 1) | load(planes, at + bits) & ~(
                    missing >> 31
                )
            else:
                chosen = spread(-np.int64(sets[set_at + counts[feature] - 1]))
                for cell in range(1, counts[feature]):
                    if sets[set_at + cell] != sets[set_at + cell - 1]:
                        chosen = chosen ^ _below(planes, at, bits, cell)
            before = load(fits, prior * span + part)
            store(fits, left * span + part, before & chosen)
            store(fits, (left + 1) * span + part, before & (chosen ^ -1))
        level, count = left >> 1, 0
        for key in range(2 * groups[level - 1, rows]):
            spare[0, key] = -1
        for row in range(rows):
            cell = cells[row, feature]
            goes_left = sets[set_at + cell] if set_at >= 0 else (cell <= cut) | (cell == missing)
            to_left = holds[prior, row] & goes_left
            holds[left, row], holds[left + 1, row] = to_left, holds[prior, row] ^ to_left
            key = 2 * groups[level - 1, row] + to_left
            if spare[0, key] < 0:
                spare[0, key], spare[1, count] = count, row
                count += 1
            groups[level, row] = spare[0, key]
        groups[level, rows] = count
        budget -= rows + bits * span + (counts[feature] * span if set_at >= 0 else 0)
        for edge in range(2 * step, 2 * step + 2):
            if values[edge] == 0:
                continue
            start, width = starts[edge], starts[edge + 1] - starts[edge]
            for group in range(count):
                row, held, failed = spare[1, group], 0, 0
                for slot in range(width):
                    spare[2, held] = spare[3, failed] = slot
                    does = holds[places[start + slot], row]
                    held, failed = held + does, failed + 1 - does
                alive = spread(0)
                for part in range(span):
                    both = load(fits, part)
                    for index in range(failed):
                        both &= load(fits, places[start + spare[3, index]] * span + part)
                    store(levels, part, both)
                    alive += bit_counts(both)
                if not total(alive):
                    for slot in range(width):
                        shares[slot, group] = 0
                    continue
                for index in range(held):
                    at = places[start + spare[2, index]] * span
                    for part in range(span):
                        passes, carry = load(fits, at + part), spread(0)
                        for misses in range(index + 1):
                            some = load(levels, misses * span + part)
                            store(levels, misses * span + part, some & passes | carry)
                            carry = some & (passes ^ -1)
                        store(levels, (index + 1) * span + part, carry)
                loss = 0.0
                for misses in range(held + 1 if failed else 0):
                    loss += table[failed - 1, misses] * _mass(
                        levels, misses * span, fits, span, span, weights
                    )
                for index in range(failed):
                    shares[spare[3, index], group] = -loss * values[edge]
                for index in range(held):
                    at, gain = places[start + spare[2, index]] * span, 0.0
                    for misses in range(1, held + 1):
                        gain += table[failed, misses - 1] * _mass(
                            levels, misses * span, fits, at, span, weights
                        )
                    shares[spare[2, index], group] = gain * values[edge]
                budget -= held * held * span * (32 if len(weights) else 1)
            for slot in range(width):
                target = np.uint64(targets[start + slot])
                for row in range(rows):
                    scores[target, row] += shares[slot, np.uint64(groups[level, row])]
            budget -= width * (rows + count * span)
        step += 1
    return step


@kernel
def _below(planes, at, bits, limit):
    below = spread(0)
    for bit in range(bits):
        zero = load(planes, at + bit)
        below = below & zero | (below | zero) & -(limit >> bit & 1)
    return below


@kernel
def _mass(levels, at, fits, but, span, weights):
    if not len(weights):
        count = spread(0)
        for part in range(span):
            count += bit_counts(load(levels, at + part) & (load(fits, but + part) ^ -1))
        return float(total(count))
    mass = 0.0
    for index in range(span * LANES):
        word = levels[at * LANES + index] & ~fits[but * LANES + index]
        while word:
            mass += weights[64 * index + total(bit_counts(spread(~word & word - 1))) // LANES]
            word &= word - 1
    return mass
