"""Searching within a budget, by Lagrangian relaxation.

The bound charges each slot its cost, and credits the budget, both at some rate. Any rate gives a
valid bound, but only a narrow range gives a tight one, and that range moves as the search branches.
"""

import numpy as np

from fxshap.jit import borrowing
from fxshap.oracles.ensemble.messages import BOUND, DEAD, RATE, State
from fxshap.oracles.ensemble.network import Network

FIRST_RATE = 1 << 12
_STEP, _HIGHEST_RATE = 1.25, 1 << 15


@borrowing
def charge(cost: int, rate: int) -> int:
    """Rounding down keeps the charges of an affordable point within the budget's."""
    return cost * rate // FIRST_RATE


@borrowing
def afford(net: Network, state: State, costs: np.ndarray, budget: int) -> bool:
    """Close the slots that the budget cannot pay for. Returns whether any point is left."""
    for closing in range(2):
        for feature in range(len(net.features) - 1):
            least = -DEAD
            for slot in range(net.features[feature, 1], net.features[feature + 1, 1]):
                if state.belief[slot] != DEAD:
                    least = min(least, costs[slot])
            budget -= 0 if closing else least
            for slot in range(net.features[feature, 1], net.features[feature + 1, 1]):
                if closing and costs[slot] - least > budget:
                    state.belief[slot] = DEAD
        if budget < 0:
            return False
    return True


@borrowing
def change_rate(net: Network, state: State, costs: np.ndarray, budget: int, up: bool) -> None:
    """One subgradient step. Each feature's share of the bound rises by the most that it may."""
    old = state.head[RATE]
    new = state.head[RATE] = min(int(old * _STEP if up else old / _STEP) + 1, _HIGHEST_RATE)
    state.head[BOUND] += charge(budget, new) - charge(budget, old)
    for feature in range(len(net.features) - 1):
        rise = DEAD
        for slot in range(net.features[feature, 1], net.features[feature + 1, 1]):
            if state.belief[slot] != DEAD:
                rise = max(rise, charge(costs[slot], old) - charge(costs[slot], new))
        state.head[BOUND] += rise
        if state.taken[feature] != DEAD:
            state.taken[feature] += rise
