"""Self-contained pages, and fragments for Jupyter. They hold no script and fetch nothing."""

from collections.abc import Callable
from functools import cache
from itertools import groupby
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from fxshap import __version__, deadline
from fxshap.audit import Audit
from fxshap.errors import InputError
from fxshap.issues import MEANINGS
from fxshap.problem import Problem
from fxshap.report import findings
from fxshap.report.case import Case
from fxshap.report.tally import CELLS, Tally
from fxshap.scores import Scores
from fxshap.values import approximately, printable, show

NOTEBOOK_SECONDS = 10
"""Merely displaying a problem must not hang a notebook."""

FEATURES_OPEN = 25
"""The features past these are folded away."""


def case_page(case: Case, title: str = "") -> str:
    return _render("page", "case_report", title, case=case)


def tally_page(
    tally: Tally, title: str = "", explain: Callable[[Any], Problem] | None = None
) -> str:
    gravest, example = tally.gravest(), None
    if explain is not None and tally.misled:
        example = Case.of(explain(gravest[0][1].instance), gravest[0][1])
    return _render("page", "tally_report", title, tally=tally, gravest=gravest, example=example)


def fragment(result: Any) -> str:
    """A `Problem`, an `Audit`, `Scores`, an AXp or a CXp, for a notebook."""
    if isinstance(result, Problem):
        try:
            with deadline.within(NOTEBOOK_SECONDS):
                case = Case.of(result)
        except InputError as error:
            return _render("fragment", "message", text=f"{result!r}: {error}")
        return _render("fragment", "case_report", case=case)
    if isinstance(result, Audit):
        return _render("fragment", "audit_report", audit=result)
    if isinstance(result, Scores):
        return _render("fragment", "scores_report", scores=result)
    return _render("fragment", "explanation", found=result)


def _render(frame: str, part: str, title: str = "", **arguments: Any) -> str:
    templates = _templates()
    body = getattr(templates.get_template("parts.html").module, part)(**arguments)
    return templates.get_template(f"{frame}.html").render(body=body, title=title)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fxshap.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda text: text if isinstance(text, Markup) else printable(str(text)),
    )
    templates.filters |= {"show": show, "approximately": approximately}
    templates.globals |= {
        "findings": findings,
        "bars": _bars,
        "strips": _strips,
        "CELLS": CELLS,
        "MEANINGS": MEANINGS,
        "FEATURES_OPEN": FEATURES_OPEN,
        "version": __version__,
    }
    return templates


def _bars(scores: Scores) -> dict[str, tuple[float, float, float]]:
    """Each bar's left edge and width, and the place of zero, in percent of the track."""
    low, high = min([0, *scores.values()]), max([0, *scores.values()])
    span = (high - low) or 1
    return {
        name: tuple(  # type: ignore[misc]
            round(100 * float(part / span), 2) for part in (min(score, 0) - low, abs(score), -low)
        )
        for name, score in scores.items()
    }


def _strips(tally: Tally) -> list[dict[int, str]]:
    """For each feature, an SVG path through its cells of each kind."""
    strips = []
    for cells in np.array(tally.map).T.tolist():
        paths: dict[int, str] = {}
        start = 0
        for cell, run in groupby(cells):
            length = len(list(run))
            paths[cell] = paths.get(cell, "") + f"M{start} 0h{length}"
            start += length
        strips.append(paths)
    return strips
