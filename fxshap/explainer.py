"""The entry point: encode a model once, and explain many rows."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np

from fxshap import deadline
from fxshap.audit import Audit
from fxshap.auditing import aligned, audit_frame, audits
from fxshap.engines import Engines
from fxshap.errors import InputError
from fxshap.models.base import Model
from fxshap.problem import Problem
from fxshap.shapley.base import Payoff
from fxshap.values import Value


class Explainer:
    """Explains the predictions of one model. `docs/api.md` describes each option."""

    def __init__(
        self,
        model: Any,
        *,
        data: Any = None,
        distribution: str | Mapping[str, Any] | None = None,
        output: str | None = None,
        target: Value = None,
        delta: Any = None,
        domains: Mapping[str, Any] | None = None,
        constraints: Any = None,
        oracle: str = "auto",
        timeout: float | None = None,
        weights: Any = None,
        samples: int | None = None,
        seed: int = 0,
    ) -> None:
        self.engines = Engines(
            _as_model(model, data, domains),
            data=data,
            distribution=distribution,
            output=output,
            target=target,
            delta=delta,
            domains=domains,
            constraints=constraints,
            oracle=oracle,
            timeout=timeout,
            weights=weights,
            samples=samples,
            seed=seed,
        )
        if timeout is not None and self.model.kind == "ensemble":
            from fxshap.warm_up import warm_up

            background, score = (
                self.engines.distribution.name == "background",
                self.engines.output == "score",
            )
            warm_up(background, score, cast(Any, self.model).decision.single)

    @property
    def model(self) -> Model:
        return self.engines.model

    @property
    def features(self) -> list[str]:
        return self.model.features

    def explain(self, row: Any) -> Problem:
        return Problem(self.engines, self.model.space.point(row))

    def shap_values(self, rows: Any) -> np.ndarray:
        """SHAP scores as float64 of shape (rows, features). The timeout covers all the rows."""
        engines, checked = self.engines, self.model.space.rows(_as_table(rows))
        if not len(checked):
            return np.empty(checked.matrix.shape)
        with engines.lock, deadline.within(engines.timeout):
            if not engines.payoff_varies:
                return engines.game(engines.payoff(None)).floats(checked)
            groups: dict[Payoff, list[int]] = {}
            for number, prediction in enumerate(self.model.outputs(checked).tolist()):
                groups.setdefault(engines.payoff(prediction), []).append(number)
            values = np.empty(checked.matrix.shape)
            for payoff, numbers in groups.items():
                values[numbers] = engines.game(payoff).floats(checked.take(numbers))
            return values

    def audits(
        self, rows: Any, scores: Any = None, n_jobs: int = 1, tolerance: float | None = None
    ) -> Iterator[Audit]:
        """Each row's `Audit`, lazily and in order. The timeout is for each row."""
        checked = self.model.space.rows(_as_table(rows))
        return audits(self.engines, checked, aligned(scores, rows), tolerance, n_jobs)

    def audit(
        self, rows: Any, scores: Any = None, n_jobs: int = 1, tolerance: float | None = None
    ) -> Any:
        """A DataFrame with a line for each row: its prediction, issues and their witnesses."""
        index = rows.index if hasattr(rows, "columns") else None
        frame = audit_frame(self.audits(rows, scores, n_jobs, tolerance), index, scores is not None)
        frame.attrs = {
            "distribution": self.engines.distribution.name,
            "output": self.engines.output,
            "features": self.features,
        }
        return frame


def explain(model: Any, row: Any, **options: Any) -> Problem:
    """The `Problem` of one row. The options are those of `Explainer`."""
    if options.get("data") is None and _is_estimator(model):
        model = _as_model(model, row, None)  # the row lends its names
    return Explainer(model, **options).explain(row)


def _as_table(rows: Any) -> Any:
    """A lone row counts as a table of one."""
    flat = isinstance(rows, list | tuple) and rows and np.isscalar(rows[0])
    return [rows] if flat or isinstance(rows, Mapping) or getattr(rows, "ndim", 2) == 1 else rows


def _is_estimator(model: Any) -> bool:
    return hasattr(model, "predict") and not isinstance(model, Model)


def _as_model(model: Any, data: Any, domains: Mapping[str, Any] | None) -> Model:
    if isinstance(model, Model):
        return model
    if _is_estimator(model):
        from fxshap.readers import fitted

        return fitted.read(model, data)
    if callable(model):
        from fxshap.models import blackbox

        return blackbox.of_callable(model, data, domains)
    hint = (
        ": fx.formula reads text, and fx.load a file"
        if isinstance(model, str | os.PathLike)
        else ""
    )
    raise InputError(f"expected a model, not {type(model).__name__}{hint}")
