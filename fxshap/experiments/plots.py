"""Plots of a sampling and of a study."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fxshap.issues import NAMES
from fxshap.plot.style import COLOURS, axes

if TYPE_CHECKING:
    from fxshap.experiments.sampling import Sampling
    from fxshap.experiments.studies import Study

PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#000000", "#56b4e9")
"""Okabe and Ito's colours. Each series has its own marker too."""

MARKERS = "os^DvPX"


def frequencies(sampling: Sampling, ax: Any = None) -> Any:
    ax, sizes = axes(ax, 6.4, 4), sampling.plan.n
    for issue, colour, marker in zip(NAMES, PALETTE, MARKERS, strict=False):
        share, low, high = np.array([sampling.shares[n][issue][3:] for n in sizes], float).T
        ax.plot(sizes, share, color=colour, marker=marker, markersize=4, label=issue)
        ax.fill_between(sizes, low, high, color=colour, alpha=0.15, linewidth=0)
        ax.vlines(sizes, low, high, color=colour, linewidth=0.6)
    ax.set(xlabel="features", ylabel=f"share of {sampling.plan.unit}", ylim=(-0.02, 1.02))
    ax.set_title(sampling.description)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return ax


def study_shares(study: Study, ax: Any = None) -> Any:
    """Bars of all rows, so that the undecided ones show on top of those with the issue."""
    ax, width = axes(ax, 6.4, 4), 0.8 / len(study.shares)
    for place, (whose, shares) in enumerate(study.shares.items()):
        yes, _, undecided = np.array([s[:3] for s in shares.values()]).T / len(study.records)
        positions = np.arange(len(shares)) - 0.4 + (place + 0.5) * width
        label = whose if whose == "fxshap" else f"shap.{study.shap_method}"
        ax.bar(positions, yes, width, color=PALETTE[place], label=label)
        if undecided.any():
            ax.bar(positions, undecided, width, yes, color=COLOURS["undecided"], label="undecided")
    ax.set_xticks(range(len(NAMES) + 1), [*NAMES, f"top {study.top}"])
    ax.set(ylabel="share of rows", ylim=(0, 1))
    ax.yaxis.set_major_formatter("{x:.0%}")
    entries = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
    ax.legend(entries.values(), entries.keys(), frameon=False)
    return ax
