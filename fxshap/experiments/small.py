"""The issues of many functions of at most 5 inputs, at all their instances at once.

Functions are integers, as in `symmetry`. Arrays have the axes (instance, feature, function).

SHAP scores are linear in the function, so they are sums of the scores of its single points. The
issues depend only on each feature's relevancy, sign and rank by size. There are few such patterns,
and `find_issues` judges each one once.
"""

import math
from functools import cache

import numpy as np

from fxshap.explainer import explain
from fxshap.issues import NAMES, find_issues
from fxshap.readers.tables import table

_JUDGED = 1 << len(NAMES)


def outputs(n: int, tables: np.ndarray) -> np.ndarray:
    """The value at each instance (rows) of each function."""
    return tables >> np.arange(1 << n)[:, None] & 1


def issue_flags(n: int, tables: np.ndarray, arithmetic: str = "exact") -> np.ndarray:
    """For each instance (rows) and function, an integer whose bit k says that `NAMES[k]` occurs."""
    values = outputs(n, tables)
    scores = (
        exact_scores(n, values) if arithmetic == "exact" else float_scores(n, values, arithmetic)
    )
    sizes = np.abs(scores)
    ranks = (sizes[:, :, None] > sizes[:, None]).sum(axis=2, dtype=np.int8)
    digits = 6 * ranks + 2 * (np.sign(scores).astype(np.int8) + 1) + relevancy(n, tables)
    patterns = np.ravel_multi_index(tuple(digits.transpose(1, 0, 2)), (6 * n,) * n)
    verdicts = _verdicts(n)
    new = np.unique(patterns[verdicts[patterns] == 0])
    verdicts[new] = list(map(_judge, np.transpose(np.unravel_index(new, (6 * n,) * n)).tolist()))
    return verdicts[patterns] - _JUDGED


@cache
def _verdicts(n: int) -> np.ndarray:
    return np.zeros((6 * n) ** n, np.uint8)


def _judge(digits: list[int]) -> int:
    scores = [(digit // 6 + 1) * (digit % 6 // 2 - 1) for digit in digits]
    relevant, irrelevant = ([i for i, d in enumerate(digits) if d % 2 == odd] for odd in (1, 0))
    return _JUDGED + sum(1 << NAMES.index(i) for i in find_issues(scores, relevant, irrelevant))


def relevancy(n: int, tables: np.ndarray) -> np.ndarray:
    """A feature is relevant if it matters to "some point between the instance and x differs"."""
    words, full = tables.astype(np.uint32), (1 << (1 << n)) - 1
    zero_at = [sum(1 << x for x in range(1 << n) if not x >> i & 1) for i in range(n)]
    relevant = np.empty((1 << n, n, len(tables)), bool)
    for v in range(1 << n):
        reach = words ^ (words >> v & 1) * full
        for i, points in enumerate(zero_at):
            reach |= reach >> (1 << i) & points if v >> i & 1 else (reach & points) << (1 << i)
        for i, points in enumerate(zero_at):
            relevant[v, i] = (reach ^ reach >> (1 << i)) & points
    return relevant


def score_unit(n: int) -> int:
    """A denominator of every score."""
    return math.lcm(*range(1, n + 1)) << n


def exact_scores(n: int, values: np.ndarray) -> np.ndarray:
    """In multiples of 1 / `score_unit`. Sums are small integers, which float32 holds exactly."""
    return (_point_scores(n) @ values.astype(np.float32)).astype(np.int16)


@cache
def _point_scores(n: int) -> np.ndarray:
    """By instance, feature and x: the score in the function that is 1 at the point x alone."""
    points = np.arange(1 << n)
    models = (table((points == x).reshape((2,) * n, order="F")) for x in points)
    at_origin = [list(explain(model, [0] * n).shap().values()) for model in models]
    scaled = (np.array(at_origin) * score_unit(n)).astype(np.float32)
    return scaled[points[:, None] ^ points].transpose(0, 2, 1).copy()


def float_scores(n: int, values: np.ndarray, dtype: str) -> np.ndarray:
    """The definition's sum of weighted differences, term by term, rounded as `dtype` rounds."""
    points, cells = np.arange(1 << n), values.astype(dtype)
    scores = np.zeros((1 << n, n, values.shape[1]), dtype)
    for v in points:
        game = [cells[(points ^ v) & fixed == 0].mean(axis=0) for fixed in points]
        for i in range(n):
            for fixed in points[points >> i & 1 == 0].tolist():
                weight = 1 / (n * math.comb(n - 1, fixed.bit_count()))
                scores[v, i] += weight * (game[fixed | 1 << i] - game[fixed])
    return scores
