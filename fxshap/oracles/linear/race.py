"""One rival against one sample of a linear model: what each feature gains, and where it moves."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from typing import Any

from gmpy2 import mpq

from fxshap import deadline
from fxshap.domains import Finite, nearest_number
from fxshap.masks import members
from fxshap.models.inputs import Labels
from fxshap.models.lattice import float_beyond, nearest_float, short_decimal
from fxshap.models.linear import Linear, Rival
from fxshap.oracles.linear.knapsack import Row
from fxshap.space import Point
from fxshap.values import MISSING, Value

_COMFORT = 2.0**-18  # of the sum's size: enough for a witness to replay in float32 too


class Form:
    """A signed sum of outputs, feature by feature. It serves every sample.

    `best[f]` is the value of f's domain that adds the most, and `most[f]` is what it adds.
    """

    def __init__(self, model: Linear, signs: tuple[tuple[int, int], ...]) -> None:
        self.model, self.signs = model, signs
        self.constant = self._signed(model.intercept.tolist())
        self.slopes = list(map(self._signed, model.slopes.tolist()))
        self.tables = [list(map(self._signed, table.tolist())) for table in model.tables]
        features = range(len(model.space))
        self.best = [max(self.extremes(f), key=lambda value: self.at(f, value)) for f in features]
        self.most = list(map(self.at, features, self.best))

    def at(self, feature: int, value: Value) -> Any:
        accepted = self.model.inputs[feature]
        if isinstance(accepted, Labels):
            return self.tables[feature][accepted.place(value)]
        return (
            self.slopes[feature] * mpq(float(value)) if value == value else self.tables[feature][0]
        )

    def extremes(self, feature: int) -> tuple[Value, ...]:
        """All labels, or the least and greatest number and then any missing value."""
        domain: Any = self.model.space.domains[feature]
        accepted = self.model.inputs[feature]
        if isinstance(accepted, Labels):
            return domain.values
        if isinstance(domain, Finite):
            deadline.check()
            numbers = domain.ascending
            return (*numbers[:1], *numbers[-1:], *[MISSING] * (len(numbers) < len(domain.values)))
        ends = max(domain.low, accepted.low), min(domain.high, accepted.high)
        return (*ends, MISSING) if domain.missing else ends

    def _signed(self, outputs: list[float]) -> Any:
        return sum(sign * mpq(outputs[output]) for output, sign in self.signs)


class Race:
    """A lead is the rival's sum minus its bound: `start` at the sample, plus the gains made.

    `order` lists the features that can gain, the greatest gain first.
    """

    def __init__(self, model: Linear, rival: Rival, point: Point) -> None:
        deadline.check()
        if rival.signs not in model.cache:
            model.cache[rival.signs] = Form(model, rival.signs)
        self.form: Form = model.cache[rival.signs]
        self.model, self.point, self.wins = model, point, rival.wins
        self.own = list(map(self.form.at, range(len(point)), point))
        self.start = sum(self.own, self.form.constant - rival.bound)
        self.gains = [
            max(most - own, 0) for most, own in zip(self.form.most, self.own, strict=True)
        ]
        gaining = (feature for feature, gain in enumerate(self.gains) if gain)
        self.order = sorted(gaining, key=self.gains.__getitem__, reverse=True)
        self._ranks = {feature: 1 << rank for rank, feature in enumerate(self.order)}
        # The last fixed set, its lead, and its free features as a mask over `order`.
        self._last = 0, sum(self.gains, self.start), (1 << len(self.order)) - 1

    def gain(self, feature: int, value: Value) -> Any:
        return self.form.at(feature, value) - self.own[feature]

    def gaining(self, feature: int, need: Any, is_enough: Callable[[Any], bool]) -> range:
        """The places in a feature's `ascending` numbers where its gain less `need` is enough."""
        domain: Any = self.model.space.domains[feature]
        numbers, rising = domain.ascending, self.form.slopes[feature] > 0
        edge = bisect_left(
            numbers, True, key=lambda v: is_enough(self.gain(feature, v) - need) == rising
        )
        return range(edge, len(numbers)) if rising else range(edge)

    def lead_with(self, fixed: int) -> Any:
        """The greatest lead with these features fixed. Successive sets differ little."""
        before, lead, free = self._last
        for feature in members(fixed ^ before):
            lead += -self.gains[feature] if fixed >> feature & 1 else self.gains[feature]
            free ^= self._ranks.get(feature, 0)
        self._last = fixed, lead, free
        return lead

    def fewest(self, fixed: int) -> list[int]:
        """The fewest free features that win by more than rounding, or else all that can gain."""
        self.lead_with(fixed)
        chosen, lead = [], self.start
        for rank in () if self.wins(lead) else members(self._last[2]):
            chosen.append(self.order[rank])
            if (lead := lead + self.gains[chosen[-1]]) > self.slack:
                break
        return chosen

    def in_integers(self) -> Row:
        """The gains over their common denominator, which is a power of two."""
        scale = max(number.denominator for number in [self.start, *self.gains])
        need = int(-self.start * scale) + (not self.wins(0))
        return Row([int(gain * scale) for gain in self.gains], need)

    def witness(self, chosen: list[int]) -> Point:
        """A winning point that changes these features, the last no farther than it needs to."""
        point, lead = list(self.point), self.start
        for feature in chosen:
            enough = self.enough(feature, -lead) if feature == chosen[-1] else None
            point[feature] = self.form.best[feature] if enough is None else enough
            lead += self.gains[feature]
        return tuple(point)

    def safe_range(self, feature: int, lead: Any) -> tuple[float, float]:
        """The floats at which a feature keeps a lead from winning, however the library rounds."""
        slope = self.form.slopes[feature]
        if not slope:
            return -math.inf, math.inf
        edge = (self.own[feature] - lead - self._slack_for(lead)) / slope
        return (
            (-math.inf, float_beyond(edge, -1)) if slope > 0 else (float_beyond(edge, 1), math.inf)
        )

    def enough(self, feature: int, need: Any) -> Value:
        """A value near the sample's that gains more than `need`, if there is room for one."""
        domain, own = self.model.space.domains[feature], self.point[feature]
        if isinstance(domain, Finite):
            if self.model.is_categorical(feature) or own != own:
                return None
            run = self.gaining(feature, need + self._slack_for(need), lambda spare: spare > 0)
            return nearest_number(domain.ascending, run.start, run.stop, own) if run else None
        slope, (low, high, *_) = self.form.slopes[feature], self.form.extremes(feature)
        if not slope:
            return None if self.form.best[feature] is MISSING else min(max(0.0, low), high)
        spare = max(mpq(_COMFORT) * (self._size + abs(need)), self._slack_for(need))
        direction = 1 if slope > 0 else -1
        near, far = (
            float_beyond((self.own[feature] + need + extra) / slope, direction)
            for extra in (spare, 16 * spare + abs(need) / 16)
        )
        if near > high if slope > 0 else near < low:
            return None
        return short_decimal(min(max(near, low), high), min(max(far, low), high))

    def _slack_for(self, gain: Any) -> Any:
        return self.slack + 4 * abs(gain) * mpq(2.0**-52) * (2 * len(self.point) + 16)

    @cached_property
    def _size(self) -> Any:
        """The size of the terms that the library adds up at the sample."""
        sizes = abs(self.model.slopes).max(axis=1).tolist()
        pairs = zip(sizes, self.point, strict=True)
        return sum(mpq(size) * abs(mpq(float(x))) for size, x in pairs if size and x == x)

    @cached_property
    def slack(self) -> Any:
        """A lead above this wins in the library's arithmetic too."""
        size = min(nearest_float(self._size + abs(self.start)), 1e300)
        return mpq(4 * self.model.slack(size))
