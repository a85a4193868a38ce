"""Kernel SHAP beside the exact marginal scores that it estimates, and the conditional scores."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.errors import InputError, LimitError, require
from fxshap.explainer import Explainer
from fxshap.problem import Problem
from fxshap.report.text import table
from fxshap.scores import Scores
from fxshap.shapley.hybrids import mixed, payoffs, weighted_rows
from fxshap.values import Value, approximately, printable, show

KERNEL_ROWS = 100
"""The size of Kernel SHAP's background, past which the shap package advises sampling."""

_ROUNDING, _STANDARD_ERRORS = 1e-9, 2


@dataclass(frozen=True, repr=False)
class Comparison:
    """Three sets of scores for one row. A difference counts only if it exceeds their errors."""

    prediction: Value
    kernel: Scores
    marginal: Scores
    conditional: Scores

    @property
    def columns(self) -> dict[str, Scores]:
        return {"kernel": self.kernel, "marginal": self.marginal, "conditional": self.conditional}

    @property
    def flipped_signs(self) -> list[str]:
        """The features that one column scores above zero, and another below."""
        signs = np.array([np.sign(v) * (np.abs(v) > margin) for v, margin in self._measured()])
        return self._names((signs.max(axis=0) > 0) & (signs.min(axis=0) < 0))

    @property
    def changed_ranks(self) -> list[str]:
        """The features that, by size, lead some other feature in one column and not in another.

        An exact tie counts as not leading; a gap within the errors counts neither way.
        """
        leads, follows = [], []
        for (values, margin), scores in zip(self._measured(), self.columns.values(), strict=True):
            gaps, errors = np.subtract.outer(*[np.abs(values)] * 2), np.add.outer(margin, margin)
            leads.append(gaps > errors)
            follows.append(gaps <= 0 if scores.exact else gaps < -errors)
        changed = np.any(leads, axis=0) & np.any(follows, axis=0)
        return self._names((changed | changed.T).any(axis=0))

    def _measured(self) -> list[tuple[np.ndarray, np.ndarray]]:
        measured = []
        for scores in self.columns.values():
            values = np.array(list(scores.values()), float)
            errors = np.array([(scores.error or {}).get(name, 0) for name in scores], float)
            rounding = _ROUNDING * np.abs(values).max(initial=0)
            measured.append((values, _STANDARD_ERRORS * errors + rounding))
        return measured

    def _names(self, chosen: np.ndarray) -> list[str]:
        return [name for name, flag in zip(self.marginal, chosen, strict=True) if flag]

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """For each feature: its three scores as floats, their errors, and the two flags."""
        flipped, changed = set(self.flipped_signs), set(self.changed_ranks)
        columns = self.columns.items()
        return {
            name: {title: float(scores[name]) for title, scores in columns}
            | {f"{title}_error": scores.error[name] for title, scores in columns if scores.error}
            | {"flipped_sign": name in flipped, "changed_rank": name in changed}
            for name in self.marginal
        }

    def to_frame(self) -> Any:
        import pandas as pd

        return pd.DataFrame.from_dict(self.to_dict(), orient="index")

    def plot(self, ax: Any = None) -> Any:
        from fxshap.plot.comparison import comparison

        return comparison(self, ax)

    def __repr__(self) -> str:
        lines = []
        for name, line in self.to_dict().items():
            cells = [
                approximately(line[title])
                + (f" +/- {error:.1g}" if (error := line.get(f"{title}_error")) else "")
                for title in self.columns
            ]
            flags = [flag.replace("_", " ") for flag, holds in line.items() if holds is True]
            lines.append([name, *cells, ", ".join(flags)])
        scores = table(["feature", *self.columns, "flags"], lines, right={1, 2, 3})
        notes = [printable(f"{title}: {s.description}") for title, s in self.columns.items()]
        return "\n".join(
            [printable(f"prediction: {show(self.prediction)}"), "", scores, "", *notes]
        )


def compare(
    model: Any,
    row: Any,
    data: Any,
    *,
    distribution: str = "conditional",
    output: str | None = None,
    target: Value = None,
    delta: Any = None,
    domains: Mapping[str, Any] | None = None,
    weights: Any = None,
    samples: int | None = None,
    seed: int = 0,
    timeout: float | None = None,
) -> Comparison:
    """Score one row three ways. `samples` is used only for a column that is too large without it.

    `distribution` is "conditional" or "gaussian"; the other options are those of `Explainer`.
    """
    if distribution not in ("conditional", "gaussian"):
        raise InputError(f"distribution must be 'conditional' or 'gaussian', not {distribution!r}")
    if data is None:
        raise InputError("a comparison needs `data`")
    require("shap", "shap")
    options = {"data": data, "output": output, "target": target, "delta": delta, "seed": seed}
    options |= {"domains": domains, "weights": weights, "timeout": timeout}
    problem = Explainer(model, **options).explain(row)

    def scores(exact: Problem, name: str) -> Scores:
        try:
            return exact.shap()
        except LimitError:
            if samples is None:
                raise
        return Explainer(model, distribution=name, samples=samples, **options).explain(row).shap()

    dependent = Explainer(model, distribution=distribution, **options).explain(row)
    with deadline.within(problem.engines.timeout):
        conditional, marginal = scores(dependent, distribution), scores(problem, "background")
        kernel = kernel_scores(problem, marginal)
    return Comparison(problem.prediction, kernel, marginal, conditional)


def kernel_scores(problem: Problem, like: Scores) -> Scores:
    """The shap package with its defaults. It sees row numbers, so any kind of value will do."""
    engines, space = problem.engines, problem.space
    rows, chances = weighted_rows(engines.distribution)
    payoff, own = engines.payoff(problem.prediction), space.rows_of([problem.point])
    if (weighted := engines.distribution.weights is not None) or len(rows) > KERNEL_ROWS:
        random = np.random.default_rng(engines.distribution.seed)
        rows = rows.take(random.choice(len(rows), KERNEL_ROWS, replace=weighted, p=chances))

    def predict(numbers: np.ndarray) -> np.ndarray:
        others = rows.take(numbers.max(axis=1).astype(np.intp))
        return payoffs(problem.model, payoff, mixed(own, others, numbers < 0))

    background = np.repeat(np.arange(len(rows), dtype=float)[:, None], len(space), axis=1)
    state = np.random.get_state()
    np.random.seed(engines.distribution.seed % 2**32)  # shap draws from the global generator
    try:
        with warnings.catch_warnings(action="ignore"):
            explainer = require("shap", "shap").KernelExplainer(predict, background)
            values = explainer.shap_values(np.full(len(space), -1.0), silent=True)
    finally:
        np.random.set_state(state)
    return replace(
        like,
        by_name=space.by_name(values.tolist()),
        base=float(explainer.expected_value),
        distribution=f"{len(rows)}-row background",
        method="Kernel SHAP",
        exact=False,
        error=None,
    )
