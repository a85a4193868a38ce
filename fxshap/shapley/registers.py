"""A machine with one instruction, multiply-and-add, run on many lanes at once.

Residues modulo a prime below 2**24 are stored as float32 and multiplied as float64, both exactly,
so the processor's vector units do the work. The one kernel runs as numpy on whole rows while that
is quicker than loading numba.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.jit import borrowing

_WORK_PER_SLICE = 1 << 22
_INTERPRETED_STEP = 1500  # what one numpy step costs, in lanes
_MOST_INTERPRETED = 1 << 26

Runner = Callable[[np.ndarray, np.ndarray, int], None]


def _lanes(count: int) -> Iterable[Any]:
    """All lanes at once for numpy. Compiled, this is `range(count)`."""
    return (slice(None),)


def _execute(steps: np.ndarray, memory: np.ndarray, prime: float, inverse: float) -> None:
    """Each step (a, b, c) does memory[a] += memory[b] * memory[c], then reduces by the prime."""
    for step in range(len(steps)):
        target, left, right = memory[steps[step, 0]], memory[steps[step, 1]], memory[steps[step, 2]]
        for lane in _lanes(len(target)):
            total = target[lane] + np.float64(left[lane]) * right[lane]
            target[lane] = total - np.rint(total * inverse) * prime


@cache
def _compiled() -> Any:
    from numba.extending import overload

    overload(_lanes, inline="always")(lambda count: lambda count: range(count))
    return borrowing(_execute)


def runner(steps: int, lanes: int, runs: int) -> Runner:
    """What runs steps on memory modulo a prime, or in plain floats for the prime 0."""
    work = runs * steps * (_INTERPRETED_STEP + lanes)
    loaded = _compiled.cache_info().currsize
    execute = _compiled() if loaded or work > _MOST_INTERPRETED else _execute

    def run(program: np.ndarray, memory: np.ndarray, prime: int) -> None:
        stride = _WORK_PER_SLICE // (memory.shape[1] + 32)
        for start in range(0, len(program), stride):
            deadline.check()
            execute(
                program[start : start + stride], memory, float(prime), 1 / prime if prime else 0.0
            )

    return run
