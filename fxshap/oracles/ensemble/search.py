import numpy as np

from fxshap.jit import kernel
from fxshap.oracles.ensemble.network import Network, network_of, options_of
from fxshap.oracles.ensemble.reach import CHILD, NODE, leaf_row, live_nodes

NONE, FOUND, STOPPED = range(3)
DEAD = -(1 << 61)


@kernel
def sweep(net, state, scratch, need, choice, home, merit):
    values, trees, features, slots, links, segments, runs = net
    a = 1 + len(values)
    b = a + len(runs)
    c = b + len(trees)
    d = c + len(features)
    worth, shift, best, taken, is_open = state[1:a], state[a:b], state[b:c], state[c:d], state[d:]
    marginal, belief, jump, ranges = scratch
    bound = state[0]
    for f in range(len(features) - 1):
        first_slot, width = features[f, 1], features[f + 1, 1] - features[f, 1]
        if taken[f] == DEAD:
            continue
        gap = bound - need
        for slot in range(width):
            belief[slot] = 0
            jump[slot] = 0
        rest = bound - taken[f]
        degree = 0
        for link in range(features[f, 2], features[f + 1, 2]):
            tree = links[link, 0]
            rest -= best[tree]
            floor = best[tree] - gap - 1
            s0, s1 = links[link, 1], links[link + 1, 1]
            for s in range(s0, s1):
                marginal[s] = floor
            for run in range(links[link, 2], links[link + 1, 2]):
                option = runs[run, 0]
                if run > links[link, 2] and runs[run - 1, 0] == option:
                    base = shift[run - 1]
                else:
                    base = worth[option] + shift[run] if worth[option] > floor else DEAD
                    worth[option] = DEAD
                shift[run] = base
                if base != DEAD:
                    for s in range(runs[run, 1], runs[run, 2] + 1):
                        marginal[s] = max(marginal[s], base)
            other = floor
            for option in range(trees[tree], trees[tree + 1]):
                other = max(other, worth[option])
            best[tree] = other
            before = 0
            varies = False
            for s in range(s0, s1):
                m = max(marginal[s], other)
                marginal[s] = m
                belief[segments[s, 0]] += m - before
                if s > s0:
                    jump[segments[s, 0]] += abs(m - before)
                before = m
            degree += 1
        total = 0
        top = DEAD
        for slot in range(width):
            total += belief[slot]
            if is_open[first_slot + slot] and rest + total >= need:
                ranges[0, slot] = total
                if total > top or (total == top and slot <= home[f]):
                    top, choice[f] = total, slot
            else:
                is_open[first_slot + slot] = 0
                ranges[0, slot] = DEAD
        if top == DEAD:
            return DEAD
        bound = rest + top
        level = 1
        while 1 << level <= width:
            half = 1 << (level - 1)
            for slot in range(width - 2 * half + 1):
                ranges[level, slot] = max(ranges[level - 1, slot], ranges[level - 1, slot + half])
            level += 1
        # where to branch
        share = (1.0 - 1e-12) / degree
        best_merit, mass, remaining = 0.0, 0.0, 0
        gap = bound - need + 1
        lo, hi = 0, width - 1
        while ranges[0, lo] == DEAD:
            lo += 1
        while ranges[0, hi] == DEAD:
            hi -= 1
        merit[f, 0] = 0.0
        if lo < hi:
            run_max = DEAD
            for slot in range(hi, lo, -1):
                run_max = max(run_max, ranges[0, slot])
                belief[slot] = run_max
            run_max = DEAD
            for slot in range(lo + 1, hi + 1):
                run_max = max(run_max, ranges[0, slot - 1])
                loss = top - min(run_max, belief[slot])
                w = (jump[slot] + 1.0) / (1.0 + merit[f, 2] * loss / gap) ** 2
                mass += w
                marginal[len(segments) + slot] = np.int64(mass)
            cut = lo + 1
            while cut < hi and marginal[len(segments) + cut] < mass / 2:
                cut += 1
            merit[f, 0], merit[f, 1] = mass, cut
        given = top
        for link in range(features[f, 2], features[f + 1, 2]):
            tree = links[link, 0]
            least = -DEAD
            for s in range(links[link, 1], links[link + 1, 1]):
                lo_, hi_ = segments[s, 0], segments[s, 1]
                level = LOG[hi_ - lo_ + 1] if hi_ - lo_ < 255 else int(np.log2(hi_ - lo_ + 1))
                high = max(ranges[level, lo_], ranges[level, hi_ + 1 - (1 << level)])
                m = marginal[s] + np.int64((top - high) * share) if high != DEAD else -DEAD
                marginal[s] = m
                least = min(least, m)
            given -= least
            best[tree] = least
            for run in range(links[link, 2], links[link + 1, 2]):
                base = shift[run]
                if base != DEAD:
                    m = -DEAD
                    for s in range(runs[run, 1], runs[run, 2] + 1):
                        m = min(m, marginal[s])
                    if m != -DEAD:
                        worth[runs[run, 0]] = max(worth[runs[run, 0]], base - m + least)
            for run in range(links[link, 2], links[link + 1, 2]):
                shift[run] -= worth[runs[run, 0]]
        taken[f] = given
    state[0] = bound
    return bound


LOG = np.array([0] + [int(np.log2(i)) for i in range(1, 256)], np.int64)


@kernel
def branch_and_bound(net, nodes, sets, live, starts, most, need, own, point, control, tune):
    values, trees, features, slots, links, segments, runs = net
    count = len(features) - 1
    a = 1 + len(values)
    b = a + len(runs)
    d = b + len(trees) + len(features)
    state = np.zeros(d + len(slots), np.int64)
    for tree in range(len(starts) - 1):
        state[0] += most[starts[tree]]
    for tree in range(len(trees) - 1):
        state[b + tree] = DEAD
        for option in range(trees[tree], trees[tree + 1]):
            state[1 + option] = values[option]
            state[b + tree] = max(state[b + tree], values[option])
    for slot in range(len(slots)):
        state[d + slot] = 1
    home, choice = np.zeros(count, np.int32), np.zeros(count, np.int32)
    widest = 1
    for f in range(count):
        widest = max(widest, features[f + 1, 1] - features[f, 1])
        for slot in range(features[f, 1], features[f + 1, 1]):
            if slots[slot] <= own[features[f, 0]]:
                home[f] = slot - features[f, 1]
    scratch = (np.empty(len(segments) + widest, np.int64), np.empty(widest, np.int64), np.empty(widest, np.int64), np.empty((int(np.log2(widest)) + 1, widest), np.int64))
    merit = np.full((count, 3), tune[0])
    stack = [state]
    while len(stack):
        state = stack.pop()
        control[2] += 1
        bound = state[0]
        sweeps = 0
        while True:
            control[1] -= len(runs) + len(links)
            control[3] += 1
            if control[0] or control[1] < 0:
                return STOPPED
            before, bound = bound, sweep(net, state, scratch, need, choice, home, merit)
            if bound < need:
                break
            for f in range(count):
                feature = features[f, 0]
                point[feature] = own[feature] if choice[f] == home[f] else slots[features[f, 1] + choice[f]]
            total = 0
            for tree in range(len(starts) - 1):
                total += most[leaf_row(nodes, sets, live, starts[tree], point)]
            if total >= need:
                return FOUND
            sweeps += 1
            if sweeps >= tune[2] and (before - bound) * tune[1] <= bound - need:
                break
        if bound < need:
            continue
        pick = 0
        for f in range(count):
            if merit[f, 0] > merit[pick, 0]:
                pick = f
        if count == 0 or merit[pick, 0] == 0:
            continue
        other = state.copy()
        cut = int(merit[pick, 1])
        for slot in range(features[pick + 1, 1] - features[pick, 1]):
            if (slot < cut) == (choice[pick] < cut):
                other[d + features[pick, 1] + slot] = 0
            else:
                state[d + features[pick, 1] + slot] = 0
        stack.append(other)
        stack.append(state)
    return NONE


@kernel
def search(nodes, roots, sets, offsets, outputs, values, bias, goals, own, allowed, fixed, marks, point, control, tune):
    live, starts = live_nodes(nodes, roots, sets, offsets, own, allowed, fixed, marks)
    least, most = np.empty(len(live), np.int64), np.empty(len(live), np.int64)
    for goal in range(len(goals)):
        plus, minus, need = goals[goal, 0], goals[goal, 1], goals[goal, 2]
        bound = floor = 0
        for tree in range(len(roots)):
            up, down = plus - outputs[tree], minus - outputs[tree]
            for row in range(starts[tree + 1] - 1, starts[tree] - 1, -1):
                child = live[row, CHILD]
                if child:
                    least[row] = min(least[child], least[child + 1])
                    most[row] = max(most[child], most[child + 1])
                else:
                    node = live[row, NODE]
                    value = bias[node]
                    if 0 <= up < values.shape[1]:
                        value += values[node, up]
                    if 0 <= down < values.shape[1]:
                        value -= values[node, down]
                    least[row] = most[row] = value
            bound += most[starts[tree]]
            floor += least[starts[tree]]
        if bound < need:
            continue
        worth, trees, tests, firsts = options_of(nodes, live, starts, least, most, len(own))
        step = 0
        for tree in range(len(trees) - 1):
            for option in range(trees[tree] + 1, trees[tree + 1]):
                rest = worth[option] - worth[trees[tree]]
                while rest and step != 1:
                    step, rest = rest, step % rest
        if step:
            need += (floor - need) % step
        net = network_of(nodes, sets, offsets, allowed, worth, trees, tests, firsts)
        for feature in range(len(own)):
            point[feature] = own[feature]
        status = branch_and_bound(net, nodes, sets, live, starts, most, need, own, point, control, tune)
        if status == FOUND:
            for byte in range(len(marks)):
                marks[byte] = 0
            for feature in range(len(own)):
                if point[feature] != own[feature]:
                    marks[feature >> 3] |= 1 << (feature & 7)
            control[4] = goal
        if status != NONE:
            return status
    return NONE
