"""The paper's counterexamples: the Boolean families for any n, and the regression models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fxshap.families.conditions import ConditionError
from fxshap.families.members import FAMILIES, generate, recipe
from fxshap.families.propositions import (
    proposition1,
    proposition2,
    proposition3,
    proposition4,
    proposition5,
    proposition6,
)

if TYPE_CHECKING:
    from fxshap.families.lifting import lift
    from fxshap.families.regression import discontinuous, lipschitz, smooth, tabular

__all__ = [
    "FAMILIES",
    "ConditionError",
    "discontinuous",
    "generate",
    "lift",
    "lipschitz",
    "proposition1",
    "proposition2",
    "proposition3",
    "proposition4",
    "proposition5",
    "proposition6",
    "recipe",
    "smooth",
    "tabular",
]


def __getattr__(name: str) -> Any:
    """The models over real domains load on first use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(
        import_module(f"{__name__}.{'lifting' if name == 'lift' else 'regression'}"), name
    )


def __dir__() -> list[str]:
    return __all__
