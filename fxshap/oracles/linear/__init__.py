"""The polynomial oracle of a linear model, in exact rationals.

Features act on the sums independently. So for each rival class, or each side of a regressor's
interval, every feature has a greatest gain over the sample, and a dissimilar point exists exactly
when the gains of the free features add up to what the rival needs.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

from fxshap import deadline
from fxshap.domains import Domain, Finite, Floats
from fxshap.masks import mask_of, members
from fxshap.models.circuit import Circuit
from fxshap.models.linear import Linear
from fxshap.oracles.base import Closest, Counterexample, Geometry, Known, OracleMaker, Pivots, Proof
from fxshap.oracles.linear import knapsack
from fxshap.oracles.linear.closest import closest_win
from fxshap.oracles.linear.knapsack import Row
from fxshap.oracles.linear.race import Race
from fxshap.sample import Sample
from fxshap.values import MISSING, Value

_EFFORT_PER_STEP, _FIRST_STEPS = 8, 1 << 12


def build(model: Linear, constraints: Circuit | None) -> OracleMaker:
    if constraints is not None:
        from fxshap.oracles.smt import SmtSolver

        return SmtSolver(model, constraints)
    return partial(LinearOracle, model)


class LinearOracle(Geometry):
    def __init__(self, model: Linear, sample: Sample) -> None:
        super().__init__(sample)
        self.model = model
        races = (Race(model, rival, sample.point) for rival in model.rivals(sample.similar))
        self.races = [race for race in races if race.wins(race.lead_with(0))]
        self.movable = mask_of(feature for race in self.races for feature in race.order)

    def check(self, fixed: int) -> Proof | Counterexample:
        deadline.check()
        leads = [(race.lead_with(fixed), race) for race in self.races]
        winning = [(lead, race) for lead, race in leads if race.wins(lead)]
        if not winning:
            return Proof(fixed & self.movable)
        race = max(winning, key=lambda pair: pair[0])[1]
        chosen = race.fewest(fixed)
        return Counterexample(mask_of(chosen), partial(race.witness, chosen))

    def relevant(self, effort: int) -> int | None:
        least_first = sorted(
            members(self.movable), key=lambda f: max(row.gains[f] for row in self._rows)
        )
        return knapsack.relevant(self._rows, least_first, effort // _EFFORT_PER_STEP)

    def pivots(self, known: Known) -> Pivots:
        """A set that the feature tips holds no CXp without it, so the known ones do not matter."""

        def pivots(feature: int) -> Iterator[int | None]:
            effort = _FIRST_STEPS
            while (chosen := knapsack.tipping_set(self._rows, feature, effort)) == knapsack.GAVE_UP:
                yield None
                effort *= 2
            if chosen is not None:
                yield chosen | 1 << feature

        return pivots

    def cheapest(self, costs: Sequence[int], abductive: bool, effort: int) -> int | None:
        """An AXp takes enough gain away from every rival, and a CXp gives enough to one."""
        if abductive:
            problems = [[Row(gains, sum(gains) - need + 1) for gains, need in self._rows]]
        else:
            problems = [[row] for row in self._rows]
        steps = effort // _EFFORT_PER_STEP + 2 * len(costs)
        found = [knapsack.cheapest_cover(rows, costs, steps) for rows in problems]
        if knapsack.GAVE_UP in found:
            return None
        return min(found, key=lambda features: sum(costs[f] for f in members(features)))

    @cached_property
    def _rows(self) -> list[Row]:
        return [race.in_integers() for race in self.races]

    def closest(self, fixed: int, norm: float, radius: Fraction | None) -> Closest | None:
        races = (race for race in self.races if race.wins(race.lead_with(fixed)))
        found = (closest_win(race, fixed, norm) for race in races)
        return min(found, key=lambda one: one.distance, default=None)

    def widen(self, fixed: list[int]) -> dict[int, Domain]:
        """Each feature in turn uses up as much as it can of what the rivals still lack."""
        leads = [race.lead_with(mask_of(fixed)) for race in self.races]
        regions: dict[int, Domain] = {}
        for feature in fixed:
            deadline.check()
            regions[feature], ends = self._region(feature, leads)
            for index, race in enumerate(self.races):
                leads[index] += max(race.gain(feature, value) for value in ends)
        return regions

    def _ends(self, feature: int, region: Any) -> list[float]:
        accepted: Any = self.model.inputs[feature]
        ends = [max(region.low, accepted.low), min(region.high, accepted.high)]
        return ends + [MISSING] * region.missing

    def _region(self, feature: int, leads: list[Any]) -> tuple[Domain, Sequence[Value]]:
        """The safe values, and some of them among which every rival gains the most."""
        domain, own = self.model.space.domains[feature], self.sample.point[feature]
        pairs = list(zip(self.races, leads, strict=True))

        def is_safe(value: Any) -> bool:
            return not any(race.wins(lead + race.gain(feature, value)) for race, lead in pairs)

        if self.model.is_categorical(feature):
            labels = dict.fromkeys([*self.model.space.values(feature), own])
            safe = tuple(filter(is_safe, deadline.checked(labels)))
            return Finite(safe), safe
        if isinstance(domain, Finite):
            numbers, start, end = domain.ascending, 0, len(domain.ascending)
            for race, lead in pairs:
                lost = race.gaining(feature, -lead, race.wins)
                if lost.start:
                    end = min(end, lost.start)
                else:
                    start = max(start, lost.stop)
            outer = [numbers[start], numbers[end - 1]] if start < end else []
            low, high = map(float, outer or (1, 0))
            flags = (low <= domain.floats) & (domain.floats <= high)
            if len(numbers) < len(flags) and is_safe(MISSING):
                flags[domain.codes[MISSING]] = True
                outer.append(MISSING)
            return domain.part(flags, own), [*outer, own]
        assert isinstance(domain, Floats)
        low, high = self._ends(feature, domain)[:2]
        ends = low, high
        for race, lead in pairs:
            least, most = race.safe_range(feature, lead)
            low, high = max(low, least), min(high, most)
        if own == own:
            low, high = min(low, own), max(high, own)
        elif low > high or not is_safe(low):
            return Finite((MISSING,)), [MISSING]
        low, high = domain.low if low == ends[0] else low, domain.high if high == ends[1] else high
        region = Floats(low, high, own != own or (domain.missing and is_safe(MISSING)))
        return region, self._ends(feature, region)
