"""One row's scores as bars."""

import textwrap
from collections.abc import Sequence
from typing import Any

from fxshap.audit import Audit
from fxshap.errors import InputError
from fxshap.plot.style import COLOURS, axes, literal
from fxshap.problem import Problem
from fxshap.report import findings
from fxshap.scores import Scores
from fxshap.values import show


def audit(result: Problem | Audit, ax: Any = None, most: int = 20) -> Any:
    """Scores coloured by relevancy, with the issues marked and nuSHAP beside them.

    Of more than `most` features it shows the largest scores, and a witness of each issue.
    """
    found = result.audit(rankings=True) if isinstance(result, Problem) else result
    if not isinstance(found, Audit):
        raise InputError(
            "plot.audit takes a Problem or its Audit; for many rows, see plot.overview"
        )
    names = findings.ranked(found, most)
    ax = _feature_axes(ax, names, found.instance, 2.1)
    statuses = [findings.status(found, name) for name in names]
    if found.scores is not None:
        _bars(ax, found.scores, names, statuses)
        _mark_issues(ax, found, names)
    if found.nu_shap is not None:
        beside = _beside(ax)
        _bars(beside, found.nu_shap, names, statuses)
        beside.tick_params(left=False, labelleft=False)
        beside.set_xlabel("nuSHAP" if found.nu_shap.exact else "nuSHAP (estimated)")
    title = textwrap.fill(literal(findings.verdict(found), 240), 80)
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    _legend(ax, statuses)
    return ax


def scores(result: Scores, ax: Any = None, most: int = 20) -> Any:
    """The largest of any scores, as plain bars."""
    if not isinstance(result, Scores):
        raise InputError("plot.scores takes the result of shap(), nu_shap() or ffa()")
    names = sorted(result, key=lambda name: -abs(result[name]))[:most]
    ax = _feature_axes(ax, names, result.instance, 1.2)
    _bars(ax, result, names, ["undecided"] * len(names))
    return ax


def _beside(ax: Any) -> Any:
    """Axes for the same features, in the right third of the space that `ax` had."""
    if ax.get_subplotspec() is None:
        return ax.inset_axes([1.05, 0, 0.42, 1], sharey=ax)
    left, right = ax.get_subplotspec().subgridspec(1, 2, width_ratios=[7, 3])
    ax.set_subplotspec(left)
    return ax.figure.add_subplot(right, sharey=ax)


def _feature_axes(ax: Any, names: Sequence[str], instance: Any, margin: float) -> Any:
    labels = [f"{literal(name, 32)} = {literal(show(instance[name]), 14)}" for name in names]
    ax = axes(ax, 8 + 0.085 * max(map(len, labels), default=0), margin + 0.3 * len(names))
    ax.set_yticks(range(len(names)), labels)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(left=False)
    if rest := len(instance) - len(names):
        ax.set_ylabel(f"{findings.counted(rest, 'more feature')} not shown", fontsize="small")
    return ax


def _bars(ax: Any, shown: Scores, names: Sequence[str], statuses: Sequence[str]) -> None:
    values = [float(shown[name]) for name in names]
    errors = None if shown.error is None else [shown.error[name] for name in names]
    bars = ax.barh(range(len(names)), values, 0.72, xerr=errors, error_kw={"linewidth": 0.7})
    for row, (bar, status) in enumerate(zip(bars, statuses, strict=True)):
        bar.set(**_look(status))
        if not values[row]:  # a bar without length cannot show its status
            ax.plot(0, row, "o", color=COLOURS[status], markersize=5, clip_on=False, zorder=3)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel(literal(shown.description, 90))


def _mark_issues(ax: Any, found: Audit, names: Sequence[str]) -> None:
    assert found.scores is not None
    marks = findings.marks(found)
    for row, name in enumerate(names):
        if name in marks:
            ax.annotate(
                " ".join(marks[name]),
                (max(float(found.scores[name]), 0), row),
                (6, 0),
                textcoords="offset points",
                va="center",
                fontsize="small",
                fontweight="bold",
                color=COLOURS["irrelevant"] if name in found.irrelevant else "black",
            )
    if marks:
        low, high = ax.get_xlim()
        ax.set_xlim(low, high + 0.3 * (high - low))


def _look(status: str) -> dict[str, Any]:
    hatch = "///" if status == "irrelevant" else None
    return {"facecolor": COLOURS[status], "edgecolor": "white", "linewidth": 0, "hatch": hatch}


def _legend(ax: Any, statuses: Sequence[str]) -> None:
    from matplotlib.patches import Patch
    from matplotlib.transforms import offset_copy

    handles = [
        Patch(label=f"{status}: {meaning}", **_look(status))
        for status, meaning in findings.STATUSES.items()
        if status in statuses
    ]
    ax.legend(
        handles=handles,
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=offset_copy(ax.transAxes, ax.figure, y=-34, units="points"),
        ncols=2,
        columnspacing=1,
        frameon=False,
        fontsize="small",
    )
