"""An explainer's checked options, and the oracles and games they call for, built on first use."""

import math
import threading
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any

from fxshap import oracles, shapley
from fxshap.errors import InputError, listed
from fxshap.models.base import Model
from fxshap.models.circuit import Circuit
from fxshap.oracles.base import Oracle, OracleMaker
from fxshap.sample import Sample, Similarity
from fxshap.shapley.base import Game, Payoff
from fxshap.shapley.distribution import Distribution, choose_distribution
from fxshap.space import Point, Rows
from fxshap.values import MISSING, Value, all_numbers, is_number, plain, rational

OUTPUTS = ("class", "score", "similarity")
_GAMES_KEPT = 64


class Engines:
    """Queries hold `lock`, so threads may share one explainer. Solvers are not pickled."""

    def __init__(
        self,
        model: Model,
        *,
        data: Any,
        distribution: Any,
        output: str | None,
        target: Value,
        delta: Any,
        domains: Mapping[str, Any] | None,
        constraints: Any,
        oracle: str,
        timeout: float | None,
        weights: Any,
        samples: int | None,
        seed: int,
    ) -> None:
        if domains is not None and not isinstance(domains, Mapping):
            raise InputError("`domains` must map feature names to values, a range or (low, high)")
        rows = _data(model, data)
        if rows is not None and not len(rows):
            raise InputError("`data` has no rows")
        self.model = model = model.narrowed(domains or {}, rows)
        self.data = _data(model, rows)
        self.choice = _one_of("oracle", oracle, oracles.CHOICES)
        default_output = "score" if model.trained else "class"
        self.output = _one_of("output", default_output if output is None else output, OUTPUTS)
        if self.output == "score" and not model.trained:
            if model.classes is not None:
                raise InputError("only a trained model has a score; use output='class'")
            self.output = "class"
        self._numeric = all_numbers(model.classes or ())
        self.target, self.delta = _target(model, target), _delta(model, delta, self._numeric)
        if timeout is not None and not (
            timeout == math.inf or (is_number(timeout) and timeout >= 0)
        ):
            raise InputError(f"timeout must be a number of seconds, not {timeout!r}")
        self.timeout = None if timeout is None else float(timeout)
        if samples is not None and not (isinstance(samples, Integral) and samples > 1):
            raise InputError(f"samples must be a whole number above 1, not {samples!r}")
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"seed must be a whole number, not {seed!r}")
        self.distribution: Distribution = choose_distribution(
            model, distribution, self.data, weights, samples, seed
        )
        self.constraints: Circuit | None = _constraints(model, constraints, self.choice)
        self._reset()

    def _reset(self) -> None:
        self.lock = threading.RLock()
        self._makers: dict[str, OracleMaker] = {}
        self._games: dict[Payoff, Game] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("lock", "_makers", "_games")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reset()

    def admit(self, point: Point) -> None:
        if self.constraints is None or self.constraints.evaluate(point):
            return
        values = self.model.space.by_name(point)
        tested = {name for atom in self.constraints.atoms for name in atom.features}
        gaps = [name for name, value in values.items() if value is MISSING and name in tested]
        hint = f"; it lacks {listed(gaps)}, and a missing value fails x >= 0 but passes ~(x < 0)"
        raise InputError("the instance breaks the constraints" + hint * bool(gaps))

    def similarity(self, prediction: Value) -> Similarity:
        if self.delta is None:
            raise InputError(
                "a regressor's logical queries need `delta`: how far the output may move and "
                "still count as the same"
            )
        return Similarity(prediction, self.delta)

    def oracle(self, sample: Sample, choice: str) -> Oracle:
        if choice not in self._makers:
            self._makers[choice] = oracles.build(self.model, choice, self.constraints)
        return self._makers[choice](sample)

    @cached_property
    def payoff_varies(self) -> bool:
        """Whether what SHAP explains depends on the row's prediction."""
        if self.output == "similarity":
            return True
        classes = self.model.classes
        by_value = self._numeric and self.output == "class"
        return classes is not None and len(classes) != 2 and self.target is None and not by_value

    def payoff(self, prediction: Value) -> Payoff:
        """What SHAP explains for a row with this prediction."""
        classes = self.model.classes
        if self.output == "similarity":
            return Payoff(self.similarity(prediction))
        if self.target is None and self._numeric and (self.output == "class" or classes is None):
            return Payoff(score=self.output == "score")
        target = self.target
        if target is None:
            target = classes[1] if classes and len(classes) == 2 else prediction
        if self.output == "score":
            return Payoff(score=True, target=target)
        return Payoff(Similarity(target), target=target)

    def game(self, payoff: Payoff) -> Game:
        if payoff not in self._games:
            if len(self._games) >= _GAMES_KEPT:
                del self._games[next(iter(self._games))]
            self._games[payoff] = shapley.build(self.model, self.distribution, payoff)
        return self._games[payoff]


def _data(model: Model, given: Any) -> Rows | None:
    try:
        return None if given is None else model.space.rows(given)
    except InputError as error:
        raise InputError(f"data: {error}") from None


def _one_of(option: str, value: Any, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError(f"{option} must be one of {listed(choices)}, not {value!r}")
    return value.lower()


def _target(model: Model, target: Value) -> Value:
    if target is None:
        return None
    if model.classes is None:
        raise InputError("a regressor has no classes, so leave out `target`")
    if plain(target) not in model.classes:
        raise InputError(f"target {target!r} is not one of the classes {listed(model.classes)}")
    return model.classes[model.classes.index(plain(target))]


def _delta(model: Model, given: Any, numeric: bool) -> Fraction | float | None:
    if given is None:
        return None if model.classes is None else 0
    delta = rational(given, "delta")
    if delta < 0:
        raise InputError(f"delta must not be negative, but it is {given}")
    if delta and model.classes is not None and (model.trained or not numeric):
        raise InputError("classes are equal or not, so a classifier's delta must be 0")
    return float(delta) if model.trained else delta


def _constraints(model: Model, given: Any, oracle: str) -> Circuit | None:
    if given is None:
        return None
    from fxshap.readers.formula import constraint

    try:
        return constraint(
            given, model.space, sums=model.kind in ("ensemble", "linear") and oracle != "sat"
        )
    except InputError as error:
        raise InputError(f"constraints: {error}") from None
