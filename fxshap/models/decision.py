"""How a trained model's raw sums become its prediction, in the library's own arithmetic."""

import math
from collections.abc import Callable
from ctypes import c_float
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fxshap.errors import InputError, listed
from fxshap.models.lattice import LARGEST, c_float32, farthest
from fxshap.sample import Similarity
from fxshap.values import Value, from_json, to_json

LINKS = ("identity", "exp", "numpy exp", "sigmoid", "square", "softmax")


@dataclass(frozen=True)
class Decision:
    """Raw sums, one per output, are divided by `divisor` to give scores. Then:

    - A regressor (`classes` is None) has one output, and predicts `link` of its score.
    - A margin has two classes and one output. The second class wins when raw > `threshold`.
    - Otherwise each class has an output, and the FIRST of the highest scores wins. With the link
      "softmax", they are compared as rounded probabilities.

    With `single`, the library adds and links in float32.
    """

    classes: tuple[Value, ...] | None
    width: int = 1
    link: str = "identity"
    divisor: int = 1
    single: bool = False
    threshold: float = 0.0
    slope: float = 1.0  # of the sigmoid

    def __post_init__(self) -> None:
        count = 1 if self.classes is None else len(self.classes)
        fits = self.width == count > 0 or (self.width, count) == (1, 2)
        if not (
            fits and self.link in LINKS and self.divisor >= 1 and self.slope > 0
        ) or not math.isfinite(self.threshold):
            raise InputError("the model's outputs do not match its classes")

    @cached_property
    def is_margin(self) -> bool:
        return self.classes is not None and len(self.classes) > self.width

    @property
    def dtype(self) -> type:
        return np.float32 if self.single else np.float64

    @property
    def blur(self) -> float:
        """The gap between two scores within which their probabilities may round to a tie."""
        return 8 * float(np.finfo(self.dtype).eps) if self.link == "softmax" else 0.0

    def index(self, label: Value) -> int:
        if self.classes is None or label not in self.classes:
            raise InputError(f"{label!r} is not one of the classes: {listed(self.classes or ())}")
        return self.classes.index(label)

    def decide(self, raw: np.ndarray) -> np.ndarray:
        """The predictions for raw sums of shape (rows, outputs)."""
        if self.classes is None:
            if self.link == "identity":
                return raw[:, 0] / self.divisor
            return np.fromiter(map(self.value, raw[:, 0].tolist()), float, len(raw))
        if self.is_margin:
            return self._labels[(raw[:, 0] > self.threshold).astype(np.intp)]
        scores = raw / self.divisor
        winners = scores.argmax(axis=1)
        close = (scores >= scores.max(axis=1, keepdims=True) - self.blur).sum(axis=1) > 1
        winners[close] = [self._winner(sums) for sums in raw[close].tolist()]
        return self._labels[winners]

    def decide_one(self, raw: list[float]) -> Value:
        """The prediction for one point's raw sums, as a built-in Python value."""
        if self.classes is None:
            return self.value(raw[0])
        return self.classes[raw[0] > self.threshold if self.is_margin else self._winner(raw)]

    def value(self, raw: float) -> float:
        """A regressor's prediction, which never falls as `raw` grows."""
        score = raw / self.divisor
        if self.link == "identity":
            return score
        if self.link == "square":
            return score * abs(score)
        if self.link == "numpy exp":
            return float(np.exp(score)) if score < 709.78 else math.inf
        if self.link == "exp":
            return self._exp(score)
        power = self._exp(min(-score, 88.7) if self.single else -self.slope * score)
        return self._rounded(1 / self._rounded(1 + power))

    def accepted(self, similar: Similarity) -> tuple[float, float]:
        """For a regressor or a margin: the closed interval of raw sums that are similar.

        Either end may be infinite, and low > high if no sum is similar.
        """
        if self.classes is not None:
            if self.index(similar.prediction):
                return math.nextafter(self.threshold, math.inf), math.inf
            return -math.inf, self.threshold
        centre, delta = float(similar.prediction), float(similar.delta)
        high = self._last_sum(lambda value: value - centre <= delta, 1.0)
        return self._last_sum(lambda value: centre - value <= delta, -1.0), high

    def target(self, label: Value) -> tuple[int, int]:
        """The output and the sign with which sign * raw[output] / divisor is a class's score."""
        if self.classes is None:
            return 0, 1
        index = len(self.classes) - 1 if label is None else self.index(label)
        return (0, 1 if index else -1) if self.is_margin else (index, 1)

    def scores(self, raw: np.ndarray, label: Value) -> np.ndarray:
        output, sign = self.target(label)
        return sign * raw[:, output] / self.divisor

    def with_classes(
        self, classes: tuple[Value, ...], passes: Callable[[float], bool]
    ) -> "Decision":
        """This regressor as a margin, whose second class wins where its value passes a test."""
        threshold = self._last_sum(lambda value: not passes(value), 1.0)
        return replace(self, classes=classes, threshold=threshold)

    def body(self) -> dict[str, Any]:
        classes = None if self.classes is None else list(map(to_json, self.classes))
        names = ("width", "link", "divisor", "single", "threshold", "slope")
        return {"classes": classes} | {name: getattr(self, name) for name in names}

    @staticmethod
    def restore(body: dict[str, Any]) -> "Decision":
        classes = None if body["classes"] is None else tuple(map(from_json, body["classes"]))
        return Decision(
            classes,
            int(body["width"]),
            body["link"],
            int(body["divisor"]),
            bool(body["single"]),
            float(body["threshold"]),
            float(body["slope"]),
        )

    @cached_property
    def _labels(self) -> np.ndarray:
        assert self.classes is not None
        uniform = len(set(map(type, self.classes))) == 1
        return np.array(self.classes, None if uniform else object)

    def _last_sum(self, passes: Callable[[float], bool], direction: float) -> float:
        """The farthest raw sum in a direction whose value passes a test."""

        def holds(raw: float) -> bool:
            return bool(passes(self.value(raw)))

        step = 1.0
        while not holds(-direction * step) or holds(direction * step):
            if step == LARGEST:
                return direction * (math.inf if holds(direction * step) else -math.inf)
            step = min(step * max(step, 16.0), LARGEST)
        return farthest(holds, -direction * step, direction * step)

    def _winner(self, raw: list[float]) -> int:
        scores = [total / self.divisor for total in raw] if self.divisor > 1 else raw
        top = max(scores)
        first = scores.index(top)
        if self.link == "softmax" and first and top - max(scores[:first]) <= self.blur:
            powers = [self._exp(self._rounded(score - top)) for score in scores]
            total = self._rounded(float(np.cumsum(powers)[-1]))
            shares = [self._rounded(power / total) for power in powers]
            return shares.index(max(shares))
        return first

    def _exp(self, power: float) -> float:
        """The C library's, which numpy's vector code misses by a last digit now and then."""
        if self.single:
            return c_float32("expf")(power)
        return math.exp(power) if power < 709.78 else math.inf

    def _rounded(self, number: float) -> float:
        return c_float(number).value if self.single else number
