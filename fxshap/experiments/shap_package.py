"""The scores that a user of the shap package gets, with that package's defaults."""

import math
import threading
import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fxshap.auditing import score_matrix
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
        shap, distribution = require("shap", "shap"), engines.distribution
        if (
            estimator is not None
            and all(isinstance(domain, Floats) for domain in model.space.domains)
            and (engines.output, engines.target, distribution.weights) == ("score", None, None)
            and distribution.name in ("background", "path")
        ):
            name = "LinearExplainer" if model.kind == "linear" else "TreeExplainer"
            with _global_state, warnings.catch_warnings(action="ignore"):
                if getattr(shap, name).supports_model_with_masker(estimator, self._masker()):
                    self.method = name

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_explainer"}

    def _masker(self) -> Any:
        if self.engines.data is None or self.engines.distribution.name == "path":
            return None
        return require("shap", "shap").maskers.Independent(np.array(list(self.engines.data), float))

    @cached_property
    def _explainer(self) -> Any:
        return getattr(require("shap", "shap"), str(self.method))(self.estimator, self._masker())

    def scores(self, problem: Problem) -> Scores:
        like = Scores({}, math.nan, None, "given", problem.instance, "given", exact=False)
        with _global_state, warnings.catch_warnings(action="ignore"):
            if self.method == "KernelExplainer":
                from fxshap.comparison import _kernel

                return _kernel(problem, like)
            unchecked = {"check_additivity": False} if self.method == "TreeExplainer" else {}
            values = self._explainer.shap_values(np.array([problem.point], float), **unchecked)
        (row,) = score_matrix(values, problem.engines, problem.space.rows_of([problem.point]))
        return replace(like, by_name=problem.space.by_name(row.tolist()))
