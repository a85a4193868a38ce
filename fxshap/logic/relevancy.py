"""Which features are in some explanation, without listing the explanations.

Every AXp or CXp proves all its features relevant, so a few that are steered towards the undecided
features settle most. Each of the rest gets a counterexample-guided search for a set T that is no
weak AXp until the feature is added. Rounds of that search take turns with the oracle's shortcuts.
"""

import itertools
import math
import random
from collections.abc import Iterator
from functools import cache

from fxshap.logic.duality import Seeds, explanation_from
from fxshap.logic.reasoner import FIRST_EFFORT, MOST_EFFORT, Reasoner
from fxshap.masks import members
from fxshap.oracles.base import Counterexample, Pivots

_EFFORT_PER_CHECK = 128  # a step makes about one check for each feature
_GENERAL_TRIES = 32


def decide(reasoner: Reasoner, wanted: int) -> None:
    """Put each wanted feature into `reasoner.relevant` or `reasoner.irrelevant`."""
    effort, shortcuts = FIRST_EFFORT, reasoner.oracle
    steps = _search(reasoner, wanted)
    while _undecided(reasoner, wanted):
        if effort <= MOST_EFFORT and (relevant := shortcuts.relevant(effort)) is not None:
            reasoner.relevant, reasoner.irrelevant = relevant, reasoner.everything & ~relevant
            return
        for _ in itertools.islice(steps, 1 + effort // (_EFFORT_PER_CHECK * reasoner.count)):
            pass
        if _undecided(reasoner, wanted):
            effort, shortcuts = effort * 4, reasoner.native


def axp_with(reasoner: Reasoner, feature: int) -> int | None:
    bit = 1 << feature
    decide(reasoner, bit)
    if not reasoner.relevant & bit:
        return None
    if not any(found & bit for found in reasoner.axps + reasoner.cxps):
        if (diagram := reasoner.sufficiency(MOST_EFFORT)) is not None:
            from fxshap.logic.sufficient_sets import tipping_set

            reasoner.axp(tipping_set(diagram, feature) | bit, range(reasoner.count)[::-1])
        else:
            for _ in _aimed(reasoner, feature, _candidates(reasoner)):
                pass
    if axp := next((axp for axp in reasoner.axps if axp & bit), None):
        return axp
    # Fixing one feature of a CXp and all outside it is enough, and needs that feature.
    cxp = next(cxp for cxp in reasoner.cxps if cxp & bit)
    return reasoner.axp(reasoner.everything & ~cxp | bit, range(reasoner.count)[::-1])


def _undecided(reasoner: Reasoner, wanted: int) -> int:
    return wanted & ~reasoner.relevant & ~reasoner.irrelevant


def _search(reasoner: Reasoner, wanted: int) -> Iterator[None]:
    """Pauses after each step. The features take turns, so a hard one holds up no other."""
    yield from _steered(reasoner, wanted)
    candidates, shuffler = _candidates(reasoner), random.Random(0)
    searches = {i: _aimed(reasoner, i, candidates) for i in members(_undecided(reasoner, wanted))}
    for turn in itertools.count(1):
        if not (undecided := members(_undecided(reasoner, wanted))):
            return
        for feature in undecided:
            if _undecided(reasoner, 1 << feature):
                next(searches[feature], None)
                yield
        # Random explanations help less and less, so they come only on square turns.
        if (root := math.isqrt(turn)) ** 2 == turn > 1 and _undecided(reasoner, wanted):
            _steer(reasoner, wanted, root % 2 == 1, shuffler)


def _steered(reasoner: Reasoner, wanted: int) -> Iterator[None]:
    """AXps and then CXps, for as long as they settle more features."""
    for abductive in True, False:
        before = None
        while (undecided := _undecided(reasoner, wanted)) and undecided != before:
            before = undecided
            _steer(reasoner, wanted, abductive)
            yield


def _steer(
    reasoner: Reasoner, wanted: int, abductive: bool, shuffler: random.Random | None = None
) -> None:
    """Find an explanation that gives up the undecided features last."""
    order = _undecided_last(reasoner, wanted, shuffler)
    answer = reasoner.check(reasoner.everything if abductive else reasoner.irrelevant)
    if isinstance(answer, Counterexample):
        reasoner.cxp(reasoner.everything & ~reasoner.irrelevant, order, answer)
    elif abductive:
        reasoner.axp(reasoner.everything, order)


def _undecided_last(
    reasoner: Reasoner, wanted: int, shuffler: random.Random | None = None
) -> list[int]:
    undecided = _undecided(reasoner, wanted)
    parts = members(reasoner.everything & ~undecided), members(undecided)
    return [i for part in parts for i in (shuffler.sample(part, len(part)) if shuffler else part)]


def _candidates(reasoner: Reasoner) -> Pivots:
    """Sets to free that nothing known rules out. The model's oracle steps in if they drag on."""
    own = cache(lambda: reasoner.oracle.pivots(reasoner))
    native, seeds = cache(lambda: reasoner.native.pivots(reasoner)), cache(lambda: Seeds(reasoner))

    def candidates(feature: int) -> Iterator[int | None]:
        pivots, tried = own(), 0
        while pivots is None:
            # The fixed features hold no AXp, and with this feature they hit each CXp.
            if (seed := seeds().next([feature + 1])) is None:
                return
            yield reasoner.everything & ~seed | 1 << feature
            pivots = native() if (tried := tried + 1) >= _GENERAL_TRIES else None
        yield from pivots(feature)

    return candidates


def _aimed(reasoner: Reasoner, feature: int, candidates: Pivots) -> Iterator[None]:
    """Ends with an explanation that holds the feature, or with the proof that there is none."""
    bit = 1 << feature
    for free in candidates(feature):
        if free is not None:
            fixed, order = (
                reasoner.everything & ~free,
                _undecided_last(reasoner, reasoner.everything),
            )
            answer = reasoner.check(fixed | bit)
            if isinstance(answer, Counterexample):
                reasoner.cxp(answer.changed, order, answer)
            elif explanation_from(reasoner, fixed, order)[1] & bit:
                return
        yield
    reasoner.irrelevant |= bit
