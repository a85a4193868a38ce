"""The polynomial oracle of a linear model, in exact rationals.

Features act on the sums independently. So for each rival class, or each side of a regressor's
interval, every feature has a greatest gain over the sample, and a dissimilar point exists exactly
when the gains of the free features add up to what the rival needs.
"""

from functools import partial
from typing import Any

from fxshap import deadline
from fxshap.domains import Domain, Finite, Floats
from fxshap.masks import mask_of
from fxshap.models.circuit import Circuit
from fxshap.models.linear import Linear
from fxshap.oracles.base import Closest, Counterexample, Oracle, OracleMaker, Proof
from fxshap.oracles.linear_closest import closest
from fxshap.oracles.linear_race import Race
from fxshap.sample import Sample
from fxshap.values import MISSING


def build(model: Linear, constraints: Circuit | None) -> OracleMaker:
    if constraints is not None:
        from fxshap.oracles.smt import SmtSolver

        return SmtSolver(model, constraints)
    return partial(LinearOracle, model)


class LinearOracle(Oracle):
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
        """A feature that wins a race alone is relevant. The rest is a subset-sum problem."""
        if any(race.wins(race.start) for race in self.races):
            return 0
        alone = mask_of(
            f for race in self.races for f in race.order if race.wins(race.start + race.gains[f])
        )
        left = [race for race in self.races if race.wins(race.lead_with(alone))]
        if len(left) != 1:
            return None if left else alone
        together = _in_minimal_sets(left[0], alone, effort)
        return None if together is None else alone | together

    def closest(self, fixed: int, norm: float) -> Closest | None:
        races = (race for race in self.races if race.wins(race.lead_with(fixed)))
        found = (closest(race, fixed, norm) for race in races)
        return min(found, key=lambda one: one.distance, default=None)

    def widen(self, fixed: list[int]) -> dict[int, Domain]:
        """Each feature in turn uses up as much as it can of what the rivals still lack."""
        leads = [race.lead_with(mask_of(fixed)) for race in self.races]
        regions: dict[int, Domain] = {}
        for feature in fixed:
            deadline.check()
            regions[feature] = region = self._region(feature, leads)
            ends = region.values if isinstance(region, Finite) else self._ends(feature, region)
            for index, race in enumerate(self.races):
                leads[index] += max(race.gain(feature, value) for value in ends)
        return regions

    def _ends(self, feature: int, region: Any) -> list[float]:
        accepted: Any = self.model.inputs[feature]
        ends = [max(region.low, accepted.low), min(region.high, accepted.high)]
        return ends + [MISSING] * region.missing

    def _region(self, feature: int, leads: list[Any]) -> Finite | Floats:
        domain, own = self.model.space.domains[feature], self.sample.point[feature]
        pairs = list(zip(self.races, leads, strict=True))

        def is_safe(value: Any) -> bool:
            return not any(race.wins(lead + race.gain(feature, value)) for race, lead in pairs)

        if isinstance(domain, Finite):
            return Finite(tuple(filter(is_safe, dict.fromkeys([*domain.values, own]))))
        assert isinstance(domain, Floats)
        low, high = self._ends(feature, domain)[:2]
        ends = low, high
        for race, lead in pairs:
            least, most = race.safe_range(feature, lead)
            low, high = max(low, least), min(high, most)
        if own == own:
            low, high = min(low, own), max(high, own)
        elif low > high or not is_safe(low):
            return Finite((MISSING,))
        low, high = domain.low if low == ends[0] else low, domain.high if high == ends[1] else high
        return Floats(low, high, own != own or (domain.missing and is_safe(MISSING)))


def _in_minimal_sets(race: Race, without: int, effort: int) -> int | None:
    """The features of the minimal winning sets, or `None` after `effort` partial sums.

    Taken by falling gain, a minimal set is a losing set and one last feature that makes it win.
    Any feature with a greater gain than a relevant one is relevant too.
    """
    order = [feature for feature in race.order if not without >> feature & 1]
    rest = sum(race.gains[feature] for feature in order)
    losing, count = {race.start}, 0
    greedy = race.start
    for feature in order[:-1]:
        greedy += 0 if race.wins(greedy + race.gains[feature]) else race.gains[feature]
    if race.wins(greedy + race.gains[order[-1]]):
        return mask_of(order)
    for place, feature in enumerate(order):
        deadline.check()
        if (effort := effort - len(losing)) < 0:
            return None
        rest -= race.gains[feature]
        grown = {lead + race.gains[feature] for lead in losing}
        count = place + 1 if any(map(race.wins, grown)) else count
        losing = {lead for lead in losing | grown if race.wins(lead + rest) and not race.wins(lead)}
    return mask_of(order[:count])
