"""Feature scores, with what they were computed from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from fxshap.displayed import Displayed
from fxshap.errors import require
from fxshap.values import Value, approximately, is_number, printable, show


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Mapping[str, Any], Displayed):
    """A mapping from feature name to score: a `Fraction` if `exact`, or else a float.

    `base` is the value of the empty set. An estimate's `error` maps each name to its standard
    error or, where `confidence` is set, to a bound that holds for all with that probability.
    """

    by_name: Mapping[str, Fraction | float]
    base: Fraction | float
    distribution: str | None
    output: str
    instance: Mapping[str, Value]
    method: str = "SHAP"
    target: Value = None
    exact: bool = True
    error: Mapping[str, float] | None = None
    confidence: float | None = None
    complete: bool = True

    def __getitem__(self, name: str) -> Any:
        return self.by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_name)

    def __len__(self) -> int:
        return len(self.by_name)

    def __repr__(self) -> str:
        return f"Scores({{{', '.join(f'{name!r}: {show(v)}' for name, v in self.items())}}})"

    @property
    def description(self) -> str:
        kind = "exact" if self.exact else "estimated" if self.complete else "incomplete"
        if self.distribution is None:
            return f"{kind} {self.method}" if self.method != "given" else "the given scores"
        subject = subject_of(self.output, self.target)
        return f"{kind} {self.method} of {subject}, {self.distribution} distribution"

    def __str__(self) -> str:
        width = max(map(len, self), default=0)
        lines = [f"{name:{width}}  {approximately(score):>10}" for name, score in self.items()]
        return "\n".join(map(printable, [self.description, *lines]))

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that package's plots."""
        values = list(self.instance.values())
        numeric = all(is_number(value) or value != value for value in values)
        return require("shap", "shap").Explanation(
            values=np.array(list(self.values()), float),
            base_values=float(self.base),
            data=np.array(values, float if numeric else object),
            feature_names=list(self),
        )


def subject_of(output: str, target: Value = None) -> str:
    """What is averaged, in words. The output "class" is a regressor's prediction too."""
    if output == "class":
        return "the prediction" if target is None else f"predicting {show(target)}"
    return f"the {output}" + ("" if target is None else f" for class {show(target)}")
