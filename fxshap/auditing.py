"""Running an audit, of one problem or of many rows. What runs out of time is marked undecided."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fxshap import deadline
from fxshap.audit import Audit, judge
from fxshap.errors import InputError, LimitError, Undecided
from fxshap.explanations import FeatureSet
from fxshap.issues import NAMES
from fxshap.scores import Scores
from fxshap.space import Rows, Space
from fxshap.values import is_number

if TYPE_CHECKING:
    from fxshap.engines import Engines
    from fxshap.problem import Problem

T = TypeVar("T")

RELATIVE_TOLERANCE = 1e-6
"""Another tool's scores count as equal within this share of the largest: about float32 rounding."""

_STANDARD_ERRORS = 3
_RANKINGS_LISTED, _RANKINGS_ERROR = 300, 0.05
_ROWS_PER_TASK = 1024


def audit(problem: Problem, given: Any, tolerance: float | None, rankings: bool) -> Audit:
    if tolerance is not None and not (is_number(tolerance) and tolerance >= 0):
        raise InputError(f"tolerance must be a number that is not negative, not {tolerance!r}")
    scores = None if given is None else _given_scores(problem, given)
    problem.sample  # noqa: B018 - a missing delta is an error before any work is done
    notes: dict[str, None] = {}

    def attempt(what: str, compute: Callable[[], T], share: float = 1) -> T | None:
        try:
            with deadline.within(None if share == 1 else deadline.remaining() * share):
                return compute()
        except Undecided as error:
            if share == 1 or isinstance(error, LimitError):
                notes[f"{what}: {error}"] = None
            return None

    # Neither half may starve the other. One is usually quick, and leaves the other nearly all the
    # time in one piece, which matters because a search that is cut short has to start again.
    decided = attempt("relevancy", problem.relevant, 1 / 16) is not None
    ours = attempt("SHAP", problem.shap, 1 if decided else 1 / 2)
    if not decided:
        attempt("relevancy", problem.relevant)
        if ours is None and not any(note.startswith("SHAP") for note in notes):
            ours = attempt("SHAP", problem.shap)
    extras: dict[str, Any] = {}
    if rankings:
        extras["necessary"] = attempt("necessity", problem.necessary)
        extras["nu_shap"] = attempt("nuSHAP", lambda: _ranking(problem, "nu_shap"))
        extras["ffa"] = attempt("FFA", lambda: _ranking(problem, "ffa"))
    if scores is None:
        scores = ours
    else:
        extras["exact_scores"] = ours
    if tolerance is None:
        tolerance = _default_tolerance(scores)
    known, positions = problem.relevancy_so_far(), problem.space.positions
    parts = known, known.irrelevant, known.undecided
    relevant, irrelevant, undecided = ([positions[name] for name in part] for part in parts)
    issues, open_issues = judge(scores, relevant, irrelevant, undecided, tolerance)
    return Audit(
        problem.instance,
        problem.prediction,
        scores,
        FeatureSet(known),
        known.irrelevant,
        known.undecided,
        issues,
        open_issues,
        tolerance,
        tuple(notes),
        **extras,
    )


def _ranking(problem: Problem, method: str) -> Scores:
    """Exact if there are few explanations or a small diagram, or else an estimate that says so."""
    from fxshap import formal_scores

    try:
        if method == "ffa":
            return formal_scores.ffa(problem, None, _RANKINGS_LISTED)
        return formal_scores.nu_shap(problem, None, 0.95, _RANKINGS_LISTED)
    except LimitError as error:
        return error.partial or problem.nu_shap(_RANKINGS_ERROR)


def _default_tolerance(scores: Scores | None) -> float:
    if scores is None or scores.exact:
        return 0
    rounding = RELATIVE_TOLERANCE * max(map(abs, scores.values()), default=0)
    return max([rounding, *(_STANDARD_ERRORS * error for error in (scores.error or {}).values())])


def _given_scores(problem: Problem, given: Any) -> Scores:
    (row,) = score_matrix(given, problem.engines, problem.space.rows_of([problem.point]))
    by_name = problem.space.by_name(row.tolist())
    return Scores(by_name, math.nan, None, "given", problem.instance, "given", exact=False)


def _is_named(row: Any) -> bool:
    return isinstance(row, Mapping) or hasattr(row, "iloc") or hasattr(row, "_fields")


def _in_feature_order(row: Any, space: Space) -> Any:
    if not _is_named(row):
        return row
    values = list(row) if hasattr(row, "_fields") else [value for _, value in row.items()]
    return space.in_order(row, values)


def aligned(scores: Any, rows: Any) -> Any:
    """A DataFrame of scores in the order of a DataFrame of rows, by their indexes."""
    if not (hasattr(scores, "columns") and hasattr(rows, "columns")) or len(scores) != len(rows):
        return scores
    ours, theirs = rows.index, scores.index
    if ours.equals(theirs):
        return scores
    same_labels = ours.is_unique and theirs.is_unique and ours.isin(theirs).all()
    # An index that only counts may be pandas' default, which says nothing about the rows.
    ours_counts, theirs_counts = (list(index) == list(range(len(rows))) for index in (ours, theirs))
    if same_labels and not theirs_counts:
        return scores.loc[ours]
    if not same_labels and (ours_counts or theirs_counts):
        return scores
    raise InputError(
        "the scores and the rows have different indexes; if they are in the same order, pass "
        "scores.set_axis(rows.index), and if the labels match them, scores.loc[rows.index]"
    )


def score_matrix(given: Any, engines: Engines, rows: Rows) -> np.ndarray:
    """Another tool's scores as floats of shape (rows, features).

    From scores with an axis for the classes, each row takes the class that ours explain.
    """
    space: Space = rows.space
    names = getattr(given, "feature_names", None)
    if hasattr(given, "columns"):
        given, names = given.iloc[:, space.columns(list(given.columns))], None
    elif isinstance(given, list) and given and _is_named(given[0]):
        given = [_in_feature_order(row, space) for row in given]
    else:
        given = _in_feature_order(given, space)
    try:
        matrix = np.array(given.values if hasattr(given, "base_values") else given, float)
    except (TypeError, ValueError):
        raise InputError("scores must be numbers, one for each row and feature") from None
    classes = engines.model.classes or ()
    if len(rows) == 1 and matrix.shape in ((len(space),), (len(space), len(classes))):
        matrix = matrix[None]
    if matrix.shape == (*rows.matrix.shape, len(classes)):
        targets = [engines.payoff(p).target for p in engines.model.outputs(rows).tolist()]
        picks = [
            len(classes) - 1 if target is None else classes.index(target) for target in targets
        ]
        matrix = matrix[np.arange(len(rows)), :, picks]
    if matrix.shape != rows.matrix.shape:
        raise InputError(
            f"scores have the shape {matrix.shape}, but there are {len(rows)} rows of "
            f"{len(space)} features"
        )
    if names is not None and list(names) != [f"Feature {n}" for n in range(len(space))]:
        matrix = matrix[:, space.columns(list(names))]
    for row, column in np.argwhere(~np.isfinite(matrix))[:1]:
        raise InputError(f"the score in row {row}, column {space.names[column]!r} is not a number")
    return matrix


def audits(
    engines: Engines, rows: Rows, given: Any = None, tolerance: float | None = None, n_jobs: int = 1
) -> Iterator[Audit]:
    """Each row's audit, in order. They come lazily, so memory does not grow with the rows."""
    if not isinstance(n_jobs, int) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of workers, or -1 for all cores; got {n_jobs!r}")
    scores = None if given is None else score_matrix(given, engines, rows)
    for number, point in enumerate(rows if engines.constraints is not None else ()):
        try:
            engines.admit(point)
        except InputError as error:
            raise InputError(f"row {number}: {error}") from None
    if n_jobs == 1:
        return _audits(engines, rows, scores, tolerance)
    import joblib

    size = min(_ROWS_PER_TASK, max(1, len(rows) // (4 * joblib.effective_n_jobs(n_jobs))))
    parts = [slice(start, start + size) for start in range(0, len(rows), size)]
    tasks = (
        joblib.delayed(_audit_list)(
            engines, rows.take(part), None if scores is None else scores[part], tolerance
        )
        for part in parts
    )
    return (one for some in joblib.Parallel(n_jobs, return_as="generator")(tasks) for one in some)


def _audits(engines: Engines, rows: Rows, scores: Any, tolerance: float | None) -> Iterator[Audit]:
    from fxshap.problem import Problem

    for number, point in enumerate(rows):
        yield Problem(engines, point).audit(None if scores is None else scores[number], tolerance)


def _audit_list(*arguments: Any) -> list[Audit]:
    return list(_audits(*arguments))


def audit_frame(results: Iterator[Audit], index: Any, with_deviation: bool) -> Any:
    """A line for each audit. An issue is true, false, or missing where it is undecided."""
    import pandas

    columns = ["prediction", *NAMES, "witnesses", "relevant", "irrelevant", "undecided"]
    columns += ["deviation", "tolerance"]
    lines = [
        (
            one.prediction,
            *one.verdicts().values(),
            one.issues,
            *map(tuple, (one.relevant, one.irrelevant, one.undecided)),
            one.deviation,
            one.tolerance,
        )
        for one in results
    ]
    frame = pandas.DataFrame(lines, index, columns).astype(dict.fromkeys(NAMES, "boolean"))
    return frame if with_deviation else frame.drop(columns=["deviation", "tolerance"])
