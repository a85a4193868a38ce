"""How often something holds, when some cases are undecided."""

import math
from collections import Counter
from collections.abc import Iterable
from statistics import NormalDist
from typing import NamedTuple


class Share(NamedTuple):
    """`share` is `yes` among the decided cases, or `None` if there are none.

    `low` and `high` are Wilson's interval, widened to hold however the undecided cases fall.
    """

    yes: int
    no: int
    undecided: int
    share: float | None
    low: float
    high: float


def share_of(verdicts: Iterable[bool | None], confidence: float = 0.95) -> Share:
    counts = Counter(verdicts)
    yes, no, undecided = counts[True], counts[False], counts[None]
    total, z = counts.total(), -NormalDist().inv_cdf((1 - confidence) / 2)
    low, high = _least(yes, total, z), 1 - _least(no, total, z)
    return Share(yes, no, undecided, yes / (yes + no) if yes + no else None, low, high)


def _least(count: int, total: int, z: float) -> float:
    if not count:
        return 0.0
    spread = z * math.sqrt(count * (total - count) / total + z * z / 4)
    return (count + z * z / 2 - spread) / (total + z * z)
