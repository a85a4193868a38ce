"""Many rows' audits. Each plot takes the result of `Explainer.audit` or `Explainer.audits`."""

import textwrap
from typing import Any

import numpy as np

from fxshap.issues import MEANINGS, NAMES
from fxshap.plot.style import COLOURS, axes, literal, pyplot
from fxshap.report import findings
from fxshap.report.tally import CELLS, Tally


def rates(audits: Any, ax: Any = None) -> Any:
    """The share of rows with each issue, and the share on which it is undecided."""
    tally, ax = Tally.of(audits), axes(ax, 8.5, 3.2)
    found, undecided = (
        [100 * counts[issue] / tally.rows for issue in NAMES]
        for counts in (tally.issues, tally.undecided)
    )
    labels = [textwrap.fill(f"{issue}: {MEANINGS[issue]}", 44) for issue in NAMES]
    bars = ax.barh(labels, found, color=COLOURS["irrelevant"])
    if any(undecided):
        bars = ax.barh(labels, undecided, left=found, color=COLOURS["undecided"], label="undecided")
        ax.legend(frameon=False, fontsize="small")
    ax.bar_label(bars, [tally.share(tally.issues[issue]) for issue in NAMES], padding=3)
    ax.set(xlim=(0, 112), ylim=(len(NAMES) - 0.4, -0.6), xticks=range(0, 101, 25))
    ax.set_xlabel(f"percent of {findings.counted(tally.rows, 'row')}")
    ax.tick_params(axis="y", left=False, labelsize="small")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def feature_map(audits: Any, ax: Any = None, most: int = 40) -> Any:
    """How the `most` often misjudged features stand in each row; of many rows, an even sample."""
    tally = Tally.of(audits)
    shown = tally.standings()[:most]
    ax = axes(ax, 9, 1.8 + 0.2 * len(shown))
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    cells = np.array(tally.map).T[[one.position for one in shown]]
    ax.imshow(
        cells,
        cmap=ListedColormap(findings.CELL_COLOURS),
        vmin=-0.5,
        vmax=len(CELLS) - 0.5,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, tally.rows - 0.5, len(shown) - 0.5, -0.5),
    )
    ax.set_yticks(range(len(shown)), [literal(one.name, 32) for one in shown], fontsize="small")
    ax.locator_params(axis="x", integer=True)
    ax.set_xlabel("row" if tally.stride == 1 else f"row (one in {tally.stride} is shown)")
    if rest := len(tally.features) - len(shown):
        ax.set_ylabel(f"{findings.counted(rest, 'more feature')} not shown", fontsize="small")
    keys = [
        Patch(facecolor=findings.CELL_COLOURS[cell], edgecolor="0.7", label=CELLS[cell])
        for cell in np.unique(cells)
    ]
    ax.legend(
        handles=keys,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=2,
        frameon=False,
        fontsize="small",
    )
    return ax


def overview(audits: Any, ax: Any = None, most: int = 40) -> Any:
    """`rates` above `feature_map`, on a pair of axes."""
    tally = Tally.of(audits)
    if ax is None:
        heights = [2.8, 0.6 + 0.2 * min(most, len(tally.features))]
        size = 10, 1.6 + sum(heights)
        _, ax = pyplot().subplots(2, figsize=size, height_ratios=heights, layout="constrained")
    rates(tally, ax[0])
    feature_map(tally, ax[1], most)
    ax[0].set_title(
        textwrap.fill(tally.verdict(), 66), loc="left", fontsize="medium", weight="bold"
    )
    return ax
