"""The scores that a user of the shap package gets, with that package's defaults."""

import math
import threading
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fxshap.auditing import score_matrix
from fxshap.comparison import kernel_scores
from fxshap.domains import Floats
from fxshap.engines import Engines
from fxshap.errors import require
from fxshap.models.base import Model
from fxshap.problem import Problem
from fxshap.scores import Scores

_global_state = threading.Lock()  # shap uses NumPy's global generator, and we silence its warnings


class ShapPackage:
    """`method` is shap's own explainer for the estimator, where that explains what we do.

    Otherwise it is Kernel SHAP over the data, or `None` without data.
    """

    def __init__(self, estimator: Any, model: Model, engines: Engines) -> None:
        """`model` is the estimator as it was read, before any domain was narrowed."""
        self.estimator, self.engines = estimator, engines
        self.method = None if engines.data is None else "KernelExplainer"
        require("shap", "shap")
        if (
            estimator is not None
            and all(isinstance(domain, Floats) for domain in model.space.domains)
            and (engines.output, engines.target) == ("score", None)
            and engines.distribution.name in ("background", "path")
            and engines.distribution.weights is None
        ):
            name = "LinearExplainer" if model.kind == "linear" else "TreeExplainer"
            # shap's `supports_model_with_masker` turns down boosters that its explainer takes.
            with _global_state, warnings.catch_warnings(action="ignore"), suppress(Exception):
                self._explainer, self.method = self._built(name), name

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_explainer"}

    @cached_property
    def _explainer(self) -> Any:
        return self._built(str(self.method))

    def _built(self, name: str) -> Any:
        shap, data, masker = require("shap", "shap"), self.engines.data, None
        if data is not None and self.engines.distribution.name == "background":
            masker = shap.maskers.Independent(np.array(list(data), float))
        return getattr(shap, name)(self.estimator, masker)

    def scores(self, problem: Problem) -> Scores:
        like = Scores({}, math.nan, None, "given", problem.instance, "given", exact=False)
        with _global_state, warnings.catch_warnings(action="ignore"):
            if self.method == "KernelExplainer":
                return kernel_scores(problem, like)
            unchecked = {"check_additivity": False} if self.method == "TreeExplainer" else {}
            values = self._explainer.shap_values(np.array([problem.point], float), **unchecked)
        (row,) = score_matrix(values, problem.engines, problem.space.rows_of([problem.point]))
        return replace(like, by_name=problem.space.by_name(row.tolist()))
