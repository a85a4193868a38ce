"""A report's content in each file format."""

from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from fxshap.audit import Audit
from fxshap.errors import InputError
from fxshap.files import FilePath, write_atomically
from fxshap.problem import Problem
from fxshap.report.case import Case
from fxshap.report.lines import features_csv, rows_csv, rows_json
from fxshap.report.records import json_text
from fxshap.report.tally import Tally
from fxshap.report.text import case_text, tally_text

PICTURES = ("png", "svg", "pdf")
FORMATS = ("html", "csv", *PICTURES)
"""Those besides json and txt."""

ROW_WRITERS = {"csv": rows_csv, "json": rows_json}

Files = dict[str, Callable[[], str | bytes]]


def save(result: Problem | Audit | Iterable[Audit], path: FilePath, title: str = "") -> None:
    """Write a `Problem`, an `Audit` or `Explainer.audits` in the format that the suffix names."""
    suffix = Path(path).suffix.lower()[1:]
    if suffix not in (*FORMATS, "json", "txt"):
        raise InputError(f"{path}: the name must end in .{', .'.join(FORMATS)}, .json or .txt")
    if isinstance(result, Problem):
        write_atomically(path, case_files(Case.of(result), title)[suffix]())
    elif isinstance(result, Audit):
        case = Case(result.instance, result.prediction, audit=result)
        write_atomically(path, case_files(case, title)[suffix]())
    elif suffix in ROW_WRITERS:
        audits = iter(result if isinstance(result, Iterable) else [result])
        first = next(audits, None)
        if not isinstance(first, Audit):
            raise InputError(
                "expected a Problem, or Explainer.audits of one row or more; the DataFrame of "
                "Explainer.audit has its own to_csv and to_json"
            )
        tally = Tally(list(first.instance))
        write_atomically(path, ROW_WRITERS[suffix](chain([first], audits), tally))
    else:
        write_atomically(path, tally_files(Tally.of(result), title)[suffix]())


def case_files(case: Case, title: str) -> Files:
    def audit() -> Audit:
        assert case.audit is not None
        return case.audit

    return {
        "txt": lambda: case_text(case) + "\n",
        "json": lambda: json_text(case.record()),
        "csv": lambda: features_csv(audit()),
        "html": lambda: import_module("fxshap.report.html").case_page(case, title),
        **picture_files(lambda: import_module("fxshap.plot").audit(audit())),
    }


def tally_files(tally: Tally, title: str, explain: Callable[[Any], Problem] | None = None) -> Files:
    """With `explain`, the page has the rule and the counterexample of its gravest row."""
    return {
        "txt": lambda: tally_text(tally) + "\n",
        "html": lambda: import_module("fxshap.report.html").tally_page(tally, title, explain),
        **picture_files(lambda: import_module("fxshap.plot").overview(tally)[0]),
    }


def picture_files(draw: Callable[[], Any]) -> Files:
    """`draw` makes a plot and returns its axes."""

    def content(suffix: str) -> bytes:
        from fxshap.plot.style import figure_bytes

        return figure_bytes(draw().figure, suffix)

    return {suffix: partial(content, suffix) for suffix in PICTURES}
