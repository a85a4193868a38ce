"""Which features are in some explanation, without listing the explanations.

Every AXp or CXp proves all its features relevant, so a few that are steered towards the undecided
features settle most. Each of the rest gets a counterexample-guided search for a set T that is no
weak AXp until the feature is added. Rounds of that search take turns with the oracle's shortcuts.
"""

from collections.abc import Iterator

from fxshap.logic.duality import Seeds, explanation_from
from fxshap.logic.reasoner import FIRST_EFFORT, MOST_EFFORT, Reasoner
from fxshap.masks import members
from fxshap.oracles.base import Counterexample, Proof

_EFFORT_PER_STEP = 1 << 12


def decide(reasoner: Reasoner, wanted: int) -> None:
    """Put each wanted feature into `reasoner.relevant` or `reasoner.irrelevant`."""
    effort, shortcuts = FIRST_EFFORT, reasoner.oracle
    steps = _search(reasoner, wanted)
    while _undecided(reasoner, wanted):
        if effort <= MOST_EFFORT and (relevant := shortcuts.relevant(effort)) is not None:
            reasoner.relevant, reasoner.irrelevant = relevant, reasoner.everything & ~relevant
            return
        for _ in zip(range(effort // _EFFORT_PER_STEP), steps, strict=False):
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
            for _ in _aimed(reasoner, feature, _Candidates(reasoner)):
                pass
    if axp := next((axp for axp in reasoner.axps if axp & bit), None):
        return axp
    # Fixing one feature of a CXp and all outside it is enough, and needs that feature.
    cxp = next(cxp for cxp in reasoner.cxps if cxp & bit)
    return reasoner.axp(reasoner.everything & ~cxp | bit, range(reasoner.count)[::-1])


def _undecided(reasoner: Reasoner, wanted: int) -> int:
    return wanted & ~reasoner.relevant & ~reasoner.irrelevant


def _search(reasoner: Reasoner, wanted: int) -> Iterator[None]:
    """Pauses after each explanation. The features take turns, so a hard one holds up no other."""
    yield from _steered(reasoner, wanted)
    if not _undecided(reasoner, wanted):
        return
    candidates = _Candidates(reasoner)
    searches = {i: _aimed(reasoner, i, candidates) for i in members(_undecided(reasoner, wanted))}
    while undecided := members(_undecided(reasoner, wanted)):
        for feature in undecided:
            if _undecided(reasoner, 1 << feature):
                next(searches[feature], None)
                yield


def _steered(reasoner: Reasoner, wanted: int) -> Iterator[None]:
    """AXps and CXps that give up the undecided features last, for as long as they find new ones."""
    for fixed in reasoner.everything, 0:
        before = None
        while (undecided := _undecided(reasoner, wanted)) and undecided != before:
            before = undecided
            order = members(reasoner.everything & ~undecided) + members(undecided)
            answer = reasoner.check(fixed)
            if isinstance(answer, Proof):
                reasoner.axp(fixed, order)
            else:
                reasoner.cxp(reasoner.everything, order, answer)
            yield


class _Candidates:
    """Sets T that nothing known rules out: T holds no AXp, and with the feature it hits each CXp."""

    def __init__(self, reasoner: Reasoner) -> None:
        self.reasoner, self.pivots = reasoner, reasoner.oracle.pivots()
        self.seeds = Seeds(reasoner)
        self.steps = 0

    def next(self, feature: int) -> int | None:
        self.steps += 1
        if self.steps == FIRST_EFFORT // _EFFORT_PER_STEP and self.pivots is None:
            self.pivots = self.reasoner.native.pivots()
        if self.pivots is not None:
            found = self.pivots(feature, self.reasoner.cxps)
            return found and self.reasoner.everything & ~found.changed
        seed = self.seeds.next([feature + 1])
        return None if seed is None else seed & ~(1 << feature)


def _aimed(reasoner: Reasoner, feature: int, candidates: _Candidates) -> Iterator[None]:
    """Ends with an explanation that holds the feature, or with the proof that there is none."""
    bit = 1 << feature
    while (fixed := candidates.next(feature)) is not None:
        undecided = _undecided(reasoner, reasoner.everything)
        order = members(reasoner.everything & ~undecided) + members(undecided)
        answer = reasoner.check(fixed | bit)
        if isinstance(answer, Counterexample):
            reasoner.cxp(answer.changed, order, answer)
        elif explanation_from(reasoner, fixed, order)[1] & bit:
            return
        yield
    reasoner.irrelevant |= bit
