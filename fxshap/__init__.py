"""Explain a prediction with proof, and show where SHAP scores mislead."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from fxshap.audit import Audit
from fxshap.errors import (
    Error,
    InputError,
    LimitError,
    MissingExtra,
    Timeout,
    Undecided,
    VerificationError,
)
from fxshap.explainer import Explainer, explain
from fxshap.explanations import Adversarial, AXp, CXp
from fxshap.models.base import Model
from fxshap.problem import Problem
from fxshap.readers.clauses import cnf, dnf
from fxshap.readers.formula import formula
from fxshap.readers.load import load
from fxshap.readers.tables import function, table
from fxshap.scores import Scores

if TYPE_CHECKING:
    from fxshap import experiments, families, plot, report
    from fxshap.comparison import compare
    from fxshap.readers.piecewise import piecewise

__version__ = "0.1.0"

__all__ = [
    "AXp",
    "Adversarial",
    "Audit",
    "CXp",
    "Error",
    "Explainer",
    "InputError",
    "LimitError",
    "MissingExtra",
    "Model",
    "Problem",
    "Scores",
    "Timeout",
    "Undecided",
    "VerificationError",
    "cnf",
    "compare",
    "dnf",
    "experiments",
    "explain",
    "families",
    "formula",
    "function",
    "load",
    "piecewise",
    "plot",
    "report",
    "table",
]

_LAZY_FUNCTIONS = {"compare": "comparison", "piecewise": "readers.piecewise"}


def __getattr__(name: str) -> ModuleType:
    """The larger parts load on first use, which keeps a command's start short."""
    if name in _LAZY_FUNCTIONS:
        return getattr(import_module(f"fxshap.{_LAZY_FUNCTIONS[name]}"), name)
    if name in ("experiments", "families", "plot", "report"):
        return import_module(f"fxshap.{name}")
    raise AttributeError(f"module 'fxshap' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
