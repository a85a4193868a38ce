"""How often the scores of one model mislead on the rows of a data set.

Each row's relevant features are proved once. Both our scores and the shap package's are then held
against them.
"""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from fxshap.audit import Audit, judge
from fxshap.auditing import RELATIVE_TOLERANCE
from fxshap.engines import Engines
from fxshap.errors import InputError
from fxshap.experiments.runs import Record, records_frame, run, whole
from fxshap.experiments.shap_package import ShapPackage
from fxshap.experiments.shares import Share, share_of
from fxshap.explainer import Explainer
from fxshap.files import FilePath
from fxshap.issues import NAMES
from fxshap.models.base import Model
from fxshap.problem import Problem
from fxshap.report.records import json_text, record
from fxshap.scores import Scores, subject_of
from fxshap.space import Rows

DEFAULT_TIMEOUT = 10.0
MEASURES = (*NAMES, "in top")


@dataclass(frozen=True, repr=False)
class Study:
    """A record for each row. `description` says what our scores are, `shap_method` what theirs.

    "in top" says that an irrelevant feature is among the `top` largest scores, however ties fall.
    """

    description: str
    shap_method: str | None
    top: int
    records: list[Record]

    @property
    def _prefixes(self) -> dict[str, str]:
        return {"fxshap": ""} | ({"shap": "shap "} if self.shap_method else {})

    @cached_property
    def shares(self) -> dict[str, dict[str, Share]]:
        """By whose scores they are, "fxshap" or "shap", and then by issue or "in top"."""
        return {
            whose: {name: share_of(r[prefix + name] for r in self.records) for name in MEASURES}
            for whose, prefix in self._prefixes.items()
        }

    def worst(self, count: int = 5, scores: str = "fxshap") -> list[dict[str, Any]]:
        """The rows where an irrelevant `feature` has the best `rank`, and then the most `weight`.

        The weight is the irrelevant features' share of the sum of all scores' sizes.
        """
        if scores not in self._prefixes:
            raise InputError(f"this study has the scores of {' and '.join(self._prefixes)} only")
        prefix = self._prefixes[scores]
        lines: list[dict[str, Any]] = [
            {"row": r["row"], "prediction": r["prediction"]}
            | {name: r[prefix + name] for name in ("feature", "rank", "weight")}
            | {"issues": [issue for issue in NAMES if r[prefix + issue]]}
            for r in self.records
            if r[prefix + "rank"] is not None
        ]
        return sorted(lines, key=lambda r: (r["rank"], -r["weight"]))[: whole("count", count, 0)]

    def to_frame(self) -> Any:
        """A line for each kind of scores and each measure."""
        import pandas

        lines = [(whose, name, *s) for whose, row in self.shares.items() for name, s in row.items()]
        return pandas.DataFrame(lines, columns=["scores", "measure", *Share._fields])

    def rows(self) -> Any:
        """A DataFrame with a line for each row, as `load` gives it."""
        return records_frame(self.records)

    def plot(self, ax: Any = None) -> Any:
        from fxshap.experiments.plots import study_shares

        return study_shares(self, ax)

    def __repr__(self) -> str:
        return f"<fxshap study of {len(self.records):,} rows: {self.description}>"


def study(
    model: Any,
    rows: Any,
    *,
    top: int = 3,
    shap: bool | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    n_jobs: int = 1,
    path: FilePath | None = None,
    progress: bool = False,
    **options: Any,
) -> Study:
    """Audit each row, for at most `timeout` seconds. `options` are those of `Explainer`.

    `shap` says whether to judge the shap package's scores too; by default, if they can be had.
    """
    top, estimator = whole("top", top, 1), None
    if hasattr(model, "predict") and not isinstance(model, Model):
        from fxshap.readers import fitted

        names_from = rows if options.get("data") is None else options["data"]
        estimator, model = model, fitted.read(model, names_from)
    engines = Explainer(model, timeout=timeout, **options).engines
    checked = engines.model.space.rows(rows)
    if not len(checked):
        raise InputError("there are no rows to study")
    for point in checked:
        engines.admit(point)
    engines.similarity(None)  # a missing delta is an error before any work is stored
    package = None
    if shap or (shap is None and find_spec("shap")):
        package = ShapPackage(estimator, model, engines)
        if shap and package.method is None:
            raise InputError("the shap package needs `data` to explain this model")
    method = package.method if package else None
    labels = record(list(rows.index)) if hasattr(rows, "columns") else range(len(checked))
    auditor = _Auditor(engines, checked, labels, package if method else None, top)
    parameters = {} if path is None else auditor.parameters() | {"shap": method}
    records = run(
        "study", parameters, auditor, len(checked), n_jobs=n_jobs, path=path, progress=progress
    )
    kind = "estimated" if any(r["estimated"] for r in records) else "exact"
    subject = subject_of(engines.output, engines.target)
    description = f"{kind} SHAP of {subject}, {engines.distribution.name} distribution"
    return Study(description, method, top, records)


@dataclass(frozen=True)
class _Auditor:
    engines: Engines
    rows: Rows
    labels: Any
    package: ShapPackage | None
    top: int

    def __call__(self, item: int) -> Record:
        problem = Problem(self.engines, self.rows.point(item))
        audit = problem.audit()
        line = {"row": self.labels[item], "prediction": record(audit.prediction)}
        line |= {
            part: len(getattr(audit, part)) for part in ("relevant", "irrelevant", "undecided")
        }
        line["estimated"] = audit.scores is not None and not audit.scores.exact
        line |= audit.verdicts() | _standing(audit, self.top)
        if self.package is not None:
            theirs = _judged(self.package.scores(problem), audit)
            found = theirs.verdicts() | _standing(theirs, self.top)
            found["deviation"] = theirs.deviation
            line |= {f"shap {name}": value for name, value in found.items()}
        return line

    def parameters(self) -> dict[str, Any]:
        """Everything that decides the records. What is large stands as its digest."""
        engines, distribution = self.engines, self.engines.distribution
        large = {
            "model": engines.model.to_json(),
            "rows": [self.labels, list(self.rows)],
            "data": engines.data and list(engines.data),
            "probabilities": [distribution.weights, distribution.given],
            "constraints": engines.constraints and engines.constraints.to_json(),
        }
        plain = {name: getattr(engines, name) for name in ("output", "target", "delta", "timeout")}
        plain |= {name: getattr(distribution, name) for name in ("samples", "seed")}
        plain |= {"distribution": distribution.name, "oracle": engines.choice, "top": self.top}
        return {name: _digest(value) for name, value in large.items()} | record(plain)


def _digest(value: Any) -> str:
    return "sha256:" + hashlib.sha256(json_text(value, None).encode()).hexdigest()[:16]


def _judged(scores: Scores, ours: Audit) -> Audit:
    """The audit of another tool's scores, with no second attempt at what stayed undecided."""
    tolerance = RELATIVE_TOLERANCE * max(map(abs, scores.values()))
    relevant, irrelevant, undecided = (
        [position for position, name in enumerate(scores) if name in part]
        for part in (ours.relevant, ours.irrelevant, ours.undecided)
    )
    issues, open_issues = judge(scores, relevant, irrelevant, undecided, tolerance)
    return replace(
        ours,
        scores=scores,
        issues=issues,
        undecided_issues=open_issues,
        tolerance=tolerance,
        exact_scores=ours.scores,
    )


def _standing(audit: Audit, top: int) -> Record:
    """How high the irrelevant features rank. One that ties with others ranks behind them."""
    sizes = {name: abs(score) for name, score in (audit.scores or {}).items()}

    def best(names: Any) -> tuple[str | None, int | None]:
        scored = [name for name in names if sizes.get(name, 0) > audit.tolerance]
        if (leader := max(scored, key=sizes.__getitem__, default=None)) is None:
            return None, None
        return leader, sum(sizes[leader] - size <= audit.tolerance for size in sizes.values())

    (feature, rank), (_, open_rank) = best(audit.irrelevant), best(audit.undecided)
    in_top: bool | None = rank is not None and rank <= top
    if audit.scores is None:
        in_top = None if audit.irrelevant or audit.undecided else False
    elif not in_top and open_rank is not None and open_rank <= top:
        in_top = None
    weight = None
    if audit.scores is not None:
        weight = float(sum(sizes[name] for name in audit.irrelevant) / (sum(sizes.values()) or 1))
    return {"in top": in_top, "feature": feature, "rank": rank, "weight": weight}
