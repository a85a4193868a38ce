"""The paper's explanation problem: one model and one instance, and every query about them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property, wraps
from time import monotonic
from typing import Any, Concatenate, ParamSpec, TypeVar

from fxshap import deadline
from fxshap.audit import Audit
from fxshap.displayed import Displayed
from fxshap.engines import Engines
from fxshap.errors import InputError, Undecided, VerificationError
from fxshap.explanations import Adversarial, AXp, CXp, FeatureSet, Relevancy, Runs
from fxshap.logic import relevancy
from fxshap.logic.reasoner import Reasoner, Unfinished
from fxshap.oracles.base import Closest, Counterexample, Geometry, Proof
from fxshap.sample import Sample
from fxshap.scores import Scores
from fxshap.shapley.base import Payoff
from fxshap.space import Point
from fxshap.values import Value, rational, whole_numbers

P = ParamSpec("P")
T = TypeVar("T")

Names = Iterable[str] | str
Costs = Mapping[str, Any] | Iterable[Any]


def query(method: Callable[Concatenate[Problem, P], T]) -> Callable[Concatenate[Problem, P], T]:
    """Run a method under the explainer's lock and timeout."""

    @wraps(method)
    def limited(self: Problem, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self.engines.lock, deadline.within(self.engines.timeout):
            return method(self, *args, **kwargs)

    return limited


class Problem(Displayed):
    """Nothing is computed until it is asked for. What is proved is kept, even after a time-out."""

    def __init__(self, engines: Engines, point: Point) -> None:
        engines.admit(point)
        self.engines, self.point = engines, point
        self.model, self.space = engines.model, engines.model.space
        self._results: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.engines, self.point)

    def __repr__(self) -> str:
        return f"<fxshap problem: {self.model!r} predicts {self.prediction!r}>"

    @property
    def instance(self) -> dict[str, Value]:
        return self.space.by_name(self.point)

    @cached_property
    def prediction(self) -> Value:
        with deadline.within(None, override=True):  # even an undecided audit names it
            return self.model.evaluate(self.point)

    @cached_property
    def sample(self) -> Sample:
        self.model.check_logic()
        return Sample(self.point, self.engines.similarity(self.prediction))

    @cached_property
    def reasoner(self) -> Reasoner:
        engines, sample = self.engines, self.sample
        oracle = engines.oracle(sample, engines.choice)
        return Reasoner(
            oracle, lambda: oracle if engines.choice == "auto" else engines.oracle(sample, "auto")
        )

    def _geometry(self) -> Geometry:
        oracle = self.reasoner.native
        if not isinstance(oracle, Geometry):
            oracle = self.engines.oracle(self.sample, "smt")
        assert isinstance(oracle, Geometry)
        return oracle

    def _once(self, key: Any, compute: Callable[[], T]) -> T:
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]

    # Explanations

    @query
    def axp(self, order: Names | None = None) -> AXp:
        """One abductive explanation. `order` lists features, the one most wanted in it first."""
        removals = self._least_wanted_first(order)
        return self._explanation(
            ("axp", removals), True, lambda: self.reasoner.axp(self.space.everything, removals)
        )

    @query
    def cxp(self, order: Names | None = None) -> CXp | None:
        """One contrastive explanation, or `None` if nothing changes the output."""
        removals, answer = self._least_wanted_first(order), self.reasoner.check(0)
        if isinstance(answer, Proof):
            return None
        return self._explanation(
            ("cxp", removals),
            False,
            lambda: self.reasoner.cxp(self.space.everything, removals, answer),
        )

    @query
    def smallest_axp(self, costs: Costs | None = None) -> AXp:
        """An AXp of fewest features, or of least cost. A feature without a cost has the cost 1."""
        return self._smallest(costs, True)

    @query
    def smallest_cxp(self, costs: Costs | None = None) -> CXp | None:
        return None if self.reasoner.is_weak_axp(0) else self._smallest(costs, False)

    def axps(self) -> Iterator[AXp]:
        """All AXps, lazily. The timeout covers the time spent finding them, all together."""
        return self._enumerate(True)

    def cxps(self) -> Iterator[CXp]:
        return self._enumerate(False)

    @query
    def is_weak_axp(self, features: Names) -> bool:
        return self.reasoner.is_weak_axp(self.space.mask(features))

    @query
    def is_weak_cxp(self, features: Names) -> bool:
        return self.reasoner.is_weak_cxp(self.space.mask(features))

    @query
    def widen(self, axp: Names | None = None, order: Names | None = None) -> AXp:
        """An AXp with the largest ranges and sets of values that still force the prediction.

        Features grow one after another, those first in `order` first.
        """
        features = self.space.mask(self.axp(order) if axp is None else axp)
        if not self.reasoner.is_weak_axp(features):
            raise InputError(
                "these features do not force the prediction, so they cannot be widened"
            )
        turns = [i for i in self._least_wanted_first(order)[::-1] if features >> i & 1]
        details: dict[str, Any] = {"minimal": getattr(axp, "minimal", True)}
        if turns and not self.space.is_boolean:
            regions, names = self._geometry().widen(turns), self.space.names
            details["regions"] = {names[i]: regions[i] for i in sorted(regions)}
            details["runs"] = {
                names[i]: runs
                for i, region in regions.items()
                if not self.model.is_categorical(i)
                and (runs := Runs.of(region, self.space.domains[i]))
            }
        return self._named(features, True, **details)

    @query
    def verify(self, explanation: Names) -> bool:
        """Prove an AXp or a CXp again with a different oracle. A plain set counts as an AXp."""
        from fxshap.logic.verification import verify

        others = (self.engines.oracle(self.sample, choice) for choice in ("smt", "auto"))
        other = next((one for one in others if type(one) is not type(self.reasoner.oracle)), None)
        other = other or self.engines.oracle(self.sample, "other smt")
        features = self.space.mask(explanation)

        def replays(row: Any, fixed: int) -> bool:
            point, rules = self.space.point(row), self.engines.constraints
            allowed = not other.counterexample(point).changed & fixed and (
                not rules or rules.evaluate(point)
            )
            return bool(allowed) and not self.sample.similar(self.model.evaluate(point))

        def shows(fixed: int) -> bool:
            answer = self.reasoner.check(fixed)
            return isinstance(answer, Counterexample) and replays(answer.point(), fixed)

        if isinstance(explanation, CXp) and not replays(explanation.witness, ~features):
            raise VerificationError("the witness does not show this CXp for this instance")
        verify(other, self.space, features, not isinstance(explanation, CXp), shows)
        return True

    # Features

    @query
    def relevant(self) -> FeatureSet:
        """The features that are in some AXp."""
        try:
            relevancy.decide(self.reasoner, self.space.everything)
        except Undecided as error:
            error.partial = self.relevancy_so_far()
            raise
        return FeatureSet(self.space.names_in(self.reasoner.relevant))

    def relevancy_so_far(self) -> Relevancy:
        """What the queries up to now have proved, which may be nothing."""
        known = vars(self).get("reasoner")
        relevant, irrelevant = (known.relevant, known.irrelevant) if known else (0, 0)
        names_in = self.space.names_in
        return Relevancy(
            names_in(relevant),
            irrelevant=FeatureSet(names_in(irrelevant)),
            undecided=FeatureSet(names_in(self.space.everything & ~relevant & ~irrelevant)),
        )

    @query
    def necessary(self) -> FeatureSet:
        """The features that are in every AXp."""
        try:
            return FeatureSet(self.space.names_in(self._once("necessary", self.reasoner.necessary)))
        except Undecided as error:
            error.partial = FeatureSet(self.space.names_in(error.partial or 0))
            raise

    @query
    def axp_with(self, feature: str) -> AXp | None:
        """An AXp that holds the feature, or `None` if it is irrelevant."""
        position = self.space.position(feature)
        try:
            found = relevancy.axp_with(self.reasoner, position)
        except Undecided as error:
            error.partial = self.relevancy_so_far()
            raise
        return None if found is None else self._named(found, True)

    @query
    def adversarial(
        self, norm: Any = 0, fixed: Names = (), epsilon: Any = None
    ) -> Adversarial | None:
        """A closest point with a dissimilar output, or `None` if there is none within `epsilon`."""
        from fxshap.logic.adversarial import closest

        norm = math.inf if norm in ("inf", "max") else norm
        if norm not in (0, 1, 2, math.inf):
            raise InputError(f"norm must be 0, 1, 2 or inf, not {norm!r}")
        radius = None if epsilon is None or epsilon == math.inf else rational(epsilon, "epsilon")
        if radius is not None and radius < 0:
            raise InputError("epsilon must not be negative")

        def named(found: Closest) -> Adversarial:
            with deadline.within(None, override=True):
                point, outcome = self.space.by_name(found.point), self.model.evaluate(found.point)
            return Adversarial(point, found.distance, norm, outcome, found.tolerance)

        kept = self.space.mask(fixed)
        try:
            found = closest(self.reasoner, self.space, kept, norm, radius, self._geometry)
        except Undecided as error:
            error.partial = named(error.partial) if isinstance(error.partial, Closest) else None
            raise
        return found and named(found)

    # Scores

    @cached_property
    def _payoff(self) -> Payoff:
        return self.engines.payoff(self.prediction if self.engines.payoff_varies else None)

    @query
    def expected(self, fixed: Names = ()) -> Any:
        """The characteristic function: the expected output with these features fixed."""
        return self.engines.game(self._payoff).expected(self.point, self.space.mask(fixed))

    @query
    def shap(self) -> Scores:
        def compute() -> Scores:
            values, base, errors = self.engines.game(self._payoff).shares(self.point)
            return Scores(
                self.space.by_name(values),
                base,
                self.engines.distribution.name,
                self.engines.output,
                self.instance,
                target=self._payoff.target,
                exact=errors is None,
                error=None if errors is None else self.space.by_name(errors),
            )

        return self._once("shap", compute)

    @query
    def nu_shap(self, error: float | None = None, confidence: float = 0.95) -> Scores:
        """Shapley values of the game "S is a weak AXp": exact, or within a given `error`."""
        from fxshap.formal_scores import nu_shap

        return self._once(("nu", error, confidence), lambda: nu_shap(self, error, confidence))

    @query
    def ffa(self, limit: int | None = None) -> Scores:
        """Each feature's share of all AXps, or of the first `limit` that are found."""
        from fxshap.formal_scores import ffa

        return self._once(("ffa", limit), lambda: ffa(self, limit))

    @query
    def audit(
        self, scores: Any = None, tolerance: float | None = None, rankings: bool = False
    ) -> Audit:
        """Decide the issues I1 to I6, for our SHAP scores or for another tool's `scores`.

        `rankings` adds the necessary features, nuSHAP and FFA, estimated if exact ones are dear.
        """
        from fxshap.auditing import audit

        return audit(self, scores, tolerance, rankings)

    # From the user's terms to masks, and back

    def _least_wanted_first(self, order: Names | None) -> tuple[int, ...]:
        if order is None:
            return tuple(range(len(self.space)))[::-1]
        if isinstance(order, str) or not isinstance(order, Iterable):
            order = [order]
        wanted = dict.fromkeys([*map(self.space.position, order), *range(len(self.space))])
        return tuple(wanted)[::-1]

    def _smallest(self, costs: Costs | None, abductive: bool) -> Any:
        from fxshap.logic.smallest import smallest

        given: list[Any] = [1] * len(self.space)
        if costs is not None and hasattr(costs, "items"):
            for name, cost in costs.items():
                given[self.space.position(name)] = cost
        elif costs is not None:
            given = list(costs) if isinstance(costs, Iterable) else []
        whole, unit = whole_numbers(rational(cost, "a cost") for cost in given)
        if len(whole) != len(self.space) or min(whole, default=0) < 0:
            raise InputError("costs must give features numbers that are not negative")
        key = "smallest", abductive, *whole
        return self._explanation(
            key, abductive, lambda: smallest(self.reasoner, whole, abductive), unit
        )

    def _explanation(
        self, key: Any, abductive: bool, find: Callable[[], int], unit: int = 1
    ) -> Any:
        try:
            return self._once(key, lambda: self._named(find(), abductive))
        except Undecided as error:
            if isinstance(partial := error.partial, Unfinished):
                bound = None if partial.lower_bound is None else Fraction(partial.lower_bound, unit)
                with deadline.within(None, override=True):
                    error.partial = self._named(
                        partial.features,
                        abductive,
                        partial.found,
                        minimal=partial.minimal,
                        lower_bound=bound,
                    )
            raise

    def _named(
        self, features: int, abductive: bool, found: Counterexample | None = None, **details: Any
    ) -> Any:
        names = self.space.names_in(features)
        details |= {"instance": self.instance, "similar": self.sample.similar}
        if abductive:
            return AXp(names, **details)
        witness = found.point() if found else self.reasoner.witness(features)
        outcome = self.model.evaluate(witness)
        return CXp(names, witness=self.space.by_name(witness), outcome=outcome, **details)

    def _enumerate(self, abductive: bool) -> Iterator[Any]:
        from fxshap.logic.duality import explanations

        masks, given, spent = None, [], 0.0
        while True:
            with self.engines.lock, deadline.within(self.engines.timeout, spent):
                start = monotonic()
                try:
                    masks = masks or explanations(self.reasoner, abductive)
                    if (features := next(masks, None)) is None:
                        return
                    given.append(self._named(features, abductive))
                except Undecided as error:
                    error.partial = given
                    raise
                spent += monotonic() - start
            yield given[-1]
