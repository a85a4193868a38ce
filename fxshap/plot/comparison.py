"""Kernel SHAP, marginal and conditional scores as grouped bars."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fxshap.plot.style import axes, literal

if TYPE_CHECKING:
    from fxshap.comparison import Comparison

_COLOURS = ("#b5b5b5", "#0072b2", "#e69f00")


def comparison(result: Comparison, ax: Any = None, most: int = 15) -> Any:
    """Draw the `most` features with the largest scores. Whiskers are one standard error."""
    lines = result.to_dict()
    names = sorted(lines, key=lambda n: -max(abs(lines[n][c]) for c in result.columns))[:most]
    ax, places = axes(ax, 7.5, 1.8 + 0.6 * len(names)), np.arange(len(names))
    for number, (column, scores) in enumerate(result.columns.items()):
        kind = "exact" if scores.exact else "estimated"
        ax.barh(
            places + (number - 1) * 0.27,
            [lines[name][column] for name in names],
            0.25,
            xerr=scores.error and [scores.error[name] for name in names],
            color=_COLOURS[number],
            label="Kernel SHAP" if column == "kernel" else f"{column}, {kind}",
        )
    flipped = set(result.flipped_signs)
    ax.set_yticks(places, [literal(n) + "\n(sign flips)" * (n in flipped) for n in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.axvline(0, color="black", linewidth=0.8)
    shown = f" ({most} of {len(lines)} features)" if len(lines) > most else ""
    ax.set_xlabel(f"SHAP score{shown}")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax
